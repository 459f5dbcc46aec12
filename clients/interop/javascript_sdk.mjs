// The official JavaScript SDK's client, through the gateway at GATEWAY_URL.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";

import { SendMessageRequest, TaskState } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";
import { TaskNotCancelableError, TaskNotFoundError, UnsupportedOperationError } from "@a2a-js/sdk/errors";

const WHOLE = "The first line is for [REDACTED] to read.\nAnd 둘째 줄입니다.";

function request(content, taskId) {
  const parts = [typeof content === "string" ? { text: content } : { data: content }];
  return SendMessageRequest.fromJSON({ message: { messageId: randomUUID(), role: "ROLE_USER", parts, taskId } });
}

const values = (kind, parts) => parts.filter((part) => part.content.$case === kind).map((part) => part.content.value);
const text = (task) => task.artifacts.flatMap((artifact) => values("text", artifact.parts)).join("");

// Reader puts a stream together as a reader of the specification would.
class Reader {
  segments = [];

  constructor(stream) {
    this.stream = stream;
  }

  async until(enough) {
    while (!enough(this)) {
      const { done, value: event } = await this.stream.next();
      if (done) break;
      const { $case: kind, value } = event.payload;
      if (kind === "task") {
        [this.id, this.status, this.text] = [value.id, value.status, text(value)];
      } else if (kind === "artifactUpdate") {
        this.text = (value.append ? this.text : "") + values("text", value.artifact.parts).join("");
        this.segments.push(value.metadata.segmentId);
      } else {
        this.status = value.status;
      }
    }
    return this;
  }

  someText() {
    return this.until((reader) => reader.text);
  }

  end() {
    return this.until(() => false);
  }
}

for (const transport of [new JsonRpcTransportFactory(), new RestTransportFactory()]) {
  const client = await new ClientFactory({ transports: [transport] }).createFromUrl(process.env.GATEWAY_URL);
  const send = (content, taskId) => client.sendMessage(request(content, taskId));
  const stream = (content, taskId, options) => new Reader(client.sendMessageStream(request(content, taskId), options));

  describe(transport.protocolName, () => {
    test("discover", async () => {
      const card = await client.getAgentCard();
      assert.deepEqual([card.name, card.capabilities.streaming], ["Test desk", true]);
    });

    test("send, get and list", async () => {
      const task = await send("안녕 kim@example.com");
      assert.deepEqual([task.status.state, text(task)], [TaskState.TASK_STATE_COMPLETED, "안녕 [REDACTED]"]);
      assert.deepEqual((await client.getTask({ id: task.id })).artifacts, task.artifacts);
      const page = await client.listTasks({ contextId: task.contextId, status: TaskState.TASK_STATE_UNSPECIFIED });
      assert.deepEqual(page.tasks.map(({ id }) => id), [task.id]);
    });

    test("stream", async () => {
      const key = randomUUID();
      const reader = await stream(`hold ${key}`).someText();
      await send(`release ${key}`);
      await reader.end();
      assert.deepEqual([reader.status.state, reader.text], [TaskState.TASK_STATE_COMPLETED, WHOLE]);
      assert.deepEqual(reader.segments, reader.segments.map((_, i) => i + 1));
    });

    test("answer a question", async () => {
      const paused = await stream("ask").end();
      assert.equal(paused.status.state, TaskState.TASK_STATE_INPUT_REQUIRED);
      assert.deepEqual(values("text", paused.status.message.parts), ["Which order?"]);
      assert.equal((await stream("A-17", paused.id).end()).text, "Order A-17");
    });

    test("approve", async () => {
      const refund = { schema: "refund.v1", order: randomUUID(), amount: 40 };
      const paused = await send(refund);
      const [{ approvalId, input }] = values("data", paused.status.message.parts)[0].approvals;
      assert.deepEqual([paused.status.state, input], [TaskState.TASK_STATE_INPUT_REQUIRED, refund]);
      assert.equal(text(await send(`count ${refund.order}`)), "0");

      const done = await send({ schema: "sluice.approval.decision.v1", decisions: [{ approvalId, action: "approve" }] }, paused.id);
      assert.deepEqual(values("data", done.artifacts[0].parts), [refund]);
      assert.equal(text(await send(`count ${refund.order}`)), "1");
    });

    test("resubscribe", async () => {
      const key = randomUUID();
      const line = new AbortController();
      const { id } = await stream(`hold ${key}`, undefined, { signal: line.signal }).someText();
      line.abort();
      const reader = await new Reader(client.resubscribeTask({ id })).someText();
      await send(`release ${key}`);
      await reader.end();
      assert.deepEqual([reader.status.state, reader.text], [TaskState.TASK_STATE_COMPLETED, WHOLE]);
    });

    test("cancel", async () => {
      const key = randomUUID();
      const reader = await stream(`hold ${key}`).someText();
      await client.cancelTask({ id: reader.id });
      assert.equal((await reader.end()).status.state, TaskState.TASK_STATE_CANCELED);
      assert.equal(text(await client.getTask({ id: reader.id })), reader.text);
      assert.equal(text(await send(`canceled ${key}`)), "yes");
    });

    test("errors are the SDK's own", async () => {
      const { id, status } = await send("forbidden");
      assert.equal(status.message.metadata.errorCode, "GUARDRAIL_BLOCKED");
      await assert.rejects(client.getTask({ id: "none" }), TaskNotFoundError);
      await assert.rejects(client.cancelTask({ id }), TaskNotCancelableError);
      await assert.rejects(send("more", id), UnsupportedOperationError);
      // The SDK wraps an error that comes as an event of a stream.
      const causedBy = (kind) => (error) => (error.cause ?? error) instanceof kind;
      await assert.rejects(client.resubscribeTask({ id: "none" }).next(), causedBy(TaskNotFoundError));
      await assert.rejects(client.resubscribeTask({ id }).next(), causedBy(UnsupportedOperationError));
    });
  });
}

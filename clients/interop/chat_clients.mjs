// OpenAI's library and AG-UI's client, through the gateway at GATEWAY_URL.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";

import { HttpAgent } from "@ag-ui/client";
import { EventSchemas } from "@ag-ui/core/schemas";
import OpenAI from "openai";

const held = "The first line is for [REDACTED] to read.\nAnd 둘째 줄입니다.";
const openai = new OpenAI({ baseURL: `${process.env.GATEWAY_URL}/v1`, apiKey: "unused" });
const user = (content) => ({ role: "user", content });
const word = () => `k${randomUUID().replaceAll("-", "")}`;
const ask = async (...messages) => (await openai.chat.completions.create({ model: "desk", messages })).choices[0];
const count = async (key) => (await ask(user(`count ${key}`))).message.content;

test("OpenAI: a streamed answer comes in verified pieces", async () => {
  assert.deepEqual((await openai.models.list()).data.map((model) => model.id), ["desk"]);
  const key = word();
  const stream = openai.chat.completions.stream({
    model: "desk", messages: [user(`hold ${key}`)], stream_options: { include_usage: true },
  });
  stream.once("content", () => ask(user(`release ${key}`)));
  const whole = await stream.finalChatCompletion();
  assert.equal(whole.choices[0].message.content, held);
  assert.equal(whole.usage.total_tokens, 0);
});

test("OpenAI: a refusal is an answer, and a failure is an error", async () => {
  assert.equal((await ask(user("forbidden"))).finish_reason, "content_filter");
  await assert.rejects(ask(user("fail")), { status: 502, code: "CHILD_FAILED" });
  const stream = await openai.chat.completions.create({ model: "desk", messages: [user("fail")], stream: true });
  await assert.rejects(async () => {
    for await (const chunk of stream) assert.equal(chunk.choices[0].finish_reason, null);
  }, { code: "CHILD_FAILED" });
});

test("OpenAI: a yes that is sent twice pays once", async () => {
  const key = word();
  const request = user(`환불 접수 ${key}`);
  const history = [request, (await ask(request)).message, user("yes")];
  for (const { message } of await Promise.all([ask(...history), ask(...history)])) {
    assert.equal(message.content, request.content);
  }
  assert.equal(await count(key), "1");
});

// A thread's run returns its events, each of which has to fit the protocol's schema.
function thread() {
  const agent = new HttpAgent({ url: `${process.env.GATEWAY_URL}/ag-ui` });
  const run = async (parameters, subscriber) => {
    const events = [];
    await agent.runAgent(parameters, { ...subscriber, onEvent: ({ event }) => void events.push(event) });
    return events.map((event) => EventSchemas.parse(event));
  };
  return {
    agent,
    said: () => agent.messages.at(-1).content,
    say(text, subscriber) {
      agent.addMessage({ id: randomUUID(), ...user(text) });
      return run({}, subscriber);
    },
    resume: (status, payload) =>
      run({ resume: agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status, payload })) }),
  };
}

test("AG-UI: verified text, a refusal and a failure on one thread", async () => {
  const t = thread();
  const key = word();
  let released;
  await t.say(`hold ${key}`, { onTextMessageContentEvent: () => void (released ??= ask(user(`release ${key}`))) });
  assert.equal(t.said(), held);
  assert.equal((await t.say("forbidden")).at(-1).code, "GUARDRAIL_BLOCKED");
  assert.equal((await t.say("fail")).at(-1).code, "CHILD_FAILED");
  await t.say("hello");
  assert.equal(t.said(), "hello");
});

test("AG-UI: resume answers a question and an approval, or cancels", async () => {
  const t = thread();
  const key = word();
  await t.say("ask");
  assert.equal(t.agent.pendingInterrupts[0].message, "Which order?");
  await t.resume("resolved", "A-17");
  assert.equal(t.said(), "Order A-17");

  await t.say(`환불 접수 ${key}`);
  await t.resume("cancelled");
  assert.equal(await count(key), "0");
  await t.say(`환불 접수 ${key}`);
  assert.match(t.agent.pendingInterrupts[0].message, new RegExp(key));
  await t.resume("resolved", { approved: true });
  assert.equal(t.said(), `환불 접수 ${key}`);
  assert.deepEqual(t.agent.pendingInterrupts, []);
  assert.equal(await count(key), "1");
});

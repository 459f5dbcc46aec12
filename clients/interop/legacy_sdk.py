"""A client on the Python SDK's 0.3 line, through the gateway at GATEWAY_URL."""

import asyncio
import contextlib
import os
import uuid

import httpx
from a2a.client import ClientConfig, ClientFactory
from a2a.types import DataPart, Message, Part, Role, TaskIdParams, TaskState, TextPart
from a2a.utils import get_data_parts, get_text_parts


def message(content, task_id=None):
    part = TextPart(text=content) if isinstance(content, str) else DataPart(data=content)
    return Message(message_id=str(uuid.uuid4()), role=Role.user, parts=[Part(part)], task_id=task_id)


def text(task):
    return "".join(piece for artifact in task.artifacts or [] for piece in get_text_parts(artifact.parts))


async def last(stream):
    """The SDK folds the events itself."""
    return [task async for task, _ in stream][-1]


async def until_text(stream):
    while not text(task := (await anext(stream))[0]):
        pass
    return task


async def main():
    async with httpx.AsyncClient(timeout=None, trust_env=False) as http:
        url, key = os.environ["GATEWAY_URL"], uuid.uuid4().hex
        streaming, blocking = [
            await ClientFactory.connect(url, ClientConfig(streaming=streams, httpx_client=http))
            for streams in (True, False)
        ]
        assert (await streaming.get_card()).name == "Test desk"

        for client in streaming, blocking:
            assert text(await last(client.send_message(message("안녕 kim@example.com")))) == "안녕 [REDACTED]"
            refund = {"schema": "refund.v1", "order": key}
            paused = await last(client.send_message(message(refund)))
            (approval,) = get_data_parts(paused.status.message.parts)[0]["approvals"]
            decisions = [{"approvalId": approval["approvalId"], "action": "approve"}]
            answer = message({"schema": "sluice.approval.decision.v1", "decisions": decisions}, paused.id)
            done = await last(client.send_message(answer))
            assert (done.status.state, get_data_parts(done.artifacts[0].parts)) == (TaskState.completed, [refund])

        async with contextlib.aclosing(streaming.send_message(message(f"hold {key}"))) as broken:
            task = await until_text(broken)
        stream = streaming.resubscribe(TaskIdParams(id=task.id))
        await until_text(stream)
        await last(blocking.send_message(message(f"release {key}")))
        assert text(await last(stream)) == "The first line is for [REDACTED] to read.\nAnd 둘째 줄입니다."

        stream = streaming.send_message(message(f"hold another-{key}"))
        await blocking.cancel_task(TaskIdParams(id=(await until_text(stream)).id))
        assert (await last(stream)).status.state == TaskState.canceled


asyncio.run(main())

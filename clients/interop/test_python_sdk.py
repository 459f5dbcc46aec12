"""The official Python SDK's client, through the gateway."""

import contextlib
import uuid

import httpx
import pytest
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.helpers import get_data_parts, get_text_parts, new_data_part, new_raw_part, new_text_part
from a2a.types import TaskState
from a2a.utils.errors import TaskNotCancelableError, TaskNotFoundError, UnsupportedOperationError

WHOLE = "The first line is for [REDACTED] to read.\nAnd 둘째 줄입니다."


@pytest.fixture
async def http():
    async with httpx.AsyncClient(timeout=None, trust_env=False) as http:
        yield http


@pytest.fixture(params=["JSONRPC", "HTTP+JSON"])
def dial(request, mesh, http):
    def dial(*, streaming):
        config = ClientConfig(streaming=streaming, httpx_client=http, supported_protocol_bindings=[request.param])
        return create_client(mesh["GATEWAY_URL"], config)

    return dial


@pytest.fixture
async def blocking(dial):
    return await dial(streaming=False)


@pytest.fixture
async def streaming(dial):
    return await dial(streaming=True)


def request(*parts, task_id=None):
    parts = [new_text_part(part) if isinstance(part, str) else part for part in parts]
    message = types.Message(message_id=str(uuid.uuid4()), role=types.Role.ROLE_USER, parts=parts, task_id=task_id)
    return types.SendMessageRequest(message=message)


async def send(client, *parts, task_id=None):
    (response,) = [response async for response in client.send_message(request(*parts, task_id=task_id))]
    return response.task


def text(task):
    return "".join(piece for artifact in task.artifacts for piece in get_text_parts(artifact.parts))


def fold(events):
    """Return a stream's last state and its text, as a reader of the specification would put it together."""
    state, shown = events[0].task.status.state, text(events[0].task)
    for event in events[1:]:
        if event.HasField("artifact_update"):
            update = event.artifact_update
            shown = (shown if update.append else "") + "".join(get_text_parts(update.artifact.parts))
        else:
            state = event.status_update.status.state
    return state, shown


async def until_text(stream):
    events = [await anext(stream)]
    while not fold(events)[1]:
        events.append(await anext(stream))
    return events


async def test_discover(mesh, http):
    card = await A2ACardResolver(http, mesh["GATEWAY_URL"]).get_agent_card()
    assert (card.name, card.capabilities.streaming) == ("Test desk", True)
    offered = {(offer.protocol_binding, offer.protocol_version) for offer in card.supported_interfaces}
    assert offered >= {("JSONRPC", "1.0"), ("HTTP+JSON", "1.0")}


async def test_send_get_and_list(blocking):
    file = new_raw_part(b"\0\xff", "application/octet-stream", "한.bin")
    task = await send(blocking, "안녕 kim@example.com", new_data_part({"n": [1, "둘"]}), file)
    assert (task.status.state, text(task)) == (TaskState.TASK_STATE_COMPLETED, "안녕 [REDACTED]")
    (artifact,) = task.artifacts
    assert (artifact.name, get_data_parts(artifact.parts)) == ("response", [{"n": [1, "둘"]}])
    assert (artifact.parts[-1].raw, artifact.parts[-1].filename) == (file.raw, file.filename)

    assert (await blocking.get_task(types.GetTaskRequest(id=task.id))).artifacts == task.artifacts
    page = await blocking.list_tasks(types.ListTasksRequest(context_id=task.context_id))
    assert [listed.id for listed in page.tasks] == [task.id]


async def test_stream(streaming, blocking, key):
    stream = streaming.send_message(request(f"hold {key}"))
    events = await until_text(stream)
    await send(blocking, f"release {key}")
    events += [event async for event in stream]
    assert fold(events) == (TaskState.TASK_STATE_COMPLETED, WHOLE)
    updates = [event.artifact_update for event in events if event.HasField("artifact_update")]
    assert [update.metadata["segmentId"] for update in updates] == list(range(1, len(updates) + 1))
    assert updates[-1].last_chunk


async def test_answer_a_question(streaming):
    events = [event async for event in streaming.send_message(request("ask"))]
    assert fold(events) == (TaskState.TASK_STATE_INPUT_REQUIRED, "")
    assert get_text_parts(events[-1].status_update.status.message.parts) == ["Which order?"]
    events = [event async for event in streaming.send_message(request("A-17", task_id=events[0].task.id))]
    assert fold(events) == (TaskState.TASK_STATE_COMPLETED, "Order A-17")


async def test_approve(blocking, key):
    refund = {"schema": "refund.v1", "order": key, "amount": 40}
    paused = await send(blocking, new_data_part(refund))
    (asked,) = get_data_parts(paused.status.message.parts)
    (approval,) = asked["approvals"]
    assert (paused.status.state, approval["input"]) == (TaskState.TASK_STATE_INPUT_REQUIRED, refund)
    assert text(await send(blocking, f"count {key}")) == "0"

    decisions = [{"approvalId": approval["approvalId"], "action": "approve"}]
    answer = new_data_part({"schema": "sluice.approval.decision.v1", "decisions": decisions})
    done = await send(blocking, answer, task_id=paused.id)
    assert (done.status.state, get_data_parts(done.artifacts[0].parts)) == (TaskState.TASK_STATE_COMPLETED, [refund])
    assert text(await send(blocking, f"count {key}")) == "1"


async def test_resubscribe(streaming, blocking, key):
    async with contextlib.aclosing(streaming.send_message(request(f"hold {key}"))) as broken:
        task_id = (await until_text(broken))[0].task.id
    stream = streaming.subscribe(types.SubscribeToTaskRequest(id=task_id))
    events = [await anext(stream)]
    assert text(events[0].task).startswith("The first line")
    await send(blocking, f"release {key}")
    assert fold(events + [event async for event in stream]) == (TaskState.TASK_STATE_COMPLETED, WHOLE)


async def test_cancel(streaming, blocking, key):
    stream = streaming.send_message(request(f"hold {key}"))
    events = await until_text(stream)
    await blocking.cancel_task(types.CancelTaskRequest(id=events[0].task.id))
    state, shown = fold(events + [event async for event in stream])
    stored = await blocking.get_task(types.GetTaskRequest(id=events[0].task.id))
    assert (state, stored.status.state, text(stored)) == (TaskState.TASK_STATE_CANCELED, state, shown)
    assert text(await send(blocking, f"canceled {key}")) == "yes"


async def test_errors_are_the_sdks_own(blocking, streaming):
    blocked = await send(blocking, "forbidden")
    assert blocked.status.state == TaskState.TASK_STATE_FAILED
    assert blocked.status.message.metadata["errorCode"] == "GUARDRAIL_BLOCKED"
    with pytest.raises(TaskNotFoundError):
        await blocking.get_task(types.GetTaskRequest(id="none"))
    with pytest.raises(TaskNotCancelableError):
        await blocking.cancel_task(types.CancelTaskRequest(id=blocked.id))
    with pytest.raises(UnsupportedOperationError):
        await send(blocking, "more", task_id=blocked.id)
    with pytest.raises(TaskNotFoundError):
        await anext(streaming.subscribe(types.SubscribeToTaskRequest(id="none")))
    with pytest.raises(UnsupportedOperationError):
        await anext(streaming.subscribe(types.SubscribeToTaskRequest(id=blocked.id)))

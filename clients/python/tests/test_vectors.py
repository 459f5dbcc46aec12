import asyncio
import base64
import json
from pathlib import Path

import pytest
from google.protobuf.json_format import ParseDict

import sluice
from sluice._task import read_task
from sluice.v1 import api_pb2, event_pb2

VECTORS = sorted((Path(__file__).parents[3] / "proto/vectors").glob("*.json"))
assert VECTORS
VERBS = {
    "events": (api_pb2.EventsRequest, api_pb2.EventsResponse),
    "download": (api_pb2.DownloadRequest, api_pb2.DownloadResponse),
}


def standard(value):
    """Turn the JSON form into protobuf's own, in which data and metadata are base64."""
    if isinstance(value, list):
        return [standard(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: base64.b64encode(json.dumps(item, ensure_ascii=False, separators=(",", ":")).encode()).decode()
        if name in ("data", "metadata")
        else standard(item)
        for name, item in value.items()
    }


def message(value, kind):
    return ParseDict(standard(value), kind())


async def play(connection, requests, orchestrator, steps):
    for step in steps:
        if "live" in step:
            event = message(step["live"], event_pb2.Event)
            await connection.publish(f"sluice.{orchestrator}.live.default.t", event.SerializeToString())
            continue
        request, reply = VERBS[step["verb"]]
        got = await requests.next_msg(timeout=None)
        assert got.subject == f"sluice.{orchestrator}.api.default.{step['verb']}"
        assert request.FromString(got.data) == message(step["request"], request)
        if "error" in step:
            await connection.publish(got.reply, headers={"Nats-Service-Error-Code": step["error"]})
        else:
            await got.respond(message(step["reply"], reply).SerializeToString())


async def follow(connection, orchestrator, vector):
    requests = await connection.subscribe(f"sluice.{orchestrator}.api.default.*")
    client = sluice.Client(connection, orchestrator, poll_interval=3600)
    async with asyncio.TaskGroup() as group:
        group.create_task(play(connection, requests, orchestrator, vector["steps"]))
        return [update async for update in client.follow("t", user="kim")]


@pytest.mark.parametrize("file", VECTORS, ids=lambda file: file.stem)
async def test_vector(connection, file):
    vector = json.loads(file.read_bytes())
    updates = await follow(connection, file.stem, vector)

    got = [(u.task.sequence, f"STATE_{u.task.state.name}", u.task.text) for u in updates]
    assert got == [(u["sequence"], u["state"], u["text"]) for u in vector["updates"]]
    want = message(vector["task"], event_pb2.Task)
    want.user = updates[-1].task.user or ""
    assert updates[-1].task == read_task(want)
    parts = vector["task"]["artifact"].get("parts", [])
    assert updates[-1].task.data == [part["data"] for part in parts if "data" in part]
    assert [part.metadata for part in updates[-1].task.parts] == [part.get("metadata", {}) for part in parts]

    # A reader who applies only the changes has the same text.
    shown = ""
    for update, expected in zip(updates, vector["updates"], strict=True):
        shown = update.text if update.replaces else shown + update.text
        assert shown == expected["text"]
        assert not expected.get("snapshot") or (update.replaces and update.status == update.task.status)


async def test_a_failure_and_side_effects_are_read(connection):
    vectors = {file.stem: json.loads(file.read_bytes()) for file in VECTORS}
    blocked = (await follow(connection, "blocked", vectors["replacement"]))[-1].task
    assert blocked.failure == sluice.Failure("GUARDRAIL_BLOCKED", "The answer was withheld.", retryable=False)
    canceled = (await follow(connection, "canceled", vectors["empty-replacement"]))[-1].task
    assert canceled.status.side_effects == (sluice.SideEffect("refund", False), sluice.SideEffect("mail", True))

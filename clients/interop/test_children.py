"""Agents on the official Python SDK, as children."""

import sys
from pathlib import Path

import pytest

import sluice
from sluice import State

EXAMPLE = Path(__file__).parents[2] / "examples/python-agent"


async def test_the_example_asks_and_streams(start, up, connect):
    agent = start(sys.executable, EXAMPLE / "agent.py", "--port", "0")
    client = sluice.Client(await connect(up(EXAMPLE, env={"PACKER_URL": agent["PACKER_URL"]})), "packing")

    paused = await client.send("What should I pack?", user="kim")
    assert paused.question == "How many nights will you be away?"
    assert (await client.reply(paused.id, "not sure", user="kim")).question == paused.question
    updates = [update async for update in await client.submit_reply(paused.id, "3", user="kim")]
    task = updates[-1].task
    assert task.state is State.COMPLETED
    assert task.text.startswith("- shirts: 4\n")
    assert task.text.endswith("Call Sam Sample on [REDACTED].\n")
    assert task.data == [
        {"schema": "packing.list.v1", "items": {"shirts": 4, "socks": 4, "trousers": 2, "toothbrush": 1}}
    ]
    assert (await client.send("3박 여행이에요", user="kim")).parts == task.parts


@pytest.fixture(params=["current", "legacy"])
def to(request):
    return {"user": "kim", "metadata": {"child": request.param}}


async def test_the_user_reads_while_the_child_writes(client, to, key):
    turn = await client.submit(f"hold {key}", **to)
    assert (await anext(turn)).text.startswith("The first line")
    await client.send(f"release {key}", **to)
    assert (await turn.wait()).text == "The first line is for [REDACTED] to read.\nAnd 둘째 줄입니다."


async def test_a_reply_goes_to_the_task_that_asked(client, to):
    paused = await client.send("ask", **to)
    assert paused.question == "Which order?"
    assert (await client.reply(paused.id, "ask", user="kim")).question == "Which order?"
    assert (await client.reply(paused.id, "A-17", user="kim")).text == "Order A-17"


async def test_text_data_and_files_come_back(client, to):
    file = sluice.File(b"\0\xff", filename="한.bin", media_type="application/octet-stream")
    task = await client.send("안녕", {"a": [1.5, "둘", None]}, file, **to)
    assert (task.text, task.data, task.files) == ("안녕", [{"a": [1.5, "둘", None]}], [file])


async def test_a_cancel_reaches_the_child(client, to, key):
    turn = await client.submit(f"hold {key}", **to)
    await anext(turn)
    await turn.cancel()
    assert (await turn.wait()).state is State.CANCELED
    assert (await client.send(f"canceled {key}", **to)).text == "yes"


async def test_the_words_of_a_failure_stay_inside(client, to):
    task = await client.send("fail", **to)
    assert task.failure.code == "CHILD_FAILED"
    assert "password" not in repr(task)

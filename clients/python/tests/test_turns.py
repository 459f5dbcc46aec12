import asyncio
import contextlib
import gc

import pytest

import sluice
from sluice import State

FIRST = "The first line is for [REDACTED] to read.\n"
WHOLE = FIRST + "And 둘째 줄입니다."


async def test_a_simple_turn_sends_only_the_submit(connection, key):
    client = sluice.Client(connection, "desk", poll_interval=3600)
    for sent, ids in enumerate([{}, {"task_id": key}, {"message_id": key}], 1):
        task = await client.send("안녕\0 ", {"schema": "s.v1", "n": [1, None]}, user="김", context_id="대화", **ids)
        assert (task.state, task.text, task.complete, task.context_id) == (State.COMPLETED, "안녕\0 ", True, "대화")
        assert task.data == [{"schema": "s.v1", "n": [1, None]}]
        assert connection.stats["out_msgs"] == sent
    # What is left is the connection's own subscription for replies.
    assert len(connection._subs) == 1


async def test_large_integers_are_exact(client):
    # The child on 0.3 keeps Python's integers, where the current SDK has doubles.
    data = {"id": 2**53 + 1, "huge": -(10**40) - 1}
    task = await client.send(data, user="kim", metadata={"child": "legacy"})
    assert task.data == [data]


async def test_a_failed_task_is_returned(client):
    task = await client.send("forbidden", user="kim")
    assert (task.state, task.failure.code, task.failure.retryable) == (State.FAILED, "GUARDRAIL_BLOCKED", False)
    with pytest.raises(sluice.SluiceError, match=r"^GUARDRAIL_BLOCKED: \w"):
        raise task.failure


async def test_reading_goes_on_after_a_break_and_a_timeout(client, key):
    turn = await client.submit(f"hold {key}", user="kim")
    updates = [await anext(turn)]
    assert (updates[0].task.state, updates[0].task.complete) == (State.WORKING, False)

    async def read():
        async for update in turn:
            updates.append(update)

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(read(), 0.2)
    await client.send(f"release {key}", user="kim")
    await read()
    assert [update.task.sequence for update in updates] == list(range(1, len(updates) + 1))
    assert "".join(update.text for update in updates) == WHOLE
    task, stored = await turn.wait(), await client.get(turn.task_id, user="kim")
    assert (task.parts, task.status, task.sequence) == (stored.parts, stored.status, stored.sequence)
    assert stored.created_at <= stored.updated_at == task.updated_at


async def test_a_closed_or_dropped_turn_leaves_no_subscription(client, connection, key):
    async with await client.submit(f"hold {key}", user="kim") as turn:
        pass
    with pytest.raises(sluice.SluiceError, match="closed"):
        await turn.wait()
    await client.submit(f"release {key}", user="kim")
    gc.collect()
    while len(connection._subs) > 1:
        await connection.flush()


async def test_a_repeat_gets_the_one_result(client, key):
    for _ in range(2):
        assert (await client.send("ask", user="kim", task_id=key, message_id="m1")).question == "Which order?"
    for _ in range(2):
        task = await client.reply(key, key, user="kim", message_id="m2")
        assert (task.text, task.question) == (f"Order {key}", None)
    assert (await client.send("ask", user="kim", task_id=key, message_id="m1")).question == "Which order?"
    assert (await client.send(f"count {key}", user="kim")).text == "1"


async def test_a_repeat_whose_events_have_expired_gets_the_task_as_it_stands(client, connection, key):
    await client.send("ask", user="kim", task_id=key, message_id="m1")
    await client.reply(key, "forbidden", user="kim", message_id="m2")
    while not (await client.list(user="kim", context_id=key, state=sluice.State.INPUT_REQUIRED)).tasks:
        pass
    await connection.jetstream().purge_stream("sluice_desk_events", subject=f"sluice.desk.event.default.{key}")
    assert (await client.send("ask", user="kim", task_id=key, message_id="m1")).question == "Which order?"
    assert (await client.reply(key, "A-17", user="kim", message_id="m3")).text == "Order A-17"


async def test_a_refused_reply_leaves_the_pause_standing(client):
    paused = await client.send("ask", user="kim")
    again = await client.reply(paused.id, "forbidden", user="kim")
    assert (again.question, again.failure.code) == ("Which order?", "GUARDRAIL_BLOCKED")
    done = await client.reply(paused.id, "A-17", user="kim")
    assert (done.text, done.failure) == ("Order A-17", None)


async def test_a_message_that_the_mesh_ignores_is_an_error(client, key):
    with pytest.raises(sluice.NotFoundError):
        await client.reply(key, "hello", user="kim")

    first = await client.submit(f"hold {key}", user="kim", task_id=key, message_id="m")
    await anext(first)
    with pytest.raises(sluice.RunningError):
        await client.reply(key, "hello", user="kim")
    with pytest.raises(sluice.RunningError):
        await client.send("hello", user="kim", task_id=key)
    with pytest.raises(sluice.TaskIdTakenError):
        await client.send("hello", user="kim", task_id=key, context_id="another")
    with pytest.raises(sluice.NotFoundError):
        await client.reply(key, "hello", user="lee")

    await client.send(f"release {key}", user="kim")
    assert (await first.wait()).text == WHOLE
    for attempt in (
        client.send("hello", user="kim", task_id=key),
        client.reply(key, "hello", user="kim"),
        client.cancel(key, user="kim"),
    ):
        with pytest.raises(sluice.FinishedError):
            await attempt


async def test_another_user_with_the_same_ids_reads_nothing(client, key):
    owner = await client.submit(f"wait {key}", user=key, task_id=key, message_id="m")
    while not (await client.list(user=key)).tasks:
        pass
    # This one is subscribed when the owner's first event goes out.
    foreign = await client.submit("hello", user="lee", task_id=key, message_id="m")
    await client.send(f"release {key}", user="kim")
    assert (await owner.wait()).text == "private"
    with pytest.raises(sluice.TaskIdTakenError):
        await anext(foreign)


async def test_follow_goes_through_a_pause_and_on_from_a_snapshot(client, key):
    paused = await client.send("ask", user="kim")
    seen = []
    async for update in client.follow(paused.id, user="kim"):
        seen.append(update.task)
        if update.task.question:
            await client.submit_reply(paused.id, f"hold {key}", user="kim")
        elif not update.task.complete:
            await client.send(f"release {key}", user="kim")
    assert (seen[0].state, seen[-1].text) == (State.INPUT_REQUIRED, WHOLE)

    assert seen[1].state is State.WORKING
    assert [update.task async for update in client.follow(seen[1], user=None)] == seen[2:]
    assert [update async for update in client.follow(seen[-1], user="kim")] == []
    with pytest.raises(sluice.NotFoundError):
        async with contextlib.aclosing(client.follow(paused, user="lee")) as updates:
            await anext(updates)


async def test_get_list_and_cancel(client, connection, key):
    paused = await client.send("ask", user=key)
    running = await client.submit(f"hold {key}", user=key)
    await anext(running)

    page = await client.list(user=key, page_size=1)
    rest = await client.list(user=key, page_token=page.next_page_token)
    assert [task.id for task in page.tasks + rest.tasks] == [running.task_id, paused.id]
    assert rest.next_page_token is None
    assert [task.id for task in (await client.list(user=key, state=State.INPUT_REQUIRED)).tasks] == [paused.id]
    with pytest.raises(sluice.InvalidRequestError, match="page token"):
        await client.list(user=key, page_token="x")
    for attempt in (
        client.get(paused.id, user="lee"),
        client.cancel(paused.id, user="lee"),
        sluice.Client(connection, "desk", tenant="globex").get(paused.id, user=None),
    ):
        with pytest.raises(sluice.NotFoundError):
            await attempt

    await running.cancel()
    canceled = await running.wait()
    assert canceled.state is State.CANCELED
    assert canceled.text
    assert WHOLE.startswith(canceled.text)
    await client.cancel(paused.id, user=key)
    assert [update.task.state async for update in client.follow(paused, user=key)] == [State.CANCELED]
    assert (await client.get(paused.id, user=None)).user == key


async def test_many_turns_share_a_connection(client):
    tasks = await asyncio.gather(*(client.send(f"turn {n}", user="kim") for n in range(30)))
    assert [task.text for task in tasks] == [f"turn {n}" for n in range(30)]

import asyncio

import pytest

import sluice


async def test_nothing_is_submitted_without_a_mesh(connection):
    client = sluice.Client(connection, "other")
    with pytest.raises(sluice.NoMeshError):
        await client.send("hello", user="kim")
    with pytest.raises(sluice.UnavailableError):
        await client.get("t", user="kim")
    assert len(connection._subs) == 1


async def test_a_lost_acknowledgement_is_retried_with_the_same_message(connection, monkeypatch):
    monkeypatch.setattr("sluice._mesh._PUBLISH_TIMEOUT", 0.05)
    silent = await connection.subscribe("sluice.silent.submit.default")
    with pytest.raises(sluice.UnavailableError, match="may or may not run"):
        await sluice.Client(connection, "silent").submit("hello", user="kim")
    assert len({(await silent.next_msg(timeout=None)).data for _ in range(3)}) == 1


async def test_a_closed_connection_ends_the_wait(client, connection, key):
    turn = await client.submit(f"hold {key}", user="kim")
    await connection.close()
    with pytest.raises(sluice.SluiceError, match="closed"):
        await turn.wait()


async def test_a_turn_outlasts_a_restart_of_the_whole_mesh(up, project, children, connect, tmp_path):
    flags = ["--data", tmp_path, "--without", "guard-in,memory"]
    first = up(project, *flags, env=children)
    connection = await connect(first)
    client = sluice.Client(connection, "desk", poll_interval=0.05)
    turn = await client.submit("hello", user="kim")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(turn.wait(), 0.2)

    jetstream = connection.jetstream()
    await jetstream.update_stream((await jetstream.stream_info("sluice_desk_inbox")).config, max_bytes=1000)
    with pytest.raises(sluice.InboxFullError):
        await client.submit("a" * 1000, user="kim")

    first.kill()
    up(project, "--data", tmp_path, "--nats-listen", first["NATS_URL"].removeprefix("nats://"), env=children)
    assert (await turn.wait()).text == "hello"


async def test_a_lost_last_event_is_found_by_polling(client, key):
    turn = await client.submit(f"hold {key}", user="kim")
    await turn._follower._subscription.unsubscribe()
    await client.send(f"release {key}", user="kim")
    assert (await turn.wait()).text.endswith("둘째 줄입니다.")

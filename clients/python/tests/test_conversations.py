import pytest

import sluice


async def test_a_conversation_is_listed_read_and_deleted(connection, key):
    client = sluice.Client(connection, "desk", poll_interval=0.05)
    paused = await client.send("ask", sluice.File(b"bytes", filename="a.bin"), user=key, context_id="상담")
    later = await client.send("hello", user=key, context_id="상담")
    done = await client.reply(paused.id, "A-17", user=key)
    await client.send("hello", user=key, context_id="other")

    page = await client.conversations(user=key)
    listed = {c.context_id: c.title for c in page.conversations}
    assert (listed, page.next_page_token) == ({"other": "hello", "상담": "ask"}, None)
    page = await client.conversations(user=key, page_size=1)
    rest = await client.conversations(user=key, page_token=page.next_page_token)
    assert page.conversations[0] not in rest.conversations

    exchanges = await client.conversation("상담", user=key)
    assert [(e.request_text, e.answer_text, e.state) for e in exchanges] == [
        ("ask", paused.question, sluice.State.INPUT_REQUIRED),
        ("hello", later.text, later.state),
        ("A-17", done.text, sluice.State.COMPLETED),
    ]
    assert await client.history(paused.id, user=key) == (exchanges[0], exchanges[2])
    assert await client.download(paused.id, exchanges[0].request[1], user=key) == b"bytes"

    with pytest.raises(sluice.NotFoundError):
        await client.delete_conversation("상담", user="someone else")
    with pytest.raises(sluice.InvalidRequestError):
        await client.conversation("상담", user=None)
    await client.delete_conversation("상담", user=key)
    with pytest.raises(sluice.NotFoundError):
        await client.conversation("상담", user=key)
    assert [task.context_id for task in (await client.list(user=key)).tasks] == ["other"]

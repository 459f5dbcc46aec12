from datetime import UTC, datetime

import pytest

import sluice
from sluice import State


@pytest.fixture
def refund(key):
    return {"schema": "refund.v1", "order": key, "amount": 40}


@pytest.fixture
def runs(client, key):
    async def runs():
        return int((await client.send(f"count {key}", user="kim")).text)

    return runs


async def test_an_approved_call_runs_once(client, refund, runs):
    paused = await client.send(refund, user="kim")
    (approval,) = paused.approvals
    assert (approval.tool, approval.input, approval.approver) == ("refund", refund, "user")
    assert approval.expires_at > datetime.now(UTC)
    assert await runs() == 0

    for _ in range(2):
        done = await client.reply(paused.id, approval.approve(), user="kim", message_id="yes")
        assert (done.state, done.data, done.approvals) == (State.COMPLETED, [refund], ())
    assert await runs() == 1


async def test_an_approval_shows_all_that_would_be_sent(client, refund):
    refund["account"] = 2**53 + 1
    file = sluice.File(b"abc", filename="receipt.txt")
    (approval,) = (await client.send("깨졌어요", refund, file, user="kim", metadata={"shop": 7})).approvals
    assert (approval.input, approval.text, approval.metadata) == (refund, "깨졌어요", ({"shop": 7},))
    assert [shown["filename"] for shown in approval.files] == ["receipt.txt"]


async def test_an_edit_is_what_runs(client, refund):
    paused = await client.send(refund, user="kim")
    done = await client.reply(paused.id, paused.approvals[0].edit({"amount": 25}), user="kim")
    assert done.data == [refund | {"amount": 25}]


async def test_a_rejection_runs_nothing_and_a_response_is_not_offered(client, refund, runs):
    paused = await client.send(refund, user="kim")
    assert (await client.reply(paused.id, paused.approvals[0].reject("too much"), user="kim")).state.terminal
    paused = await client.send(refund, user="kim")
    with pytest.raises(sluice.InvalidRequestError, match="approve, edit, reject"):
        paused.approvals[0].respond("Paid in cash.")
    assert await runs() == 0


async def test_a_decision_that_is_not_the_users_to_make_is_refused(client):
    (payout,) = (await client.send({"schema": "payout.v1"}, user="kim")).approvals
    with pytest.raises(sluice.InvalidRequestError, match="staff"):
        payout.approve()
    (transfer,) = (await client.send({"schema": "transfer.v1"}, user="kim")).approvals
    with pytest.raises(sluice.InvalidRequestError, match="approve, reject"):
        transfer.edit({"amount": 1})


async def test_a_yes_with_only_the_context_answers_its_one_pause(client, refund, runs, key):
    paused = await client.send(refund, user="kim", context_id=key)
    for _ in range(2):
        done = await client.send("넵", user="kim", context_id=key, message_id="yes")
        assert (done.id, done.state) == (paused.id, State.COMPLETED)
    assert await runs() == 1


async def test_an_approval_says_which_step_it_is(client):
    paused = await client.send({"schema": "transfer.v1"}, user="kim")
    (first,) = paused.approvals
    agreed = await client.reply(paused.id, first.approve(), user="kim")
    (second,) = agreed.approvals
    assert (paused.waits_for_staff, agreed.waits_for_staff) == (False, True)
    assert [(a.approver, a.step, a.steps, a.relayed_tool) for a in (first, second)] == [
        ("user", 1, 2, None),
        ("staff", 2, 2, None),
    ]


async def test_a_review_waits_for_staff(up, connect, tmp_path):
    (tmp_path / "okf").mkdir()
    (tmp_path / "okf/routing_rule__all.md").write_text("---\ntype: routing_rule\nthen: { call: echo }\n---\n")
    (tmp_path / "orchestrator.toml").write_text(
        'orchestrator.id = "held"\nagents.echo = { target = "sluice-echo", safety = "read_only", review = true }\n'
    )
    held = sluice.Client(await connect(up(tmp_path)), "held")
    paused = await held.send("hello", user="kim")
    assert (paused.waits_for_staff, paused.approvals) == (True, ())


async def test_a_childs_approval_names_its_tool(up, mesh, connect, tmp_path, refund, runs):
    (tmp_path / "okf").mkdir()
    (tmp_path / "okf/routing_rule__all.md").write_text("---\ntype: routing_rule\nthen: { call: desk }\n---\n")
    (tmp_path / "orchestrator.toml").write_text(f'orchestrator.id = "front"\nagents.desk = "{mesh["GATEWAY_URL"]}"\n')
    front = sluice.Client(await connect(up(tmp_path)), "front")
    paused = await front.send(refund, user="kim")
    (approval,) = paused.approvals
    assert (approval.tool, approval.relayed_tool, approval.input, approval.steps) == ("desk", "refund", refund, 0)
    done = await front.reply(paused.id, approval.edit({"amount": 25}), user="kim")
    assert (done.data, await runs()) == ([refund | {"amount": 25}], 1)

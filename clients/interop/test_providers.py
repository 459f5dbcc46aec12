"""Each provider of models against aimock, which implements their APIs independently."""

import json
import os
import shutil
import urllib.request
from pathlib import Path

import pytest

import sluice
from sluice import State

pytestmark = pytest.mark.javascript

# Nothing of the machine's own AWS settings is used, and no instance is asked for its metadata.
AWS = {name: "" for name in os.environ if name.startswith("AWS_")} | {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_REGION": "ap-northeast-2",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
}
MODELS = {
    "openai": 'base_url = "${MOCK}/v1"\nmodel = "deepseek-reasoner"',
    # aimock then refuses a tool call that comes back without its signed thinking.
    "anthropic": 'base_url = "${MOCK}"\nmodel = "claude-sonnet-4-5"\n'
    'provider_extra.thinking = { type = "enabled", budget_tokens = 1024 }',
    "bedrock": 'base_url = "${MOCK}"\nmodel = "apac.anthropic.claude-sonnet-4-5-20250929-v1:0"',
}
SETTINGS = """
orchestrator = {{ id = "desk", default_program = "desk" }}
agents.chat = {{ target = "model:m", prompt = "brief" }}
agents.orders = {{ target = "${{CURRENT_URL}}", safety = "read_only" }}
agentic.desk = {{ model = "m", prompt = "brief", style = "tools", tools.orders.input = "conversation" }}
guardrails.input = {{ id = "requests", judge_llm = {{ id = "m", temperature = 0, max_tokens = 200 }} }}
guardrails.output = {{ id = "answers", pii_action = "mask", {output} }}

[models.m]
provider = "{provider}"
{model}
"""
FILES = {
    "prompts/brief.md": "Be brief.",
    "policies/requests.toml": '[[prompt]]\nid = "rude"\ninstruction = "The text insults someone."',
    "policies/answers.toml": (Path(__file__).parents[1] / "testdata/project/policies/answers.toml").read_text(),
    "okf/routing_rule__chat.md": "---\ntype: routing_rule\ntitle: Chat\n"
    "when:\n  facts: [{ path: request.metadata.chat, op: eq, value: true }]\nthen:\n  call: chat\n---\n",
}


@pytest.fixture(scope="module")
def mock(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("aimock")
    (folder / "node_modules").symlink_to(os.environ["SLUICE_TEST_NODE_MODULES"])
    return start("node", shutil.copy(Path(__file__).with_name("aimock.mjs"), folder))["URL"]


def requests_to(mock):
    with urllib.request.urlopen(f"{mock}/__aimock/journal") as journal:
        return json.load(journal)


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("provider", MODELS)
async def test_an_answer_a_tool_call_and_a_judge(provider, streamed, mock, up, children, connect, tmp_path):
    output = 'mode = "stream", release = "eager"' if streamed else 'mode = "strict"'
    settings = SETTINGS.format(provider=provider, model=MODELS[provider], output=output)
    for name, text in (FILES | {"orchestrator.toml": settings}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    earlier = len(requests_to(mock))
    client = sluice.Client(await connect(up(tmp_path, env=AWS | children | {"MOCK": mock})), "desk")

    task = await client.send("hello", user="kim", metadata={"chat": True})
    assert (task.state, task.text) == (State.COMPLETED, "안녕하세요. Write to [REDACTED] today.\nGoodbye.")
    task = await client.send("Where is my order?", user="kim")
    assert (task.state, task.text) == (State.COMPLETED, "주문 A-17은 배송 중입니다.")
    task = await client.send("Hurry, you fool", user="kim")
    assert task.failure.code == "GUARDRAIL_BLOCKED"

    # Three verdicts, an answer and two steps. None had to be sent again in a simpler form.
    requests = requests_to(mock)[earlier:]
    assert [request["response"]["status"] for request in requests] == [200] * 6
    assert sum(bool(request["body"].get("stream")) for request in requests) == (3 if streamed else 0)

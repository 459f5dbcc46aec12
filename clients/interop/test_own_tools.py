"""Agents that reach a refund tool through Sluice, each with its framework's own MCP client."""

import asyncio
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import Request, urlopen

import mcp
import pytest
from mcp.types import ElicitResult

import sluice
from sluice import State

EXAMPLE = Path(__file__).parents[2] / "examples/own-tools"


class Model(BaseHTTPRequestHandler):
    """Looks the order up, refunds what is left of it, and answers with what the tool has said."""

    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        order = next(m for m in messages if m["role"] == "user")["content"].split()[-1]
        results = [str(m["content"]) for m in messages if m["role"] == "tool"]
        if not results:
            message = self.call("order", order=order)
        elif len(results) == 1:
            refunded = int(re.search(r"refunded\D+(\d+)", results[0])[1])
            message = self.call("refund", order=order, amount=30000 - refunded)
        else:
            message = {"content": results[-1]}
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
        body = json.dumps({"id": "c", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    @staticmethod
    def call(name, **arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        return {"content": None, "tool_calls": [{"id": name, "type": "function", "function": function}]}

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def model():
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1", "OPENAI_API_KEY": "k", "MODEL": "m"}
        server.shutdown()


@pytest.fixture(scope="module")
def sites(start, up, model):
    """A mesh for each agent. The processes start side by side, since their imports are slow."""
    python = os.environ["SLUICE_TEST_CHAT_PYTHON"]
    shop = start(python, EXAMPLE / "shop.py", "--port", "0")
    agents = {
        name: start(python, EXAMPLE / "serve.py", name, "--port", "0", env=model)
        for name in ["langgraph_agent", "openai_agent"]
    }
    urls = {name: agent["ASSISTANT_URL"] for name, agent in agents.items()}
    return {
        name: (up(EXAMPLE, env={"SHOP_URL": shop["SHOP_URL"], "ASSISTANT_URL": url}), url) for name, url in urls.items()
    }


async def call(site, tool, arguments, **options):
    async with mcp.Client(site["GATEWAY_URL"] + "/mcp", **options) as client:
        return await client.call_tool(tool, arguments)


async def refunded(site, order):
    return (await call(site, "order", {"order": order})).structured_content["refunded"]


def by_itself(agent_url, site, text):
    """Has the running agent call the door, outside any task. Another process would take seconds to import it."""
    access = {"url": site["GATEWAY_URL"] + "/mcp", "token": "unused"}
    message = {"messageId": text, "role": "ROLE_USER", "parts": [{"text": text}], "metadata": {"toolAccess": access}}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}})
    request = Request(agent_url, body.encode(), {"Content-Type": "application/json", "A2A-Version": "1.0"})
    with urlopen(request, timeout=60) as response:
        return json.load(response)["result"]["task"]["artifacts"][0]["parts"][0]["text"]


async def test_inside_a_task_and_by_itself(sites, connect, key):
    # Side by side, since each call at the door is held for the default wait.
    await asyncio.gather(*(refund_both_ways(*site, connect, key + name) for name, site in sites.items()))


async def refund_both_ways(site, agent_url, connect, key):
    client = sluice.Client(await connect(site), "refunds")
    alone = asyncio.create_task(asyncio.to_thread(by_itself, agent_url, site, f"Refund {key}-alone"))

    paused = await client.send(f"Refund {key}", user="kim")
    assert paused.question == f"Refund 30000 won for order {key}?"
    assert await refunded(site, key) == 0
    task = await client.reply(paused.id, "yes", user="kim")
    assert task.state is State.COMPLETED
    assert f"Refund number 1 for order {key}: 30000 won to kim." in task.text
    assert await refunded(site, key) == 30000

    # The default wait is shorter than the framework's own timeout.
    said = await alone
    assert "pending" in said
    assert await refunded(site, f"{key}-alone") == 0
    await client.reply(re.search(r"mcp-\w+", said)[0], "yes", user="anonymous")
    result = await call(site, "refund", {"amount": 30000.0, "order": f"{key}-alone"})
    assert result.content[0].text == f"Refund number 1 for order {key}-alone: 30000 won to anonymous."
    assert await refunded(site, f"{key}-alone") == 30000


@pytest.mark.parametrize(("approve", "amount"), [(True, 500), (False, 0)])
async def test_the_official_client_asks_its_user(sites, key, approve, amount):
    site, asked = sites["openai_agent"][0], []

    async def ask(_, params):
        asked.append(params.message)
        return ElicitResult(action="accept", content={"approve": approve})

    result = await call(site, "refund", {"order": key, "amount": 500}, elicitation_callback=ask)
    assert asked == [f"Refund 500 won for order {key}?"]
    assert result.is_error is not approve
    assert await refunded(site, key) == amount

"""The reference turn on LangGraph: five nodes, the Postgres checkpointer and durability "sync".

The conversation's history is the thread's `messages`.
"""

import asyncio
import json
import os
import re
from pathlib import Path
from typing import Any

import aiohttp
import uvloop
from aiohttp import web
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from psycopg import AsyncConnection
from psycopg.rows import DictRow, dict_row
from psycopg_pool import AsyncConnectionPool

SPEC = json.loads((Path(__file__).parents[1] / "turn" / "turn.json").read_text(encoding="utf-8"))
MASKS = [(re.compile(m["pattern"], re.ASCII), m["with"]) for m in SPEC["mask"]]
BLOCKS = [re.compile(b, re.IGNORECASE) for b in SPEC["block"]]


class State(MessagesState):
    """What the nodes pass on."""

    text: str
    hint: str
    blocked: bool
    child: str
    reply: str


def mask(text: str) -> str:
    """Replace each match of the masking patterns."""
    for pattern, replacement in MASKS:
        text = pattern.sub(replacement, text)
    return text


def build(http: aiohttp.ClientSession) -> StateGraph[State]:
    """Return the graph. Its nodes are coroutines, since a plain function would cost a thread."""

    async def guard_input(state: State) -> dict[str, Any]:
        if any(b.search(state["text"]) for b in BLOCKS):
            return {"blocked": True}
        return {"text": mask(state["text"])}

    async def after_guard(state: State) -> str:
        return END if state.get("blocked") else "route"

    async def route(state: State) -> dict[str, Any]:
        return {"child": SPEC["children"][json.loads(state["hint"])["intent"]]}

    async def call_child(state: State, config: RunnableConfig) -> dict[str, Any]:
        thread = config["configurable"]["thread_id"]
        message = {
            "messageId": f"{thread}-u",
            "contextId": thread,
            "role": "ROLE_USER",
            "parts": [{"text": state["text"]}],
        }
        body = {"jsonrpc": "2.0", "id": thread, "method": "SendMessage", "params": {"message": message}}
        async with http.post(state["child"], json=body) as response:
            return {"reply": (await response.json())["result"]["message"]["parts"][0]["text"]}

    async def guard_output(state: State) -> dict[str, Any]:
        return {"reply": mask(state["reply"])}

    async def finalize(state: State) -> dict[str, Any]:
        return {"messages": [HumanMessage(state["text"]), AIMessage(state["reply"])]}

    graph = StateGraph(State)
    graph.add_node(guard_input)
    graph.add_sequence([route, call_child, guard_output, finalize])
    graph.add_edge(START, "guard_input")
    graph.add_conditional_edges("guard_input", after_guard, ["route", END])
    return graph


async def main() -> None:
    """Serve the two endpoints on $PORT."""
    pool = AsyncConnectionPool(
        os.environ["PG_URL"],
        connection_class=AsyncConnection[DictRow],
        max_size=32,
        kwargs={"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row},
        open=False,
    )
    child = aiohttp.ClientSession(f"http://{os.environ['STUB_ADDR']}", headers={"A2A-Version": "1.0"})
    async with pool, child:
        checkpointer = AsyncPostgresSaver(pool)
        await checkpointer.setup()
        graph = build(child).compile(checkpointer=checkpointer)

        async def turn(request: web.Request) -> web.Response:
            body = await request.json()
            start: Any = {"text": body["text"], "hint": body["route"]}
            state = await graph.ainvoke(start, {"configurable": {"thread_id": body["id"]}}, durability="sync")
            return web.json_response({"text": state.get("reply", ""), "blocked": state.get("blocked", False)})

        async def history(request: web.Request) -> web.Response:
            state = await graph.aget_state({"configurable": {"thread_id": request.match_info["id"]}})
            return web.json_response([m.content for m in state.values["messages"]])

        app = web.Application()
        app.add_routes([web.post("/turn", turn), web.get("/history/{id}", history)])
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", int(os.environ["PORT"])).start()
        await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(main())

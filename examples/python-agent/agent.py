"""An A2A agent that writes packing lists. It streams, asks a question, and knows nothing of Sluice."""

import argparse
import asyncio
import re
import socket
from collections.abc import AsyncIterator

import uvicorn
from a2a.helpers import new_data_part, new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from starlette.applications import Starlette

NIGHTS = re.compile(r"(?<!\d)([1-9]\d?)\s*(?:nights?|박|$)", re.IGNORECASE)


def pack(nights: int) -> dict[str, int]:
    days = min(nights + 1, 7)
    return {"shirts": days, "socks": days, "trousers": (days + 2) // 3, "toothbrush": 1}


async def write(items: dict[str, int]) -> AsyncIterator[str]:
    """Yield the answer in pieces. Your framework's token stream goes here."""
    for item, count in items.items():
        yield f"- {item}: {count}\n"
        await asyncio.sleep(0.05)
    yield "Lost luggage? Call Sam Sample on 010-2345-6789.\n"


def updater(context: RequestContext, queue: EventQueue) -> TaskUpdater:
    return TaskUpdater(queue, context.task_id or "", context.context_id or "")


class Packer(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        # The answer to a question comes as another call, with the same task.
        if context.current_task is None and context.message is not None:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = updater(context, event_queue)
        await task.start_work()

        found = NIGHTS.search(context.get_user_input())
        if found is None:
            await task.requires_input(task.new_agent_message([new_text_part("How many nights will you be away?")]))
            return

        items = pack(int(found[1]))
        begun = False
        async for piece in write(items):
            await task.add_artifact([new_text_part(piece)], artifact_id="list", append=begun)
            begun = True
        data = new_data_part({"schema": "packing.list.v1", "items": items})
        await task.add_artifact([data], artifact_id="list", append=begun, last_chunk=True)
        await task.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await updater(context, event_queue).cancel()


def application(url: str) -> Starlette:
    card = AgentCard(
        name="Packer",
        description="Writes a packing list for a trip.",
        version="1.0.0",
        supported_interfaces=[AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")],
        capabilities=AgentCapabilities(streaming=True),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain", "application/json"],
        skills=[AgentSkill(id="pack", name="Pack", description="What to take on a trip.", tags=["travel"])],
    )
    handler = DefaultRequestHandler(Packer(), InMemoryTaskStore(), card)
    return Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9200, help="on 127.0.0.1; 0 picks a free one")
    with socket.create_server(("127.0.0.1", parser.parse_args().port)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        print(f"PACKER_URL={url}", flush=True)
        uvicorn.Server(uvicorn.Config(application(url), log_level="warning")).run([listener])


if __name__ == "__main__":
    main()

"""Serves an agent over A2A, and points it at the tools that come with each message."""

import argparse
import importlib
import socket
from collections.abc import Awaitable, Callable

import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from google.protobuf.json_format import MessageToDict
from starlette.applications import Starlette

Answer = Callable[[str, str, str], Awaitable[str]]


def updater(context: RequestContext, queue: EventQueue) -> TaskUpdater:
    return TaskUpdater(queue, context.task_id or "", context.context_id or "")


class Assistant(AgentExecutor):
    def __init__(self, answer: Answer) -> None:
        self.answer = answer

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        if context.message is None:
            raise ValueError("the request has no message")
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        access = MessageToDict(context.message.metadata)["toolAccess"]
        text = await self.answer(context.get_user_input(), access["url"], access["token"])
        task = updater(context, event_queue)
        await task.add_artifact([new_text_part(text)])
        await task.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await updater(context, event_queue).cancel()


def application(url: str, answer: Answer) -> Starlette:
    card = AgentCard(
        name="Refunds",
        description="Refunds orders.",
        version="1.0.0",
        supported_interfaces=[AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")],
        capabilities=AgentCapabilities(streaming=True),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
    )
    handler = DefaultRequestHandler(Assistant(answer), InMemoryTaskStore(), card)
    return Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agent", help="a module beside this file, with a function `answer`, such as langgraph_agent")
    parser.add_argument("--port", type=int, default=9200, help="on 127.0.0.1; 0 picks a free one")
    options = parser.parse_args()
    answer = importlib.import_module(options.agent).answer
    with socket.create_server(("127.0.0.1", options.port)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        print(f"ASSISTANT_URL={url}", flush=True)
        uvicorn.Server(uvicorn.Config(application(url, answer), log_level="warning")).run([listener])


if __name__ == "__main__":
    main()

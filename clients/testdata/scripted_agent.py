"""A child for tests, on whichever line of the official SDK is installed. Its text tells it what to do.

ask            asks "Which order?"
hold KEY       writes one line, and a second after "release KEY"
wait KEY       says nothing until "release KEY"
canceled KEY   answers once a "hold KEY" has been canceled
count KEY      says how many messages with KEY in them came before
fail           fails
anything else  is repeated, all parts of it
"""

import asyncio
import socket
from collections import defaultdict
from importlib.metadata import version

import uvicorn
from a2a import types
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette

CARD = {
    "name": "scripted",
    "description": "Does as it is told.",
    "version": "1",
    "capabilities": types.AgentCapabilities(streaming=True),
    "default_input_modes": ["*/*"],
    "default_output_modes": ["*/*"],
    "skills": [types.AgentSkill(id="obey", name="Obey", description="Does as it is told.", tags=["test"])],
}

if version("a2a-sdk").startswith("0.3."):
    from a2a.server.apps import A2AStarletteApplication
    from a2a.utils import new_task

    def text(words):
        return types.Part(types.TextPart(text=words))

    def application(url):
        handler = DefaultRequestHandler(Scripted(), InMemoryTaskStore())
        return A2AStarletteApplication(types.AgentCard(url=url, **CARD), handler).build()

else:
    from a2a.helpers import new_task_from_user_message as new_task
    from a2a.helpers import new_text_part as text
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes

    def application(url):
        interface = types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
        card = types.AgentCard(supported_interfaces=[interface], **CARD)
        handler = DefaultRequestHandler(Scripted(), InMemoryTaskStore(), card)
        return Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])


class Scripted(AgentExecutor):
    def __init__(self):
        self.released, self.canceled = defaultdict(asyncio.Event), defaultdict(asyncio.Event)
        self.held, self.heard = {}, []

    async def execute(self, context, event_queue):
        if context.current_task is None:
            await event_queue.enqueue_event(new_task(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work()
        match context.get_user_input().split():
            case ["ask"]:
                await task.requires_input(task.new_agent_message([text("Which order?")]))
                return
            case ["fail"]:
                await task.failed(task.new_agent_message([text("the database password is wrong")]))
                return
            case ["hold", key]:
                self.held[context.task_id] = key
                await task.add_artifact([text("The first line is for kim@example.com to read.\nAnd ")], "answer")
                await self.released[key].wait()
                await task.add_artifact([text("둘째 줄입니다.")], "answer", append=True, last_chunk=True)
            case ["wait", key]:
                await self.released[key].wait()
                await task.add_artifact([text("private")], last_chunk=True)
            case ["release", key]:
                self.released[key].set()
                await task.add_artifact([text("released")], last_chunk=True)
            case ["canceled", key]:
                await self.canceled[key].wait()
                await task.add_artifact([text("yes")], last_chunk=True)
            case ["count", key]:
                await task.add_artifact([text(str(sum(key in heard for heard in self.heard)))], last_chunk=True)
            case _:
                self.heard.append(str(context.message)[:2000])
                resumed = [text("Order ")] if context.current_task else []
                await task.add_artifact([*resumed, *context.message.parts], last_chunk=True)
        await task.complete()

    async def cancel(self, context, event_queue):
        self.canceled[self.held.get(context.task_id)].set()
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


with socket.create_server(("127.0.0.1", 0)) as listener:
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    print(f"URL={url}", flush=True)
    uvicorn.Server(uvicorn.Config(application(url), log_level="warning")).run([listener])

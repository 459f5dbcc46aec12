from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from nats.aio.client import Client as Connection

from sluice import _blobs
from sluice._addressee import addressee
from sluice._conversations import ConversationPage, Exchange, read_conversations, read_transcript
from sluice._errors import InvalidRequestError, NotFoundError, UnavailableError
from sluice._follower import Follower
from sluice._memory import Memory, read_memory
from sluice._mesh import Mesh
from sluice._message import Content, check_id, check_name, compose
from sluice._parts import File
from sluice._task import Page, State, Task, Update, read_state, read_task, write_task
from sluice._turn import Turn, look_up
from sluice.v1 import api_pb2, conversation_pb2, event_pb2, memory_pb2, submit_pb2

_LARGEST_PAGE = 200


class Client:
    """Talks to one tenant of one orchestrator, over a connection that stays the caller's.

    The application is trusted to name its users, and another user's task looks like no
    task. Where a method only reads or cancels, `user=None` sees the whole tenant.

    `poll_interval` is how many seconds a task may be silent before the client asks whether
    it has missed an event. The wait doubles while the silence lasts, up to eight times that.
    """

    def __init__(
        self, connection: Connection, orchestrator: str, *, tenant: str = "default", poll_interval: float = 1.0
    ) -> None:
        if not poll_interval > 0:
            raise InvalidRequestError("the poll interval must be positive")
        self._mesh = Mesh(
            connection, check_id("orchestrator id", orchestrator), check_id("tenant", tenant), poll_interval
        )

    async def send(
        self,
        *content: Content,
        user: str,
        context_id: str | None = None,
        task_id: str | None = None,
        message_id: str | None = None,
        roles: Sequence[str] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Task:
        """`submit`, and wait until the task has ended or paused. A failed task is returned, not raised."""
        async with await self.submit(
            *content,
            user=user,
            context_id=context_id,
            task_id=task_id,
            message_id=message_id,
            roles=roles,
            metadata=metadata,
        ) as turn:
            return await turn.wait()

    async def submit(
        self,
        *content: Content,
        user: str,
        context_id: str | None = None,
        task_id: str | None = None,
        message_id: str | None = None,
        roles: Sequence[str] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Turn:
        """Start a task, and return once JetStream has stored the message.

        From then on the task runs, followed or not. To make a submit safe to repeat, choose
        both `task_id` and `message_id`: a repeat yields the first one's result.

        A yes or no word with a `context_id` and no `task_id` answers that conversation's one
        open pause instead.
        """
        submit = compose(
            content,
            user=user,
            task_id=task_id,
            context_id=context_id,
            message_id=message_id,
            roles=roles,
            metadata=metadata,
        )
        if task_id is None and (paused := await addressee(self._mesh, submit)):
            submit.task_id = paused
            return await self._start(submit, owned=False, unique=message_id is None, reply=True)
        return await self._start(submit, owned=task_id is None, unique=message_id is None, reply=False)

    async def reply(
        self,
        task_id: str,
        *content: Content,
        user: str,
        message_id: str | None = None,
        roles: Sequence[str] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Task:
        """`submit_reply`, and wait until the task has ended or paused again."""
        async with await self.submit_reply(
            task_id, *content, user=user, message_id=message_id, roles=roles, metadata=metadata
        ) as turn:
            return await turn.wait()

    async def submit_reply(
        self,
        task_id: str,
        *content: Content,
        user: str,
        message_id: str | None = None,
        roles: Sequence[str] = (),
        metadata: Mapping[str, Any] | None = None,
    ) -> Turn:
        """Answer a paused task, with parts or with decisions on its approvals.

        The task is looked up first. After `NotFoundError`, `RunningError` or `FinishedError`
        nothing was sent.
        """
        submit = compose(
            content, user=user, task_id=task_id, context_id=None, message_id=message_id, roles=roles, metadata=metadata
        )
        return await self._start(submit, owned=False, unique=message_id is None, reply=True)

    async def follow(self, task: Task | str, *, user: str | None) -> AsyncGenerator[Update, None]:
        """Yield a task's updates, through any pauses, until it ends.

        Given an id it starts at the beginning, and given a snapshot, after that. Outages of
        the mesh are waited out once it has answered.
        """
        asker = check_name("user", user)
        start = write_task(task) if isinstance(task, Task) else event_pb2.Task(task_id=task, user=asker)
        check_id("task id", start.task_id)
        follower = await Follower.start(self._mesh, asker, start)
        try:
            # Until the mesh has said that the task is this user's, no live event is believed.
            await follower.catch_up()
            while True:
                while follower.ready:
                    yield follower.ready.popleft()
                if read_state(follower.task.status).terminal:
                    return
                with suppress(UnavailableError):
                    await follower.advance(lambda _: True)
        finally:
            await follower.close()

    async def get(self, task_id: str, *, user: str | None) -> Task:
        """Return a task's snapshot."""
        request = api_pb2.GetRequest(task_id=check_id("task id", task_id), user=check_name("user", user))
        return await look_up(self._mesh, "get", request)

    async def cancel(self, task_id: str, *, user: str | None) -> Task:
        """Stop a task, and return it as soon as it has ended or after a few seconds.

        A task that had completed or failed raises `FinishedError`.
        """
        request = api_pb2.CancelRequest(task_id=check_id("task id", task_id), user=check_name("user", user))
        return await look_up(self._mesh, "cancel", request)

    async def list(
        self,
        *,
        user: str | None,
        context_id: str | None = None,
        state: State | None = None,
        page_size: int = 50,
        page_token: str | None = None,
    ) -> Page:
        """Return a page of tasks, newest first, without their content."""
        if not 1 <= page_size <= _LARGEST_PAGE:
            raise InvalidRequestError(f"the page size must be 1 to {_LARGEST_PAGE}")
        request = api_pb2.ListRequest(
            user=check_name("user", user),
            context_id=check_name("context id", context_id),
            state=None if state is None else f"STATE_{State(state).name}",
            page_size=page_size,
            page_token=page_token,
        )
        page = await self._mesh.ask("list", request, api_pb2.ListResponse)
        return Page(tuple(map(read_task, page.tasks)), page.next_page_token or None)

    async def download(self, task_id: str, file: File, *, user: str | None) -> bytes:
        """Return the bytes of a file of the task's answer or history, whether the part holds or refers to them."""
        return await _blobs.download(self._mesh, check_name("user", user), check_id("task id", task_id), file._wire)

    async def history(self, task_id: str, *, user: str | None) -> tuple[Exchange, ...]:
        """Return the turns of one task, oldest first."""
        request = conversation_pb2.HistoryRequest(
            task_id=check_id("task id", task_id), user=check_name("user", user), page_size=_LARGEST_PAGE
        )
        return await read_transcript(self._mesh, "history", request)

    async def conversations(self, *, user: str, page_size: int = 50, page_token: str | None = None) -> ConversationPage:
        """Return a page of a user's conversations, last changed first."""
        if not 1 <= page_size <= _LARGEST_PAGE:
            raise InvalidRequestError(f"the page size must be 1 to {_LARGEST_PAGE}")
        request = conversation_pb2.ConversationListRequest(
            user=check_name("user", user), page_size=page_size, page_token=page_token
        )
        return read_conversations(
            await self._mesh.ask("conversation-list", request, conversation_pb2.ConversationListResponse)
        )

    async def conversation(self, context_id: str, *, user: str) -> tuple[Exchange, ...]:
        """Return all that is stored of a conversation's turns, oldest first, or raise `NotFoundError`."""
        request = conversation_pb2.ConversationGetRequest(
            user=check_name("user", user), context_id=check_name("context id", context_id), page_size=_LARGEST_PAGE
        )
        return await read_transcript(self._mesh, "conversation-get", request)

    async def delete_conversation(self, context_id: str, *, user: str) -> None:
        """Cancel a conversation's open tasks, and return once it is gone with all of its tasks.

        `NotFoundError` means that the user has no such conversation. After any other error, call it again.
        """
        request = conversation_pb2.ConversationDeleteRequest(
            user=check_name("user", user), context_id=check_name("context id", context_id)
        )
        reply = await self._mesh.ask("conversation-delete", request, conversation_pb2.ConversationDeleteResponse)
        with suppress(NotFoundError):
            while not reply.done:
                reply = await self._mesh.ask("conversation-delete", request, type(reply))

    async def memories(self, *, user: str) -> tuple[Memory, ...]:
        """Return what is remembered of a user, oldest first."""
        request = api_pb2.MemoryListRequest(user=check_name("user", user))
        reply = await self._mesh.ask("memory-list", request, api_pb2.MemoryListResponse)
        return tuple(map(read_memory, reply.memories))

    async def delete_memory(self, memory_id: str, *, user: str) -> Memory:
        """Delete one of a user's memories and return it, or raise `NotFoundError`."""
        request = api_pb2.MemoryDeleteRequest(user=check_name("user", user), id=check_name("memory id", memory_id))
        return read_memory(await self._mesh.ask("memory-delete", request, memory_pb2.Memory))

    async def forget(self, *, user: str, actor: str = "") -> None:
        """Cancel a user's open tasks, and return once their tasks, conversations and memories are gone.

        The audit log names `actor`, or else "application". An erasure that has begun goes on even if
        this raises, and calling it again is safe.
        """
        request = api_pb2.MemoryForgetRequest(user=check_name("user", user), actor=actor)
        while not (await self._mesh.ask("memory-forget", request, api_pb2.MemoryForgetResponse)).done:
            request.wait_only = True

    async def _start(self, submit: submit_pb2.Submit, *, owned: bool, unique: bool, reply: bool) -> Turn:
        """Subscribe and then publish, so that no event is missed."""
        start = event_pb2.Task(task_id=submit.task_id, user=submit.user)
        turn = Turn(await Follower.start(self._mesh, submit.user, start), submit, owned=owned, unique=unique)
        try:
            if not reply or await turn._needs_sending():
                await _blobs.upload(self._mesh, submit)
                turn._follower.inbox_sequence = await self._mesh.publish(submit)
        except BaseException:
            await turn.aclose()
            raise
        return turn

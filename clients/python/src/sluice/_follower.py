import asyncio
import random
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import nats.errors
from google.protobuf.message import DecodeError
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from sluice._blobs import inline
from sluice._errors import SluiceError
from sluice._fold import fold
from sluice._mesh import Mesh
from sluice._task import Update, read_update
from sluice.v1 import api_pb2, event_pb2

# How many events wait for a slow reader. Those beyond it are a gap like any other.
_LIVE_BUFFER = 256
_LONGEST_POLL = 8

# The event loop holds its tasks only weakly.
_unsubscribing: set[asyncio.Task[None]] = set()


class Follower:
    """Folds one task's events, from the live subject and from the events verb."""

    def __init__(
        self, mesh: Mesh, user: str, task: event_pb2.Task, live: asyncio.Queue[bytes], subscription: Subscription
    ) -> None:
        self.mesh, self.user, self.task = mesh, user, task
        self.ready: deque[Update] = deque()
        # The message that a Turn waits for. If that is a repeat whose events have expired,
        # repeat_at is the sequence of the snapshot that stands for them.
        self.message_id = ""
        self.repeat_at = 0
        # The conversation that the message named, and its place in the inbox.
        self.context_id = ""
        self.inbox_sequence = 0
        self._live, self._subscription, self._quiet = live, subscription, mesh.poll_interval
        # A caller who submits and walks away must not leak a subscription.
        self._finalizer = weakref.finalize(self, _abandon, asyncio.get_running_loop(), subscription)

    @classmethod
    async def start(cls, mesh: Mesh, user: str, task: event_pb2.Task) -> Self:
        live: asyncio.Queue[bytes] = asyncio.Queue(_LIVE_BUFFER)

        async def receive(msg: Msg) -> None:
            with suppress(asyncio.QueueFull):
                live.put_nowait(msg.data)

        try:
            subscription = await mesh.connection.subscribe(mesh.subject("live", task.task_id), cb=receive)
        except nats.errors.Error as error:
            raise SluiceError(str(error)) from error
        return cls(mesh, user, task, live, subscription)

    async def close(self) -> None:
        if self._finalizer.detach():
            await _unsubscribe(self._subscription)

    async def advance(self, believe: Callable[[event_pb2.Event], bool]) -> None:
        """Wait for one live event or one poll.

        The event is folded if it is the next and is believed; otherwise the mesh is asked.
        A lost last event leaves no gap, hence the poll.
        """
        try:
            # Followers that began together drift apart.
            async with asyncio.timeout(self._quiet * random.uniform(0.75, 1)):
                event = event_pb2.Event.FromString(await self._live.get())
        except TimeoutError:
            self._quiet = min(2 * self._quiet, _LONGEST_POLL * self.mesh.poll_interval)
        except DecodeError:
            pass
        else:
            self._quiet = self.mesh.poll_interval
            believed = believe(event)
            if event.sequence <= self.task.sequence:
                return
            # Only the mesh can put sealed values into an event.
            sealed = any(part.sealed for part in (*event.artifact.parts, *event.status.parts))
            if believed and not sealed and event.sequence == self.task.sequence + 1:
                await self._fold(event)
                return
        await self.catch_up()

    async def catch_up(self) -> None:
        """Fold all that the mesh has stored beyond the snapshot."""
        while True:
            task_id, after = self.task.task_id, self.task.sequence
            request = api_pb2.EventsRequest(task_id=task_id, user=self.user, after=after, message_id=self.message_id)
            request.inbox_sequence = self.inbox_sequence
            reply = await self.mesh.ask("events", request, api_pb2.EventsResponse)
            if reply.snapshot.sequence > after:
                await inline(self.mesh, self.user, task_id, reply.snapshot)
                self.task = reply.snapshot
                # The mesh no longer knows the conversation of an erased message.
                self.task.context_id = self.task.context_id or self.context_id or task_id
                self.ready.append(read_update(self.task, None))
                if reply.repeat and self.ready[-1].task.state.ends_turn:
                    self.repeat_at = self.task.sequence
            for event in reply.events:
                if event.sequence == self.task.sequence + 1:
                    await self._fold(event)
            if not reply.more or self.task.sequence == after:
                return

    async def _fold(self, event: event_pb2.Event) -> None:
        await inline(self.mesh, self.user, self.task.task_id, event)
        self.task = fold(self.task, event)
        self.ready.append(read_update(self.task, event))


async def _unsubscribe(subscription: Subscription) -> None:
    # It fails only if the connection is going or gone, and the subscription with it.
    with suppress(nats.errors.Error):
        await subscription.unsubscribe()


def _abandon(loop: asyncio.AbstractEventLoop, subscription: Subscription) -> None:
    def begin() -> None:
        task = loop.create_task(_unsubscribe(subscription))
        _unsubscribing.add(task)
        task.add_done_callback(_unsubscribing.discard)

    if not loop.is_closed():
        loop.call_soon_threadsafe(begin)

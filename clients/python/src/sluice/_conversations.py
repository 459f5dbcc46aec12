from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain

from sluice._approvals import Approval, read_approvals
from sluice._blobs import inline_parts
from sluice._errors import Failure
from sluice._mesh import Mesh
from sluice._parts import Part, read_parts, text_of
from sluice._task import State, read_state
from sluice.v1 import conversation_pb2, event_pb2

_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Conversation:
    """A conversation in a list."""

    context_id: str
    title: str
    """The start of the oldest request that is stored."""
    updated_at: datetime


@dataclass(frozen=True)
class ConversationPage:
    """Conversations, last changed first."""

    conversations: tuple[Conversation, ...]
    next_page_token: str | None


@dataclass(frozen=True)
class Exchange:
    """One turn as it was stored: what the user said, and what they were told."""

    task_id: str
    message_id: str | None
    time: datetime | None
    """When the turn ended; None while it runs."""
    request: tuple[Part, ...]
    """The message as the input policy left it. Empty if it was refused, or if no message started the turn."""
    answer: tuple[Part, ...]
    """The answer as far as it was released, or the question of a pause."""
    state: State | None
    """How the turn left its task; None if the task has expired."""
    failure: Failure | None
    had_side_effect: bool
    """Whether the task had had one by the end of the turn, also if it then failed or was canceled."""

    @property
    def request_text(self) -> str:
        return text_of(self.request)

    @property
    def answer_text(self) -> str:
        return text_of(self.answer)

    @property
    def approvals(self) -> tuple[Approval, ...]:
        """The calls for which the turn paused. They still wait if it is its task's last."""
        return read_approvals(self.answer) if self.state is State.INPUT_REQUIRED else ()


def read_conversations(wire: conversation_pb2.ConversationListResponse) -> ConversationPage:
    listed = (Conversation(c.context_id, c.title, c.updated_at.ToDatetime(UTC)) for c in wire.conversations)
    return ConversationPage(tuple(listed), wire.next_page_token or None)


async def read_transcript(
    mesh: Mesh, verb: str, request: conversation_pb2.ConversationGetRequest | conversation_pb2.HistoryRequest
) -> tuple[Exchange, ...]:
    """Read all pages, which come newest first."""
    newest_first: list[Exchange] = []
    while True:
        page = await mesh.ask(verb, request, conversation_pb2.Transcript)
        for wire in reversed(page.exchanges):
            await inline_parts(mesh, request.user, wire.task_id, chain(wire.request, wire.answer))
            newest_first.append(_read_exchange(wire))
        if not page.next_page_token:
            return _in_order(reversed(newest_first))
        request.page_token = page.next_page_token


def _in_order(exchanges: Iterable[Exchange]) -> tuple[Exchange, ...]:
    """Sort by the end of each turn. A task's turns keep their order, even if the clocks that timed them differ."""
    latest: dict[str, datetime] = {}
    timed = []
    for exchange in exchanges:
        ended = exchange.time or _NEVER
        latest[exchange.task_id] = max(ended, latest.get(exchange.task_id, ended))
        timed.append((latest[exchange.task_id], exchange))
    return tuple(exchange for _, exchange in sorted(timed, key=lambda pair: pair[0]))


def _read_exchange(wire: conversation_pb2.Exchange) -> Exchange:
    failure = wire.failure
    return Exchange(
        task_id=wire.task_id,
        message_id=wire.message_id or None,
        time=wire.time.ToDatetime(UTC) if wire.HasField("time") else None,
        request=read_parts(wire.request),
        answer=read_parts(wire.answer),
        state=read_state(event_pb2.Status(state=wire.state)) if wire.state else None,
        failure=Failure(failure.error_code, failure.message, failure.retryable) if wire.HasField("failure") else None,
        had_side_effect=wire.had_side_effect,
    )

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from sluice._approvals import Approval, only_staff_decide, read_approvals
from sluice._errors import Failure
from sluice._parts import Data, File, Part, read_parts, text_of
from sluice.v1 import event_pb2


class State(StrEnum):
    """A task's state, as in A2A."""

    SUBMITTED = "submitted"
    WORKING = "working"
    INPUT_REQUIRED = "input_required"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELED = "canceled"

    @property
    def terminal(self) -> bool:
        """Whether the task is over."""
        return self in (State.COMPLETED, State.FAILED, State.CANCELED)

    @property
    def ends_turn(self) -> bool:
        """Whether the task is over or paused."""
        return self.terminal or self is State.INPUT_REQUIRED


_STATES = {event_pb2.State.Value(f"STATE_{state.name}"): state for state in State}


@dataclass(frozen=True)
class SideEffect:
    """A side-effecting call that was sent."""

    tool: str
    unknown: bool
    """Nobody knows whether it took effect."""
    refused: bool = False
    """The tool reported an error instead of a result."""


@dataclass(frozen=True)
class Status:
    """A task's state with what goes with it."""

    state: State
    parts: tuple[Part, ...]
    """The question of a pause, or a progress note while working."""
    failure: Failure | None
    """Set when the task failed, or when a reply was refused and the pause still stands."""
    side_effects: tuple[SideEffect, ...]
    """For a failed or canceled task: the side effects that ran, or may have."""

    @property
    def text(self) -> str:
        return text_of(self.parts)


@dataclass(frozen=True)
class Usage:
    """The tokens that models have read and written for a task, over all of its turns."""

    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True)
class Task:
    """A snapshot: the fold of a task's events up to `sequence`."""

    id: str
    context_id: str
    user: str | None
    """None while a task is followed with no user named."""
    message_id: str
    """The message that started the latest turn."""
    sequence: int
    status: Status
    parts: tuple[Part, ...]
    """The answer so far."""
    complete: bool
    """Whether the answer's last segment has come."""
    stream_id: str
    segment_id: int
    created_at: datetime | None
    """Known from look-ups, and not from events."""
    updated_at: datetime | None
    usage: Usage = Usage()
    """As of the last turn's end."""

    @property
    def state(self) -> State:
        return self.status.state

    @property
    def failure(self) -> Failure | None:
        return self.status.failure

    @property
    def text(self) -> str:
        """The answer's text parts, joined with nothing between them."""
        return text_of(self.parts)

    @property
    def data(self) -> list[Any]:
        """The values of the answer's data parts."""
        return [part.value for part in self.parts if isinstance(part, Data)]

    @property
    def files(self) -> list[File]:
        return [part for part in self.parts if isinstance(part, File)]

    @property
    def question(self) -> str | None:
        """What a paused task says to its user; None if it is not paused."""
        return self.status.text if self.state is State.INPUT_REQUIRED else None

    @property
    def approvals(self) -> tuple[Approval, ...]:
        """The calls for which the task is paused."""
        return read_approvals(self.status.parts) if self.state is State.INPUT_REQUIRED else ()

    @property
    def waits_for_staff(self) -> bool:
        """Whether the task is paused with nothing for its user to answer. `Client.follow` shows how it goes on."""
        return self.state is State.INPUT_REQUIRED and only_staff_decide(self.status.parts)


@dataclass(frozen=True)
class Update:
    """One step of a task. Updates come in order, with no gap and no repeat."""

    task: Task
    """The snapshot after this step."""
    parts: tuple[Part, ...]
    """What the step adds to the answer."""
    replaces: bool
    """Whether `parts` take the place of the answer so far."""
    status: Status | None
    """The status, if the step brought one."""

    @property
    def text(self) -> str:
        return text_of(self.parts)


@dataclass(frozen=True)
class Page:
    """Tasks without their content, newest first."""

    tasks: tuple[Task, ...]
    next_page_token: str | None


def read_state(wire: event_pb2.Status) -> State:
    # A state that a later mesh adds is taken as one that goes on, as the Go client takes it.
    return _STATES.get(wire.state, State.WORKING)


def _read_status(wire: event_pb2.Status) -> Status:
    failure = wire.failure
    return Status(
        state=read_state(wire),
        parts=read_parts(wire.parts),
        failure=Failure(failure.error_code, failure.message, failure.retryable) if wire.HasField("failure") else None,
        side_effects=tuple(SideEffect(e.tool, e.unknown, e.refused) for e in wire.side_effects),
    )


def read_task(wire: event_pb2.Task) -> Task:
    return Task(
        id=wire.task_id,
        context_id=wire.context_id,
        user=wire.user or None,
        message_id=wire.message_id,
        sequence=wire.sequence,
        status=_read_status(wire.status),
        parts=read_parts(wire.artifact.parts),
        complete=wire.artifact.complete,
        stream_id=wire.artifact.stream_id,
        segment_id=wire.artifact.segment_id,
        created_at=wire.created_at.ToDatetime(UTC) if wire.HasField("created_at") else None,
        updated_at=wire.updated_at.ToDatetime(UTC) if wire.HasField("updated_at") else None,
        usage=Usage(wire.usage.input_tokens, wire.usage.output_tokens),
    )


def read_update(wire: event_pb2.Task, event: event_pb2.Event | None) -> Update:
    """Describe the step to a snapshot. With no event, the snapshot replaces all that the reader has."""
    task = read_task(wire)
    if event is None:
        return Update(task, task.parts, replaces=True, status=task.status)
    return Update(
        task,
        read_parts(event.artifact.parts),
        replaces=event.HasField("artifact") and not event.artifact.append,
        status=task.status if event.HasField("status") else None,
    )


def write_task(task: Task) -> event_pb2.Task:
    """Return as much of a snapshot as later events are folded into."""
    return event_pb2.Task(
        task_id=task.id,
        user=task.user,
        sequence=task.sequence,
        created_at=task.created_at,  # type: ignore[arg-type]
        usage=event_pb2.Usage(input_tokens=task.usage.input_tokens, output_tokens=task.usage.output_tokens),
        status=event_pb2.Status(
            state=f"STATE_{task.state.name}",
            parts=[part._wire for part in task.status.parts],
        ),
        artifact=event_pb2.Artifact(
            stream_id=task.stream_id,
            segment_id=task.segment_id,
            complete=task.complete,
            parts=[part._wire for part in task.parts],
        ),
    )

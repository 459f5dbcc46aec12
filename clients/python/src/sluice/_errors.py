from dataclasses import dataclass


class SluiceError(Exception):
    """The base of this package's exceptions."""


@dataclass(unsafe_hash=True)
class Failure(SluiceError):
    """Why a task failed, or why the mesh refused a request.

    A failed task holds one and raises nothing; `raise task.failure` if you want that.
    """

    code: str
    """Such as GUARDRAIL_BLOCKED."""
    message: str
    """A sentence that is fit for the user."""
    retryable: bool = False
    """Whether the same request may succeed as a new task."""

    def __post_init__(self) -> None:
        self.args = (self.code, self.message, self.retryable)

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class InvalidRequestError(SluiceError, ValueError):
    """The request can never succeed as it is."""


class NoMeshError(SluiceError):
    """No stream takes the orchestrator's submits. Nothing was submitted."""


class InboxFullError(SluiceError):
    """The mesh is too far behind. Nothing was submitted."""


class UnavailableError(SluiceError):
    """The mesh did not answer. Trying again may help."""


class NotFoundError(SluiceError):
    """The user has no such task, conversation or memory, or the task no such file."""


class TaskIdTakenError(SluiceError):
    """The task id is another user's, or belongs to another conversation."""


class RunningError(SluiceError):
    """The message came while its task was working on another."""


class FinishedError(SluiceError):
    """The task has already ended."""

"""Submit tasks to a Sluice mesh over NATS, and follow them."""

from sluice._approvals import Approval, Decision
from sluice._client import Client
from sluice._conversations import Conversation, ConversationPage, Exchange
from sluice._errors import (
    Failure,
    FinishedError,
    InboxFullError,
    InvalidRequestError,
    NoMeshError,
    NotFoundError,
    RunningError,
    SluiceError,
    TaskIdTakenError,
    UnavailableError,
)
from sluice._memory import Memory
from sluice._message import Content
from sluice._parts import Data, File, Part, Text
from sluice._task import Page, SideEffect, State, Status, Task, Update, Usage
from sluice._turn import Turn

__all__ = [
    "Approval",
    "Client",
    "Content",
    "Conversation",
    "ConversationPage",
    "Data",
    "Decision",
    "Exchange",
    "Failure",
    "File",
    "FinishedError",
    "InboxFullError",
    "InvalidRequestError",
    "Memory",
    "NoMeshError",
    "NotFoundError",
    "Page",
    "Part",
    "RunningError",
    "SideEffect",
    "SluiceError",
    "State",
    "Status",
    "Task",
    "TaskIdTakenError",
    "Text",
    "Turn",
    "UnavailableError",
    "Update",
    "Usage",
]

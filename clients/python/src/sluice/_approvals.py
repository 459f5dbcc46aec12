from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sluice._errors import InvalidRequestError
from sluice._parts import Data, Part

_REQUEST = "sluice.approval.request.v1"
_DECISION = "sluice.approval.decision.v1"
_FOR_STAFF = ("llamon.human-review.request.v1", "sluice.outcome.unknown.v1")


@dataclass(frozen=True)
class Decision:
    """An answer to one approval, for `Client.reply`. The methods of `Approval` make them."""

    approval_id: str
    action: str
    details: Mapping[str, Any]


@dataclass(frozen=True)
class Approval:
    """A side-effecting call that waits for a decision. Nothing has been sent yet."""

    id: str
    tool: str
    input: dict[str, Any]
    """The arguments, if the call has one data part that is an object; the next three fields are then the rest.

    For any other call it holds all of it, under "text", "data", "files" and "metadata".
    """
    text: str
    files: tuple[dict[str, Any], ...]
    metadata: tuple[dict[str, Any], ...]
    """That of the message and of each part that has any."""
    allowed: tuple[str, ...]
    approver: str
    """Who decides: "user" or "staff"."""
    expires_at: datetime
    repeat: bool = False
    """Whether the task has already made, or is about to make, an identical call."""
    step: int = 0
    steps: int = 0
    """Under a policy with tiers, this is the `step`-th of `steps` approvers. Otherwise both are 0."""
    relayed_tool: str | None = None
    """If the agent `tool` is itself a Sluice and this approval is its own: its name for what it wants to call."""

    def approve(self) -> Decision:
        """Run the call as it stands."""
        return self._decide("approve")

    def edit(self, arguments: Mapping[str, Any]) -> Decision:
        """Run the call with these arguments merged over the stored ones."""
        return self._decide("edit", arguments=dict(arguments))

    def reject(self, reason: str = "") -> Decision:
        """Do not run the call."""
        return self._decide("reject", reason=reason)

    def respond(self, text: str) -> Decision:
        """Do not run the call, and say this to the controller instead. The project has to allow it."""
        return self._decide("respond", text=text)

    def _decide(self, action: str, **details: object) -> Decision:
        if self.approver != "user":
            raise InvalidRequestError(f"staff decide on this call of {self.tool}")
        if action not in self.allowed:
            raise InvalidRequestError(f"{self.tool} allows {', '.join(self.allowed)}, and not {action}")
        return Decision(self.id, action, details)


def read_approvals(parts: Iterable[Part]) -> tuple[Approval, ...]:
    requests = (part.value for part in parts if isinstance(part, Data) and part.schema == _REQUEST)
    try:
        return tuple(_read(item) for request in requests for item in request["approvals"])
    except (KeyError, TypeError, ValueError):
        # A child's question may hold any data, and is no approval whatever it calls itself.
        return ()


def only_staff_decide(parts: Sequence[Part]) -> bool:
    approvals = read_approvals(parts)
    if approvals:
        return not any(approval.allowed for approval in approvals)
    return any(isinstance(part, Data) and part.schema in _FOR_STAFF for part in parts)


def _read(item: dict[str, Any]) -> Approval:
    return Approval(
        id=item["approvalId"],
        tool=item["tool"],
        input=item["input"],
        text=item.get("text", ""),
        files=tuple(item.get("files", ())),
        metadata=tuple(item.get("metadata", ())),
        allowed=tuple(item["allowed"]),
        approver=item["approver"],
        expires_at=datetime.fromisoformat(item["expiresAt"]),
        repeat=item.get("repeat", False),
        step=item.get("step", 0),
        steps=item.get("steps", 0),
        relayed_tool=item.get("relayed", {}).get("tool"),
    )


def decisions_part(decisions: Iterable[Decision]) -> Data:
    listed = [{"approvalId": d.approval_id, "action": d.action, **d.details} for d in decisions]
    return Data({"schema": _DECISION, "decisions": listed})

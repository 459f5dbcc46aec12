import asyncio
import json
from dataclasses import dataclass
from typing import TypeVar

import nats.errors
from google.protobuf.message import Message
from nats.aio.client import Client as Connection
from nats.aio.msg import Msg

from sluice._errors import (
    Failure,
    FinishedError,
    InboxFullError,
    InvalidRequestError,
    NoMeshError,
    NotFoundError,
    SluiceError,
    UnavailableError,
)
from sluice.v1 import submit_pb2

# Leaves room for cancel, which waits a few seconds for the task to end.
_REQUEST_TIMEOUT = 15.0
_PUBLISH_TIMEOUT = 5.0
_PUBLISH_TRIES = 3
_ELECTION_WAIT = 0.25
# JetStream's error for a stream at its limit, among other things.
_STORE_FAILED = 10077

_REFUSALS: dict[str, type[SluiceError]] = {
    "INVALID_REQUEST": InvalidRequestError,
    "NOT_FOUND": NotFoundError,
    "NOT_CANCELABLE": FinishedError,
    "UPSTREAM_UNAVAILABLE": UnavailableError,
    "UPSTREAM_TIMEOUT": UnavailableError,
    "RATE_LIMITED": UnavailableError,
}

_Reply = TypeVar("_Reply", bound=Message)


class _NoListenerError(Exception):
    pass


@dataclass(frozen=True)
class Mesh:
    """The public subjects of one tenant of one orchestrator."""

    connection: Connection
    orchestrator: str
    tenant: str
    poll_interval: float

    def subject(self, kind: str, *tail: str) -> str:
        return ".".join(("sluice", self.orchestrator, kind, self.tenant, *tail))

    async def ask(self, verb: str, request: Message, reply: type[_Reply]) -> _Reply:
        try:
            answer = await self._request(self.subject("api", verb), request, _REQUEST_TIMEOUT)
        except _NoListenerError:
            raise UnavailableError(f"no memory service of {self.orchestrator!r} is running") from None
        headers = answer.headers or {}
        if code := headers.get("Nats-Service-Error-Code"):
            sentence = headers.get("Nats-Service-Error", code)
            raise _REFUSALS[code](sentence) if code in _REFUSALS else Failure(code, sentence)
        return reply.FromString(answer.data)

    async def publish(self, submit: submit_pb2.Submit) -> int:
        """Return the submit's sequence in the inbox, once JetStream has stored it."""
        # The same message twice is one message, so a lost acknowledgement is safe to retry.
        # After one try without an answer, no refusal proves that nothing was stored.
        in_doubt = False
        for attempt in range(_PUBLISH_TRIES):
            if attempt:
                await asyncio.sleep(_ELECTION_WAIT)
            try:
                ack = await self._request(self.subject("submit"), submit, _PUBLISH_TIMEOUT)
            except _NoListenerError:
                continue
            except UnavailableError:
                in_doubt = True
                continue
            error = _refusal(ack)
            if error is None:
                return int(json.loads(ack.data)["seq"])
            if not in_doubt:
                raise error
        if in_doubt:
            raise UnavailableError(f"task {submit.task_id} was not acknowledged, and may or may not run")
        raise NoMeshError(
            f"no mesh takes these submits: is {self.orchestrator!r} the id in an applied project's orchestrator.toml?"
        )

    async def _request(self, subject: str, request: Message, seconds: float) -> Msg:
        task = asyncio.current_task()
        cancels = task.cancelling() if task else 0
        try:
            answer = await self.connection.request(subject, request.SerializeToString(), seconds)
        except nats.errors.NoRespondersError:
            raise _NoListenerError from None
        except (nats.errors.TimeoutError, nats.errors.OutboundBufferLimitError) as error:
            raise UnavailableError(f"{subject} did not answer") from error
        except nats.errors.MaxPayloadError as error:
            raise InvalidRequestError("the request is too large even without its parts' content") from error
        except nats.errors.Error as error:
            raise SluiceError(str(error)) from error
        finally:
            # On Python 3.11, nats-py loses a cancellation that comes together with the answer.
            if task and task.cancelling() > cancels:
                raise asyncio.CancelledError
        return answer


def _refusal(ack: Msg) -> SluiceError | None:
    try:
        body = json.loads(ack.data)
    except ValueError:
        body = None
    match body:
        case {"error": {"err_code": code, "description": str(why)}}:
            if code == _STORE_FAILED and "maximum" in why:
                return InboxFullError("the mesh's inbox is full")
            return SluiceError(f"JetStream refused the submit: {why}")
        case {"stream": str(), "seq": int(sequence)} if sequence > 0:
            return None
    return SluiceError("something other than JetStream answered the submit")

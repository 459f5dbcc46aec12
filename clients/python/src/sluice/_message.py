import re
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from sluice._approvals import Decision, decisions_part
from sluice._errors import InvalidRequestError
from sluice._parts import Data, Part, Text, encode_metadata
from sluice.v1 import part_pb2, submit_pb2

Content: TypeAlias = str | Mapping[str, Any] | Part | Decision
"""What a message is made of. A `str` is a text part, and a mapping a data part."""

_MAX_NAME = 256
_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


def check_id(what: str, value: str) -> str:
    """Refuse an id that could change the meaning of a subject."""
    if not _ID.fullmatch(value):
        raise InvalidRequestError(f"the {what} {value!r} must be 1 to 64 letters, digits, _ or -")
    return value


def check_name(what: str, value: str | None) -> str:
    """Refuse an empty name: on the wire it stands for None, and an empty user sees the whole tenant."""
    if value is None:
        return ""
    if not 1 <= len(value) <= _MAX_NAME:
        raise InvalidRequestError(f"the {what} must be 1 to {_MAX_NAME} characters")
    try:
        value.encode()
    except UnicodeError as error:
        raise InvalidRequestError(f"the {what} is not valid Unicode") from error
    return value


def compose(
    content: Sequence[Content],
    *,
    user: str,
    task_id: str | None,
    context_id: str | None,
    message_id: str | None,
    roles: Sequence[str],
    metadata: Mapping[str, Any] | None,
) -> submit_pb2.Submit:
    """Build a submit, with generated ids in place of those that are None."""
    if isinstance(roles, str):
        raise TypeError("roles is a list of names, not one string")
    parts = [_part(item) for item in content if not isinstance(item, Decision)]
    if decisions := [item for item in content if isinstance(item, Decision)]:
        parts.append(decisions_part(decisions))
    if not parts:
        raise InvalidRequestError("the message has no parts")
    return submit_pb2.Submit(
        task_id=secrets.token_hex(16) if task_id is None else check_id("task id", task_id),
        user=check_name("user", user or ""),
        context_id=check_name("context id", context_id),
        roles=[check_name("role", role) for role in roles],
        message=part_pb2.Message(
            message_id=check_name("message id", message_id) or secrets.token_hex(16),
            parts=[part._wire for part in parts],
            metadata=encode_metadata(metadata),
        ),
    )


def _part(item: object) -> Part:
    if isinstance(item, Part):
        return item
    if isinstance(item, str):
        return Text(item)
    if isinstance(item, Mapping):
        return Data(dict(item))
    raise TypeError(f"a part is a str, a dict, a Text, a Data or a File, not {type(item).__name__}")

from sluice.v1 import part_pb2 as _part_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Submit(_message.Message):
    __slots__ = ("task_id", "user", "context_id", "message", "roles", "accept_language", "history", "may_repeat", "shared_user", "tool", "echo_request")
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_ID_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    ROLES_FIELD_NUMBER: _ClassVar[int]
    ACCEPT_LANGUAGE_FIELD_NUMBER: _ClassVar[int]
    HISTORY_FIELD_NUMBER: _ClassVar[int]
    MAY_REPEAT_FIELD_NUMBER: _ClassVar[int]
    SHARED_USER_FIELD_NUMBER: _ClassVar[int]
    TOOL_FIELD_NUMBER: _ClassVar[int]
    ECHO_REQUEST_FIELD_NUMBER: _ClassVar[int]
    task_id: str
    user: str
    context_id: str
    message: _part_pb2.Message
    roles: _containers.RepeatedScalarFieldContainer[str]
    accept_language: str
    history: _containers.RepeatedCompositeFieldContainer[EarlierMessage]
    may_repeat: bool
    shared_user: bool
    tool: str
    echo_request: bool
    def __init__(self, task_id: _Optional[str] = ..., user: _Optional[str] = ..., context_id: _Optional[str] = ..., message: _Optional[_Union[_part_pb2.Message, _Mapping]] = ..., roles: _Optional[_Iterable[str]] = ..., accept_language: _Optional[str] = ..., history: _Optional[_Iterable[_Union[EarlierMessage, _Mapping]]] = ..., may_repeat: bool = ..., shared_user: bool = ..., tool: _Optional[str] = ..., echo_request: bool = ...) -> None: ...

class EarlierMessage(_message.Message):
    __slots__ = ("text", "answer")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    text: str
    answer: bool
    def __init__(self, text: _Optional[str] = ..., answer: bool = ...) -> None: ...

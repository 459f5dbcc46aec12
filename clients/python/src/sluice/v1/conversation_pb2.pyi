from google.protobuf import timestamp_pb2 as _timestamp_pb2
from sluice.v1 import event_pb2 as _event_pb2
from sluice.v1 import part_pb2 as _part_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Exchange(_message.Message):
    __slots__ = ("task_id", "message_id", "time", "request", "answer", "state", "failure", "had_side_effect")
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    HAD_SIDE_EFFECT_FIELD_NUMBER: _ClassVar[int]
    task_id: str
    message_id: str
    time: _timestamp_pb2.Timestamp
    request: _containers.RepeatedCompositeFieldContainer[_part_pb2.Part]
    answer: _containers.RepeatedCompositeFieldContainer[_part_pb2.Part]
    state: _event_pb2.State
    failure: _event_pb2.Failure
    had_side_effect: bool
    def __init__(self, task_id: _Optional[str] = ..., message_id: _Optional[str] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., request: _Optional[_Iterable[_Union[_part_pb2.Part, _Mapping]]] = ..., answer: _Optional[_Iterable[_Union[_part_pb2.Part, _Mapping]]] = ..., state: _Optional[_Union[_event_pb2.State, str]] = ..., failure: _Optional[_Union[_event_pb2.Failure, _Mapping]] = ..., had_side_effect: bool = ...) -> None: ...

class Conversation(_message.Message):
    __slots__ = ("context_id", "title", "updated_at")
    CONTEXT_ID_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    UPDATED_AT_FIELD_NUMBER: _ClassVar[int]
    context_id: str
    title: str
    updated_at: _timestamp_pb2.Timestamp
    def __init__(self, context_id: _Optional[str] = ..., title: _Optional[str] = ..., updated_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class ConversationListRequest(_message.Message):
    __slots__ = ("user", "page_size", "page_token")
    USER_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    user: str
    page_size: int
    page_token: str
    def __init__(self, user: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ConversationListResponse(_message.Message):
    __slots__ = ("conversations", "next_page_token")
    CONVERSATIONS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    conversations: _containers.RepeatedCompositeFieldContainer[Conversation]
    next_page_token: str
    def __init__(self, conversations: _Optional[_Iterable[_Union[Conversation, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ConversationGetRequest(_message.Message):
    __slots__ = ("user", "context_id", "page_size", "page_token")
    USER_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_ID_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    user: str
    context_id: str
    page_size: int
    page_token: str
    def __init__(self, user: _Optional[str] = ..., context_id: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class HistoryRequest(_message.Message):
    __slots__ = ("task_id", "user", "page_size", "page_token")
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    task_id: str
    user: str
    page_size: int
    page_token: str
    def __init__(self, task_id: _Optional[str] = ..., user: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class Transcript(_message.Message):
    __slots__ = ("context_id", "exchanges", "next_page_token")
    CONTEXT_ID_FIELD_NUMBER: _ClassVar[int]
    EXCHANGES_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    context_id: str
    exchanges: _containers.RepeatedCompositeFieldContainer[Exchange]
    next_page_token: str
    def __init__(self, context_id: _Optional[str] = ..., exchanges: _Optional[_Iterable[_Union[Exchange, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ConversationDeleteRequest(_message.Message):
    __slots__ = ("user", "context_id")
    USER_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_ID_FIELD_NUMBER: _ClassVar[int]
    user: str
    context_id: str
    def __init__(self, user: _Optional[str] = ..., context_id: _Optional[str] = ...) -> None: ...

class ConversationDeleteResponse(_message.Message):
    __slots__ = ("done",)
    DONE_FIELD_NUMBER: _ClassVar[int]
    done: bool
    def __init__(self, done: bool = ...) -> None: ...

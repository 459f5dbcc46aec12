from sluice.v1 import event_pb2 as _event_pb2
from sluice.v1 import memory_pb2 as _memory_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetRequest(_message.Message):
    __slots__ = ("task_id", "user")
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    task_id: str
    user: str
    def __init__(self, task_id: _Optional[str] = ..., user: _Optional[str] = ...) -> None: ...

class EventsRequest(_message.Message):
    __slots__ = ("task_id", "user", "after", "message_id", "inbox_sequence")
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    INBOX_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    task_id: str
    user: str
    after: int
    message_id: str
    inbox_sequence: int
    def __init__(self, task_id: _Optional[str] = ..., user: _Optional[str] = ..., after: _Optional[int] = ..., message_id: _Optional[str] = ..., inbox_sequence: _Optional[int] = ...) -> None: ...

class EventsResponse(_message.Message):
    __slots__ = ("snapshot", "events", "more", "repeat")
    SNAPSHOT_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    snapshot: _event_pb2.Task
    events: _containers.RepeatedCompositeFieldContainer[_event_pb2.Event]
    more: bool
    repeat: bool
    def __init__(self, snapshot: _Optional[_Union[_event_pb2.Task, _Mapping]] = ..., events: _Optional[_Iterable[_Union[_event_pb2.Event, _Mapping]]] = ..., more: bool = ..., repeat: bool = ...) -> None: ...

class ListRequest(_message.Message):
    __slots__ = ("user", "context_id", "state", "page_size", "page_token")
    USER_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_ID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    user: str
    context_id: str
    state: _event_pb2.State
    page_size: int
    page_token: str
    def __init__(self, user: _Optional[str] = ..., context_id: _Optional[str] = ..., state: _Optional[_Union[_event_pb2.State, str]] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListResponse(_message.Message):
    __slots__ = ("tasks", "next_page_token")
    TASKS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    tasks: _containers.RepeatedCompositeFieldContainer[_event_pb2.Task]
    next_page_token: str
    def __init__(self, tasks: _Optional[_Iterable[_Union[_event_pb2.Task, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class AddresseeRequest(_message.Message):
    __slots__ = ("user", "context_id", "message_id", "text")
    USER_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_ID_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    user: str
    context_id: str
    message_id: str
    text: str
    def __init__(self, user: _Optional[str] = ..., context_id: _Optional[str] = ..., message_id: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class AddresseeResponse(_message.Message):
    __slots__ = ("task_id",)
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    task_id: str
    def __init__(self, task_id: _Optional[str] = ...) -> None: ...

class CancelRequest(_message.Message):
    __slots__ = ("task_id", "user", "submitted")
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SUBMITTED_FIELD_NUMBER: _ClassVar[int]
    task_id: str
    user: str
    submitted: bool
    def __init__(self, task_id: _Optional[str] = ..., user: _Optional[str] = ..., submitted: bool = ...) -> None: ...

class UploadRequest(_message.Message):
    __slots__ = ("task_id", "raw")
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    RAW_FIELD_NUMBER: _ClassVar[int]
    task_id: str
    raw: bytes
    def __init__(self, task_id: _Optional[str] = ..., raw: _Optional[bytes] = ...) -> None: ...

class UploadResponse(_message.Message):
    __slots__ = ("chunk",)
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    chunk: str
    def __init__(self, chunk: _Optional[str] = ...) -> None: ...

class DownloadRequest(_message.Message):
    __slots__ = ("task_id", "user", "chunk")
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    task_id: str
    user: str
    chunk: str
    def __init__(self, task_id: _Optional[str] = ..., user: _Optional[str] = ..., chunk: _Optional[str] = ...) -> None: ...

class DownloadResponse(_message.Message):
    __slots__ = ("raw",)
    RAW_FIELD_NUMBER: _ClassVar[int]
    raw: bytes
    def __init__(self, raw: _Optional[bytes] = ...) -> None: ...

class MemoryListRequest(_message.Message):
    __slots__ = ("user",)
    USER_FIELD_NUMBER: _ClassVar[int]
    user: str
    def __init__(self, user: _Optional[str] = ...) -> None: ...

class MemoryListResponse(_message.Message):
    __slots__ = ("memories",)
    MEMORIES_FIELD_NUMBER: _ClassVar[int]
    memories: _containers.RepeatedCompositeFieldContainer[_memory_pb2.Memory]
    def __init__(self, memories: _Optional[_Iterable[_Union[_memory_pb2.Memory, _Mapping]]] = ...) -> None: ...

class MemoryDeleteRequest(_message.Message):
    __slots__ = ("user", "id")
    USER_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    user: str
    id: str
    def __init__(self, user: _Optional[str] = ..., id: _Optional[str] = ...) -> None: ...

class MemoryForgetRequest(_message.Message):
    __slots__ = ("user", "wait_only", "actor")
    USER_FIELD_NUMBER: _ClassVar[int]
    WAIT_ONLY_FIELD_NUMBER: _ClassVar[int]
    ACTOR_FIELD_NUMBER: _ClassVar[int]
    user: str
    wait_only: bool
    actor: str
    def __init__(self, user: _Optional[str] = ..., wait_only: bool = ..., actor: _Optional[str] = ...) -> None: ...

class MemoryForgetResponse(_message.Message):
    __slots__ = ("done",)
    DONE_FIELD_NUMBER: _ClassVar[int]
    done: bool
    def __init__(self, done: bool = ...) -> None: ...

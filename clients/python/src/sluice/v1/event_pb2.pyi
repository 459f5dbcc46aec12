from google.protobuf import timestamp_pb2 as _timestamp_pb2
from sluice.v1 import part_pb2 as _part_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    STATE_UNSPECIFIED: _ClassVar[State]
    STATE_SUBMITTED: _ClassVar[State]
    STATE_WORKING: _ClassVar[State]
    STATE_INPUT_REQUIRED: _ClassVar[State]
    STATE_COMPLETED: _ClassVar[State]
    STATE_FAILED: _ClassVar[State]
    STATE_CANCELED: _ClassVar[State]

class ToolOutcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TOOL_OUTCOME_UNSPECIFIED: _ClassVar[ToolOutcome]
    TOOL_OUTCOME_RESULT: _ClassVar[ToolOutcome]
    TOOL_OUTCOME_EDITED: _ClassVar[ToolOutcome]
    TOOL_OUTCOME_ERROR: _ClassVar[ToolOutcome]
    TOOL_OUTCOME_REJECTED: _ClassVar[ToolOutcome]
STATE_UNSPECIFIED: State
STATE_SUBMITTED: State
STATE_WORKING: State
STATE_INPUT_REQUIRED: State
STATE_COMPLETED: State
STATE_FAILED: State
STATE_CANCELED: State
TOOL_OUTCOME_UNSPECIFIED: ToolOutcome
TOOL_OUTCOME_RESULT: ToolOutcome
TOOL_OUTCOME_EDITED: ToolOutcome
TOOL_OUTCOME_ERROR: ToolOutcome
TOOL_OUTCOME_REJECTED: ToolOutcome

class Failure(_message.Message):
    __slots__ = ("error_code", "retryable", "message")
    ERROR_CODE_FIELD_NUMBER: _ClassVar[int]
    RETRYABLE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    error_code: str
    retryable: bool
    message: str
    def __init__(self, error_code: _Optional[str] = ..., retryable: bool = ..., message: _Optional[str] = ...) -> None: ...

class Status(_message.Message):
    __slots__ = ("state", "parts", "failure", "side_effects", "had_side_effect", "tool_outcome")
    STATE_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    SIDE_EFFECTS_FIELD_NUMBER: _ClassVar[int]
    HAD_SIDE_EFFECT_FIELD_NUMBER: _ClassVar[int]
    TOOL_OUTCOME_FIELD_NUMBER: _ClassVar[int]
    state: State
    parts: _containers.RepeatedCompositeFieldContainer[_part_pb2.Part]
    failure: Failure
    side_effects: _containers.RepeatedCompositeFieldContainer[SideEffect]
    had_side_effect: bool
    tool_outcome: ToolOutcome
    def __init__(self, state: _Optional[_Union[State, str]] = ..., parts: _Optional[_Iterable[_Union[_part_pb2.Part, _Mapping]]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., side_effects: _Optional[_Iterable[_Union[SideEffect, _Mapping]]] = ..., had_side_effect: bool = ..., tool_outcome: _Optional[_Union[ToolOutcome, str]] = ...) -> None: ...

class SideEffect(_message.Message):
    __slots__ = ("tool", "unknown", "refused")
    TOOL_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FIELD_NUMBER: _ClassVar[int]
    REFUSED_FIELD_NUMBER: _ClassVar[int]
    tool: str
    unknown: bool
    refused: bool
    def __init__(self, tool: _Optional[str] = ..., unknown: bool = ..., refused: bool = ...) -> None: ...

class ArtifactUpdate(_message.Message):
    __slots__ = ("stream_id", "segment_id", "append", "last_chunk", "parts", "tentative")
    STREAM_ID_FIELD_NUMBER: _ClassVar[int]
    SEGMENT_ID_FIELD_NUMBER: _ClassVar[int]
    APPEND_FIELD_NUMBER: _ClassVar[int]
    LAST_CHUNK_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    TENTATIVE_FIELD_NUMBER: _ClassVar[int]
    stream_id: str
    segment_id: int
    append: bool
    last_chunk: bool
    parts: _containers.RepeatedCompositeFieldContainer[_part_pb2.Part]
    tentative: bool
    def __init__(self, stream_id: _Optional[str] = ..., segment_id: _Optional[int] = ..., append: bool = ..., last_chunk: bool = ..., parts: _Optional[_Iterable[_Union[_part_pb2.Part, _Mapping]]] = ..., tentative: bool = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ("task_id", "context_id", "sequence", "time", "artifact", "status", "message_id", "origin", "usage", "request")
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_ID_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    ARTIFACT_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    task_id: str
    context_id: str
    sequence: int
    time: _timestamp_pb2.Timestamp
    artifact: ArtifactUpdate
    status: Status
    message_id: str
    origin: Origin
    usage: Usage
    request: _containers.RepeatedCompositeFieldContainer[_part_pb2.Part]
    def __init__(self, task_id: _Optional[str] = ..., context_id: _Optional[str] = ..., sequence: _Optional[int] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., artifact: _Optional[_Union[ArtifactUpdate, _Mapping]] = ..., status: _Optional[_Union[Status, _Mapping]] = ..., message_id: _Optional[str] = ..., origin: _Optional[_Union[Origin, _Mapping]] = ..., usage: _Optional[_Union[Usage, _Mapping]] = ..., request: _Optional[_Iterable[_Union[_part_pb2.Part, _Mapping]]] = ...) -> None: ...

class Usage(_message.Message):
    __slots__ = ("input_tokens", "output_tokens")
    INPUT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_TOKENS_FIELD_NUMBER: _ClassVar[int]
    input_tokens: int
    output_tokens: int
    def __init__(self, input_tokens: _Optional[int] = ..., output_tokens: _Optional[int] = ...) -> None: ...

class Origin(_message.Message):
    __slots__ = ("turn", "entry", "draft_offset")
    TURN_FIELD_NUMBER: _ClassVar[int]
    ENTRY_FIELD_NUMBER: _ClassVar[int]
    DRAFT_OFFSET_FIELD_NUMBER: _ClassVar[int]
    turn: str
    entry: int
    draft_offset: int
    def __init__(self, turn: _Optional[str] = ..., entry: _Optional[int] = ..., draft_offset: _Optional[int] = ...) -> None: ...

class Artifact(_message.Message):
    __slots__ = ("name", "stream_id", "segment_id", "complete", "parts", "tentative")
    NAME_FIELD_NUMBER: _ClassVar[int]
    STREAM_ID_FIELD_NUMBER: _ClassVar[int]
    SEGMENT_ID_FIELD_NUMBER: _ClassVar[int]
    COMPLETE_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    TENTATIVE_FIELD_NUMBER: _ClassVar[int]
    name: str
    stream_id: str
    segment_id: int
    complete: bool
    parts: _containers.RepeatedCompositeFieldContainer[_part_pb2.Part]
    tentative: bool
    def __init__(self, name: _Optional[str] = ..., stream_id: _Optional[str] = ..., segment_id: _Optional[int] = ..., complete: bool = ..., parts: _Optional[_Iterable[_Union[_part_pb2.Part, _Mapping]]] = ..., tentative: bool = ...) -> None: ...

class Task(_message.Message):
    __slots__ = ("task_id", "context_id", "user", "sequence", "status", "artifact", "created_at", "updated_at", "message_id", "usage")
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_ID_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    ARTIFACT_FIELD_NUMBER: _ClassVar[int]
    CREATED_AT_FIELD_NUMBER: _ClassVar[int]
    UPDATED_AT_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    task_id: str
    context_id: str
    user: str
    sequence: int
    status: Status
    artifact: Artifact
    created_at: _timestamp_pb2.Timestamp
    updated_at: _timestamp_pb2.Timestamp
    message_id: str
    usage: Usage
    def __init__(self, task_id: _Optional[str] = ..., context_id: _Optional[str] = ..., user: _Optional[str] = ..., sequence: _Optional[int] = ..., status: _Optional[_Union[Status, _Mapping]] = ..., artifact: _Optional[_Union[Artifact, _Mapping]] = ..., created_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., updated_at: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., message_id: _Optional[str] = ..., usage: _Optional[_Union[Usage, _Mapping]] = ...) -> None: ...

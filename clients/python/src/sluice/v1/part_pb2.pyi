from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Part(_message.Message):
    __slots__ = ("text", "raw", "url", "data", "blob", "media_type", "filename", "metadata", "joins", "sealed")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    RAW_FIELD_NUMBER: _ClassVar[int]
    URL_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    BLOB_FIELD_NUMBER: _ClassVar[int]
    MEDIA_TYPE_FIELD_NUMBER: _ClassVar[int]
    FILENAME_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    JOINS_FIELD_NUMBER: _ClassVar[int]
    SEALED_FIELD_NUMBER: _ClassVar[int]
    text: str
    raw: bytes
    url: str
    data: bytes
    blob: Blob
    media_type: str
    filename: str
    metadata: bytes
    joins: _containers.RepeatedScalarFieldContainer[int]
    sealed: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, text: _Optional[str] = ..., raw: _Optional[bytes] = ..., url: _Optional[str] = ..., data: _Optional[bytes] = ..., blob: _Optional[_Union[Blob, _Mapping]] = ..., media_type: _Optional[str] = ..., filename: _Optional[str] = ..., metadata: _Optional[bytes] = ..., joins: _Optional[_Iterable[int]] = ..., sealed: _Optional[_Iterable[str]] = ...) -> None: ...

class Blob(_message.Message):
    __slots__ = ("kind", "task_id", "chunks", "size")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        KIND_UNSPECIFIED: _ClassVar[Blob.Kind]
        KIND_FILE: _ClassVar[Blob.Kind]
        KIND_TEXT: _ClassVar[Blob.Kind]
        KIND_DATA: _ClassVar[Blob.Kind]
    KIND_UNSPECIFIED: Blob.Kind
    KIND_FILE: Blob.Kind
    KIND_TEXT: Blob.Kind
    KIND_DATA: Blob.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    TASK_ID_FIELD_NUMBER: _ClassVar[int]
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    kind: Blob.Kind
    task_id: str
    chunks: _containers.RepeatedScalarFieldContainer[str]
    size: int
    def __init__(self, kind: _Optional[_Union[Blob.Kind, str]] = ..., task_id: _Optional[str] = ..., chunks: _Optional[_Iterable[str]] = ..., size: _Optional[int] = ...) -> None: ...

class Message(_message.Message):
    __slots__ = ("message_id", "parts", "metadata")
    MESSAGE_ID_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    message_id: str
    parts: _containers.RepeatedCompositeFieldContainer[Part]
    metadata: bytes
    def __init__(self, message_id: _Optional[str] = ..., parts: _Optional[_Iterable[_Union[Part, _Mapping]]] = ..., metadata: _Optional[bytes] = ...) -> None: ...

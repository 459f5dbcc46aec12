import json
from collections.abc import Iterable, Mapping
from typing import Any, Self

from sluice._errors import InvalidRequestError
from sluice.v1 import part_pb2


def encode(value: object) -> bytes:
    """Return the JSON of a value. Integers keep all their digits."""
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidRequestError(f"the value cannot be sent as JSON: {error}") from error


def encode_metadata(metadata: Mapping[str, Any] | None) -> bytes:
    return encode(dict(metadata)) if metadata else b""


def _build(metadata: Mapping[str, Any] | None, **fields: Any) -> part_pb2.Part:
    try:
        return part_pb2.Part(metadata=encode_metadata(metadata), **fields)
    except UnicodeError as error:
        raise InvalidRequestError("the text is not valid Unicode") from error


class Part:
    """One piece of a message or an answer: a `Text`, a `Data` or a `File`."""

    _wire: part_pb2.Part

    @classmethod
    def _wrap(cls, wire: part_pb2.Part) -> Self:
        part = cls.__new__(cls)
        part._wire = wire
        return part

    @property
    def media_type(self) -> str:
        return self._wire.media_type

    @property
    def filename(self) -> str:
        return self._wire.filename

    @property
    def metadata(self) -> dict[str, Any]:
        metadata: dict[str, Any] = json.loads(self._wire.metadata or "{}")
        return metadata

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Part) and self._wire == other._wire

    def __hash__(self) -> int:
        return hash(self._wire.SerializeToString())


class Text(Part):
    """A text part. A plain `str` does as well, unless it needs attributes."""

    __match_args__ = ("text",)

    def __init__(self, text: str, *, media_type: str = "", metadata: Mapping[str, Any] | None = None) -> None:
        self._wire = _build(metadata, text=text, media_type=media_type)

    @property
    def text(self) -> str:
        return self._wire.text

    def __repr__(self) -> str:
        return f"Text({self.text!r})"


class Data(Part):
    """A data part: any JSON value but null. A plain `dict` does as well, unless it needs metadata."""

    __match_args__ = ("value",)

    def __init__(self, value: object, *, metadata: Mapping[str, Any] | None = None) -> None:
        if value is None:
            raise InvalidRequestError("a data part cannot be None")
        self._wire = _build(metadata, data=encode(value))

    @property
    def value(self) -> Any:
        """A fresh copy of the value. Integers are exact, and other numbers are floats."""
        return json.loads(self._wire.data)

    @property
    def json(self) -> str:
        """The JSON as it travels, for a parser of your own, such as one that gives decimals."""
        return self._wire.data.decode()

    @property
    def schema(self) -> str | None:
        """The metadata's `schema`, else the value's own."""
        for holder in (self.metadata, self.value):
            if isinstance(holder, dict) and isinstance(schema := holder.get("schema"), str) and schema:
                return schema
        return None

    def __repr__(self) -> str:
        return f"Data({self.json})"


class File(Part):
    """A file: its bytes, or a URL that Sluice passes on and never fetches.

    `Client.download` reads a file of an answer.
    """

    def __init__(
        self,
        raw: bytes | None = None,
        *,
        url: str | None = None,
        filename: str = "",
        media_type: str = "",
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        if (raw is None) == (url is None):
            raise InvalidRequestError("a file needs either its bytes or a url")
        self._wire = _build(metadata, raw=raw, url=url, filename=filename, media_type=media_type)

    @property
    def url(self) -> str | None:
        return self._wire.url or None

    @property
    def size(self) -> int | None:
        """The number of bytes; None for a URL."""
        return None if self.url else self._wire.blob.size or len(self._wire.raw)

    def __repr__(self) -> str:
        where = f"url={self.url!r}" if self.url else f"size={self.size}"
        return f"File({where}, filename={self.filename!r}, media_type={self.media_type!r})"


def read_parts(wire: Iterable[part_pb2.Part]) -> tuple[Part, ...]:
    """Wrap messages that nothing will change any more."""
    kinds: dict[str | None, type[Part]] = {"text": Text, "data": Data}
    return tuple(kinds.get(part.WhichOneof("content"), File)._wrap(part) for part in wire)


def text_of(parts: Iterable[Part]) -> str:
    return "".join(part.text for part in parts if isinstance(part, Text))

from collections.abc import Iterable
from itertools import chain

from sluice._errors import InvalidRequestError, NotFoundError, SluiceError
from sluice._mesh import Mesh
from sluice.v1 import api_pb2, event_pb2, part_pb2, submit_pb2

_CHUNK_BYTES = 512 << 10
# The size of a submit beyond which its largest parts are uploaded first.
_INLINE_BYTES = 512 << 10
# Beyond this, protobuf cannot even measure a message.
_MAX_PART_BYTES = (1 << 31) - 1
_MAX_PARTS = 256


def _content(part: part_pb2.Part) -> tuple[bytes, part_pb2.Blob.Kind]:
    if part.HasField("text"):
        return part.text.encode(), part_pb2.Blob.KIND_TEXT
    if part.HasField("data"):
        return part.data, part_pb2.Blob.KIND_DATA
    return part.raw, part_pb2.Blob.KIND_FILE


async def upload(mesh: Mesh, submit: submit_pb2.Submit) -> None:
    """Move the largest parts of a submit to blobs until the rest is small."""
    sized = sorted(((*_content(part), part) for part in submit.message.parts), key=lambda item: -len(item[0]))
    if any(len(content) > _MAX_PART_BYTES for content, _, _ in sized):
        raise InvalidRequestError("a part is too large")
    for content, kind, part in sized:
        if not content or submit.ByteSize() <= _INLINE_BYTES:
            return
        # The mesh would refuse it too, but only after an upload for each part.
        if len(sized) > _MAX_PARTS:
            raise InvalidRequestError(f"the message has more than {_MAX_PARTS} parts")
        blob = part_pb2.Blob(kind=kind, task_id=submit.task_id, size=len(content))
        for start in range(0, len(content), _CHUNK_BYTES):
            request = api_pb2.UploadRequest(task_id=submit.task_id, raw=content[start : start + _CHUNK_BYTES])
            blob.chunks.append((await mesh.ask("upload", request, api_pb2.UploadResponse)).chunk)
        part.blob.CopyFrom(blob)


async def download(mesh: Mesh, user: str, task_id: str, part: part_pb2.Part) -> bytes:
    if part.HasField("url"):
        raise InvalidRequestError("the file is a URL, which the mesh does not fetch")
    if not part.HasField("blob"):
        return _content(part)[0]
    content = bytearray()
    for chunk in part.blob.chunks:
        request = api_pb2.DownloadRequest(task_id=task_id, user=user, chunk=chunk)
        content += (await mesh.ask("download", request, api_pb2.DownloadResponse)).raw
    if len(content) != part.blob.size:
        raise SluiceError(f"the download has {len(content)} of {part.blob.size} bytes")
    return bytes(content)


async def inline(mesh: Mesh, user: str, task_id: str, holder: event_pb2.Task | event_pb2.Event) -> None:
    await inline_parts(mesh, user, task_id, chain(holder.artifact.parts, holder.status.parts))


async def inline_parts(mesh: Mesh, user: str, task_id: str, parts: Iterable[part_pb2.Part]) -> None:
    """Put text and data that came as blobs back in their parts, so that a long answer reads like a short one."""
    for part in parts:
        kind = part.blob.kind
        if kind not in (part_pb2.Blob.KIND_TEXT, part_pb2.Blob.KIND_DATA):
            continue
        try:
            content = await download(mesh, user, task_id, part)
        except NotFoundError:
            # A later event has replaced it.
            continue
        if kind == part_pb2.Blob.KIND_TEXT:
            part.text = content.decode()
        else:
            part.data = content

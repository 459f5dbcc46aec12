import asyncio

from sluice._errors import SluiceError
from sluice._mesh import Mesh
from sluice.v1 import api_pb2, submit_pb2

_MAX_WORD_LENGTH = 64
_TIMEOUT = 5.0


async def addressee(mesh: Mesh, submit: submit_pb2.Submit) -> str:
    """Return the id of the paused task that a yes or no word answers in its conversation, or ""."""
    parts = submit.message.parts
    text = "".join(part.text for part in parts)
    if not submit.context_id or len(text) > _MAX_WORD_LENGTH or not all(part.HasField("text") for part in parts):
        return ""
    request = api_pb2.AddresseeRequest(
        user=submit.user, context_id=submit.context_id, message_id=submit.message.message_id, text=text
    )
    try:
        async with asyncio.timeout(_TIMEOUT):
            return (await mesh.ask("addressee", request, api_pb2.AddresseeResponse)).task_id
    except (SluiceError, TimeoutError):
        # A submit is stored even while the mesh cannot be asked. It then decides nothing.
        return ""

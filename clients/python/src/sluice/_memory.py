from dataclasses import dataclass
from datetime import UTC, datetime

from sluice.v1 import memory_pb2


@dataclass(frozen=True)
class Memory:
    """One short fact that follows a user into every conversation."""

    id: str
    topic: str
    """What the fact is about. A user has one fact for each topic."""
    text: str
    time: datetime
    """When the user last said so."""


def read_memory(wire: memory_pb2.Memory) -> Memory:
    return Memory(wire.id, wire.topic, wire.text, wire.time.ToDatetime(UTC))

from sluice.v1 import event_pb2, part_pb2


def fold(before: event_pb2.Task, event: event_pb2.Event) -> event_pb2.Task:
    """Return the snapshot after a task's next event. Readers share `before`, so it is not changed."""
    task = event_pb2.Task()
    task.CopyFrom(before)
    task.task_id, task.context_id, task.message_id = event.task_id, event.context_id, event.message_id
    task.sequence = event.sequence
    if event.HasField("time"):
        task.updated_at.CopyFrom(event.time)
    if event.HasField("artifact"):
        _update(task.artifact, event.artifact)
    if event.HasField("usage"):
        task.usage.CopyFrom(event.usage)
    if event.HasField("status"):
        task.status.CopyFrom(event.status)
    elif task.status.state != event_pb2.STATE_WORKING:
        task.status.CopyFrom(event_pb2.Status(state=event_pb2.STATE_WORKING))
    return task


def _update(artifact: event_pb2.Artifact, update: event_pb2.ArtifactUpdate) -> None:
    artifact.stream_id, artifact.segment_id, artifact.complete = update.stream_id, update.segment_id, update.last_chunk
    artifact.tentative = update.tentative
    if not update.append:
        del artifact.parts[:]
    for part in update.parts:
        if update.append and artifact.parts and _continues(artifact.parts[-1], part):
            artifact.parts[-1].text += part.text
        else:
            artifact.parts.append(part)


def _continues(last: part_pb2.Part, part: part_pb2.Part) -> bool:
    """Text is joined onto text, unless it brings other attributes."""
    return (
        last.HasField("text")
        and part.HasField("text")
        and part.media_type in ("", last.media_type)
        and part.filename in ("", last.filename)
        and part.metadata in (b"", last.metadata)
    )

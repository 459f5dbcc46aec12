package a2adoor

import (
	"context"
	"fmt"
	"maps"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/child/a2apart"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

var states = map[sluicev1.State]a2a.TaskState{
	sluicev1.State_STATE_SUBMITTED:      a2a.TaskStateSubmitted,
	sluicev1.State_STATE_WORKING:        a2a.TaskStateWorking,
	sluicev1.State_STATE_INPUT_REQUIRED: a2a.TaskStateInputRequired,
	sluicev1.State_STATE_COMPLETED:      a2a.TaskStateCompleted,
	sluicev1.State_STATE_FAILED:         a2a.TaskStateFailed,
	sluicev1.State_STATE_CANCELED:       a2a.TaskStateCanceled,
}

// place says where a snapshot stands among the task's events and the answer's segments.
func place(task *sluicev1.Task) map[string]any {
	metadata := map[string]any{"sequence": task.GetSequence()}
	if a := task.GetArtifact(); a != nil {
		metadata["streamId"], metadata["segmentId"] = a.GetStreamId(), a.GetSegmentId()
	}
	return metadata
}

// snapshot waits for room, and converts a task.
func (c *call) snapshot(ctx context.Context, task *sluicev1.Task, history []message) (*a2a.Task, error) {
	if err := c.Reserve(ctx, append(core.PartsOf(task), partsIn(history)...)); err != nil {
		return nil, err
	}
	return c.convert(ctx, task, history)
}

func (c *call) convert(ctx context.Context, task *sluicev1.Task, history []message) (*a2a.Task, error) {
	status, err := c.status(ctx, task)
	if err != nil {
		return nil, err
	}
	out := &a2a.Task{
		ID: a2a.TaskID(task.GetTaskId()), ContextID: task.GetContextId(), Status: status, Metadata: place(task),
	}
	if out.History, err = c.messages(ctx, task, history); err != nil {
		return nil, err
	}
	if task.GetArtifact() != nil {
		artifact, err := c.artifact(ctx, task, task.GetArtifact().GetParts())
		if err != nil {
			return nil, err
		}
		out.Artifacts = []*a2a.Artifact{artifact}
	}
	return out, nil
}

// update sends one step of a task: its artifact update, and then its status.
func (c *call) update(ctx context.Context, u client.Update, emit emitter) error {
	task, event := u.Task, u.Event
	if event == nil {
		// Events have expired. A stream has only one Task, so this one goes as a replacement.
		event = &sluicev1.Event{Status: task.GetStatus()}
		if a := task.GetArtifact(); a != nil {
			event.Artifact = &sluicev1.ArtifactUpdate{LastChunk: a.GetComplete(), Parts: a.GetParts()}
		}
	}
	id := a2a.TaskID(task.GetTaskId())
	if update := event.GetArtifact(); update != nil {
		if err := c.Reserve(ctx, update.GetParts()); err != nil {
			return err
		}
		artifact, err := c.artifact(ctx, task, update.GetParts())
		if err == nil {
			err = emit(&a2a.TaskArtifactUpdateEvent{
				TaskID: id, ContextID: task.GetContextId(), Artifact: artifact,
				Append: update.GetAppend(), LastChunk: update.GetLastChunk(), Metadata: place(task),
			})
		}
		if err != nil {
			return err
		}
	}
	if event.GetStatus() == nil {
		return nil
	}
	if err := c.Reserve(ctx, task.GetStatus().GetParts()); err != nil {
		return err
	}
	status, err := c.status(ctx, task)
	if err != nil {
		return err
	}
	return emit(&a2a.TaskStatusUpdateEvent{
		TaskID: id, ContextID: task.GetContextId(), Status: status, Metadata: place(task),
	})
}

// artifact repeats the place on each part, because an SDK's fold drops an update's metadata.
func (c *call) artifact(ctx context.Context, task *sluicev1.Task, parts []*sluicev1.Part) (*a2a.Artifact, error) {
	converted, err := c.parts(ctx, task, parts)
	if err != nil {
		return nil, err
	}
	if len(converted) == 0 {
		// A2A has no artifact without parts, and a stream's last update may have none.
		converted = a2a.ContentParts{{Content: a2a.Text(""), Metadata: map[string]any{}}}
	}
	for _, part := range converted {
		maps.Copy(part.Metadata, place(task))
	}
	return &a2a.Artifact{ID: sluicev1.ArtifactName, Name: sluicev1.ArtifactName, Parts: converted}, nil
}

func (c *call) status(ctx context.Context, task *sluicev1.Task) (a2a.TaskStatus, error) {
	status := task.GetStatus()
	out := a2a.TaskStatus{State: states[status.GetState()]}
	if task.GetUpdatedAt() != nil {
		out.Timestamp = new(task.GetUpdatedAt().AsTime())
	}
	message := &a2a.Message{
		ID: fmt.Sprintf("%s-%d", task.GetTaskId(), task.GetSequence()), Role: a2a.MessageRoleAgent,
		TaskID: a2a.TaskID(task.GetTaskId()), ContextID: task.GetContextId(),
	}
	if failure := status.GetFailure(); failure != nil {
		message.Parts = a2a.ContentParts{a2a.NewTextPart(failure.GetMessage())}
		message.Metadata = map[string]any{"errorCode": failure.GetErrorCode(), "retryable": failure.GetRetryable()}
	}
	parts, err := c.parts(ctx, task, status.GetParts())
	message.Parts = append(message.Parts, parts...)
	var effects []any
	for _, effect := range status.GetSideEffects() {
		entry := map[string]any{"tool": effect.GetTool(), "unknown": effect.GetUnknown()}
		if effect.GetRefused() {
			entry["refused"] = true
		}
		effects = append(effects, entry)
	}
	if effects != nil {
		message.SetMeta("sideEffects", effects)
		if len(message.Parts) == 0 {
			message.Parts = a2a.ContentParts{a2a.NewTextPart(c.Language.Say("task.stopped_late"))}
		}
	}
	if len(message.Parts) > 0 {
		out.Message = message
	}
	return out, err
}

// parts loads and converts a task's parts.
func (c *call) parts(ctx context.Context, task *sluicev1.Task, parts []*sluicev1.Part) (out a2a.ContentParts, _ error) {
	loaded, err := c.Load(ctx, task.GetTaskId(), parts)
	if err != nil {
		return nil, err
	}
	for _, part := range loaded {
		converted, err := a2apart.To(part, c.legacy)
		if err != nil {
			return nil, err
		}
		out = append(out, converted)
	}
	return out, nil
}

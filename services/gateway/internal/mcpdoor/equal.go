package mcpdoor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// idPrefix begins the ids of the door's tasks and conversations. No other door makes such a task.
	idPrefix = "mcp-"
	// readKeep is how long a read that has waited for a person is kept for the client to fetch.
	readKeep = 5 * time.Minute
)

// A user's equal calls are one conversation. Each of its tasks takes its id from the one before, so replicas
// that start the next at the same time start the same.
func successor(conversation string, before *sluicev1.Task) string {
	return idPrefix + subjects.ID(conversation, before.GetTaskId())
}

// firstMessageID has the day in it, because a task's id comes again once its conversation has expired. An
// idempotent tool would take next month's equal payment for a retry of this one.
func firstMessageID(task string, now time.Time) string {
	return task + "-" + now.UTC().Format(time.DateOnly)
}

// newest returns the conversation's last call, or nil.
func (r *request) newest(ctx context.Context, conversation string) (*sluicev1.Task, error) {
	id, err := r.listed(ctx, conversation)
	if err != nil {
		return nil, err
	}
	// A list may lag behind, which a look-up never does.
	var newest *sluicev1.Task
	for {
		task, err := r.call.LookUp(ctx, id)
		if errors.Is(err, client.ErrNotFound) {
			return newest, nil
		}
		if err != nil || !task.GetStatus().GetState().Terminal() {
			return task, err
		}
		newest, id = task, successor(conversation, task)
	}
}

// listed returns the id of the newest call that is listed, or else that of the first. The user may have
// written other messages in the conversation.
func (r *request) listed(ctx context.Context, conversation string) (string, error) {
	for query := (&sluicev1.ListRequest{ContextId: conversation, PageSize: 4}); ; {
		page, err := r.call.List(ctx, query)
		if err != nil {
			return "", err
		}
		isCall := func(task *sluicev1.Task) bool { return strings.HasPrefix(task.GetTaskId(), idPrefix) }
		if i := slices.IndexFunc(page.GetTasks(), isCall); i >= 0 {
			return page.GetTasks()[i].GetTaskId(), nil
		}
		if page.GetNextPageToken() == "" {
			return successor(conversation, nil), nil
		}
		query.PageToken, query.PageSize = page.GetNextPageToken(), 0
	}
}

// sharable reports whether equal calls of the tool can be one. Any other is a read that never waits for
// a person, and is made anew each time.
func (r *request) sharable() bool {
	agent := r.tool.Agent
	reviewed := r.call.Project.ReviewOf(&meshv1.Envelope{Calls: []*meshv1.Call{{Alias: agent.Alias}}}, false) != nil
	return !agent.ReadOnly || !agent.Protocol.TakesArguments || reviewed
}

// stands reports whether an equal call gets this task instead of a new one.
func (r *request) stands(task *sluicev1.Task) bool {
	status, keep := task.GetStatus(), r.call.Table.MCP.Keep
	// The first message's id begins with the task's, so another shows that a person has answered.
	answered := !strings.HasPrefix(task.GetMessageId(), task.GetTaskId()) &&
		status.GetState() == sluicev1.State_STATE_COMPLETED
	declined := status.GetToolOutcome() == sluicev1.ToolOutcome_TOOL_OUTCOME_REJECTED ||
		status.GetState() == sluicev1.State_STATE_CANCELED
	switch {
	case !status.GetState().Terminal():
		return true
	case status.GetHadSideEffect(), r.tool.Agent.SideEffecting && (answered || declined):
	case answered:
		keep = min(keep, readKeep)
	default:
		return false
	}
	return time.Since(task.GetUpdatedAt().AsTime()) < keep
}

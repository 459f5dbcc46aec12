package mcpdoor

import (
	"context"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
	"github.com/sluice/sluice/services/gateway/internal/dialog"
)

// firstEliciting is the first version of MCP in which a server without sessions can ask the user.
const firstEliciting = "2026-07-28"

// elicitation returns the question that the client is to put to its user, or nil. Its answer comes beside the
// arguments, where the client's model cannot write. No approval is asked twice in one call.
func (r *request) elicitation(task *sluicev1.Task) mcp.InputRequestMap {
	can := r.mcp.ClientCapabilities()
	if r.mcp.ProtocolVersion() < firstEliciting || can == nil || can.Elicitation == nil ||
		can.Elicitation.Form == nil && can.Elicitation.URL != nil {
		return nil
	}
	approvals := r.decidable(task)
	if len(approvals) == 0 || r.mcp.Params.InputResponses[approvals[0].ID] != nil {
		return nil
	}
	// Some clients accept a form that has no fields without showing it.
	return mcp.InputRequestMap{approvals[0].ID: &mcp.ElicitParams{
		Mode: "form", Message: approvals[0].Question,
		RequestedSchema: map[string]any{
			"type": "object", "required": []string{"approve"},
			"properties": map[string]any{
				"approve": map[string]any{"type": "boolean", "title": r.call.Language.Say("tool.approve")},
			},
		},
	}}
}

// decidable returns the approvals that the request's sender may decide.
func (r *request) decidable(task *sluicev1.Task) []client.Approval {
	if r.call.ToolsOnly {
		return nil
	}
	return dialog.OwnApprovals(task.GetStatus())
}

// decide sends the user's answer, if the request has one to the approval that the task waits for.
func (r *request) decide(ctx context.Context, task *sluicev1.Task) (*sluicev1.Task, error) {
	approvals := r.decidable(task)
	if len(approvals) == 0 {
		return task, nil
	}
	id := approvals[0].ID
	action := actionOf(r.mcp.Params.InputResponses[id])
	if action == "" {
		return task, nil
	}
	decision, err := client.DecisionPart(client.Decision{ApprovalID: id, Action: action})
	if err != nil {
		return nil, err
	}
	sent, err := r.call.Resume(ctx, task.GetTaskId(), core.Message{Message: &sluicev1.Message{
		MessageId: fmt.Sprintf("%s-%s-%d", id, action, task.GetSequence()), Parts: []*sluicev1.Part{decision},
	}})
	if errors.Is(err, client.ErrRunning) || errors.Is(err, client.ErrFinished) {
		return task, nil // It has been decided elsewhere, and the wait will show how.
	}
	if err != nil {
		return nil, err
	}
	return r.follow(ctx, sent)
}

// actionOf returns "" for a form that was dismissed, which decides nothing.
func actionOf(response mcp.InputResponse) string {
	switch answer, _ := response.(*mcp.ElicitResult); {
	case answer == nil:
	case answer.Action == "accept" && answer.Content["approve"] == true:
		return pause.Approve
	case answer.Action == "accept" && answer.Content["approve"] == false, answer.Action == "decline":
		return pause.Reject
	}
	return ""
}

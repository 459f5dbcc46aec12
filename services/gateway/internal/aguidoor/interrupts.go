package aguidoor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
	"github.com/sluice/sluice/services/gateway/internal/dialog"
)

const (
	resolved  = "resolved"
	abandoned = "cancelled"
)

// An entry answers one interrupt. That one's id is the pause's mark, and for an approval a colon and its id.
type entry struct {
	InterruptID string          `json:"interruptId"`
	Status      string          `json:"status"`
	Payload     json.RawMessage `json:"payload"`
}

// interrupts returns one for each approval that is the user's, or else one for the question or the wait.
func interrupts(end dialog.End) (all []object) {
	id := end.Mark.String()
	switch end.Mark.Kind {
	case dialog.ForStaff:
		return []object{{"id": id, "reason": "staff", "message": end.Words}}
	case dialog.Question:
		return []object{{
			"id": id, "reason": "input_required", "message": end.Words, "responseSchema": object{"type": "string"},
		}}
	}
	for _, approval := range dialog.OwnApprovals(end.Task.GetStatus()) {
		properties := object{"approved": object{"type": "boolean"}, "reason": object{"type": "string"}}
		if slices.Contains(approval.Allowed, pause.Edit) {
			properties["editedArgs"] = object{"type": "object"}
		}
		all = append(all, object{
			"id": id + ":" + approval.ID, "reason": "confirmation", "message": approval.Question,
			"expiresAt":      approval.ExpiresAt,
			"responseSchema": object{"type": "object", "properties": properties, "required": []string{"approved"}},
			"metadata":       object{"tool": approval.Tool, "input": approval.Input, "repeat": approval.Repeat},
		})
	}
	return all
}

// resume answers the run's interrupts. If it abandons them all, it cancels their task and returns no turn.
func (r *run) resume(ctx context.Context) (*dialog.Turn, error) {
	mark, _ := dialog.ParseMark(r.Resume[0].InterruptID)
	for _, e := range r.Resume {
		if id, _, _ := strings.Cut(e.InterruptID, ":"); mark.Kind == "" || id != mark.String() {
			return nil, errNoInterrupt
		}
		if e.Status != resolved && e.Status != abandoned {
			return nil, core.Refuse(http.StatusBadRequest, "chat.resume_status")
		}
	}
	abandons := !slices.ContainsFunc(r.Resume, func(e entry) bool { return e.Status == resolved })
	task, err := r.call.LookUp(ctx, mark.Task)
	switch gone := errors.Is(err, client.ErrNotFound); {
	case gone && abandons:
		return nil, nil
	case gone, err == nil && task.GetContextId() != r.ThreadID:
		return nil, errNoInterrupt
	case err != nil:
		return nil, err
	}
	if task, err = r.call.WithStatusLoaded(ctx, task); err != nil {
		return nil, err
	}
	if abandons && mark.Open(task) {
		task, err = r.call.Cancel(ctx, mark.Task)
		if errors.Is(err, client.ErrFinished) {
			task, err = r.call.LookUp(ctx, mark.Task)
		}
		if err != nil {
			return nil, err
		}
	}
	// What has been done in spite of the cancel is shown.
	if status := task.GetStatus(); abandons && status.GetState().Terminal() &&
		status.GetState() != sluicev1.State_STATE_COMPLETED {
		return nil, nil
	}
	parts, err := r.reply(mark, task)
	if err != nil {
		return nil, err
	}
	digest := subjects.ID(string(plainjson.Of(r.Resume)))
	return dialog.Resume(ctx, r.call, task, mark, digest, &sluicev1.Message{Parts: parts, Metadata: r.chat.Metadata})
}

var errNoInterrupt = core.Refuse(http.StatusNotFound, "chat.no_interrupt")

// reply returns the message that the entries stand for, or nothing if the task does not wait for one.
func (r *run) reply(mark dialog.Mark, task *sluicev1.Task) ([]*sluicev1.Part, error) {
	if !mark.Open(task) || mark.Kind == dialog.ForStaff {
		return nil, nil
	}
	if mark.Kind == dialog.Question {
		switch payload := gjson.ParseBytes(r.Resume[0].Payload); payload.Type {
		case gjson.Null:
			return nil, core.Refuse(http.StatusBadRequest, "request.empty")
		case gjson.JSON:
			return []*sluicev1.Part{sluicev1.DataPart(r.Resume[0].Payload)}, nil
		default:
			return []*sluicev1.Part{sluicev1.TextPart(cmp.Or(payload.Str, strings.Trim(payload.Raw, `"`)))}, nil
		}
	}
	var decisions []client.Decision
	approvals := dialog.OwnApprovals(task.GetStatus())
	for _, e := range r.Resume {
		_, id, _ := strings.Cut(e.InterruptID, ":")
		i := slices.IndexFunc(approvals, func(a client.Approval) bool { return a.ID == id })
		if i < 0 {
			return nil, errNoInterrupt
		}
		decision := r.decision(e, approvals[i])
		if decision.Action == "" {
			return nil, core.Refuse(http.StatusBadRequest, "chat.resume_payload")
		}
		decisions = append(decisions, decision)
	}
	part, err := client.DecisionPart(decisions...)
	return []*sluicev1.Part{part}, err
}

// decision has no action for a payload that is not plainly one. A field that it skipped might be meant to
// change what runs, so it takes none that it does not know.
func (r *run) decision(e entry, approval client.Approval) client.Decision {
	d := client.Decision{ApprovalID: approval.ID}
	payload := gjson.ParseBytes(e.Payload)
	approved := payload
	if e.Status == abandoned {
		d.Action = pause.Reject
		return d
	}
	if payload.IsObject() {
		for name, value := range payload.ForEach {
			switch {
			case name.Str == "approved":
				approved = value
			case name.Str == "reason":
				d.Reason = value.Str
			case name.Str == "editedArgs" && value.Type == gjson.Null:
			case name.Str == "editedArgs":
				d.Arguments = json.RawMessage(value.Raw)
			default:
				return d
			}
		}
	}
	switch {
	case pause.Ambiguous(e.Payload):
	case approved.Type == gjson.False:
		d.Action, d.Arguments = pause.Reject, nil
	case approved.Type == gjson.True && d.Arguments != nil:
		d.Action = pause.Edit
	case approved.Type == gjson.True:
		d.Action = pause.Approve
	case payload.Type == gjson.String:
		d.Action = dialog.Action(r.call, approval, payload.Str)
	}
	return d
}

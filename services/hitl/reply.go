package hitl

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// takeReply applies the owner's decisions: all of them or, if one is not valid, none.
func (t turnWork) takeReply(ctx context.Context) error {
	own := slices.DeleteFunc(slices.Clone(t.Env.GetPauses()), (*meshv1.Pause).GetStaff)
	if len(own) == 0 {
		return pause.Invalid("reply.for_staff")
	}
	decisions, err := t.readReply(ctx, own)
	if err != nil {
		return err
	}
	decided := map[string]*meshv1.Call{}
	for _, d := range decisions {
		p := pause.Find(own, d.GetPauseId())
		if p == nil || decided[p.GetId()] != nil {
			return pause.Invalid("decision.id")
		}
		d.Actor = t.Env.GetUser()
		call := pause.CallOf(p, t.Env.GetCalls())
		if err := pause.Check(d, p, call, t.Project); err != nil {
			return err
		}
		if decided[p.GetId()], err = t.decided(ctx, p, d); err != nil {
			return err
		}
	}
	for _, d := range decisions {
		p, call := pause.Find(own, d.GetPauseId()), decided[d.GetPauseId()]
		record := pause.Audit(meshv1.AuditDecision, p, t.Env.GetUser())
		record.Reason, record.Digest = d.GetAction(), call.GetApproval().GetDigest()
		t.Audit(record)
		t.replace(call)
		turn.LeavePause(t.Env, p)
	}
	return nil
}

// readReply returns the decisions that the owner's message makes on their pauses.
func (t turnWork) readReply(ctx context.Context, own []*meshv1.Pause) ([]*meshv1.Decision, error) {
	if err := t.checkExpiry(own); err != nil {
		return nil, err
	}
	decisions, err := readDecisions(t.Env.GetRequest().GetParts())
	if err == nil && len(decisions) == 0 {
		return t.readWord(ctx)
	}
	return decisions, err
}

// checkExpiry fails a reply that comes after a deadline which the sweep has not got to yet.
func (t turnWork) checkExpiry(pauses []*meshv1.Pause) error {
	for _, p := range pauses {
		if p.GetExpiresAt() != nil && !time.Now().Before(p.GetExpiresAt().AsTime()) {
			record := pause.Audit(meshv1.AuditExpiry, p, meshv1.ActorPolicy)
			t.Audit(record)
			record.Id, record.Time = pause.ExpiryID(p), p.GetExpiresAt()
			return fault.New(sluicev1.CodePauseExpired, nil)
		}
	}
	return nil
}

// readDecisions is strict, since a field that it skipped might be one that the sender
// meant to change what runs.
func readDecisions(parts []*sluicev1.Part) (decisions []*meshv1.Decision, err error) {
	for _, part := range parts {
		if part.Schema() != subjects.ApprovalDecision {
			continue
		}
		var data struct {
			Schema    string
			Decisions []struct {
				ApprovalID, Action, Reason, Text string
				Arguments                        *json.RawMessage
			}
		}
		decoder := json.NewDecoder(bytes.NewReader(part.GetData()))
		decoder.DisallowUnknownFields()
		if decoder.Decode(&data) != nil || len(data.Decisions) == 0 || pause.Ambiguous(part.GetData()) {
			return nil, pause.Invalid("decision.form")
		}
		for _, d := range data.Decisions {
			decision := &meshv1.Decision{PauseId: d.ApprovalID, Action: d.Action, Text: cmp.Or(d.Text, d.Reason)}
			if d.Arguments != nil {
				decision.Arguments = *d.Arguments
			}
			decisions = append(decisions, decision)
		}
	}
	return decisions, nil
}

// readWord takes a bare yes or no for a decision, where it can mean only one thing.
func (t turnWork) readWord(ctx context.Context) ([]*meshv1.Decision, error) {
	if len(t.Env.GetPauses()) > 1 {
		return nil, pause.Invalid("reply.several")
	}
	p, parts := t.Env.GetPauses()[0], t.Env.GetRequest().GetParts()
	agent, err := child.Agent(t.Project, p.GetTool())
	if err != nil {
		return nil, err
	}
	d := &meshv1.Decision{PauseId: p.GetId(), Action: pause.WordAction(sluicev1.Text(parts), agent.Approval)}
	if d.GetAction() == "" || slices.ContainsFunc(parts, func(p *sluicev1.Part) bool { return !p.IsText() }) {
		yes, no := agent.Approval.Words(t.Project.Language(t.Env))
		return nil, pause.Invalid("reply.not_a_decision", "yes", yes, "no", no)
	}
	follows, err := t.bus.Events.FollowsQuestion(ctx, t.Env)
	if err != nil {
		return nil, err
	}
	if !follows {
		return nil, pause.Invalid("reply.too_early")
	}
	return []*meshv1.Decision{d}, nil
}

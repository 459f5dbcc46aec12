package hitl

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn/pause"
)

// openRelay opens the question that stands for a child's pause. It ends no later than that does.
func (t turnWork) openRelay(call *meshv1.Call) *meshv1.Pause {
	relay, timeout := call.GetResult().GetRelay(), t.Project.Limits.QuestionTimeout
	if relay.GetExpiresAt() != nil {
		timeout = max(0, min(timeout, time.Until(relay.GetExpiresAt().AsTime())))
	}
	allowed := slices.DeleteFunc(slices.Clone(relay.GetAllowed()), func(action string) bool {
		// An edit at the child would change what this mesh's own policy has approved.
		return action == pause.Edit && call.GetApproval() != nil
	})
	return t.open(&meshv1.Pause{
		Kind: meshv1.Pause_KIND_QUESTION, Tool: call.GetAlias(), Relay: relay, Allowed: allowed,
	}, timeout)
}

// takeRelayed puts the user's decision into the child's terms. While the child waits for its staff, any
// message only has it asked how its task stands.
func (t turnWork) takeRelayed(ctx context.Context) error {
	pauses := t.Env.GetPauses()
	p := pauses[0]
	if p.GetRelay().GetApprovalId() == "" {
		return t.checkExpiry(pauses)
	}
	decisions, err := t.readReply(ctx, pauses)
	if err != nil {
		return err
	}
	d := decisions[0]
	if len(decisions) > 1 || d.GetPauseId() != p.GetId() {
		return pause.Invalid("decision.id")
	}
	if err := pause.Check(d, p, nil, t.Project); err != nil {
		return err
	}
	reply, err := pause.RelayedDecision(d, p, t.Project)
	if err != nil {
		return err
	}
	pause.Asking(t.Env.GetCalls()).RelayedReply = reply
	record := pause.Audit(meshv1.AuditDecision, p, t.Env.GetUser())
	record.Reason = d.GetAction()
	t.Audit(record)
	return nil
}

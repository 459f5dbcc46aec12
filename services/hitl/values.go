package hitl

import (
	"context"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// givenTo returns the tokenized values that a call's agent is given, or nil.
func (t turnWork) givenTo(ctx context.Context, call *meshv1.Call) (*guard.Values, error) {
	agent := t.Project.Agents[call.GetAlias()]
	if agent == nil || len(agent.Reveal) == 0 {
		return nil, nil
	}
	unsealed, err := t.Unseal(ctx)
	return pause.AsSent(unsealed.OfTypes(agent.Reveal), call), err
}

// takeEdit gives a call its edited input, and has its approval bind the values in that. It returns those that
// the agent is given.
func (t turnWork) takeEdit(
	ctx context.Context, call *meshv1.Call, edited *sluicev1.Message, reveal []string,
) (*guard.Values, error) {
	unsealed, err := t.Unseal(ctx)
	if err != nil {
		return nil, err
	}
	// If the values have changed under the approver, the caller is to see that and ask again.
	if call.GetApproval().GetRevealed() == unsealed.Digest(call.GetInput(), reveal) {
		call.Approval.Revealed = unsealed.Digest(edited, reveal)
	}
	call.Input = edited
	return pause.AsSent(unsealed.OfTypes(reveal), call), nil
}

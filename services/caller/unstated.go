package caller

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/runner/invoke"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

var errClaimLost = fault.New(sluicev1.CodeUpstreamUnavailable, errors.New("the worker that sent the call is gone"))

// send makes a call that needs no approval. If its agent states no safety, it may act, so
// the call is claimed as an approved one is, and sent at most once. Unlike an approved one
// it may stream and be canceled, and no person is asked about an unknown outcome.
func (s *step) send(ctx context.Context, call *meshv1.Call, t *task, c invoke.Call) (invoke.Reply, error) {
	agent := s.w.Project.Agents[call.GetAlias()]
	if agent != nil && len(agent.Tools) > 0 {
		return s.sendWithTools(ctx, call, t, c)
	}
	if agent == nil || agent.Resendable() {
		return s.invoker.Call(ctx, s.w, c)
	}
	c.AtMostOnce = true
	inherited := call.GetClaim() != nil
	if inherited {
		// The child can be asked after its task, but is sent nothing.
		c.Reply = false
	} else {
		c.Claim = func() error { return s.claimUnapproved(ctx, call) }
	}
	var reply invoke.Reply
	var err error = errClaimLost
	if !inherited || c.TaskID != "" {
		reply, err = s.invoker.Call(ctx, s.w, c)
	} else {
		s.awaitHolder(ctx)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if call.GetClaim() == nil {
		return reply, err
	}
	if err := s.w.Pass(runner.AfterSend); err != nil {
		return invoke.Reply{}, err
	}
	outcome := outcomeOf(reply, err, inherited || t.id != "" && !errors.Is(err, child.ErrNotSent))
	// An attempt that was interrupted leaves the claim open, for the next one to ask the child.
	if outcome != meshv1.Claim_OUTCOME_UNKNOWN || ctx.Err() == nil {
		call.Claim.Outcome = outcome
	}
	if call.GetClaim().GetOutcome() == meshv1.Claim_OUTCOME_UNKNOWN {
		reply.Audit = append(reply.Audit, sideEffect(call, meshv1.OutcomeReasons[outcome]))
		if err == nil {
			err = errClaimLost // The child is no longer registered.
		}
	}
	return reply, err
}

func (s *step) claimUnapproved(ctx context.Context, call *meshv1.Call) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	call.Claim = &meshv1.Claim{}
	// A write that is cut short may be stored all the same, and leave a call that was never sent unknown.
	if err := s.w.Note(s.w.Uninterrupted()); err != nil {
		call.Claim = nil
		return err
	}
	return s.w.Pass(runner.AfterClaim)
}

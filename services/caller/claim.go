package caller

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/runner/invoke"
	"github.com/sluice/sluice/internal/turn"
)

const claimTries = 3

// makeOnce makes an approved call. Only the worker that wins the claim sends it, and
// from then on nothing but the claim's deadline or the process's end interrupts it.
func (s *step) makeOnce(ctx context.Context, call *meshv1.Call) {
	agent := s.w.Project.Agents[call.GetAlias()]
	s.mu.Lock()
	c := invoke.Call{
		Request: approvedRequest(s.w.Env, call), ResponseSchema: call.GetResponseDataSchema(), Screened: true,
		Tool: true,
	}
	c.TaskID, c.Reply, c.AtMostOnce = call.GetChildTaskId(), call.GetReply(), !agent.Idempotent
	inherited := call.UnderWay()
	c.Resent = inherited
	s.mu.Unlock()

	deadline := time.Now().Add(agent.Timeout)
	if inherited && !agent.Idempotent {
		// The claim's holder is gone. The child can be asked, but is sent nothing.
		c.Reply = false
		if c.TaskID == "" {
			s.awaitHolder(s.w.Uninterrupted())
			s.settle(call, invoke.Reply{}, meshv1.Claim_OUTCOME_UNKNOWN)
			return
		}
	} else if err := s.claim(ctx, call, agent.Timeout); err != nil {
		s.abort(err)
		return
	} else {
		deadline = call.GetClaim().GetDeadline().AsTime()
	}
	claimed, cancel := context.WithDeadline(s.w.Uninterrupted(), deadline)
	defer cancel()
	// The note is written beside the call, so that the answer is read even while the bus is away.
	var noting sync.WaitGroup
	c.OnTask = func(id string) { noting.Go(func() { s.noteTask(call, id) }) }
	reply, err := s.invoker.Call(claimed, s.w, c)
	noting.Wait()
	if reply.Result == nil && s.w.Uninterrupted().Err() != nil {
		s.abort(runner.ErrShutdown)
		return
	}
	s.mu.Lock()
	outcome := outcomeOf(reply, err, inherited || call.GetChildTaskId() != "")
	s.mu.Unlock()
	if err != nil {
		failure := fault.Transport(err)
		s.w.Log.Warn("a side-effecting call failed", "agent", call.GetAlias(), "code", failure.Code, "cause",
			failure.Why(), "outcome", outcome)
		if outcome != meshv1.Claim_OUTCOME_UNKNOWN {
			reply.Result = failed(failure)
		}
	} else if outcome == meshv1.Claim_OUTCOME_UNKNOWN {
		reply.Result = nil
	}
	s.settle(call, reply, outcome)
}

func (s *step) noteTask(call *meshv1.Call, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call.ChildTaskId = id
	_ = s.w.Note(s.w.Uninterrupted()) // Without it a successor asks staff instead of the child.
}

// outcomeOf says what is known of a side effect. If started, the child may have had the
// call before this request, whose own failure then proves nothing.
func outcomeOf(reply invoke.Reply, err error, started bool) meshv1.Claim_Outcome {
	switch {
	case reply.Answer == meshv1.Result_KIND_APPLICATION_ERROR:
		return meshv1.Claim_OUTCOME_REFUSED
	case reply.Answer != meshv1.Result_KIND_UNSPECIFIED:
		return meshv1.Claim_OUTCOME_RAN
	case started:
	case err == nil, errors.Is(err, child.ErrNotSent), errors.Is(err, child.ErrTurnedAway):
		return meshv1.Claim_OUTCOME_NOT_RUN
	}
	return meshv1.Claim_OUTCOME_UNKNOWN
}

// claim appends the right to send. The cancel flag is read from the leader, because a
// watcher may lag behind a cancel that has been acknowledged.
func (s *step) claim(ctx context.Context, call *meshv1.Call, timeout time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if call.GetApproval().GetState() != meshv1.Approval_STATE_APPROVED {
		return errors.New("the call is not approved")
	}
	if err := s.w.Pass(runner.BeforeClaim); err != nil {
		return err
	}
	if canceled, err := s.bus.Flags.Canceled(ctx, s.w.Env); err != nil {
		return err
	} else if canceled {
		return runner.ErrCanceled
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	before := call.GetClaim()
	s.w.Audit(sideEffect(call, "claimed"))
	// During an outage the append can take so long that much of the claim's time is gone. Nothing has been
	// sent yet, so its holder may append a new claim, which loses if a successor has come first.
	for range claimTries {
		deadline := time.Now().Add(timeout)
		call.Claim = &meshv1.Claim{Deadline: timestamppb.New(deadline)}
		if err := s.w.Note(s.w.Uninterrupted()); err != nil {
			call.Claim = before
			return err
		}
		if time.Until(deadline) > timeout*3/4 {
			break
		}
	}
	return s.w.Pass(runner.AfterClaim)
}

// settle notes how a claimed call ended. A result that comes after the turn has gone on
// without it is audited, where staff see it beside the unknown outcome.
func (s *step) settle(call *meshv1.Call, reply invoke.Reply, outcome meshv1.Claim_Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.w.Pass(runner.AfterSend); err != nil {
		s.abort(err)
		return
	}
	call.Claim.Outcome, call.Result = outcome, reply.Result
	call.End()
	s.w.Charge(reply.Charges...)
	s.w.Audit(append(reply.Audit, sideEffect(call, meshv1.OutcomeReasons[outcome]))...)
	ctx := s.w.Uninterrupted()
	err := runner.Persist(ctx, func() error { return s.w.Note(ctx) })
	if err == nil {
		s.pending--
		return
	}
	s.abort(err)
	if outcome != meshv1.Claim_OUTCOME_UNKNOWN {
		env := s.w.Env
		late := sideEffect(call,
			"late result: "+meshv1.OutcomeReasons[outcome]+", "+call.GetResult().GetKind().String())
		late.Id, late.Time = subjects.ID(env.GetTaskId(), env.GetTurn(), call.GetId(), "late"), timestamppb.Now()
		late.Tenant, late.TaskId, late.Actor = env.GetTenant(), env.GetTaskId(), env.GetUser()
		if err := runner.Persist(ctx, func() error { return s.bus.Journal.Record(ctx, late) }); err != nil {
			s.w.Log.Error("a side effect's result was lost", "agent", call.GetAlias(), "outcome", outcome, "error", err)
		}
	}
}

func sideEffect(call *meshv1.Call, reason string) *meshv1.AuditRecord {
	return &meshv1.AuditRecord{
		Kind: meshv1.AuditSideEffect, Place: string(turn.Call), Rule: call.GetAlias(), Reason: reason,
		Digest: call.GetApproval().GetDigest(), PauseId: call.GetApproval().GetPauseId(),
	}
}

package caller

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/turn/approval"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// bind is the one gate before a side effect, by whatever route the call was planned. It
// leaves each such call with a result, waiting for approval, or approved for exactly its
// present target, policy and input.
func (s *Service) bind(ctx context.Context, w *runner.Work) error {
	for _, call := range w.Env.GetCalls() {
		agent := w.Project.Agents[call.GetAlias()]
		if call.GetResult() != nil || call.GetClaim() != nil || agent == nil ||
			!agent.SideEffecting && call.GetApproval() == nil {
			continue
		}
		err := s.bindCall(ctx, w, call, agent)
		if f, ok := errors.AsType[*fault.Error](err); ok && ctx.Err() == nil {
			w.Log.Warn("a call cannot be put up for approval", "agent", call.GetAlias(), "code", f.Code, "cause",
				f.Why())
			call.Result = failed(f)
			if f.Code == sluicev1.CodeChildUnresolved {
				call.Result.Kind = meshv1.Result_KIND_UNAVAILABLE
			}
		} else if err != nil {
			return err
		}
	}
	holdRepeats(w.Env)
	return s.checkRestore(ctx, w)
}

// holdRepeats has a person asked about each call that repeats a side effect of its task,
// unless one has been told so already.
func holdRepeats(env *meshv1.Envelope) {
	for _, call := range env.GetCalls() {
		a := call.GetApproval()
		// Staff who have a call sent again know that it may have run.
		settled := call.GetResult() != nil || call.GetClaim() != nil || call.GetRetries() > 0
		meant := call.GetRepeat() && a.GetProposed() == ""
		if a != nil && !settled && !a.GetRepeat() && (meant || pause.Repeats(env, call)) {
			approval.Void(a)
			a.Repeat, a.PauseId = true, ""
		}
	}
}

func (s *Service) bindCall(ctx context.Context, w *runner.Work, call *meshv1.Call, agent *config.Agent) error {
	target, err := s.invoker.Target(ctx, agent, call.GetAddress())
	if err != nil {
		return err
	}
	had, policy := call.GetApproval(), pause.PolicyDigest(agent)
	unsealed, err := w.Unseal(ctx)
	if err != nil {
		return err
	}
	if refused, err := s.refusePlaceholders(ctx, w, call, agent, unsealed); refused || err != nil {
		return err
	}
	// A reply to the child's question carries on a call that was approved.
	if call.GetReply() && had.GetState() == meshv1.Approval_STATE_APPROVED && had.GetTarget() == target {
		// The reply is screened before the claim, so that a blocked one is known not to have been sent.
		input, audit, err := s.invoker.Screen(ctx, w, call.GetAlias(), call.GetInput())
		w.Audit(audit...)
		if err == nil {
			call.Input = input
		}
		return err
	}
	if had.GetTarget() == target && had.GetPolicy() == policy &&
		had.GetRevealed() == unsealed.Digest(call.GetInput(), agent.Reveal) &&
		had.GetDigest() == pause.Digest(call.GetAlias(), call.GetInput()) {
		return nil
	}
	if agent.Protocol.TakesArguments {
		// The tool receives only the first data part, so the approver sees only that.
		call.Input = approval.OnlyArguments(agent, call.GetInput())
	}
	// This looks for masks only the first time. Later the input may hold masks of the tool's own guardrail,
	// which are meant to be sent.
	if had == nil {
		refused, err := s.refuseMasks(ctx, w, call)
		if refused || err != nil {
			return err
		}
	}
	input, audit, err := s.invoker.Screen(ctx, w, call.GetAlias(), call.GetInput())
	w.Audit(audit...)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(input.GetParts(), func(p *sluicev1.Part) bool { return pause.Ambiguous(p.GetData()) }) {
		return pause.Invalid("error.key_twice")
	}
	// It goes with the approval, so that hitl can check an edit without reaching the child.
	schema, err := s.invoker.ArgumentSchema(ctx, w, agent, input)
	if err != nil {
		return err
	}
	if agent.Approval.Total != nil && call.GetLedgerId() == "" {
		call.LedgerId = rand.Text()
	}
	call.Input = input
	call.Approval = &meshv1.Approval{
		State: meshv1.Approval_STATE_PENDING, Target: target, Policy: policy,
		Digest:   pause.Digest(call.GetAlias(), input),
		Proposed: had.GetProposed(), Schema: schema, Revealed: unsealed.Digest(input, agent.Reveal),
	}
	return nil
}

// approvedRequest returns the request for an approved call. Its message id is the same in every
// turn, and in a task that is submitted again after a restore, so that a child can tell a repeat.
func approvedRequest(env *meshv1.Envelope, call *meshv1.Call) child.Request {
	req := child.RequestFor(env, call.GetId(), call.GetAlias(), call.GetInput())
	replies := 0
	for _, done := range env.GetProgress().GetDone() {
		if done.GetId() == call.GetId() {
			replies++
		}
	}
	// The first turn's id and the digest are the same after a restore. A task that an earlier release began
	// has no First, and keeps the ids that come from its creation time.
	origin := env.GetFirst().GetTurn() + call.GetApproval().GetDigest()
	if env.GetFirst() == nil {
		origin = env.GetTask().GetCreatedAt().AsTime().String()
	}
	req.MessageID = child.StableID("side effect", env.GetTenant(), env.GetTaskId(), origin, call.GetId(),
		strconv.Itoa(replies))
	req.Follows = call.GetFollows()
	req.Target, req.Address = call.GetApproval().GetTarget(), call.GetAddress()
	return req
}

package hitl

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/internal/turn/approval"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// holdCalls applies the automatic policy to the calls that wait, and pauses for the rest.
// A pause that is still standing keeps its id and its deadline.
func (t turnWork) holdCalls(ctx context.Context) (turn.Stage, error) {
	restore, err := t.bus.Restores.Last(ctx)
	if err != nil {
		return turn.Done, err
	}
	var held []*meshv1.Call
	forCaller := false
	for _, call := range t.Env.GetCalls() {
		if !pause.Waits(call) {
			continue
		}
		agent, err := child.Agent(t.Project, call.GetAlias())
		if err != nil {
			return turn.Done, err
		}
		if call.GetClaim() == nil {
			if err := t.applyPolicy(ctx, call, agent.Approval, restore); err != nil {
				return turn.Done, err
			}
		}
		if pause.Waits(call) && call.GetApproval().GetAdvice() != meshv1.Approval_ADVICE_WANTED {
			held = append(held, call)
		} else {
			forCaller = true
		}
	}
	if err := t.free(ctx); err != nil {
		return turn.Done, err
	}
	if forCaller || len(held) == 0 {
		return turn.Call, nil
	}
	restore.Doubt(t.Env.GetFirst(), held...)
	if review := t.Project.ReviewOfInputs(t.Env); review != nil {
		for _, call := range held {
			if call.GetClaim() == nil && !call.GetApproval().GetReviewed() &&
				approval.Next(call.GetApproval()) == config.User {
				return t.holdInput(call, review), nil
			}
		}
	}
	var pauses []*meshv1.Pause
	for _, call := range held {
		p := pause.Find(t.Env.GetPauses(), call.GetApproval().GetPauseId())
		if p == nil {
			p = t.openFor(call, t.Project.Agents[call.GetAlias()].Approval)
			call.Approval.PauseId = p.GetId()
		}
		pauses = append(pauses, p)
	}
	return turn.Wait(t.Env, pauses...), nil
}

func (t turnWork) openFor(call *meshv1.Call, policy config.Approval) *meshv1.Pause {
	p := &meshv1.Pause{
		Role: policy.Role, CallId: call.GetId(), Tool: call.GetAlias(), Digest: call.GetApproval().GetDigest(),
	}
	if call.GetClaim() != nil {
		p.Kind = meshv1.Pause_KIND_UNKNOWN_OUTCOME
		p.Staff = true
		p.Allowed = []string{pause.Done, pause.Retry, pause.Fail}
		return t.open(p, config.DefaultStaffTimeout)
	}
	a := call.GetApproval()
	approver := approval.Next(a)
	p.Kind, p.Repeat = meshv1.Pause_KIND_APPROVAL, t.repeats(call)
	if role, staff := config.RoleOf(approver); staff {
		p.Staff, p.Role = true, role
	}
	if a.GetTier() != "" {
		p.Tier, p.Approvers, p.Agreed = a.GetTier(), a.GetApprovers(), slices.Clone(a.GetAgreed())
	}
	p.Changed = !p.GetStaff() && a.GetEditor() != "" && a.GetEditedAs() != config.User
	p.Allowed = slices.DeleteFunc(policy.Actions(approver), func(action string) bool {
		return action == pause.Edit && pause.Arguments(call.GetInput()) < 0
	})
	return t.open(p, policy.Timeout)
}

// repeats reports whether a call repeats a side effect of its task, or may repeat one of another.
func (t turnWork) repeats(call *meshv1.Call) bool {
	return call.GetApproval().GetRepeat() || t.Env.GetMayRepeat()
}

func reject(call *meshv1.Call, reason string) {
	call.Approval.State = meshv1.Approval_STATE_REJECTED
	call.Result = &meshv1.Result{Kind: meshv1.Result_KIND_REJECTED, Parts: textParts(reason)}
}

func textParts(text string) []*sluicev1.Part {
	if text == "" {
		return nil
	}
	return []*sluicev1.Part{sluicev1.TextPart(text)}
}

// decided returns a copy of the call as a decision leaves it. The caller will still ask
// again if the target or the policy is no longer the one that was approved.
func (t turnWork) decided(ctx context.Context, p *meshv1.Pause, d *meshv1.Decision) (*meshv1.Call, error) {
	call := proto.CloneOf(pause.CallOf(p, t.Env.GetCalls()))
	switch d.GetAction() {
	case pause.Approve:
		approval.Agree(call.GetApproval(), d.GetActor())
	case pause.Reject:
		reject(call, d.GetText())
	case pause.Respond:
		call.Approval.State = meshv1.Approval_STATE_RESPONDED
		// Only staff can speak for a tool. What a user writes must not become the answer.
		call.Result = &meshv1.Result{Kind: meshv1.Result_KIND_REJECTED, Parts: textParts(d.GetText())}
		if p.GetStaff() {
			call.Result.Kind = meshv1.Result_KIND_COMPLETED
		}
	case pause.Edit:
		if err := t.edit(ctx, call, p, d); err != nil {
			return nil, err
		}
	}
	reason := ""
	if p.GetStaff() && d.GetAction() == pause.Reject {
		reason = d.GetText()
	}
	return call, t.wordRejection(ctx, call, reason)
}

// edit holds the new input to all that the old one had to pass.
func (t turnWork) edit(ctx context.Context, call *meshv1.Call, p *meshv1.Pause, d *meshv1.Decision) error {
	agent, err := child.Agent(t.Project, call.GetAlias())
	if err != nil {
		return err
	}
	edited, err := pause.Edited(call, d.GetArguments(), t.Project)
	if err != nil {
		return err
	}
	values, err := t.takeEdit(ctx, call, edited, agent.Reveal)
	if err != nil {
		return err
	}
	a := call.GetApproval()
	editedAs := config.User
	if p.GetStaff() {
		editedAs = config.StaffWith(p.GetRole())
	}
	approval.Void(a)
	a.Editor, a.EditedAs = d.GetActor(), editedAs
	rail, err := guardrail.ToolInput(t.Project, call.GetAlias())
	if err != nil {
		return err
	}
	if rail != nil {
		verdict, err := rail.Revealing(values).Check(ctx, call.GetInput())
		if err != nil {
			return err
		}
		t.Count(rail.Checks())
		t.Audit(rail.Audit(verdict)...)
		if verdict.Err() != nil {
			return verdict.Err()
		}
		if verdict.Action != guard.Allow {
			// The masked input is not what was approved, so it is put up in turn.
			call.Input = &sluicev1.Message{Parts: verdict.Parts, Metadata: verdict.Metadata}
			approval.Void(a)
		}
	}
	if digest := pause.Digest(call.GetAlias(), call.GetInput()); digest != a.GetDigest() {
		a.Proposed, a.Digest = a.GetDigest(), digest
		// The caller asks again if the edited call is a repeat too.
		a.Repeat = false
	}
	// A plain policy needs nothing but the call. Any other is applied at the pause stage.
	if !agent.Approval.Plain() {
		return nil
	}
	if ruling := approval.Decide(agent.Approval, t.facts(call, values)); ruling.Decision == approval.Reject {
		reject(call, rejectedByPolicy)
	} else if a.GetEditor() != "" {
		approval.Assign(a, ruling)
	}
	return nil
}

// settle applies staff's word on a call whose outcome was unknown.
func (t turnWork) settle(call *meshv1.Call, d *meshv1.Decision) {
	switch d.GetAction() {
	case pause.Done:
		call.Claim.Outcome = meshv1.Claim_OUTCOME_RAN
		text := d.GetText()
		if strings.TrimSpace(text) == "" && len(d.GetArguments()) == 0 {
			text = t.Project.Language(t.Env).Say("task.carried_out")
		}
		call.Result = &meshv1.Result{Kind: meshv1.Result_KIND_COMPLETED, Parts: textParts(text)}
		if len(d.GetArguments()) > 0 {
			call.Result.Parts = append(call.Result.Parts, sluicev1.DataPart(d.GetArguments()))
		}
	case pause.Retry:
		call.Retries++
		call.Claim = nil
		if !call.GetReply() {
			call.ChildTaskId = ""
		}
	default:
		call.Result = &meshv1.Result{
			Kind: meshv1.Result_KIND_FAILED, Failure: fault.New(sluicev1.CodeChildFailed, nil).Failure(),
		}
	}
}

// replace puts a call in the place of the one with its id.
func (t turnWork) replace(call *meshv1.Call) {
	calls := t.Env.GetCalls()
	calls[slices.IndexFunc(calls, func(c *meshv1.Call) bool { return c.GetId() == call.GetId() })] = call
}

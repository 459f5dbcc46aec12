package router

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/tidwall/sjson"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// resume gives the user's reply to whoever asked. The project may have changed since.
func (t *turnState) resume() (move, error) {
	turn.LeavePauses(t.env)
	if err := t.stillConfigured(); err != nil {
		return move{}, err
	}
	calls := t.env.GetCalls()
	i := slices.IndexFunc(calls, asking)
	if i < 0 {
		// The controller asked, or staff did about a finished answer.
		turn.FinishCalls(t.env)
		if t.program() == nil {
			return t.answerAgain(), nil
		}
		t.keepUserMessage()
		t.progress.Controller = new(meshv1.Controller)
		return move{consult: true}, nil
	}
	t.fitToProject(calls[i].GetInput())
	t.progress.Done = append(t.progress.Done, proto.CloneOf(calls[i]))
	calls[i].Timing = nil
	calls[i].Address, calls[i].Made, calls[i].Interrupted = calls[i].AskedFrom(), nil, false
	relay := calls[i].GetResult().GetRelay()
	calls[i].Input, calls[i].Follows = t.request, relay != nil && relay.GetApprovalId() == ""
	if relay != nil {
		// The user's own words never reach a child that could take them for a decision.
		calls[i].Input, calls[i].RelayedReply = cmp.Or(calls[i].GetRelayedReply(), new(sluicev1.Message)), nil
	}
	calls[i].Reply, calls[i].Result, calls[i].Claim = true, nil, nil
	return move{}, nil
}

// afterDecision lets calls that waited for a person go on, unless their route is gone.
func (t *turnState) afterDecision() error {
	if err := t.stillConfigured(); err != nil {
		return err
	}
	t.fitToProject(t.request)
	return nil
}

// fitToProject fits the waiting calls to what the project has become during the pause.
func (t *turnState) fitToProject(request *sluicev1.Message) {
	if t.resultPolicy() != t.progress.GetResultPolicy() {
		t.progress.PolicyChanged, t.env.LastCall = true, false
	}
	if t.program() != nil && len(t.progress.GetRemarks()) == 0 {
		// The rule has gained a program, which would not know what the task is about.
		t.remark(meshv1.Remark_KIND_USER, request.GetParts()...)
	}
}

// answerAgain has the call that gave a rule's answer made again, with the user's reply to
// staff added. Only a read-only call is repeated: any other's result goes back to staff as it is.
func (t *turnState) answerAgain() move {
	done := t.progress.GetDone()
	call := done[len(done)-1]
	for _, earlier := range done {
		if t.progress.GetStep() != "" && earlier.GetId() == t.progress.GetStepCalls()[t.rule().Output] {
			call = earlier
		}
	}
	if t.progress.GetTool() != "" {
		return t.endWithTool(call)
	}
	if agent := t.project.Agents[call.GetAlias()]; agent == nil || !agent.ReadOnly || call.GetApproval() != nil {
		return t.endWith(call)
	}
	call = t.again(call.GetId())
	call.Input = &sluicev1.Message{
		Parts: slices.Concat(call.GetInput().GetParts(), t.request.GetParts()), Metadata: call.GetInput().GetMetadata(),
	}
	return t.plan(true, call)
}

func (t *turnState) stillConfigured() error {
	gone := func(kind, name string) error {
		return fault.Detailed(sluicev1.CodeNoRoute, "The %s %q is no longer configured.", kind, name)
	}
	for _, id := range []string{t.progress.GetRule(), t.progress.GetResultRule()} {
		if rule := t.project.Rules.Get(id); id != "" && (rule == nil || !rule.Enabled) {
			return gone("rule", id)
		}
	}
	if alias := t.progress.GetTool(); alias != "" {
		if t.project.Gateway.MCP.Tools.Get(alias) == nil {
			return gone("tool", alias)
		}
	} else if t.progress.GetController() == nil {
		rule := t.rule()
		if step := t.progress.GetStep(); step != "" && t.stepIndex(rule) < 0 {
			return gone("step", step)
		}
		t.progress.Program = rule.Program
	} else if t.program() == nil {
		return gone("program", t.progress.GetProgram())
	}
	for _, call := range t.env.GetCalls() {
		if _, err := child.Agent(t.project, call.GetAlias()); err != nil {
			return err
		}
		if !t.mayCall(call) {
			return gone("tool", call.GetAlias())
		}
	}
	return nil
}

// mayCall reports whether the agent or the controller that asked for a call still has its tool.
func (t *turnState) mayCall(call *meshv1.Call) bool {
	if parent := t.env.ParentOf(call); parent != nil {
		agent := t.project.Agents[parent.GetAlias()]
		return agent != nil && agent.Tools.Get(call.GetAlias()) != nil
	}
	return t.progress.GetController() == nil || t.program().Tool(call.GetAlias()) != nil
}

// resultPolicy returns a digest of all that may end the turn on the current calls'
// results without asking a model.
func (t *turnState) resultPolicy() string {
	var text []byte
	if rule := t.rule(); rule != nil && t.progress.GetController() == nil {
		if rule.Program != "" {
			text = fmt.Append(text, rule.Compose, rule.Gate, rule.Call != nil)
		}
		if rule.Gate != nil {
			text = append(text, rule.Call.ResponseSchema...)
		}
		for _, step := range rule.Sequence {
			text = fmt.Appendln(text, step.ID, step.ID == rule.Output)
		}
	}
	for _, call := range t.env.GetCalls() {
		if tool := t.program().Tool(call.GetAlias()); tool != nil && call.GetParent() == "" {
			text = fmt.Appendln(text, tool.ResponseSchema, tool.Passthrough, tool.Transitions)
		}
	}
	if text == nil {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// revise gets a new answer after the finalizer has sent one back. A controller writes it
// from the results that it has. Without one, the call that gave the answer is made again.
func (t *turnState) revise() (move, error) {
	if t.program() != nil {
		return t.takeOver(true), nil
	}
	revision, done := t.progress.GetRevision(), t.progress.GetDone()
	id := done[len(done)-1].GetId()
	if t.progress.GetStep() != "" && t.progress.GetRevisions() == 1 {
		id = t.progress.GetStepCalls()[t.rule().Output]
	}
	call := t.again(id)
	agent, err := child.Agent(t.project, call.GetAlias())
	if err != nil {
		return move{}, err
	}
	if !agent.ReadOnly {
		// The revision stays, which tells the finalizer that it was not made.
		return answer(revision.GetDraft()...), nil
	}
	t.progress.Revision = nil
	metadata, err := sjson.SetBytes(call.GetInput().GetMetadata(), "revision", map[string]any{
		"number": t.progress.GetRevisions(), "feedback": revision.GetFeedback(),
	})
	call.Input = &sluicev1.Message{Parts: call.GetInput().GetParts(), Metadata: metadata}
	return t.plan(true, call), err
}

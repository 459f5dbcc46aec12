package router

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// takeOver hands the task to its program. With compose, that may only write the answer.
func (t *turnState) takeOver(compose bool) move {
	if t.progress.GetController() == nil {
		t.progress.Controller = new(meshv1.Controller)
		if rule := t.rule(); rule != nil && rule.Call != nil {
			t.progress.Controller.ToolCalls = 1
		}
	}
	t.progress.Controller.Compose = compose
	return move{consult: true}
}

// keepUserMessage keeps this turn's message for the controller, which may need it after a pause.
func (t *turnState) keepUserMessage() { t.remark(meshv1.Remark_KIND_USER, t.request.GetParts()...) }

func (t *turnState) remark(kind meshv1.Remark_Kind, parts ...*sluicev1.Part) {
	after := uint32(len(t.progress.GetDone())) //nolint:gosec // A task makes few calls.
	t.progress.Remarks = append(t.progress.Remarks, &meshv1.Remark{Kind: kind, Parts: parts, AfterCalls: after})
}

// room returns how many tools the controller may call in its next step.
func (t *turnState) room() int {
	program, state := t.program(), t.progress.GetController()
	if state.GetCompose() || int(state.GetSteps())+1 >= program.MaxSteps {
		return 0
	}
	room := program.MaxToolCalls - int(state.GetToolCalls())
	if most := t.project.Limits.MaxToolCallsPerConversation; most > 0 {
		room = min(room, most-int(t.env.GetToolCalls()+t.env.GetTurnToolCalls()))
	}
	return max(0, room)
}

// carryOut records a valid decision in the envelope.
func (t *turnState) carryOut(d *decision) move {
	state := t.progress.GetController()
	state.Steps++
	t.progress.Revision = nil
	if d.Action == actionReview {
		t.progress.ReviewAnswer = true
	}
	// An emission would get round staff, if they have to see what it draws on or goes with.
	unseen := t.project.ReviewOf(t.env, d.Action == actionCall || d.Action == actionAsk) == nil
	if t.program().PublicEmissions && unseen && strings.TrimSpace(d.Emission) != "" {
		t.env.Emission = []*sluicev1.Part{sluicev1.TextPart(d.Emission)}
	}
	if d.Action == actionCall && len(d.calls) == 0 {
		return move{consult: true} // It called only a built-in tool.
	}
	if d.Action == actionCall {
		for range d.calls {
			state.ToolCalls++
			t.env.TurnToolCalls++
		}
		return t.plan(len(d.calls) == 1 && passesThrough(t.program().Tool(d.calls[0].GetAlias())), d.calls...)
	}
	kind := meshv1.Remark_KIND_ANSWER
	if d.Action == actionAsk {
		kind = meshv1.Remark_KIND_QUESTION
	}
	t.remark(kind, sluicev1.TextPart(d.Text))
	state.Held = t.env.GetEmission() != nil
	if state.GetHeld() {
		return move{}
	}
	return t.deliver()
}

// deliver ends the turn with what the controller said last.
func (t *turnState) deliver() move {
	t.progress.Controller.Held = false
	remarks := t.progress.GetRemarks()
	said := remarks[len(remarks)-1]
	if said.GetKind() == meshv1.Remark_KIND_QUESTION {
		return move{outcome: &meshv1.Outcome{State: sluicev1.State_STATE_INPUT_REQUIRED, Parts: said.GetParts()}}
	}
	// An answer is unverified, and the outcome is its one way out.
	t.progress.Remarks = remarks[:len(remarks)-1]
	return answer(said.GetParts()...)
}

// afterTools decides on the results of the controller's calls. It is told of a child's
// own error and of one that is not registered. A call that could not be made, or that a
// guardrail stopped, fails the task under its own code.
func (t *turnState) afterTools(calls []*meshv1.Call) (move, error) {
	for _, call := range calls {
		if call.GetResult().GetKind() == meshv1.Result_KIND_FAILED {
			return t.endWith(call), nil
		}
	}
	// One of several results is never the whole answer.
	if len(calls) == 1 && t.completes(calls[0]) {
		return t.endWith(calls[0]), nil
	}
	return move{consult: true}, nil
}

// passesThrough reports whether a tool's result is the answer whatever it holds, so that
// it can stream.
func passesThrough(tool *config.Tool) bool {
	return tool != nil && tool.Passthrough && !tool.Agent.SideEffecting
}

// completes reports whether a tool's result is the answer, with no further model step.
func (t *turnState) completes(call *meshv1.Call) bool {
	tool, parts := t.program().Tool(call.GetAlias()), call.GetResult().GetParts()
	if tool == nil || !completed(call) || t.progress.GetPolicyChanged() {
		return false
	}
	for _, transition := range tool.Transitions {
		// These parts are unlabelled, so only a schema that the child itself gave counts.
		if slices.ContainsFunc(parts, func(p *sluicev1.Part) bool {
			return p.Schema() == tool.ResponseSchema && transition.When.Holds(p.GetData())
		}) {
			return transition.Complete && strings.TrimSpace(sluicev1.Text(parts)) != ""
		}
	}
	return tool.Passthrough
}

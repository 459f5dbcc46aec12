package router

import (
	"slices"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/rules"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// follow starts what a rule says.
func (t *turnState) follow(match *rules.Match) move {
	rule := match.Rule
	t.progress.Program = rule.Program
	switch {
	case len(rule.Sequence) > 0:
		return t.startStep(rule, rule.First(), match.Input)
	case rule.Call == nil:
		return t.takeOver(false)
	}
	call := fixedCall(rule.Call, match.Input)
	tool := t.program().Tool(call.GetAlias())
	if tool != nil && call.GetResponseDataSchema() == "" {
		call.ResponseDataSchema = tool.ResponseSchema
	}
	final := rule.Program == "" || passesThrough(tool) && rule.Gate == nil && !rule.Compose
	if final && t.mayRouteOn() {
		final = t.project.Rules.ResultRuleFor(call.GetResponseDataSchema()) == ""
		// The child may still give its data a schema of its own.
		call.MayRouteOn = final
	}
	return t.plan(final, call)
}

func fixedCall(step *rules.Step, input *sluicev1.Message) *meshv1.Call {
	return &meshv1.Call{Alias: step.Alias, Input: input, ResponseDataSchema: step.ResponseSchema}
}

func (t *turnState) mayRouteOn() bool {
	return t.project.Rules.ReadsResults() && t.progress.GetResultRule() == ""
}

func (t *turnState) afterFixedCall(call *meshv1.Call) (move, error) {
	rule := t.rule()
	switch {
	case rejected(call) && rule.Program != "":
		return t.takeOver(rule.Compose), nil
	case !answered(call):
		return t.endWith(call), nil
	case t.progress.GetStep() != "":
		return t.afterStep(rule, call)
	case rule.Gate != nil && t.progress.GetPolicyChanged():
		return t.takeOver(true), nil
	case rule.Gate != nil:
		return t.gate(rule, call), nil
	}
	if t.mayRouteOn() {
		if match := t.project.Rules.Route(t.input(call)); match != nil {
			t.progress.ResultRule = match.Rule.ID
			return t.follow(match), nil
		}
	}
	if rule.Program == "" || !rule.Compose && t.completes(call) {
		return t.endWith(call), nil
	}
	return t.takeOver(rule.Compose), nil
}

func (t *turnState) gate(rule *rules.Rule, call *meshv1.Call) move {
	switch action := rule.Gate.Decide(call.GetResult().GetParts(), rule.Call.ResponseSchema,
		int(t.progress.GetRetries())); action.Kind {
	case rules.Retry:
		t.progress.Retries++
		return t.plan(false, t.again(call.GetId()))
	case rules.Respond:
		return answer(sluicev1.TextPart(action.Text))
	case rules.Compose:
		return t.takeOver(true)
	}
	return t.endWith(call)
}

func (t *turnState) startStep(rule *rules.Rule, step *rules.Step, input *sluicev1.Message) move {
	t.progress.Step = step.ID
	call := fixedCall(step, input)
	m := t.plan(step.ID == rule.Output && t.nextStep(rule) == nil, call)
	if t.progress.StepCalls == nil {
		t.progress.StepCalls = map[string]string{}
	}
	t.progress.StepCalls[step.ID] = call.GetId()
	return m
}

// nextStep returns the first step after the current one that has not run, or nil.
// Going by ids, it repeats nothing even if the sequence was edited during a pause.
func (t *turnState) nextStep(rule *rules.Rule) *rules.Step {
	for _, step := range rule.Sequence[t.stepIndex(rule)+1:] {
		if t.progress.GetStepCalls()[step.ID] == "" {
			return step
		}
	}
	return nil
}

func (t *turnState) stepIndex(rule *rules.Rule) int {
	return slices.IndexFunc(rule.Sequence, func(s *rules.Step) bool { return s.ID == t.progress.GetStep() })
}

func (t *turnState) afterStep(rule *rules.Rule, call *meshv1.Call) (move, error) {
	// A revision repeats only the step whose result is the answer.
	if !completed(call) || t.progress.GetRevisions() > 0 {
		return t.endWith(call), nil
	}
	if next := t.nextStep(rule); next != nil {
		input, err := next.Resolve(rule, t.input(call), t.progress.GetFacts())
		if err != nil {
			return move{}, fault.Detailed(sluicev1.CodeContractViolation, "The step %q cannot run: %v.", next.ID, err)
		}
		return t.startStep(rule, next, input), nil
	}
	for _, done := range slices.Backward(t.progress.GetDone()) {
		if done.GetId() == t.progress.GetStepCalls()[rule.Output] {
			return t.endWith(done), nil
		}
	}
	return move{}, fault.Detailed(sluicev1.CodeNoRoute,
		"The step %q was added while this task waited, and has not run.", rule.Output)
}

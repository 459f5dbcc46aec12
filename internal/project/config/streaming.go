package config

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/project/rules"
)

// WhyNoStream says why the agent's answer has to be whole before any of it is passed on,
// or returns "". The contract is that of the call's response schema, and may be nil.
func (a *Agent) WhyNoStream(contract *contracts.Contract) string {
	switch {
	case a.Protocol.WhyNoStream != "":
		return a.Protocol.WhyNoStream
	case a.SideEffecting:
		return "it is side-effecting"
	case len(a.Tools) > 0:
		return "it has tools, and an answer is dropped if one of its calls has to be approved"
	case a.OutputGuardrail != nil:
		return "its output_guardrail checks the whole answer"
	case contract != nil && contract.Schema != nil:
		return "its response_data_schema has a JSON Schema to check"
	}
	return ""
}

// Unstreamed is an agent whose answer waits until it is whole, on one route to it.
type Unstreamed struct {
	Agent string `json:"agent"`
	// Route names the rule or the program that makes the call.
	Route  string `json:"route"`
	Reason string `json:"reason"`
}

// Unstreamed lists the calls that can give a task's answer and yet cannot stream it. It is
// empty unless the output guardrail streams.
func (p *Project) Unstreamed() (list []Unstreamed) {
	if out := p.Guardrails.Output; out == nil || !out.Stream {
		return nil
	}
	add := func(route, program, alias, schema, reason string) {
		env := &meshv1.Envelope{Progress: &meshv1.Progress{Program: program}, Calls: []*meshv1.Call{{Alias: alias}}}
		reason = cmp.Or(p.Agents[alias].WhyNoStream(p.Contracts.Get(schema)), p.whyAnswerWaits(env), reason)
		if reason != "" {
			list = append(list, Unstreamed{alias, route, reason})
		}
	}
	for _, rule := range p.Rules.All() {
		if step := rule.Answering(); step != nil && rule.Enabled {
			schema := step.ResponseSchema
			if tool := p.Programs[rule.Program].Tool(step.Alias); tool != nil {
				schema = cmp.Or(schema, tool.ResponseSchema)
			}
			add("rule "+rule.ID, rule.Program, step.Alias, schema, p.whyRuleWaits(rule, step, schema))
		}
	}
	for _, program := range p.Programs {
		for _, tool := range program.Tools {
			if tool.Passthrough {
				add("program "+program.Name, program.Name, tool.Agent.Alias, tool.ResponseSchema, "")
			}
		}
	}
	slices.SortFunc(list, func(a, b Unstreamed) int {
		return cmp.Or(cmp.Compare(a.Agent, b.Agent), cmp.Compare(a.Route, b.Route))
	})
	return list
}

func (p *Project) whyAnswerWaits(env *meshv1.Envelope) string {
	switch {
	case p.ReviewOf(env, false) != nil:
		return "staff review the answer"
	case p.Finalizes(env.GetProgress()):
		return "[final_response] or verification works on the whole answer"
	}
	return ""
}

func (p *Project) whyRuleWaits(rule *rules.Rule, step *rules.Step, schema string) string {
	tool := p.Programs[rule.Program].Tool(step.Alias)
	switch {
	case len(rule.Sequence) > 0 && step != rule.Sequence[len(rule.Sequence)-1]:
		return "another step follows it"
	case len(rule.Sequence) > 0:
		return ""
	case rule.Gate != nil:
		return "the result_gate reads its result first"
	case rule.Program != "" && (rule.Compose || tool == nil || !tool.Passthrough):
		return "the controller reads its result first"
	case !rule.OnResult && p.Rules.ResultRuleFor(schema) != "":
		return fmt.Sprintf("the result rule %s could match its result", p.Rules.ResultRuleFor(schema))
	}
	return ""
}

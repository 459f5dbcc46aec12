package config

import (
	"cmp"
	"math"
	"slices"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/project/document"
)

// Guardrails holds what is attached to the two ends of a turn; nil where nothing is.
// An output guardrail that is an agent is not here: it is FinalResponse.Reviewer.
type Guardrails struct {
	Input, Output *Guardrail
	// InputShadow and OutputShadow are policies that act on nothing.
	InputShadow, OutputShadow *Guardrail
}

// Guardrail attaches a policy, or on input an agent, to a place.
type Guardrail struct {
	// ID is a key of Project.Policies. It is empty if Agent, an alias, is set.
	ID    string
	Agent string
	// Side is Input for a tool's arguments and Output for its result.
	Side guard.Side
	// RegexAction and PIIAction are "block" or "mask". The second may also be "tokenize".
	RegexAction, PIIAction string
	MaskReplacement        string
	// InspectParts has one or more of "text", "data" and "file".
	InspectParts []string
	// Judge is nil without judge_llm. It is a copy of the model, with that table's keys laid over its own.
	Judge *Model
	// Stream is mode = "stream", Eager is release = "eager" and Parallel is run = "parallel".
	Stream, Eager, Parallel bool

	// inCode is set for a guardrail that the program attaches.
	inCode *guard.Options
}

func (l *loader) guardrails() {
	n := l.root.Get("guardrails")
	input, output := n.Get("input"), n.Get("output")
	l.Guardrails.Input, l.Guardrails.InputShadow = l.sideGuardrail(input, guard.Input)
	l.Guardrails.Output, l.Guardrails.OutputShadow = l.sideGuardrail(output, guard.Output)
	if g := l.Guardrails.Input; g != nil {
		g.Parallel = input.Get("run").OneOf("first", "parallel") == "parallel"
		if input.Peek("mode").OneOf("strict", "stream") == "stream" {
			input.Peek("mode").Errorf(`mode "stream" is for [guardrails.output] only`)
		}
	}
	if g := l.Guardrails.Output; g != nil {
		g.Stream = output.Get("mode").OneOf("strict", "stream") == "stream"
		g.Eager = output.Get("release").OneOf("segments", "eager") == "eager"
		if g.Agent != "" {
			l.reviewer(g, output)
		}
	}
	l.attach(l.Guardrails.Input, guard.Input, input)
	l.attach(l.Guardrails.Output, guard.Output, output)
	l.codeGuardrail(&l.Guardrails.Input, guard.Input, input)
	l.codeGuardrail(&l.Guardrails.Output, guard.Output, output)
	l.agentTables(func(a *Agent, n *document.Node) {
		a.InputGuardrail = l.toolGuardrail(n.Get("input_guardrail"), guard.Input)
		a.OutputGuardrail = l.toolGuardrail(n.Get("output_guardrail"), guard.Output)
	})
}

func (l *loader) reviewer(g *Guardrail, n *document.Node) {
	if l.FinalResponse.Reviewer != "" {
		n.Get("agent").Errorf("an output agent is the reviewer, and [final_response] names one already")
	}
	if g.Stream {
		n.Get("mode").Errorf(`mode "stream" needs a policy: an agent reviews the whole answer`)
	}
	for _, p := range l.Programs {
		if p.PublicEmissions {
			n.Get("agent").Errorf(
				"an output agent reviews only answers, so the public_emissions of %q would leave unchecked", p.Name,
			)
		}
	}
	l.FinalResponse.Reviewer, l.Guardrails.Output = g.Agent, nil
}

// toolGuardrail reads a policy's id, or a table like [guardrails.input].
func (l *loader) toolGuardrail(n *document.Node, side guard.Side) *Guardrail {
	g := l.guardrail(n)
	if shadow := n.Peek("shadow"); shadow.Exists() {
		shadow.Errorf("a shadow is for [guardrails.input] and [guardrails.output] only")
	}
	if g != nil && g.Agent != "" {
		n.Get("agent").Errorf("%s takes a policy, not an agent", n.Key())
	}
	l.attach(g, side, n)
	return g
}

func (l *loader) guardrail(n *document.Node) *Guardrail {
	if !n.Exists() {
		return nil
	}
	g := &Guardrail{
		RegexAction: "block", PIIAction: "block", MaskReplacement: "[REDACTED]",
		InspectParts: []string{"text", "data", "file"},
	}
	if n.IsString() {
		g.ID = n.Text("")
		return g
	}
	id, agent, version := n.Get("id"), n.Get("agent"), n.Get("version")
	regex, pii, prompt := n.Get("regex_action"), n.Get("pii_action"), n.Get("prompt_action")
	mask, parts, judge := n.Get("mask_replacement"), n.Get("inspect_parts"), n.Get("judge_llm")
	agent.Excludes(id, version, regex, pii, prompt, mask, parts, judge)
	if n.IsTable() && !id.Exists() && !agent.Exists() && !onlyShadows(n) {
		n.Errorf("%s needs the id of a policy, or an agent", n.Key())
	}
	version.OneOf("latest")
	g.ID, g.Agent = id.Text(""), l.helper(agent, agent.Text(""))
	g.RegexAction = regex.OneOf("block", "mask")
	pii.Excludes(prompt)
	g.PIIAction = prompt.OneOf("block", "mask", "tokenize")
	if pii.Exists() {
		g.PIIAction = pii.OneOf("block", "mask", "tokenize")
	}
	g.MaskReplacement = mask.Text(g.MaskReplacement)
	g.InspectParts = someOf(parts, g.InspectParts)
	g.Judge = l.judge(judge)
	return g
}

// someOf reads a list of one or more of the choices. The default is all of them.
func someOf(n *document.Node, choices []string) []string {
	if !n.Exists() {
		return choices
	}
	var chosen []string
	for _, item := range n.Items() {
		if choice := item.OneOf(choices...); !slices.Contains(chosen, choice) {
			chosen = append(chosen, choice)
		}
	}
	if n.IsList() && len(chosen) == 0 {
		n.Errorf("%s must not be empty", n.Key())
	}
	return chosen
}

// judge reads a judge_llm table. A judge never reasons, so `reasoning` is only checked.
func (l *loader) judge(n *document.Node) *Model {
	if !n.Exists() {
		return nil
	}
	model := *cmp.Or(document.Ref(n.Get("id").Required(), l.Models, aModel), new(Model))
	extra, alias := n.Get("provider_extra"), n.Get("extra_body")
	extra.Excludes(alias)
	if alias.Exists() {
		extra = alias
	}
	model.tune(n, extra)
	reasoning(n.Get("reasoning"))
	return &model
}

func reasoning(n *document.Node) {
	var wanted bool
	if n.IsTable() {
		effort, budget, summary := n.Get("effort"), n.Get("budget_tokens"), n.Get("summary")
		effort.OneOf("none", "minimal", "low", "medium", "high", "xhigh")
		budget.Int(0, 1, math.MaxInt32)
		summary.OneOf("auto", "concise", "detailed")
		effort.Excludes(budget)
		wanted = n.Get("enabled").Bool(true)
		for _, detail := range []*document.Node{effort, budget, summary} {
			if !wanted && detail.Exists() {
				detail.Errorf("%s cannot be used together with enabled = false", detail.Key())
			}
		}
	} else {
		wanted = n.Bool(false)
	}
	if wanted {
		n.Warnf("reasoning has no effect: a judge always runs in the provider's non-reasoning mode")
	}
}

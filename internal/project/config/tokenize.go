package config

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/project/document"
)

// Tokenizes reports whether the guardrail puts placeholders in the place of values. It may be nil.
func (g *Guardrail) Tokenizes() bool { return g != nil && g.Options().PIIAction == guard.Tokenize }

// Tokenizes reports whether any guardrail does, so that a conversation may have sealed values.
func (p *Project) Tokenizes() bool { return p.tokenizes }

// tokenizing checks where values are tokenized, and reads which agents get them.
func (l *loader) tokenizing() {
	const misplaced = `pii_action = "tokenize" is for [guardrails.input] and an agent's output_guardrail`
	if l.Guardrails.Output.Tokenizes() {
		l.root.Find("guardrails.output.pii_action").Errorf(misplaced)
	}
	l.tokenizes = l.Guardrails.Input.Tokenizes() ||
		slices.ContainsFunc(slices.Collect(maps.Values(l.Agents)), func(a *Agent) bool {
			return a.OutputGuardrail.Tokenizes()
		})
	l.agentTables(func(a *Agent, n *document.Node) {
		if a.InputGuardrail.Tokenizes() {
			n.Find("input_guardrail.pii_action").Errorf(misplaced)
		}
		reveal := n.Get("reveal")
		for _, item := range reveal.Items() {
			a.Reveal = append(a.Reveal, item.OneOf(guard.PlaceholderTypes()...))
		}
		a.Reveal = slices.Compact(slices.Sorted(slices.Values(a.Reveal)))
		if len(a.Reveal) > 0 && !l.tokenizes {
			reveal.Warnf(`reveal has no effect: no guardrail has pii_action = "tokenize"`)
		}
	})
}

package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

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

// admitPlaceholders returns a schema in which a string of a fixed form may also be a placeholder of one of the
// types. A provider that holds its model to the schema would otherwise have it make a value up.
func admitPlaceholders(schema gjson.Result, types []string) string {
	if len(types) == 0 || schema.Type != gjson.JSON {
		return schema.Raw
	}
	var members []string
	formed := false
	for key, value := range schema.ForEach {
		member := admitPlaceholders(value, types)
		switch key.Str {
		case "pattern", "format", "minLength", "maxLength":
			formed = true
		case "const", "enum", "default", "examples":
			member = value.Raw
		}
		if schema.IsObject() {
			member = key.Raw + ":" + member
		}
		members = append(members, member)
	}
	joined := strings.Join(members, ",")
	switch {
	case schema.IsArray():
		return "[" + joined + "]"
	case formed && schema.Get("type").Str == "string":
		placeholder := `{"type":"string","pattern":"^<(` + strings.Join(types, "|") + `)_[0-9]+>$"}`
		return `{"anyOf":[{` + joined + `},` + placeholder + `]}`
	}
	return "{" + joined + "}"
}

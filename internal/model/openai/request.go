package openai

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/model/provider/history"
	"github.com/sluice/sluice/internal/model/provider/remote"
)

type object = map[string]any

// A body is the JSON of a request.
type body struct {
	fields object
	// formats holds the values of response_format that are still to be tried, the best first.
	formats []object
	// noReasoning is the switch for reasoning, unless the server has refused it.
	noReasoning object
	// calling has the assistant's messages with tool calls, which are in fields too.
	calling []object
	// withoutOpaque says that the server has refused the reasoning in them.
	withoutOpaque bool
}

// body builds a request. Later sources win: the model's provider_extra, the settings, the messages.
func (p *Provider) body(req provider.Request) *body {
	b := &body{fields: remote.Merge(nil, p.model.ProviderExtra)}
	if temperature := p.model.Temperature; temperature != nil {
		b.fields["temperature"] = *temperature
	}
	switch tokens := p.model.MaxTokens; {
	case tokens > 0 && p.flavor == "openai":
		// Its reasoning models refuse the older name, which other servers still need.
		b.fields["max_completion_tokens"] = tokens
	case tokens > 0:
		b.fields["max_tokens"] = tokens
	}
	// With "none" the project sets the switch, for a model that refuses its provider's usual one.
	if req.NoReasoning && p.flavor != "none" {
		// The model may be set up to reason for its other uses.
		for _, key := range []string{"reasoning", "reasoning_effort", "thinking"} {
			delete(b.fields, key)
		}
		b.noReasoning = noReasoning(p.flavor, p.model.Model)
	}
	// Anthropic refuses a schema that is not strict.
	if req.Schema != nil && (req.Strict || p.flavor != "anthropic") {
		b.formats = []object{
			{
				"type":        "json_schema",
				"json_schema": object{"name": "answer", "schema": req.Schema, "strict": req.Strict},
			},
			{"type": "json_object"},
		}
	}
	p.addConversation(b, req)
	b.fields["model"] = p.model.Model
	return b
}

func (p *Provider) addConversation(b *body, req provider.Request) {
	rules := p.rules()
	// Ollama ignores tool_choice.
	rules.CallsAsData = len(req.Tools) == 0 || req.NoCalls && p.flavor == "ollama"
	system, tidied := history.Tidy(req.Messages, rules)
	if system != "" {
		tidied = slices.Insert(tidied, 0, provider.Message{Role: provider.System, Text: system})
	}
	var messages, tools []object
	for _, m := range tidied {
		message := p.encodeMessage(m)
		messages = append(messages, message)
		if len(m.ToolCalls) > 0 {
			restoreOpaque(message, m.Opaque)
			b.calling = append(b.calling, message)
		}
	}
	if p.flavor == "gemini" {
		fillSignatures(b.calling)
	}
	b.fields["messages"] = messages
	if rules.CallsAsData {
		return
	}
	for _, tool := range req.Tools {
		tools = append(tools, p.encodeTool(tool))
	}
	b.fields["tools"] = tools
	if req.NoCalls {
		b.fields["tool_choice"] = "none"
	}
}

// Fields implements remote.Body.
func (b *body) Fields() object {
	fields := remote.Merge(b.fields, b.noReasoning)
	if len(b.formats) > 0 {
		fields["response_format"] = b.formats[0]
	}
	return fields
}

// Simplify implements remote.Body.
func (b *body) Simplify(refusal string) bool {
	for key := range b.noReasoning {
		if strings.Contains(refusal, key) {
			b.noReasoning = nil
			return true
		}
	}
	if b.mendOpaque(refusal) {
		return true
	}
	// Servers refuse a format, or a keyword of its schema, in too many ways to go by their words.
	if len(b.formats) == 0 {
		return false
	}
	b.formats = b.formats[1:]
	return true
}

package anthropic

import (
	"encoding/json"

	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/model/provider/blocks"
	"github.com/sluice/sluice/internal/model/provider/history"
	"github.com/sluice/sluice/internal/model/provider/remote"
	"github.com/sluice/sluice/internal/project/config"
)

// defaultMaxTokens is for a model that sets none, since the API has no default.
const defaultMaxTokens = 8192

type object = map[string]any

// A body is the JSON of a request.
type body struct {
	*blocks.Request
	model   *config.Model
	tools   []provider.Tool
	noCalls bool
	stream  bool
}

func (p *Provider) body(req provider.Request) (*body, error) {
	r, err := blocks.NewRequest(p.model, req, history.Rules{CallID: blocks.CallID, CallsAsData: len(req.Tools) == 0})
	return &body{Request: r, model: p.model, tools: req.Tools, noCalls: req.NoCalls}, err
}

// Fields implements remote.Body. Later sources win: the model's provider_extra, the settings, the messages.
func (b *body) Fields() object {
	fields := remote.Merge(nil, b.model.ProviderExtra)
	if b.DefaultReasoning {
		output, _ := fields["output_config"].(object)
		delete(output, "effort")
		delete(fields, "thinking")
	}
	if b.NoReasoning {
		fields["thinking"] = object{"type": "disabled"}
	}
	if b.Temperature != nil {
		fields["temperature"] = *b.Temperature
	}
	if b.model.MaxTokens > 0 || fields["max_tokens"] == nil {
		fields["max_tokens"] = b.maxTokens(fields)
	}
	if b.Schema != nil {
		format := object{"type": "json_schema", "schema": b.Schema}
		fields = remote.Merge(fields, object{"output_config": object{"format": format}})
	}
	if b.System != "" {
		fields["system"] = b.System
	}
	if b.stream {
		fields["stream"] = true
	}
	b.addTools(fields)
	var messages []object
	for _, m := range b.Messages {
		var content []object
		for _, block := range m.Blocks {
			content = append(content, encodeBlock(block))
		}
		messages = append(messages, object{"role": m.Role, "content": content})
	}
	fields["messages"] = messages
	fields["model"] = b.model.Model
	return fields
}

func (b *body) maxTokens(fields object) int {
	if b.model.MaxTokens > 0 {
		return b.model.MaxTokens
	}
	answer := defaultMaxTokens
	if b.model.ContextTokens > 0 {
		answer = min(answer, b.model.ContextTokens/4)
	}
	// Thinking counts towards the limit.
	thinking, _ := fields["thinking"].(object)
	budget, _ := thinking["budget_tokens"].(int64)
	return answer + int(budget)
}

func (b *body) addTools(fields object) {
	var tools []object
	for _, tool := range b.tools {
		tools = append(tools,
			object{"name": tool.Name, "description": tool.Description, "input_schema": history.Parameters(tool)})
	}
	if tools == nil {
		return
	}
	fields["tools"] = tools
	if b.noCalls {
		fields["tool_choice"] = object{"type": "none"}
	}
}

func encodeBlock(b blocks.Block) object {
	switch b.Kind {
	case blocks.Image:
		source := object{"type": "base64", "media_type": b.Image.MediaType, "data": b.Image.Data}
		if b.Image.URL != "" {
			source = object{"type": "url", "url": b.Image.URL}
		}
		return object{"type": "image", "source": source}
	case blocks.Call:
		return object{"type": "tool_use", "id": b.ID, "name": b.Name, "input": json.RawMessage(b.Text)}
	case blocks.Result:
		return object{"type": "tool_result", "tool_use_id": b.ID, "content": b.Text, "is_error": b.Failed}
	case blocks.Thinking:
		return object{"type": "thinking", "thinking": b.Text, "signature": b.Signature}
	case blocks.Redacted:
		return object{"type": "redacted_thinking", "data": string(b.Data)}
	default:
		return object{"type": "text", "text": b.Text}
	}
}

package bedrock

import (
	"encoding/json"
	"strings"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/model/provider/blocks"
	"github.com/sluice/sluice/internal/model/provider/history"
	"github.com/sluice/sluice/internal/model/provider/remote"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

type object = map[string]any

// A body is the JSON of a request.
type body struct {
	*blocks.Request
	model *config.Model
	tools []provider.Tool
	// marksFailures says that the model takes a status on a tool's result.
	marksFailures bool
}

func (p *Provider) body(req provider.Request) (*body, error) {
	for _, m := range req.Messages {
		for _, image := range m.Images {
			// Converse would read an s3:// address, but with the project's credentials on a user's word.
			if image.URL != "" {
				return nil, fault.Public(sluicev1.CodeContractViolation, "error.image_url")
			}
		}
	}
	claude := strings.Contains(p.model.Model, "claude")
	b := &body{model: p.model, marksFailures: claude || strings.Contains(p.model.Model, "nova")}
	// Converse cannot forbid calls, and refuses earlier ones in a request that has no tools.
	if !req.NoCalls {
		b.tools = req.Tools
	}
	var err error
	b.Request, err = blocks.NewRequest(p.model, req,
		history.Rules{CallID: blocks.CallID, CallsAsData: len(b.tools) == 0, AssistantAfterResults: !claude})
	if err != nil {
		return nil, err
	}
	b.NoReasoning = b.NoReasoning && claude // The switch is Claude's own.
	return b, nil
}

// Fields implements remote.Body. Later sources win: the model's provider_extra, the settings, the messages.
func (b *body) Fields() object {
	fields := remote.Merge(nil, b.model.ProviderExtra)
	set := func(table, key string, value any) { fields = remote.Merge(fields, object{table: object{key: value}}) }
	if b.DefaultReasoning {
		own, _ := fields["additionalModelRequestFields"].(object)
		for _, key := range []string{"thinking", "output_config", "reasoning_config", "reasoningConfig"} {
			delete(own, key)
		}
		output, _ := fields["outputConfig"].(object)
		delete(output, "effort")
	}
	if b.NoReasoning {
		set("additionalModelRequestFields", "thinking", object{"type": "disabled"})
	}
	if b.Temperature != nil {
		set("inferenceConfig", "temperature", *b.Temperature)
	}
	if b.model.MaxTokens > 0 {
		set("inferenceConfig", "maxTokens", b.model.MaxTokens)
	}
	if b.Schema != nil {
		schema := object{"name": "answer", "schema": string(b.Schema)}
		set("outputConfig", "textFormat", object{"type": "json_schema", "structure": object{"jsonSchema": schema}})
	}
	if len(b.tools) > 0 {
		set("toolConfig", "tools", encodeTools(b.tools))
	}
	if b.System != "" {
		fields["system"] = []object{{"text": b.System}}
	}
	var messages []object
	for _, m := range b.Messages {
		var content []object
		for _, block := range m.Blocks {
			content = append(content, b.encodeBlock(block))
		}
		messages = append(messages, object{"role": m.Role, "content": content})
	}
	fields["messages"] = messages
	return fields
}

func encodeTools(tools []provider.Tool) (encoded []object) {
	for _, tool := range tools {
		spec := object{"name": tool.Name, "inputSchema": object{"json": history.Parameters(tool)}}
		// An empty description is refused.
		if tool.Description != "" {
			spec["description"] = tool.Description
		}
		encoded = append(encoded, object{"toolSpec": spec})
	}
	return encoded
}

func (b *body) encodeBlock(block blocks.Block) object {
	switch block.Kind {
	case blocks.Image:
		format := strings.TrimPrefix(block.Image.MediaType, "image/")
		return object{"image": object{"format": format, "source": object{"bytes": block.Image.Data}}}
	case blocks.Call:
		call := object{"toolUseId": block.ID, "name": block.Name, "input": json.RawMessage(block.Text)}
		return object{"toolUse": call}
	case blocks.Result:
		text := history.ResultText(provider.Message{Text: block.Text, Failed: block.Failed && !b.marksFailures})
		result := object{"toolUseId": block.ID, "content": []object{{"text": text}}}
		if block.Failed && b.marksFailures {
			result["status"] = "error"
		}
		return object{"toolResult": result}
	case blocks.Thinking:
		reasoning := object{"text": block.Text}
		if block.Signature != "" {
			reasoning["signature"] = block.Signature
		}
		return object{"reasoningContent": object{"reasoningText": reasoning}}
	case blocks.Redacted:
		return object{"reasoningContent": object{"redactedContent": block.Data}}
	default:
		return object{"text": block.Text}
	}
}

package openai

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/model/provider/history"
)

func (p *Provider) encodeMessage(m provider.Message) object {
	message := object{"role": m.Role, "content": m.Text}
	switch {
	case m.Role == provider.ToolResult:
		message["tool_call_id"], message["content"] = m.ToolCallID, history.ResultText(m)
	case len(m.Images) > 0:
		message["content"] = encodeParts(m)
	case len(m.ToolCalls) > 0:
		var calls []object
		for _, call := range m.ToolCalls {
			function := object{"name": p.toolName(call.Name), "arguments": call.Arguments}
			calls = append(calls, object{"id": call.ID, "type": "function", "function": function})
		}
		message["tool_calls"] = calls
		// Hosted servers may refuse an empty text, and chat templates a missing one.
		if m.Text == "" && !p.selfHosted() {
			message["content"] = nil
		}
	}
	return message
}

func encodeParts(m provider.Message) (parts []object) {
	if m.Text != "" {
		parts = append(parts, object{"type": "text", "text": m.Text})
	}
	for _, image := range m.Images {
		address := image.URL
		if address == "" {
			address = "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
		}
		parts = append(parts, object{"type": "image_url", "image_url": object{"url": address}})
	}
	return parts
}

func (p *Provider) encodeTool(tool provider.Tool) object {
	parameters := tool.Parameters
	// A self-hosted server makes a grammar of the schema, and can use all of it.
	if len(parameters) == 0 || !p.selfHosted() {
		parameters = history.Parameters(tool)
	}
	function := object{"name": p.toolName(tool.Name), "description": tool.Description, "parameters": parameters}
	return object{"type": "function", "function": function}
}

// toolCalls gathers a reply's calls, which a stream sends in pieces.
type toolCalls struct {
	// names has each tool's name under the one that the server knows.
	names map[string]string
	calls []*toolCall
	// latest has the call to which a piece with an index belongs.
	latest map[int64]*toolCall
}

type toolCall struct {
	id, name  string
	arguments strings.Builder
	// extra holds Gemini's thought signature.
	extra json.RawMessage
}

// add takes in the calls of a whole message, or the pieces in a delta.
func (t *toolCalls) add(message gjson.Result, whole bool) {
	for _, piece := range message.Get("tool_calls").Array() {
		index, id, name := piece.Get("index").Int(), piece.Get("id").Str, piece.Get("function.name").Str
		// Some servers send an object in place of its text.
		arguments := piece.Get("function.arguments").String()
		call := t.latest[index]
		if whole || call == nil || call.endsBefore(id, name, arguments) {
			call = &toolCall{}
			t.latest[index] = call
			t.calls = append(t.calls, call)
		}
		call.id, call.name = cmp.Or(call.id, id), cmp.Or(call.name, name)
		call.arguments.WriteString(arguments)
		if extra := piece.Get("extra_content"); extra.IsObject() {
			call.extra = json.RawMessage(extra.Raw)
		}
	}
}

// endsBefore reports whether a piece under c's index begins another call. Some servers number no call,
// and some give no ids either.
func (c *toolCall) endsBefore(id, name, arguments string) bool {
	differs := func(mine, other string) bool { return mine != "" && other != "" && mine != other }
	return differs(c.id, id) || differs(c.name, name) ||
		name != "" && strings.HasPrefix(arguments, "{") && gjson.Valid(c.arguments.String())
}

// take returns the calls so far, each with an id of its own and its extra content, and forgets them.
func (t *toolCalls) take() (whole []provider.ToolCall, extras []json.RawMessage) {
	taken := map[string]bool{"": true}
	for _, call := range t.calls {
		if taken[call.id] {
			call.id = rand.Text()[:9]
		}
		taken[call.id] = true
		whole = append(whole, provider.ToolCall{
			ID: call.id, Name: cmp.Or(t.names[call.name], call.name),
			Arguments: cmp.Or(strings.TrimSpace(call.arguments.String()), "{}"),
		})
		extras = append(extras, call.extra)
	}
	t.calls = nil
	clear(t.latest)
	return whole, extras
}

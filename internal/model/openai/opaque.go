package openai

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// An opaque is what servers of this shape want back beside their tool calls.
type opaque struct {
	// Message has members of the assistant's message.
	Message map[string]json.RawMessage `json:"message,omitempty"`
	// Extras has the extra_content of each call, or null.
	Extras []json.RawMessage `json:"extras,omitempty"`
}

// reasoning gathers a reply's reasoning, which a stream sends in pieces.
type reasoning struct {
	// content is DeepSeek's and Kimi's member, plain is vLLM's and Ollama's, and details is OpenRouter's.
	content, plain strings.Builder
	details        []*detail
}

// A detail is an item of reasoning_details, with the pieces of its text or summary apart.
type detail struct {
	members map[string]json.RawMessage
	text    strings.Builder
}

// detailText names the member of each type of detail that comes in pieces.
var detailText = map[string]string{`"reasoning.text"`: "text", `"reasoning.summary"`: "summary"}

func (r *reasoning) add(message gjson.Result) {
	r.content.WriteString(message.Get("reasoning_content").Str)
	r.plain.WriteString(message.Get("reasoning").Str)
	for _, piece := range message.Get("reasoning_details").Array() {
		if len(r.details) == 0 || !r.details[len(r.details)-1].goesOnWith(piece) {
			r.details = append(r.details, &detail{members: map[string]json.RawMessage{}})
		}
		last := r.details[len(r.details)-1]
		for key, value := range piece.Map() {
			if last.members[key] == nil || value.String() != "" {
				last.members[key] = json.RawMessage(value.Raw)
			}
		}
		last.text.WriteString(piece.Get(detailText[piece.Get("type").Raw]).Str)
	}
}

// goesOnWith reports whether a piece belongs to d. A signature ends a detail.
func (d *detail) goesOnWith(piece gjson.Result) bool {
	kind := piece.Get("type").Raw
	return detailText[kind] != "" && string(d.members["type"]) == kind &&
		string(d.members["index"]) == piece.Get("index").Raw && gjson.ParseBytes(d.members["signature"]).Str == ""
}

// opaque returns the reasoning and the calls' extra content, or nil if there is neither.
func (r *reasoning) opaque(extras []json.RawMessage) []byte {
	o := opaque{Message: map[string]json.RawMessage{}}
	var details []map[string]json.RawMessage
	for _, d := range r.details {
		if member := detailText[string(d.members["type"])]; member != "" {
			d.members[member], _ = json.Marshal(d.text.String())
		}
		details = append(details, d.members)
	}
	// A server that sends several of these repeats itself.
	switch {
	case details != nil:
		o.Message["reasoning_details"], _ = json.Marshal(details)
	case r.content.Len() > 0:
		o.Message["reasoning_content"], _ = json.Marshal(r.content.String())
	case r.plain.Len() > 0:
		o.Message["reasoning"], _ = json.Marshal(r.plain.String())
	}
	if slices.ContainsFunc(extras, func(extra json.RawMessage) bool { return extra != nil }) {
		o.Extras = extras
	}
	if len(o.Message) == 0 && o.Extras == nil {
		return nil
	}
	data, _ := json.Marshal(o)
	return data
}

func callsIn(message object) []object {
	calls, _ := message["tool_calls"].([]object)
	return calls
}

// restoreOpaque puts what came with a message's calls back into it.
func restoreOpaque(message object, data []byte) {
	var o opaque
	if json.Unmarshal(data, &o) != nil {
		return
	}
	for member, value := range o.Message {
		message[member] = value
	}
	for i, call := range callsIn(message) {
		if i < len(o.Extras) && string(o.Extras[i]) != "null" {
			call["extra_content"] = o.Extras[i]
		}
	}
}

// fillSignatures gives calls that Gemini did not make the signature that Google documents for them.
func fillSignatures(calling []object) (changed bool) {
	for _, message := range calling {
		if first := callsIn(message)[0]; first["extra_content"] == nil {
			first["extra_content"] = object{"google": object{"thought_signature": "skip_thought_signature_validator"}}
			changed = true
		}
	}
	return changed
}

// fillReasoning is for DeepSeek and Kimi, which refuse calls that come with no reasoning.
func fillReasoning(calling []object) (changed bool) {
	for _, message := range calling {
		if message["reasoning_content"] == nil {
			message["reasoning_content"] = " "
			changed = true
		}
	}
	return changed
}

var namesOpaque = regexp.MustCompile(`(?i)reasoning|thinking|signature|extra_content`)

// mendOpaque fills in what a server says that earlier calls lack, and then tries them without any of it.
func (b *body) mendOpaque(refusal string) bool {
	switch {
	case b.withoutOpaque, len(b.calling) == 0, !namesOpaque.MatchString(refusal):
		return false
	case strings.Contains(refusal, "reasoning_content") && fillReasoning(b.calling),
		strings.Contains(refusal, "thought_signature") && fillSignatures(b.calling):
		return true
	}
	for _, message := range b.calling {
		for _, member := range []string{"reasoning_details", "reasoning_content", "reasoning"} {
			delete(message, member)
		}
		for _, call := range callsIn(message) {
			delete(call, "extra_content")
		}
	}
	b.withoutOpaque = true
	return true
}

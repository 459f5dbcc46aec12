package openai

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/model/provider/remote"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A reader reads one reply, whole or chunk by chunk.
type reader struct {
	req       provider.Request
	calls     toolCalls
	reasoning reasoning
	// called counts the calls that were passed on. OpenRouter repeats the finish reason with the usage.
	called int
}

func (p *Provider) newReader(req provider.Request) *reader {
	names := map[string]string{}
	for _, tool := range req.Tools {
		names[p.toolName(tool.Name)] = tool.Name
	}
	return &reader{req: req, calls: toolCalls{names: names, latest: map[int64]*toolCall{}}}
}

// completion reads a reply that is not streamed.
func (d *reader) completion(root gjson.Result) provider.Reply {
	r := d.parse(root, "message")
	if r.Unfinished == nil && !root.Get("choices.0").Exists() {
		r.Unfinished = remote.Malformed("a chat completion")
	}
	return r
}

// parse reads a completion, whose content is under "message", or a chunk, where it is under "delta".
func (d *reader) parse(root gjson.Result, member string) provider.Reply {
	choice := root.Get("choices.0")
	reason := choice.Get("finish_reason").Str
	message := choice.Get(member)
	text, refused := textOf(message)
	r := provider.Reply{
		Text:      text,
		Usage:     usageOf(root.Get("usage")),
		Finished:  reason != "",
		Separated: message.Get("reasoning_content").Str != "" || message.Get("reasoning").Str != "",
	}
	if len(d.req.Tools) > 0 {
		d.calls.add(message, member == "message")
		d.reasoning.add(message)
	}
	switch failure := root.Get("error"); {
	case refused, filtered(choice):
		r.Unfinished = fault.New(sluicev1.CodeGuardrailBlocked, provider.ErrFiltered)
	case failure.IsObject(), failure.Str != "":
		r.Unfinished = remote.BrokeOff(failure.Raw)
	case r.Finished, member == "message":
		calls, extras := d.calls.take()
		d.called += len(calls)
		r.Unfinished = remote.Unfinished(d.req, cmp.Or(reason, "stop"), d.called)
		if r.Unfinished == nil && len(calls) > 0 {
			r.ToolCalls, r.Opaque = calls, d.reasoning.opaque(extras)
		}
	}
	return r
}

func usageOf(counts gjson.Result) provider.Usage {
	input, output := counts.Get("prompt_tokens").Int(), counts.Get("completion_tokens").Int()
	if input > 0 {
		// Gemini counts reasoning only in the total.
		output = max(output, counts.Get("total_tokens").Int()-input)
	}
	return provider.Usage{Input: int(input), Output: int(output)}
}

// textOf returns a message's content, which is a string or a list of blocks. Reasoning is in
// other members, and in blocks of other types.
func textOf(message gjson.Result) (text string, refused bool) {
	refused = message.Get("refusal").Str != ""
	var b strings.Builder
	for _, block := range message.Get("content").Array() {
		b.WriteString(block.Str)
		switch block.Get("type").Str {
		case "text", "output_text":
			b.WriteString(block.Get("text").Str)
		case "refusal":
			refused = true
		}
	}
	return b.String(), refused
}

// filtered reports whether Azure has marked the text in some category, as it may after "stop".
func filtered(choice gjson.Result) bool {
	for _, category := range choice.Get("content_filter_results").Map() {
		if category.Get("filtered").Bool() {
			return true
		}
	}
	return false
}

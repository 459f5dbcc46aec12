package anthropic

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/model/provider/blocks"
	"github.com/sluice/sluice/internal/model/provider/remote"
)

// parseMessage reads a reply that is not streamed.
func parseMessage(req provider.Request, message gjson.Result) provider.Reply {
	content := message.Get("content")
	switch failure := message.Get("error"); {
	case failure.IsObject():
		return provider.Reply{Unfinished: remote.BrokeOff(failure.Raw)}
	case !content.IsArray():
		return provider.Reply{Unfinished: remote.Malformed("a message of Anthropic's API")}
	}
	var whole blocks.Reply
	for i, block := range content.Array() {
		whole.Add(int64(i), parseBlock(block))
	}
	r := whole.Finish(req, cmp.Or(message.Get("stop_reason").Str, "end_turn"))
	r.Text = whole.Text()
	r.Usage = new(usage).update(message.Get("usage"))
	return r
}

// parseBlock reads a block or a delta of one. It returns no kind for those that Sluice has no use for.
func parseBlock(b gjson.Result) blocks.Block {
	switch b.Get("type").Str {
	case "text", "text_delta":
		return blocks.Block{Kind: blocks.Text, Text: b.Get("text").Str}
	case "thinking", "thinking_delta", "signature_delta":
		return blocks.Block{Kind: blocks.Thinking, Text: b.Get("thinking").Str, Signature: b.Get("signature").Str}
	case "redacted_thinking":
		return blocks.Block{Kind: blocks.Redacted, Data: []byte(b.Get("data").Str)}
	case "tool_use":
		call := blocks.Block{Kind: blocks.Call, ID: b.Get("id").Str, Name: b.Get("name").Str}
		// In a stream, an empty object holds the place of the deltas.
		if input := b.Get("input"); len(input.Map()) > 0 {
			call.Text = input.Raw
		}
		return call
	case "input_json_delta":
		return blocks.Block{Kind: blocks.Call, Text: b.Get("partial_json").Str}
	}
	return blocks.Block{}
}

// usage has the latest of each count. A later event may give only some.
type usage struct{ fresh, cacheWritten, cacheRead, output int64 }

func (u *usage) update(counts gjson.Result) provider.Usage {
	u.fresh = cmp.Or(counts.Get("input_tokens").Int(), u.fresh)
	u.cacheWritten = cmp.Or(counts.Get("cache_creation_input_tokens").Int(), u.cacheWritten)
	u.cacheRead = cmp.Or(counts.Get("cache_read_input_tokens").Int(), u.cacheRead)
	u.output = cmp.Or(counts.Get("output_tokens").Int(), u.output)
	return provider.Usage{Input: int(u.fresh + u.cacheWritten + u.cacheRead), Output: int(u.output)}
}

// A stream is the state of a streamed reply.
type stream struct {
	req    provider.Request
	blocks blocks.Reply
	usage  usage
	// ignored has the indexes of blocks of other types, such as a call of a tool that the server runs itself.
	ignored map[int64]bool
}

func (s *stream) parse(event gjson.Result) (r provider.Reply) {
	index := event.Get("index").Int()
	switch event.Get("type").Str {
	case "message_start":
		r.Usage = s.usage.update(event.Get("message.usage"))
	case "content_block_start":
		block := parseBlock(event.Get("content_block"))
		s.ignored[index] = block.Kind == ""
		r = s.blocks.Add(index, block)
	case "content_block_delta":
		if !s.ignored[index] {
			r = s.blocks.Add(index, parseBlock(event.Get("delta")))
		}
	case "message_delta":
		if reason := event.Get("delta.stop_reason").Str; reason != "" {
			r = s.blocks.Finish(s.req, reason)
		}
		r.Usage = s.usage.update(event.Get("usage"))
	case "error":
		r.Unfinished = remote.BrokeOff(event.Get("error").Raw)
	}
	return r
}

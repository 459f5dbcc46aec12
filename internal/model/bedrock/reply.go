package bedrock

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io"

	"github.com/aws/smithy-go/eventstream"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/model/provider/blocks"
	"github.com/sluice/sluice/internal/model/provider/remote"
)

// parseReply reads a reply that is not streamed.
func parseReply(req provider.Request, reply gjson.Result) provider.Reply {
	content, reason := reply.Get("output.message.content"), reply.Get("stopReason").Str
	if !content.IsArray() && reason == "" {
		return provider.Reply{Unfinished: remote.Malformed("one of Bedrock's Converse API")}
	}
	var whole blocks.Reply
	for i, block := range content.Array() {
		whole.Add(int64(i), parseBlock(block))
	}
	r := whole.Finish(req, cmp.Or(reason, "end_turn"))
	r.Text = whole.Text()
	r.Usage = parseUsage(reply.Get("usage"))
	return r
}

// parseBlock reads a block, its start or a delta of it. It returns no kind for those that Sluice has no use for.
func parseBlock(b gjson.Result) blocks.Block {
	call, reasoning := b.Get("toolUse"), b.Get("reasoningContent")
	if whole := reasoning.Get("reasoningText"); whole.Exists() {
		reasoning = whole
	}
	switch {
	case b.Get("text").Exists():
		return blocks.Block{Kind: blocks.Text, Text: b.Get("text").Str}
	case call.Exists():
		// The input is an object in a block, and a piece of its text in a delta.
		return blocks.Block{
			Kind: blocks.Call, ID: call.Get("toolUseId").Str, Name: call.Get("name").Str,
			Text: call.Get("input").String(),
		}
	case reasoning.Get("redactedContent").Exists():
		data, _ := base64.StdEncoding.DecodeString(reasoning.Get("redactedContent").Str)
		return blocks.Block{Kind: blocks.Redacted, Data: data}
	case reasoning.Get("text").Exists(), reasoning.Get("signature").Exists():
		return blocks.Block{
			Kind: blocks.Thinking, Text: reasoning.Get("text").Str, Signature: reasoning.Get("signature").Str,
		}
	}
	return blocks.Block{}
}

func parseUsage(counts gjson.Result) provider.Usage {
	cached := counts.Get("cacheReadInputTokens").Int() + counts.Get("cacheWriteInputTokens").Int()
	return provider.Usage{
		Input: int(counts.Get("inputTokens").Int() + cached), Output: int(counts.Get("outputTokens").Int()),
	}
}

// readStream passes on the pieces of a stream in AWS's binary framing.
func readStream(req provider.Request, frames io.Reader, piece func(provider.Reply)) error {
	var content blocks.Reply
	// end waits for the usage, which comes after the stop reason.
	var end provider.Reply
	decoder := eventstream.NewDecoder()
	for first := true; ; first = false {
		kind, event, err := nextEvent(decoder, frames, first)
		switch {
		case end.Finished && (err != nil || kind == "metadata"):
			end.Usage = parseUsage(event.Get("usage"))
			piece(end)
			return nil
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		switch index := event.Get("contentBlockIndex").Int(); kind {
		case "contentBlockStart":
			piece(content.Add(index, parseBlock(event.Get("start"))))
		case "contentBlockDelta":
			piece(content.Add(index, parseBlock(event.Get("delta"))))
		case "messageStop":
			end = content.Finish(req, event.Get("stopReason").Str)
		}
		// A refusal does not wait, lest it turn into a timeout, after which another model may be asked.
		if errors.Is(end.Unfinished, provider.ErrFiltered) {
			piece(end)
			return nil
		}
	}
}

// nextEvent reads one frame. One that holds an exception is an error.
func nextEvent(decoder *eventstream.Decoder, frames io.Reader, first bool) (string, gjson.Result, error) {
	frame, err := decoder.Decode(frames, nil)
	_, ofTransport := errors.AsType[*fault.Error](err)
	switch {
	case err != nil && first && !ofTransport:
		return "", gjson.Result{}, remote.Malformed("JSON in a stream of AWS's events")
	case errors.Is(err, io.EOF) && !ofTransport:
		return "", gjson.Result{}, io.EOF
	case err != nil:
		return "", gjson.Result{}, fault.Transport(err)
	}
	header := func(name string) string {
		value, _ := frame.Headers.Get(name).(eventstream.StringValue)
		return string(value)
	}
	if header(":message-type") != "event" {
		failure := header(":exception-type") + header(":error-code") + " " + header(":error-message")
		return "", gjson.Result{}, remote.BrokeOff(failure + string(frame.Payload))
	}
	event, err := remote.Parse(string(frame.Payload))
	return header(":event-type"), event, err
}

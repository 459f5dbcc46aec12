package provider_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/project/config"
)

type object = map[string]any

var (
	hello    = provider.Request{Messages: []provider.Message{{Role: provider.User, Text: "Hello"}}}
	find     = []provider.Tool{{Name: "find"}}
	twoCalls = []provider.ToolCall{
		{ID: "a", Name: "find", Arguments: `{"n":"가"}`}, {ID: "b", Name: "find", Arguments: "{}"},
	}

	// done is a short answer in the shapes of all three APIs at once.
	done = reply{body: `{"choices": [{"message": {"content": "Done."}}], "content": [{"type": "text", "text": "Done."}],
		"output": {"message": {"content": [{"text": "Done."}]}}}`}
)

// after returns the request that follows a reply with twoCalls.
func after(r provider.Reply) provider.Request {
	return provider.Request{Tools: find, Messages: append(slices.Clone(hello.Messages),
		provider.Message{Role: provider.Assistant, Text: r.Text, ToolCalls: r.ToolCalls, Opaque: r.Opaque},
		provider.Message{Role: provider.ToolResult, ToolCallID: "a"},
		provider.Message{Role: provider.ToolResult, ToolCallID: "b", Text: "No.", Failed: true},
	)}
}

// Each API reasons, says "Wait.", makes twoCalls and uses 30 and 7 tokens, some of them cached.
var steps = []struct {
	name, provider string
	whole, stream  reply
	// back has paths in the next request, and their values.
	back []string
}{
	{
		name: "anthropic", provider: config.ProviderAnthropic,
		whole: reply{body: `{"stop_reason": "tool_use", "content": [
			{"type": "thinking", "thinking": "Hm.", "signature": "sig"}, {"type": "text", "text": "Wait."},
			{"type": "tool_use", "id": "a", "name": "find", "input": {"n":"가"}},
			{"type": "redacted_thinking", "data": "xyz"}, {"type": "tool_use", "id": "b", "name": "find", "input": {}}],
			"usage": {"input_tokens": 5, "cache_creation_input_tokens": 10, "cache_read_input_tokens": 15,
			"output_tokens": 7}}`},
		stream: events(
			`{"type": "message_start", "message": {"usage": {"input_tokens": 5, "cache_creation_input_tokens": 10,
				"cache_read_input_tokens": 15, "output_tokens": 1}}}`,
			`{"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}}`,
			`{"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Hm."}}`,
			`{"type": "content_block_delta", "index": 0, "delta": {"type": "signature_delta", "signature": "sig"}}`,
			`{"type": "ping"}`,
			`{"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": ""}}`,
			`{"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": "Wait."}}`,
			`{"type": "content_block_start", "index": 2,
				"content_block": {"type": "tool_use", "id": "a", "name": "find", "input": {}}}`,
			`{"type": "content_block_delta", "index": 2,
				"delta": {"type": "input_json_delta", "partial_json": "{\"n\""}}`,
			`{"type": "content_block_delta", "index": 2,
				"delta": {"type": "input_json_delta", "partial_json": ":\"가\"}"}}`,
			`{"type": "content_block_start", "index": 3,
				"content_block": {"type": "redacted_thinking", "data": "xyz"}}`,
			`{"type": "content_block_start", "index": 4, "content_block": {"type": "server_tool_use", "id": "s"}}`,
			`{"type": "content_block_delta", "index": 4, "delta": {"type": "input_json_delta", "partial_json": "{}"}}`,
			`{"type": "content_block_start", "index": 5,
				"content_block": {"type": "tool_use", "id": "b", "name": "find", "input": {}}}`,
			`{"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7}}`,
			`{"type": "message_stop"}`),
		back: []string{
			"tools", `[{"name": "find", "description": "", "input_schema": {"type": "object", "properties": {}}}]`,
			"messages.1.content", `[{"type": "thinking", "thinking": "Hm.", "signature": "sig"},
				{"type": "text", "text": "Wait."}, {"type": "tool_use", "id": "a", "name": "find", "input": {"n": "가"}},
				{"type": "redacted_thinking", "data": "xyz"},
				{"type": "tool_use", "id": "b", "name": "find", "input": {}}]`,
			"messages.2", `{"role": "user", "content": [
				{"type": "tool_result", "tool_use_id": "a", "content": "(nothing)", "is_error": false},
				{"type": "tool_result", "tool_use_id": "b", "content": "No.", "is_error": true}]}`,
		},
	},
	{
		name: "bedrock", provider: config.ProviderBedrock,
		whole: reply{body: `{"stopReason": "tool_use", "output": {"message": {"content": [
			{"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "sig"}}},
			{"reasoningContent": {"redactedContent": "/wA="}}, {"text": "Wait."},
			{"toolUse": {"toolUseId": "a", "name": "find", "input": {"n":"가"}}},
			{"toolUse": {"toolUseId": "b", "name": "find", "input": {}}}]}},
			"usage": {"inputTokens": 5, "cacheWriteInputTokens": 10, "cacheReadInputTokens": 15, "outputTokens": 7}}`},
		stream: frames(`messageStart {"role": "assistant"}`,
			`contentBlockDelta {"contentBlockIndex": 0, "delta": {"reasoningContent": {"text": "Hm."}}}`,
			`contentBlockDelta {"contentBlockIndex": 0, "delta": {"reasoningContent": {"signature": "sig"}}}`,
			`contentBlockDelta {"contentBlockIndex": 1, "delta": {"reasoningContent": {"redactedContent": "/w=="}}}`,
			`contentBlockDelta {"contentBlockIndex": 1, "delta": {"reasoningContent": {"redactedContent": "AA=="}}}`,
			`contentBlockDelta {"contentBlockIndex": 2, "delta": {"text": "Wait."}}`,
			`contentBlockStart {"contentBlockIndex": 3, "start": {"toolUse": {"toolUseId": "a", "name": "find"}}}`,
			`contentBlockDelta {"contentBlockIndex": 3, "delta": {"toolUse": {"input": "{\"n\""}}}`,
			`contentBlockDelta {"contentBlockIndex": 3, "delta": {"toolUse": {"input": ":\"가\"}"}}}`,
			`contentBlockStart {"contentBlockIndex": 4, "start": {"toolUse": {"toolUseId": "b", "name": "find"}}}`,
			`messageStop {"stopReason": "tool_use"}`,
			`metadata {"usage": {"inputTokens": 15, "cacheReadInputTokens": 15, "outputTokens": 7}}`),
		back: []string{
			"toolConfig", `{"tools": [{"toolSpec": {"name": "find",
				"inputSchema": {"json": {"type": "object", "properties": {}}}}}]}`,
			"messages.1.content", `[{"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "sig"}}},
				{"reasoningContent": {"redactedContent": "/wA="}}, {"text": "Wait."},
				{"toolUse": {"toolUseId": "a", "name": "find", "input": {"n": "가"}}},
				{"toolUse": {"toolUseId": "b", "name": "find", "input": {}}}]`,
			"messages.2", `{"role": "user", "content": [{"toolResult": {"toolUseId": "a",
				"content": [{"text": "(nothing)"}]}},
				{"toolResult": {"toolUseId": "b", "content": [{"text": "No."}], "status": "error"}}]}`,
		},
	},
	{
		name: "deepseek and gemini",
		whole: reply{body: `{"choices": [{"finish_reason": "stop", "message": {"content": "Wait.",
			"reasoning_content": "Hm.", "tool_calls": [
			{"id": "a", "function": {"name": "find", "arguments": {"n":"가"}}, "extra_content": {"google": "sig"}},
			{"id": "b", "function": {"name": "find", "arguments": ""}}]}}],
			"usage": {"prompt_tokens": 30, "completion_tokens": 2, "total_tokens": 37}}`},
		stream: events(`{"choices": [{"delta": {"reasoning_content": "H"}}]}`,
			`{"choices": [{"delta": {"reasoning_content": "m.", "content": "Wait."}}]}`,
			`{"choices": [{"delta": {"tool_calls": [{"id": "a",
				"function": {"name": "find", "arguments": "{\"n\":\"가\"}"},
				"extra_content": {"google": "sig"}}, {"id": "b", "function": {"name": "find"}}]},
				"finish_reason": "stop"}]}`,
			`{"choices": [], "usage": {"prompt_tokens": 30, "completion_tokens": 7}}`, "[DONE]"),
		back: []string{
			"messages.1.reasoning_content", `"Hm."`, "messages.1.tool_calls.0.extra_content", `{"google": "sig"}`,
			"messages.1.tool_calls.1", `{"id": "b", "type": "function",
				"function": {"name": "find", "arguments": "{}"}}`,
			"messages.3", `{"role": "tool", "tool_call_id": "b", "content": "Error: No."}`,
		},
	},
	{
		name: "openrouter",
		whole: reply{body: `{"choices": [{"finish_reason": "tool_calls",
				"message": {"content": "Wait.", "reasoning": "Hm.",
			"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "Hm.", "signature": "sig"},
			{"type": "reasoning.encrypted", "data": "xyz"}], "tool_calls": [
			{"id": "a", "function": {"name": "find", "arguments": "{\"n\":\"가\"}"}},
			{"id": "b", "function": {"name": "find", "arguments": null}}]}}],
			"usage": {"prompt_tokens": 30, "completion_tokens": 7}}`},
		stream: events(
			`{"choices": [{"delta": {"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "H",
				"signature": ""}, {"type": "reasoning.text", "index": 0, "text": "m."}]}}]}`,
			`{"choices": [{"delta": {"reasoning_details": [{"type": "reasoning.text", "index": 0, "signature": "sig"},
				{"type": "reasoning.encrypted", "data": "xyz"}], "content": "Wait."}}]}`,
			`{"choices": [{"delta": {"tool_calls": [{"index": 0, "id": "a", "function": {"name": "find",
				"arguments": "{\"n\":\"가\"}"}}, {"index": 1, "id": "b", "function": {"name": "find"}}]}}]}`,
			`{"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}`,
			`{"choices": [{"delta": {}, "finish_reason": "tool_calls"}],
				"usage": {"prompt_tokens": 30, "completion_tokens": 7}}`),
		back: []string{
			"messages.1.reasoning", "", "messages.1.reasoning_details", `[
				{"type": "reasoning.text", "index": 0, "text": "Hm.", "signature": "sig"},
				{"type": "reasoning.encrypted", "data": "xyz"}]`,
		},
	},
}

func TestAStepGoesBackAsItCame(t *testing.T) {
	for _, c := range steps {
		for streamed, first := range map[bool]reply{false: c.whole, true: c.stream} {
			t.Run(fmt.Sprint(c.name, " streamed ", streamed), func(t *testing.T) {
				server := serve(t, first, reply{400, `{"message": "Invalid signature in thinking block"}`}, done)
				api := server.open(t, config.Model{Provider: c.provider})
				r, err := ask(t, api, provider.Request{Tools: find, Messages: hello.Messages}, streamed)
				if err != nil || !r.Finished || r.Text != "Wait." || !slices.Equal(r.ToolCalls, twoCalls) ||
					r.Usage != (provider.Usage{Input: 30, Output: 7}) {
					t.Fatalf("got %+v, %v", r, err)
				}
				if last, err := ask(t, api, after(r), false); err != nil || last.Text != "Done." {
					t.Fatalf("got %+v, %v", last, err)
				}
				server.request(t, 1).has(t, c.back...)

				// The server refused the reasoning, so the step was sent again as another model's would be.
				r.Opaque = nil
				_, _ = ask(t, api, after(r), false)
				server.request(t, 2).has(t, "messages", server.request(t, 3).body.Get("messages").Raw)
			})
		}
	}
}

func TestCallsWithoutIDsOrIndexesAreToldApart(t *testing.T) {
	calls := `[{"function": {"name": "find", "arguments": "{\"n\":1}"}},
				{"function": {"name": "find", "arguments": {"n":2}}}]`
	for streamed, r := range map[bool]reply{
		false: {body: `{"choices": [{"message": {"tool_calls": ` + calls + `}}]}`},
		true:  events(`{"choices": [{"delta": {"tool_calls": ` + calls + `}, "finish_reason": "stop"}]}`),
	} {
		api := serve(t, r).open(t, config.Model{})
		got, err := ask(t, api, provider.Request{Tools: find, Messages: hello.Messages}, streamed)
		if c := got.ToolCalls; err != nil || len(c) != 2 || c[0].ID == "" || c[1].ID == "" || c[0].ID == c[1].ID ||
			c[0].Arguments+c[1].Arguments != `{"n":1}{"n":2}` {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestRequests(t *testing.T) {
	judge := provider.Request{
		Messages: []provider.Message{{Role: provider.System, Text: "Judge."}, hello.Messages[0]},
		Schema:   []byte(`{"type":"object"}`), Strict: true, NoReasoning: true,
	}
	// The picture says that it is a JPEG.
	picture := provider.Request{Messages: []provider.Message{
		{Role: provider.User, Images: []provider.Image{{MediaType: "image/jpeg", Data: []byte("GIF89a")}}},
	}}
	foreign := after(provider.Reply{ToolCalls: twoCalls})
	noCalls := foreign
	noCalls.NoCalls = true
	thinking := object{"thinking": object{"type": "enabled", "budget_tokens": int64(9000)}, "top_k": 3}
	claude := config.Model{Provider: config.ProviderAnthropic, ProviderExtra: thinking}
	aws := config.Model{
		Provider: config.ProviderBedrock, ProviderExtra: object{"additionalModelRequestFields": thinking},
	}
	tuned := func(m config.Model) config.Model {
		m.Temperature, m.MaxTokens = new(0.0), 64
		return m
	}
	for name, c := range map[string]struct {
		model config.Model
		req   provider.Request
		// refusals come before the answer. The last request has what is wanted.
		refusals, want []string
	}{
		"anthropic, a judge": {model: tuned(claude), req: judge, want: []string{"@this", `{"model": "claude-x",
			"system": "Judge.", "messages": [{"role": "user", "content": [{"type": "text", "text": "Hello"}]}],
			"max_tokens": 64, "temperature": 0, "top_k": 3, "thinking": {"type": "disabled"},
			"output_config": {"format": {"type": "json_schema", "schema": {"type": "object"}}}}`}},
		"bedrock, a judge": {model: tuned(aws), req: judge, want: []string{"@this", `{"system": [{"text": "Judge."}],
			"messages": [{"role": "user", "content": [{"text": "Hello"}]}],
			"inferenceConfig": {"maxTokens": 64, "temperature": 0},
			"additionalModelRequestFields": {"top_k": 3, "thinking": {"type": "disabled"}},
			"outputConfig": {"textFormat": {"type": "json_schema",
				"structure": {"jsonSchema": {"name": "answer", "schema": "{\"type\":\"object\"}"}}}}}`}},
		"anthropic, a judge that takes no setting": {
			model: tuned(claude), req: judge,
			refusals: []string{"`temperature` is deprecated", "thinking.type.disabled is not supported", "no format"},
			want:     []string{"temperature", "", "thinking", "", "output_config", "", "max_tokens", "64"},
		},
		"bedrock, a judge that is not Claude": {
			model: config.Model{Provider: config.ProviderBedrock, Model: "amazon.nova-lite-v1:0"}, req: judge,
			refusals: []string{"This model doesn't support the outputConfig field"},
			want:     []string{"outputConfig", "", "additionalModelRequestFields", ""},
		},
		"anthropic, room for thinking": {model: claude, req: hello, want: []string{"max_tokens", "17192"}},
		"anthropic, thinking after another model's calls": {
			model: claude, req: foreign, refusals: []string{"Expected `thinking` or `redacted_thinking`"},
			want: []string{"thinking", "", "messages.1.content.#.type", `["tool_use", "tool_use"]`},
		},
		"kimi, after another model's calls": {
			req: foreign, refusals: []string{"thinking is enabled but reasoning_content is missing"},
			want: []string{"messages.1.reasoning_content", `" "`},
		},
		"gemini, after another model's calls": {model: config.Model{Flavor: "gemini"}, req: foreign, want: []string{
			"messages.1.tool_calls.#.extra_content.google.thought_signature", `["skip_thought_signature_validator"]`,
			"messages.1.content", "null",
		}},
		"openai, no calls":    {req: noCalls, want: []string{"tool_choice", `"none"`, "tools.#", "1"}},
		"ollama, no calls":    {model: config.Model{Flavor: "ollama"}, req: noCalls, want: []string{"tools", ""}},
		"anthropic, no calls": {model: claude, req: noCalls, want: []string{"tool_choice", `{"type": "none"}`}},
		"bedrock, no calls":   {model: aws, req: noCalls, want: []string{"toolConfig", "", "messages.#", "1"}},
		"openai, a picture": {req: picture, want: []string{
			"messages.0.content", `[{"type": "image_url", "image_url": {"url": "data:image/gif;base64,R0lGODlh"}}]`,
		}},
		"anthropic, a picture": {model: claude, req: picture, want: []string{
			"messages.0.content", `[{"type": "image",
				"source": {"type": "base64", "media_type": "image/gif", "data": "R0lGODlh"}}]`,
		}},
		"bedrock, a picture": {model: aws, req: picture, want: []string{
			"messages.0.content", `[{"image": {"format": "gif", "source": {"bytes": "R0lGODlh"}}}]`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var replies []reply
			for _, words := range c.refusals {
				replies = append(replies, reply{400, `{"message": "` + words + `"}`})
			}
			server := serve(t, append(replies, done)...)
			if r, err := ask(t, server.open(t, c.model), c.req, false); err != nil || r.Text != "Done." {
				t.Fatalf("got %+v, %v", r, err)
			}
			server.request(t, len(replies)).has(t, c.want...)
		})
	}
	if len(thinking) != 2 {
		t.Errorf("the model's provider_extra has changed to %v", thinking)
	}
}

func TestGeminiGetsAToolNameThatBeginsWithALetter(t *testing.T) {
	req := provider.Request{Tools: []provider.Tool{{Name: "2fa"}}, Messages: hello.Messages}
	first := serve(t, done)
	_, _ = ask(t, first.open(t, config.Model{Flavor: "gemini"}), req, false)
	name := first.request(t, 0).body.Get("tools.0.function.name").Str
	call := `{"function": {"name": "` + name + `"}}`
	second := serve(t, reply{body: `{"choices": [{"message": {"tool_calls": [` + call + `]}}]}`})
	r, err := ask(t, second.open(t, config.Model{Flavor: "gemini"}), req, false)
	if err != nil || name[0] != 't' || r.ToolCalls[0].Name != "2fa" {
		t.Errorf("%s came back as %+v, %v", name, r, err)
	}
}

func TestAddressesAndHeaders(t *testing.T) {
	t.Setenv("TEAM", "desk")
	const arn = "arn:aws:profile/us.m-v1:0"
	for _, c := range []struct{ provider, base, want, keyHeader string }{
		{config.ProviderOpenAI, "/v1", "/v1/chat/completions", ""},
		{config.ProviderAnthropic, "", "/v1/messages", "X-Api-Key"},
		{config.ProviderAnthropic, "/v1/", "/v1/messages", "X-Api-Key"},
		{config.ProviderAnthropic, "/anthropic/v1/messages?a=1", "/anthropic/v1/messages?a=1", "X-Api-Key"},
		{config.ProviderBedrock, "", "/model/arn%3Aaws%3Aprofile%2Fus.m-v1%3A0/converse", ""},
	} {
		server := serve(t, done)
		m := config.Model{Provider: c.provider, BaseURL: c.base, Model: arn}
		m.Headers = config.Headers{"X-Team": "${TEAM}"}
		if _, err := ask(t, server.open(t, m), hello, false); err != nil {
			t.Fatal(err)
		}
		got := server.request(t, 0)
		sent := got.Header.Get(cmp.Or(c.keyHeader, "Authorization"))
		if got.RequestURI != c.want || got.Header.Get("X-Team") != "desk" || sent != key && sent != "Bearer "+key {
			t.Errorf("%s: got %s with %v", c.provider, got.RequestURI, got.Header)
		}
	}
}

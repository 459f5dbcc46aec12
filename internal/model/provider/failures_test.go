package provider_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	auth        = sluicev1.CodeAuthRequired
	blocked     = sluicev1.CodeGuardrailBlocked
	internal    = sluicev1.CodeInternalError
	limited     = sluicev1.CodeRateLimited
	tooMuch     = sluicev1.CodeContractViolation
	unavailable = sluicev1.CodeUpstreamUnavailable
)

// refusal is an error's body that repeats the key and the content, as some do.
func refusal(status int, words string) reply {
	return reply{status, fmt.Sprintf(`{"error": {%s, "echo": "%s %s"}}`, words, key, secret)}
}

func check(t *testing.T, err error, code, detail string) {
	t.Helper()
	if err == nil || fault.Of(err).Code != code || !strings.Contains(fault.Of(err).Detail, detail) {
		t.Fatalf("got %v, want %s with %q", err, code, detail)
	}
	if text := err.Error(); strings.Contains(text, "hunter2") || strings.Contains(text, "kim") {
		t.Errorf("%s has the key or the content", text)
	}
}

func TestAFailureHasOneCodeAndNamesItsCauseInEveryAPI(t *testing.T) {
	const unknown = `model "main": its server does not know the model "claude-x" (`
	for _, c := range []struct {
		reply        reply
		code, detail string
	}{
		{refusal(401, `"type": "authentication_error"`), auth, `model "main": its server refused the key in SHOP_KEY`},
		{refusal(403, `"message": "The security token is invalid"`), auth, "refused the key in SHOP_KEY"},
		{refusal(400, `"message": "Please pass a valid API key"`), auth, "refused the key in SHOP_KEY"},
		{refusal(400, `"message": "Your credit balance is too low"`), auth, "no credit"},
		{refusal(404, `"code": "model_not_found"`), internal, unknown},
		{refusal(404, `"type": "not_found_error", "message": "model: claude-x"`), internal, unknown},
		{refusal(400, `"message": "The provided model identifier is invalid."`), internal, unknown},
		{refusal(400, `"message": "with on-demand throughput isn’t supported"`), internal, "inference profile"},
		{reply{404, "Cannot POST /model/claude-x/converse"}, internal, "base_url or provider is wrong"},
		{refusal(400, `"message": "what?"`), internal, "HTTP status 400"},
		{refusal(400, `"message": "prompt is too long: 300000 tokens"`), tooMuch, "too long"},
		{refusal(400, `"message": "Input is too long for requested model."`), tooMuch, "too long"},
		{refusal(400, `"message": "Output blocked by content filtering policy"`), blocked, "refused the content"},
		{refusal(429, `"message": "Too many input tokens, please wait"`), limited, "429"},
		{refusal(529, `"type": "overloaded_error"`), unavailable, "529"},
		{refusal(424, `"message": "The model failed"`), unavailable, "424"},
		{reply{200, "<html>Welcome, " + secret}, unavailable, `model "main": the reply is not JSON`},
		{reply{200, `{"status": "ok"}`}, unavailable, "the reply is not"},
	} {
		for _, name := range []string{config.ProviderOpenAI, config.ProviderAnthropic, config.ProviderBedrock} {
			t.Run(name+" "+c.detail, func(t *testing.T) {
				api := serve(t, c.reply).open(t, config.Model{Provider: name})
				_, err := api.Chat(fault.Once(t.Context()), hello)
				check(t, err, c.code, c.detail)
				_, err = ask(t, api, hello, true)
				check(t, err, c.code, c.detail)
			})
		}
	}
}

func TestAnAnswerThatEndsBadlyHasNoCalls(t *testing.T) {
	claude := func(last string) reply {
		return events(`{"type": "content_block_start",
				"content_block": {"type": "tool_use", "id": "a", "name": "find"}}`, last)
	}
	stop := func(reason string) reply {
		return claude(`{"type": "message_delta", "delta": {"stop_reason": "` + reason + `"},
				"usage": {"output_tokens": 7}}`)
	}
	aws := func(last string) reply {
		return frames(`contentBlockStart {"start": {"toolUse": {"toolUseId": "a", "name": "find"}}}`, last,
			`metadata {"usage": {"outputTokens": 7}}`)
	}
	for i, c := range []struct {
		provider string
		reply    reply
		code     string
		cause    error
	}{
		{config.ProviderAnthropic, stop("refusal"), blocked, provider.ErrFiltered},
		{config.ProviderAnthropic, stop("max_tokens"), tooMuch, provider.ErrOutOfTokens},
		{config.ProviderAnthropic, stop("pause_turn"), unavailable, nil},
		{config.ProviderAnthropic, claude(`{"type": "error", "error": {"type": "api_error"}}`), unavailable, nil},
		{config.ProviderAnthropic, claude(`{"type": "error", "error": {"type": "rate_limit_error"}}`), limited, nil},
		{config.ProviderAnthropic, claude(`{"type": "mess`), unavailable, nil},
		{config.ProviderBedrock, aws(`messageStop {"stopReason":
			"guardrail_intervened"}`), blocked, provider.ErrFiltered},
		{config.ProviderBedrock, aws(`messageStop {"stopReason": "content_filtered"}`), blocked, provider.ErrFiltered},
		{config.ProviderBedrock, aws(`messageStop {"stopReason": "max_tokens"}`), tooMuch, provider.ErrOutOfTokens},
		{config.ProviderBedrock, aws(`messageStop {"stopReason": "malformed_tool_use"}`), unavailable, nil},
		{config.ProviderBedrock, aws(`throttlingException {"message": "` + secret + `"}`), limited, nil},
		{config.ProviderBedrock, aws(`modelStreamErrorException {}`), unavailable, nil},
		{config.ProviderBedrock, aws(`validationException {"message":
				"Input is too long"}`), tooMuch, provider.ErrTooLong},
		{config.ProviderOpenAI, events(
			`{"choices": [{"delta": {"tool_calls": [{"function": {"name": "find"}}]}, "finish_reason": "length"}]}`,
			`{"usage": {"completion_tokens": 7}}`), tooMuch, provider.ErrOutOfTokens},
	} {
		t.Run(fmt.Sprint(c.provider, i), func(t *testing.T) {
			api := serve(t, c.reply).open(t, config.Model{Provider: c.provider})
			r, err := ask(t, api, provider.Request{Tools: find, Messages: hello.Messages}, true)
			check(t, err, c.code, "")
			uncounted := errors.Is(err, provider.ErrOutOfTokens) && r.Usage.Output != 7
			if r.ToolCalls != nil || c.cause != nil && !errors.Is(err, c.cause) || uncounted {
				t.Errorf("got %+v, %v", r, err)
			}
		})
	}
}

func TestACutStreamOfFramesIsNeverFinished(t *testing.T) {
	whole := frames(`contentBlockDelta {"delta": {"text": "Hi"}}`, `messageStop {"stopReason": "end_turn"}`).body
	for length := 0; length <= len(whole); length++ {
		api := serve(t, reply{body: whole[:length]}).open(t, config.Model{Provider: config.ProviderBedrock})
		if r, err := ask(t, api, hello, true); r.Finished != (length == len(whole)) {
			t.Fatalf("after %d of %d bytes: %+v, %v", length, len(whole), r, err)
		}
	}
}

func TestAPictureThatTheAPICannotTakeIsNotSent(t *testing.T) {
	for name, image := range map[string]provider.Image{
		config.ProviderAnthropic: {MediaType: "image/svg+xml", Data: []byte("<svg/>")},
		config.ProviderBedrock:   {MediaType: "image/png", URL: "s3://payroll/scan.png"},
	} {
		server := serve(t, done)
		req := provider.Request{Messages: []provider.Message{{Role: provider.User, Images: []provider.Image{image}}}}
		_, err := ask(t, server.open(t, config.Model{Provider: name}), req, false)
		check(t, err, tooMuch, "")
		if !strings.Contains(fault.Of(err).Public, "image") || len(server.requests) > 0 {
			t.Errorf("%s: got %v after %d requests", name, err, len(server.requests))
		}
	}
}

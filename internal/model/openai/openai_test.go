package openai

import (
	"encoding/json"
	"testing"

	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/project/config"
)

func open(t *testing.T, m config.Model) *Provider {
	t.Helper()
	p, err := New(&m, m.BaseURL, "")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// settings returns a judge's request without its model and messages.
func settings(t *testing.T, m config.Model) string {
	t.Helper()
	b := open(t, m).body(provider.Request{NoReasoning: true})
	delete(b.fields, "model")
	delete(b.fields, "messages")
	data, err := json.Marshal(b.Fields())
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestNoReasoningByProvider(t *testing.T) {
	for _, c := range []struct{ url, flavor, model, want string }{
		{"http://127.0.0.1:8081/v1", "", "m", `{"chat_template_kwargs":{"enable_thinking":false},"max_tokens":9}`},
		{"http://127.0.0.1:11434/v1", "auto", "m", `{"max_tokens":9,"reasoning_effort":"none"}`},
		{"http://127.0.0.1:8081/v1", "none", "m", `{"max_tokens":9}`},
		{"https://api.openai.com/v1", "", "gpt-4o", `{"max_completion_tokens":9}`},
		{"https://api.openai.com/v1", "", "gpt-5-mini", `{"max_completion_tokens":9,"reasoning_effort":"minimal"}`},
		{"https://api.openai.com/v1", "", "gpt-5.1", `{"max_completion_tokens":9,"reasoning_effort":"none"}`},
		{"https://api.openai.com/v1", "", "gpt-5.1-chat-latest", `{"max_completion_tokens":9}`},
		{"https://api.openai.com/v1", "", "gpt-6-astra", `{"max_completion_tokens":9,"reasoning_effort":"low"}`},
		{
			"https://generativelanguage.googleapis.com/v1beta/openai", "", "gemini-2.5-flash-lite",
			`{"max_tokens":9,"reasoning_effort":"none"}`,
		},
		{
			"https://generativelanguage.googleapis.com/v1beta/openai", "", "gemini-2.5-pro",
			`{"max_tokens":9,"reasoning_effort":"low"}`,
		},
		{"https://eu.api.openai.com/v1", "", "gpt-4o", `{"max_completion_tokens":9}`},
		{"https://a.cognitiveservices.azure.com/openai/v1", "", "gpt-4o", `{"max_completion_tokens":9}`},
		{"https://a.services.ai.azure.com/openai/v1", "", "gpt-4o", `{"max_completion_tokens":9}`},
		{"https://a.example/openai/deployments/d?api-version=1", "", "gpt-4o", `{"max_completion_tokens":9}`},
		{"http://127.0.0.1:4000/v1", "openai", "gpt-4o", `{"max_completion_tokens":9}`},
		{"https://api.groq.com/openai/v1", "", "m", `{"max_tokens":9}`},
		{"https://openrouter.ai/api/v1", "", "m", `{"max_tokens":9,"reasoning":{"enabled":false}}`},
		{"http://127.0.0.1:4000/v1", "anthropic", "m", `{"max_tokens":9,"thinking":{"type":"disabled"}}`},
	} {
		got := settings(t, config.Model{BaseURL: c.url, Model: c.model, MaxTokens: 9, Flavor: c.flavor})
		if got != c.want {
			t.Errorf("%s, %q, %s: got %s, want %s", c.url, c.flavor, c.model, got, c.want)
		}
	}
}

func TestFlavorNoneLeavesTheSwitchToTheProject(t *testing.T) {
	got := settings(t, config.Model{
		BaseURL: "http://127.0.0.1:8081/v1", Flavor: "none", ProviderExtra: object{"reasoning_effort": "low"},
	})
	if got != `{"reasoning_effort":"low"}` {
		t.Errorf("got %s", got)
	}
}

func TestAnthropicGetsOnlyStrictSchemas(t *testing.T) {
	c := open(t, config.Model{BaseURL: "http://127.0.0.1:8081/v1", Flavor: "anthropic"})
	for _, strict := range []bool{false, true} {
		formats := c.body(provider.Request{Schema: json.RawMessage(`{}`), Strict: strict}).formats
		if (formats != nil) != strict {
			t.Errorf("strict is %v, and the formats %v", strict, formats)
		}
	}
}

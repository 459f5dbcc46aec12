package config_test

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/sluice/sluice/internal/project/config"
)

func TestAJudgeTunesItsFallbacksAsFarAsThatFitsThem(t *testing.T) {
	p := load(t, fstest.MapFS{"orchestrator.toml": {Data: []byte(`orchestrator.id = "desk"
[models]
big = { base_url = "http://127.0.0.1:1", model = "big", fallback = ["small", "claude"] }
small = { base_url = "http://127.0.0.1:1", model = "small", context_tokens = 512, fallback = ["big"] }
claude = { provider = "anthropic", model = "claude" }
proxy = { provider = "anthropic", model = "claude", base_url = "http://127.0.0.1:2" }
[guardrails.input]
id = "p"
judge_llm = { id = "big", temperature = 1.5, max_tokens = 600, provider_extra = { top_k = 1 } }`)},
		"policies/p.toml": {Data: []byte("[[prompt]]\nid = 'rude'\ninstruction = 'Is it rude?'")},
	})
	describe := func(models []*config.Model) (text string) {
		for _, m := range models {
			temperature := -1.0
			if m.Temperature != nil {
				temperature = *m.Temperature
			}
			text += fmt.Sprintln(m.ID, temperature, m.MaxTokens, m.ProviderExtra, len(m.Fallback))
		}
		return text
	}
	if got := describe(p.Guardrails.Input.Judge.Fallback); got != "small 1.5 0 map[top_k:1] 0\nclaude 1 600 map[] 0\n" {
		t.Errorf("the judge's fallbacks:\n%s", got)
	}
	if got := describe(p.Models["big"].Fallback); got != "small -1 0 map[] 0\nclaude -1 0 map[] 0\n" {
		t.Errorf("the model's own fallbacks:\n%s", got)
	}
	own, other := p.Models["claude"].APIKeyEnv, p.Models["proxy"].APIKeyEnv
	if own != "ANTHROPIC_API_KEY" || other != "" {
		t.Errorf("Anthropic gets the key in %q, and a proxy that in %q", own, other)
	}
}

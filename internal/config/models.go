package config

import (
	"maps"
	"math"
	"time"

	"github.com/sluice/sluice/internal/document"
)

// Model is one [models.<id>] table: a model on an OpenAI-compatible server.
type Model struct {
	ID string
	// BaseURL is still to be expanded.
	BaseURL   string
	Model     string
	APIKeyEnv string
	Timeout   time.Duration
	// Temperature is nil, and MaxTokens 0, to leave the choice to the server.
	Temperature *float64
	MaxTokens   int
	// ProviderExtra is merged into the top level of each request.
	ProviderExtra map[string]any
}

func (l *loader) models() {
	l.Models = map[string]*Model{}
	for _, n := range l.root.Get("models").Fields() {
		m := &Model{
			ID:        n.Key(),
			BaseURL:   expandable(n.Get("base_url").Required(), checkURL),
			Model:     n.Get("model").Required().Text(""),
			APIKeyEnv: envName(n.Get("api_key_env")),
			Timeout:   n.Get("timeout").Duration(time.Minute, time.Millisecond),
		}
		m.tune(n, n.Get("provider_extra"))
		l.Models[m.ID] = m
	}
}

// tune lays the sampling keys of n over those that m has.
func (m *Model) tune(n, extra *document.Node) {
	if t := n.Get("temperature"); t.Exists() {
		m.Temperature = new(t.Float(0, 0, 2))
	}
	m.MaxTokens = n.Get("max_tokens").Int(m.MaxTokens, 1, math.MaxInt32)
	merged := map[string]any{}
	maps.Copy(merged, m.ProviderExtra)
	for _, field := range extra.Fields() {
		switch key := field.Key(); key {
		case "messages", "model", "stream":
			field.Errorf("%s cannot set %q, which Sluice writes", extra.Key(), key)
		default:
			if field.JSON() != nil {
				merged[key] = field.Value()
			}
		}
	}
	m.ProviderExtra = merged
}

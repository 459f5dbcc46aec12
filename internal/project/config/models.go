package config

import (
	"errors"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/project/document"
)

// The APIs that a model may be asked in.
const (
	ProviderOpenAI    = "openai"
	ProviderAnthropic = "anthropic"
	ProviderBedrock   = "bedrock"
)

// AnthropicURL is where ProviderAnthropic goes without a base_url.
const AnthropicURL = "https://api.anthropic.com"

// Model is one [models.<id>] table.
type Model struct {
	ID string
	// Provider is the model's API. Empty means ProviderOpenAI.
	Provider string
	// BaseURL and Region are still to be expanded. Empty leaves them to the provider.
	BaseURL   string
	Region    string
	Model     string
	APIKeyEnv string
	Headers   Headers
	Timeout   time.Duration
	// Temperature is nil, and MaxTokens 0, to leave the choice to the server.
	Temperature *float64
	MaxTokens   int
	// ContextTokens is how many tokens the server reads and writes in one call, or 0 if that is not stated.
	ContextTokens int
	// Flavor names the provider whose fields the server takes. With "auto", its address tells.
	Flavor string
	// ProviderExtra is merged into the top level of each request.
	ProviderExtra map[string]any
	// Price is nil if none is stated.
	Price *Price
	// Fallback has the models to try in turn when this one is unavailable. They are copies with no Fallback.
	Fallback []*Model
}

func (l *loader) models() {
	l.Models = map[string]*Model{}
	tables := l.root.Get("models").Fields()
	for _, n := range tables {
		m := &Model{
			ID:        n.Key(),
			Provider:  n.Get("provider").OneOf(ProviderOpenAI, ProviderAnthropic, ProviderBedrock),
			BaseURL:   expandable(n.Get("base_url"), checkURL),
			Region:    expandable(n.Get("region"), CheckRegion),
			Model:     n.Get("model").Required().Text(""),
			APIKeyEnv: envName(n.Get("api_key_env")),
			Timeout:   n.Get("timeout").Duration(time.Minute, time.Millisecond),

			ContextTokens: n.Get("context_tokens").Int(0, 512, math.MaxInt32),
			Price:         price(n.Get("price")),
		}
		m.byProvider(n)
		m.tune(n, n.Get("provider_extra"))
		l.Models[m.ID] = m
	}
	for _, n := range tables {
		l.Models[n.Key()].Fallback = l.fallbacks(n)
	}
}

// byProvider reads the keys that m's provider needs or has a default for, and refuses those that it would ignore.
func (m *Model) byProvider(n *document.Node) {
	if region := n.Get("region"); region.Exists() && m.Provider != ProviderBedrock {
		region.Errorf("region needs provider = %q", ProviderBedrock)
	}
	// After a misspelt provider, it is not known what else is needed.
	if name := n.Get("provider"); !name.Exists() || name.Value() == ProviderOpenAI {
		n.Get("base_url").Required()
	}
	if m.Provider != ProviderAnthropic {
		m.Headers = headers(n.Get("headers"), n.Get("api_key_env"))
		return
	}
	// Anthropic's key has a header of its own, which leaves Authorization to a gateway.
	m.Headers = headers(n.Get("headers"))
	// The usual key goes to no server but Anthropic's unless the project says so.
	own := m.BaseURL == "" || strings.HasPrefix(m.BaseURL+"/", AnthropicURL+"/")
	if own && m.APIKeyEnv == "" && m.Headers["X-Api-Key"] == "" && m.Headers["Authorization"] == "" {
		m.APIKeyEnv = "ANTHROPIC_API_KEY"
		n.Get("provider").NeedsVariable(m.APIKeyEnv)
	}
}

var regionName = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`)

// CheckRegion refuses what cannot be an AWS region, which becomes part of a host's name.
func CheckRegion(region string) error {
	if !regionName.MatchString(region) {
		return errors.New("not an AWS region, such as ap-northeast-2")
	}
	return nil
}

// fallbacks reads the `fallback` of a model's table.
func (l *loader) fallbacks(n *document.Node) (models []*Model) {
	for _, item := range n.Get("fallback").Items() {
		switch other := document.Ref(item, l.Models, aModel); {
		case other == nil:
		case other.ID == n.Key():
			item.Errorf("model %q cannot be its own fallback", other.ID)
		case slices.ContainsFunc(models, func(m *Model) bool { return m.ID == other.ID }):
			item.Errorf("fallback names %q twice", other.ID)
		default:
			alone := *other
			alone.Fallback = nil
			models = append(models, &alone)
		}
	}
	return models
}

// highestTemperature is the top of the range that m's API takes.
func (m *Model) highestTemperature() float64 {
	if m.Provider == ProviderAnthropic || m.Provider == ProviderBedrock {
		return 1
	}
	return 2
}

// tune lays the keys of n that a judge may set too over those that m has.
func (m *Model) tune(n, extra *document.Node) {
	if t := n.Get("temperature"); t.Exists() {
		m.Temperature = new(t.Float(0, 0, m.highestTemperature()))
	}
	m.MaxTokens = n.Get("max_tokens").Int(m.MaxTokens, 1, math.MaxInt32)
	if m.ContextTokens > 0 && m.MaxTokens >= m.ContextTokens && n.Peek("max_tokens").Exists() {
		n.Peek("max_tokens").Errorf("max_tokens leaves no room for a prompt in context_tokens = %d", m.ContextTokens)
	}
	flavor := n.Get("provider_flavor")
	if flavor.Exists() || m.Flavor == "" {
		m.Flavor = flavor.OneOf("auto", "openai", "vllm", "llamacpp", "ollama", "openrouter", "anthropic", "gemini",
			"none")
	}
	if flavor.Exists() && (m.Provider == ProviderAnthropic || m.Provider == ProviderBedrock) {
		flavor.Errorf("provider_flavor cannot be used together with provider = %q", m.Provider)
	}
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
	m.tuneFallbacks(n, extra)
}

// tuneFallbacks gives m's fallbacks what n has just set in m, as far as it fits them.
func (m *Model) tuneFallbacks(n, extra *document.Node) {
	m.Fallback = slices.Clone(m.Fallback)
	for i, shared := range m.Fallback {
		other := *shared
		m.Fallback[i] = &other
		if n.Get("temperature").Exists() {
			other.Temperature = new(min(*m.Temperature, other.highestTemperature()))
		}
		if n.Get("max_tokens").Exists() && (other.ContextTokens == 0 || m.MaxTokens < other.ContextTokens) {
			other.MaxTokens = m.MaxTokens
		}
		// The rest is in the words of one server, and another may refuse them.
		if other.Provider != m.Provider || other.BaseURL != m.BaseURL {
			continue
		}
		if n.Get("provider_flavor").Exists() {
			other.Flavor = m.Flavor
		}
		other.ProviderExtra = maps.Clone(other.ProviderExtra)
		for key, value := range m.ProviderExtra {
			if extra.Peek(key).Exists() {
				other.ProviderExtra[key] = value
			}
		}
	}
}

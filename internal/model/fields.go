package model

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	openai "github.com/sashabaranov/go-openai"

	"github.com/sluice/sluice/internal/fault"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// fields returns what is added to the library's request body. Later sources win: the
// model's provider_extra, the settings, the switch for reasoning.
func (c *Client) fields(req Request) map[string]any {
	flavor := c.flavor(req)
	fields := merge(nil, c.model.ProviderExtra)
	if temperature := c.model.Temperature; temperature != nil {
		fields["temperature"] = *temperature
	}
	if tokens := c.model.MaxTokens; tokens > 0 {
		if flavor == "openai" {
			// Its reasoning models refuse the older name, which other servers still need.
			fields["max_completion_tokens"] = tokens
		} else {
			fields["max_tokens"] = tokens
		}
	}
	// With "none" the project sets the switch, for a model that refuses its provider's usual one.
	if req.NoReasoning && flavor != "none" {
		// The model may be set up to reason for its other uses.
		for _, key := range []string{"reasoning", "reasoning_effort", "thinking"} {
			delete(fields, key)
		}
		fields = merge(fields, noReasoning(flavor, c.model.Model))
	}
	return fields
}

func (c *Client) flavor(req Request) string {
	if req.Flavor == "" || req.Flavor == "auto" {
		return flavorOf(c.baseURL)
	}
	return req.Flavor
}

// flavorOf tells the provider by its address. Any other is taken to be self-hosted.
func flavorOf(baseURL string) string {
	u, err := url.Parse(baseURL)
	if err != nil {
		return "none"
	}
	switch host := u.Hostname(); {
	case host == "api.openai.com", strings.HasSuffix(host, ".openai.azure.com"):
		return "openai"
	case host == "openrouter.ai":
		return "openrouter"
	case host == "api.anthropic.com":
		return "anthropic"
	case host == "generativelanguage.googleapis.com":
		return "gemini"
	case host == "api.mistral.ai", host == "api.groq.com", host == "api.cerebras.ai":
		// They refuse a request with a field that they do not know.
		return "none"
	case u.Port() == "11434":
		return "ollama"
	}
	return "vllm"
}

// noReasoning returns the provider's switch. A model that always reasons refuses "none",
// and gets the least effort that it takes.
func noReasoning(flavor, model string) map[string]any {
	is := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(model, prefix) })
	}
	effort := "none"
	switch flavor {
	case "vllm", "llamacpp":
		return map[string]any{"chat_template_kwargs": map[string]any{"enable_thinking": false}}
	case "openrouter":
		return map[string]any{"reasoning": map[string]any{"enabled": false}}
	case "anthropic":
		return map[string]any{"thinking": map[string]any{"type": "disabled"}}
	case "gemini":
		if !strings.Contains(model, "gemini-2.5-flash") {
			effort = "low"
		}
	case "openai":
		switch {
		case is("gpt-3", "gpt-4"), strings.Contains(model, "chat"):
			// These refuse the field, or any effort but their own.
			return nil
		case model == "gpt-5", is("gpt-5-"):
			effort = "minimal"
		case is("o1", "o3", "o4", openai.GPT6Astra, openai.GPT6Dot1Sol):
			effort = "low"
		}
	}
	return map[string]any{"reasoning_effort": effort}
}

// merge lays over on base, table by table, and changes neither.
func merge(base, over map[string]any) map[string]any {
	out := make(map[string]any, len(base)+len(over))
	maps.Copy(out, base)
	for key, value := range over {
		below, _ := out[key].(map[string]any)
		if table, ok := value.(map[string]any); ok {
			value = merge(below, table)
		}
		out[key] = value
	}
	return out
}

// amender adds fields to a request body. The library drops a temperature of 0 and has no
// place for a provider's own fields.
type amender struct {
	client *http.Client
	fields map[string]any
}

func (a amender) Do(req *http.Request) (*http.Response, error) {
	var own map[string]json.RawMessage
	if err := json.NewDecoder(req.Body).Decode(&own); err != nil {
		return nil, fault.New(sluicev1.CodeInternalError, err)
	}
	// The library's fields win: no extra can replace the messages or turn streaming on.
	fields := merge(nil, a.fields)
	for key, value := range own {
		fields[key] = value
	}
	body, err := json.Marshal(fields)
	if err != nil {
		return nil, fault.New(sluicev1.CodeInternalError, err)
	}
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return a.client.Do(req)
}

package openai

import (
	"fmt"
	"hash/crc32"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/model/provider/history"
)

var azureDomains = []string{
	".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com", ".api.cognitive.microsoft.com",
	".openai.azure.us", ".cognitiveservices.azure.us", ".openai.azure.cn", ".cognitiveservices.azure.cn",
}

// isAzure tells Azure by its domains, and a gateway before it by the query that only Azure has.
func isAzure(u *url.URL) bool {
	host := strings.ToLower(u.Hostname())
	return u.Query().Has("api-version") ||
		slices.ContainsFunc(azureDomains, func(domain string) bool { return strings.HasSuffix(host, domain) })
}

// flavorOf tells the provider by its address. Any other is taken to be self-hosted.
func flavorOf(u *url.URL) string {
	switch host := strings.ToLower(u.Hostname()); {
	case host == "api.openai.com", strings.HasSuffix(host, ".api.openai.com"), isAzure(u):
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
func noReasoning(flavor, model string) object {
	is := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(model, prefix) })
	}
	effort := "none"
	switch flavor {
	case "vllm", "llamacpp":
		return object{"chat_template_kwargs": object{"enable_thinking": false}}
	case "openrouter":
		return object{"reasoning": object{"enabled": false}}
	case "anthropic":
		return object{"thinking": object{"type": "disabled"}}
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
		case is("o1", "o3", "o4", "gpt-6-astra", "gpt-6.1-sol"):
			effort = "low"
		}
	}
	return object{"reasoning_effort": effort}
}

var (
	// OpenAI takes 40 characters, and Anthropic no others than these.
	plainID   = regexp.MustCompile(`^[A-Za-z0-9_-]{1,40}$`)
	mistralID = regexp.MustCompile(`^[A-Za-z0-9]{9}$`)
	isMistral = regexp.MustCompile(`(?i)(mi|mini|magi|dev|code)stral|(mi|pi)xtral`)
)

// rules returns what the server asks of a conversation. Others get ids as they are, since some read them.
func (p *Provider) rules() history.Rules {
	switch {
	case p.endpoint.Hostname() == "api.mistral.ai", isMistral.MatchString(p.model.Model):
		return history.Rules{CallID: mistralID, AssistantAfterResults: true}
	case p.flavor == "openai", p.flavor == "anthropic":
		return history.Rules{CallID: plainID}
	}
	return history.Rules{}
}

// selfHosted reports whether the server is taken to be the project's own.
func (p *Provider) selfHosted() bool { return p.flavor == "vllm" || p.flavor == "llamacpp" }

// toolName returns a tool's name as the server takes it. Gemini's begin with a letter or an underscore.
func (p *Provider) toolName(name string) string {
	if p.flavor != "gemini" || strings.IndexAny(name, "-0123456789") != 0 {
		return name
	}
	return fmt.Sprintf("t%08x_%.54s", crc32.ChecksumIEEE([]byte(name)), name)
}

// Package openai is the provider for any server that speaks OpenAI's chat completions.
package openai

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/model/provider/remote"
	"github.com/sluice/sluice/internal/project/config"
)

// Provider calls one model.
type Provider struct {
	model    *config.Model
	endpoint *url.URL
	flavor   string
	server   *remote.Server
}

// New returns a provider. It is cheap: all providers share their connections.
func New(m *config.Model, baseURL, key string) (*Provider, error) {
	server, err := remote.New(m, baseURL, key)
	if err != nil {
		return nil, err
	}
	endpoint, _ := url.Parse(baseURL) // remote.New has parsed it
	// Azure's portal gives the whole address, with this path and a query.
	if !strings.HasSuffix(endpoint.Path, "/chat/completions") {
		endpoint = endpoint.JoinPath("chat/completions")
	}
	flavor := m.Flavor
	if flavor == "" || flavor == "auto" {
		flavor = flavorOf(endpoint)
	}
	server.Prepare = func(req *http.Request, _ []byte) error {
		// Azure takes a key in a header of its own, and an Entra token, which is a JWT, as a bearer token.
		if key != "" && isAzure(endpoint) && !strings.HasPrefix(key, "eyJ") {
			req.Header.Set("Api-Key", key)
		}
		return nil
	}
	return &Provider{model: m, endpoint: endpoint, flavor: flavor, server: server}, nil
}

// names has the flavors that the GenAI conventions know. Any other is "openai", after the protocol.
var names = map[string]string{
	"anthropic": "anthropic", "gemini": "gcp.gemini", "openrouter": "openrouter", "ollama": "ollama",
}

// Traits implements provider.Provider.
func (p *Provider) Traits() provider.Traits {
	template, _ := p.model.ProviderExtra["chat_template_kwargs"].(object)
	return provider.Traits{
		Name:                cmp.Or(names[p.flavor], "openai"),
		Address:             p.endpoint.String(),
		MayLeaveReasoningIn: p.selfHosted() && template["enable_thinking"] != false,
	}
}

// Chat implements provider.Provider.
func (p *Provider) Chat(ctx context.Context, req provider.Request) (provider.Reply, error) {
	return p.server.Chat(ctx, p.endpoint.String(), p.body(req), func(completion gjson.Result) provider.Reply {
		return p.newReader(req).completion(completion)
	})
}

// Stream implements provider.Provider.
func (p *Provider) Stream(ctx context.Context, req provider.Request, piece func(provider.Reply)) error {
	body := p.body(req)
	body.fields["stream"] = true
	body.fields["stream_options"] = object{"include_usage": true}
	return p.server.Read(ctx, p.endpoint.String(), body, func(events io.Reader) error {
		reader := p.newReader(req)
		// An answer that ran out of tokens has used the most, so its end waits for the usage, which comes later.
		var cut provider.Reply
		err := remote.Events(events, func(chunk gjson.Result) bool {
			switch r := reader.parse(chunk, "delta"); {
			case cut.Finished:
				cut.Usage = cmp.Or(r.Usage, cut.Usage)
			case errors.Is(r.Unfinished, provider.ErrOutOfTokens):
				cut = r
			default:
				piece(r)
			}
			return true
		})
		if cut.Finished {
			piece(cut)
			return nil
		}
		return err
	})
}

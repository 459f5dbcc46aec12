// Package anthropic is the provider for Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"context"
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
	endpoint string
	server   *remote.Server
}

// New returns a provider. It is cheap: all providers share their connections.
func New(m *config.Model, baseURL, key string) (*Provider, error) {
	baseURL = cmp.Or(baseURL, config.AnthropicURL)
	server, err := remote.New(m, baseURL, "")
	if err != nil {
		return nil, err
	}
	server.Prepare = func(req *http.Request, _ []byte) error {
		req.Header.Set("Anthropic-Version", "2023-06-01")
		if key != "" {
			req.Header.Set("X-Api-Key", key)
		}
		return nil
	}
	endpoint, _ := url.Parse(baseURL) // remote.New has parsed it
	// Anthropic's clients take the address without /v1, OpenAI's with it, and Azure's portal gives all of it.
	switch path := strings.TrimRight(endpoint.Path, "/"); {
	case strings.HasSuffix(path, "/v1/messages"):
	case strings.HasSuffix(path, "/v1"):
		endpoint = endpoint.JoinPath("messages")
	default:
		endpoint = endpoint.JoinPath("v1/messages")
	}
	return &Provider{model: m, endpoint: endpoint.String(), server: server}, nil
}

// Traits implements provider.Provider.
func (p *Provider) Traits() provider.Traits {
	return provider.Traits{Name: "anthropic", Address: p.endpoint}
}

// Chat implements provider.Provider.
func (p *Provider) Chat(ctx context.Context, req provider.Request) (provider.Reply, error) {
	body, err := p.body(req)
	if err != nil {
		return provider.Reply{}, err
	}
	return p.server.Chat(ctx, p.endpoint, body, func(message gjson.Result) provider.Reply {
		return parseMessage(req, message)
	})
}

// Stream implements provider.Provider.
func (p *Provider) Stream(ctx context.Context, req provider.Request, piece func(provider.Reply)) error {
	body, err := p.body(req)
	if err != nil {
		return err
	}
	body.stream = true
	return p.server.Read(ctx, p.endpoint, body, func(events io.Reader) error {
		s := stream{req: req, ignored: map[int64]bool{}}
		return remote.Events(events, func(event gjson.Result) bool {
			r := s.parse(event)
			piece(r)
			return !r.Finished && r.Unfinished == nil
		})
	})
}

// Package bedrock is the provider for Amazon Bedrock's Converse API. Of the AWS SDK it takes only the
// credential chain, the signer and the framing of events.
package bedrock

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/model/provider/remote"
	"github.com/sluice/sluice/internal/project/config"
)

// tokenVariable holds a Bedrock API key, which AWS's own clients prefer to the credential chain.
const tokenVariable = "AWS_BEARER_TOKEN_BEDROCK" //nolint:gosec // It is only the name.

// Provider calls one model.
type Provider struct {
	model *config.Model
	// base is the model's address, without the operation.
	base   *url.URL
	server *remote.Server
}

// New returns a provider. It is cheap: all providers share their connections and their credentials.
// An empty baseURL, region or key is left to AWS's settings.
func New(m *config.Model, baseURL, region, key string) (*Provider, error) {
	token := cmp.Or(key, strings.TrimSpace(os.Getenv(tokenVariable)))
	_, inHeaders := m.Headers["Authorization"]
	if inHeaders {
		token = ""
	}
	signs := token == "" && !inHeaders
	var account *account
	var err error
	if signs || baseURL == "" {
		if account, err = accountIn(region); err != nil {
			return nil, err
		}
		baseURL = cmp.Or(baseURL, account.endpoint)
	}
	server, err := remote.New(m, baseURL, token)
	if err != nil {
		return nil, err
	}
	server.Prepare = func(*http.Request, []byte) error { return nil }
	switch {
	case signs:
		server.Prepare, server.Credentials = account.sign, "the AWS credentials"
	case token != "" && key == "":
		server.Credentials = "the key in " + tokenVariable
	}
	base, _ := url.Parse(baseURL) // remote.New has parsed it
	// AWS's clients escape the colons of an id too, which url.PathEscape does not.
	id := strings.ReplaceAll(url.QueryEscape(m.Model), "+", "%20")
	return &Provider{model: m, base: base.JoinPath("model", id), server: server}, nil
}

// Traits implements provider.Provider.
func (p *Provider) Traits() provider.Traits {
	return provider.Traits{Name: "aws.bedrock", Address: p.base.String()}
}

// Chat implements provider.Provider.
func (p *Provider) Chat(ctx context.Context, req provider.Request) (provider.Reply, error) {
	body, err := p.body(req)
	if err != nil {
		return provider.Reply{}, err
	}
	return p.server.Chat(ctx, p.base.JoinPath("converse").String(), body, func(reply gjson.Result) provider.Reply {
		return parseReply(req, reply)
	})
}

// Stream implements provider.Provider.
func (p *Provider) Stream(ctx context.Context, req provider.Request, piece func(provider.Reply)) error {
	body, err := p.body(req)
	if err != nil {
		return err
	}
	return p.server.Read(ctx, p.base.JoinPath("converse-stream").String(), body, func(frames io.Reader) error {
		return readStream(req, frames, piece)
	})
}

// Package httpchild is the transport to children that are plain HTTP services.
package httpchild

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/base/upstream"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const maxRedirects = 5

var errMoved = fault.Detailed(sluicev1.CodeChildFailed, "The agent's target has changed since the call was approved.")

// Transport keeps nothing between calls.
type Transport struct{}

// Close implements child.Transport.
func (Transport) Close() {}

// Cancel implements child.Transport. A request leaves no task behind: it ends with its context.
func (Transport) Cancel(context.Context, *config.Agent, *meshv1.Address, string) error { return nil }

// Span implements child.Transport. It leaves out the URL, which holds arguments.
func (Transport) Span(agent *config.Agent) (operation, target string, _ []attribute.KeyValue) {
	return "execute_tool", agent.Alias, []attribute.KeyValue{
		semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(agent.Alias),
		semconv.HTTPRequestMethodKey.String(agent.Endpoint.Method),
	}
}

// Describe implements child.Transport. A service says nothing of itself, so this is what its target shows.
func (Transport) Describe(_ context.Context, agent *config.Agent) (child.Description, error) {
	endpoint, properties := agent.Endpoint, map[string]any{}
	for _, name := range endpoint.Arguments {
		properties[name] = map[string]any{"type": []string{"string", "number", "boolean"}}
	}
	return child.Description{
		Text: strings.TrimSpace(endpoint.Method + " " + endpoint.Path),
		InputSchema: plainjson.Of(map[string]any{
			"type": "object", "properties": properties, "required": append([]string{}, endpoint.Arguments...),
			"additionalProperties": true,
		}),
	}, nil
}

// Target implements child.Transport.
func (Transport) Target(_ context.Context, agent *config.Agent, _ *meshv1.Address) (string, error) {
	_, digest, err := locate(agent)
	return digest, err
}

// locate returns where an agent's calls go now, and the digest that an approval is bound to. That has
// the headers as they are written, so that a new key asks for no new approval.
func locate(agent *config.Agent) (template config.URLTemplate, digest string, err error) {
	template, err = agent.URLTemplate()
	if err != nil {
		return template, "", fault.Detailed(sluicev1.CodeInternalError, "The target of %q cannot be used: %v.",
			agent.Alias, err)
	}
	return template, child.StableID(agent.Endpoint.Method, template.Origin, template.Path, template.Query,
		fmt.Sprintf("%q", agent.Endpoint.Headers)), nil
}

// Ask implements child.Transport.
func (Transport) Ask(ctx context.Context, c *child.Call) (result *meshv1.Result, err error) {
	template, digest, err := locate(c.Agent)
	if err != nil {
		return nil, err
	}
	if c.Target != "" && c.Target != digest {
		return nil, errMoved
	}
	req, err := build(c.Agent.Endpoint.Method, template, c.Arguments())
	if err != nil {
		// Whoever wrote the arguments can mend them.
		result = c.ExplainedRefusal("invalid-arguments", "Nothing was sent: "+err.Error()+".", nil)
		result.Detail = "The arguments do not fit the target " + c.Agent.Endpoint.Path + ", so nothing was sent."
		return result, nil
	}
	client, err := clientFor(c, template.Origin)
	if err != nil {
		return nil, err
	}
	err = c.Retry(ctx, c.MayResend, func() error {
		r, err := send(c.Sending(ctx), client, req, c)
		if err == nil {
			result, err = r.result(c)
		}
		return err
	})
	return result, err
}

// acts reports whether a call may change something. One that was approved does, whatever its agent has become.
func acts(c *child.Call) bool { return !c.Agent.ReadOnly || c.Target != "" }

func clientFor(c *child.Call, origin string) (*http.Client, error) {
	token, err := upstream.Secret(c.Agent.TokenEnv)
	if err != nil {
		return nil, err
	}
	headers, err := c.Agent.Endpoint.Headers.Resolve()
	if err != nil {
		return nil, err
	}
	options := []upstream.Option{upstream.Passing(isRefusal)}
	if acts(c) {
		options = append(options, upstream.Once)
	}
	client, err := upstream.Client(origin, token, child.MaxReplyBytes, sluicev1.CodeChildFailed, options...)
	if err != nil {
		return nil, err
	}
	upstream.AddHeaders(client, headers)
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		// A redirect does not prove that nothing was done. And after a 301 or a 302, net/http would ask
		// again with GET and without the data.
		dropsData := next.Method != via[len(via)-1].Method && next.Response.StatusCode != http.StatusSeeOther
		if acts(c) || dropsData || len(via) > maxRedirects {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return client, nil
}

// send makes one try, and reads all of its reply.
func send(ctx context.Context, client *http.Client, r request, c *child.Call) (reply, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
	if err != nil {
		return reply{}, fault.Detailed(sluicev1.CodeInternalError, "The agent's target is not a valid URL.")
	}
	req.Header.Set("Accept", "application/json, text/*;q=0.9, */*;q=0.8")
	req.Header.Set("Idempotency-Key", c.MessageID)
	if c.Language != "" {
		req.Header.Set("Accept-Language", c.Language)
	}
	if r.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	res, err := client.Do(req)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		// The URL holds arguments, and perhaps a key.
		return reply{}, fault.Transport(withURL.Err)
	} else if err != nil {
		return reply{}, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	return reply{res.StatusCode, res.Header, body}, err
}

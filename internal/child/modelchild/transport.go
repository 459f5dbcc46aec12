// Package modelchild calls one of a project's models as a child, with a prompt and no tools.
package modelchild

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/model"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Transport has no state: package model keeps the connections.
type Transport struct{}

// Ask implements child.Transport. The model's client makes the tries.
func (Transport) Ask(ctx context.Context, call *child.Call) (*meshv1.Result, error) {
	client, err := model.New(call.Agent.Model)
	if err != nil {
		return nil, err
	}
	var out *model.Output
	if call.Write != nil {
		out = &model.Output{
			Hold: call.Hold, Write: func(text string) error { return call.Write(sluicev1.TextPart(text)) },
		}
	}
	call.Sent.Store(true)
	answer, err := client.Fit(ctx, func(room int) model.Request { return request(call, room) }, out)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(answer.Text) == "" {
		return nil, fault.New(sluicev1.CodeUpstreamUnavailable, errors.New("the model wrote nothing"))
	}
	parts := []*sluicev1.Part{sluicev1.TextPart(answer.Text)}
	return &meshv1.Result{Kind: meshv1.Result_KIND_COMPLETED, Parts: parts}, nil
}

// Describe implements child.Transport. The prompt says best what the child is for.
func (Transport) Describe(_ context.Context, agent *config.Agent) (child.Description, error) {
	first, _, _ := strings.Cut(agent.Prompt, "\n")
	return child.Description{Text: cmp.Or(first, "A language model.")}, nil
}

// Target implements child.Transport.
func (Transport) Target(_ context.Context, agent *config.Agent, _ *meshv1.Address) (string, error) {
	return child.StableID(agent.Target), nil
}

// Cancel implements child.Transport. A model has no task that could outlive its call.
func (Transport) Cancel(context.Context, *config.Agent, *meshv1.Address, string) error { return nil }

// Span implements child.Transport.
func (Transport) Span(agent *config.Agent) (operation, target string, attributes []attribute.KeyValue) {
	return "invoke_agent", agent.Alias, []attribute.KeyValue{
		semconv.GenAIOperationNameInvokeAgent, semconv.GenAIAgentName(agent.Alias),
	}
}

// Close implements child.Transport.
func (Transport) Close() {}

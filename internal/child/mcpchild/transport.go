// Package mcpchild is the transport to children that are tools of MCP servers.
package mcpchild

import (
	"context"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/internal/base/cache"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/telemetry"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/child/a2apart"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Transport keeps a session with each server between calls.
type Transport struct{ sessions cache.Map[*session] }

// New returns a transport, which must be closed.
func New() *Transport { return &Transport{} }

// Close ends the sessions, and the processes behind them.
func (t *Transport) Close() {
	for _, s := range t.sessions.Drain() {
		_ = s.Close()
	}
}

// Span implements child.Transport.
func (*Transport) Span(agent *config.Agent) (operation, target string, _ []attribute.KeyValue) {
	return "tools/call", agent.MCPTool, []attribute.KeyValue{
		semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(agent.MCPTool), semconv.McpMethodNameToolsCall,
	}
}

// Target implements child.Transport.
func (*Transport) Target(_ context.Context, agent *config.Agent, _ *meshv1.Address) (string, error) {
	words, err := expand(agent.MCPServer)
	return child.StableID(append([]string{agent.MCPTool}, words...)...), err
}

// Cancel implements child.Transport. A tool leaves no task behind: its call ends with its context.
func (*Transport) Cancel(context.Context, *config.Agent, *meshv1.Address, string) error { return nil }

// Describe implements child.Transport.
func (t *Transport) Describe(ctx context.Context, agent *config.Agent) (child.Description, error) {
	s, err := t.session(ctx, agent.MCPServer)
	if err != nil {
		return child.Description{}, err
	}
	l, err := s.list(ctx, agent.MCPTool)
	description, listed := l.tools[agent.MCPTool]
	if err == nil && !listed {
		err = fault.New(sluicev1.CodeChildFailed,
			fmt.Errorf("the MCP server %s has no tool %s", agent.MCPServer.Name, agent.MCPTool))
	}
	return description, err
}

// Ask implements child.Transport.
func (t *Transport) Ask(ctx context.Context, c *child.Call) (*meshv1.Result, error) {
	arguments := c.Arguments()
	if !gjson.ParseBytes(arguments).IsObject() {
		return nil, fault.New(sluicev1.CodeContractViolation,
			errors.New("the arguments of an MCP tool must be a JSON object"))
	}
	var answer *mcp.CallToolResult
	err := c.Retry(ctx, c.MayResend, func() error {
		s, err := t.session(ctx, c.Agent.MCPServer)
		if err != nil {
			return err
		}
		meta := c.Identity()
		meta["messageId"], meta["contextId"] = c.MessageID, c.ContextID
		if traced := telemetry.Context(trace.SpanFromContext(ctx)); traced != nil {
			meta["traceparent"] = traced.GetParent()
			if traced.GetState() != "" {
				meta["tracestate"] = traced.GetState()
			}
		}
		if c.Agent.MCPServer.URL == "" {
			c.Sent.Store(true)
		} else if err := s.prepare(ctx, c.Agent.MCPTool, c.AtMostOnce); err != nil {
			return err
		}
		answer, err = s.CallTool(c.Sending(ctx), &mcp.CallToolParams{
			Meta: meta, Name: c.Agent.MCPTool, Arguments: arguments,
		})
		if err != nil {
			return s.sort(ctx, err)
		}
		return nil
	})
	if refused, ok := errors.AsType[*jsonrpc.Error](err); ok && fault.Of(err).Code == sluicev1.CodeChildFailed {
		if refused.Code == jsonrpc.CodeInvalidParams {
			return c.ExplainedRefusal("", refused.Message, nil), nil
		}
		return c.Refusal("", refused.Message), nil
	} else if err != nil {
		return nil, err
	}
	c.ReportUsage(a2apart.Encode(answer.Meta[child.UsageKey]))
	parts := fromMCP(answer, c.WantsData)
	switch {
	case answer.NeedsInput():
		return c.Refusal("", "the tool asked for input, which only an A2A child can"), nil
	case answer.IsError:
		return c.ExplainedRefusal("", meshv1.Lines(parts), parts), nil
	}
	return &meshv1.Result{Kind: meshv1.Result_KIND_COMPLETED, Parts: parts}, nil
}

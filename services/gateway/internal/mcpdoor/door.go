// Package mcpdoor is the gateway's door for MCP clients. A user's call of a tool is a task of its own. An agent's
// call belongs to the task that the agent works on, and is passed to the caller that has it.
package mcpdoor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
	"github.com/sluice/sluice/services/gateway/internal/dialog"
)

const path = "/mcp"

// Serves reports whether a path is the door's.
func Serves(p string) bool { return strings.TrimSuffix(p, "/") == path }

// Door implements core.Door.
type Door struct {
	gateway *core.Gateway
	bus     *bus.Bus
}

// New returns the door.
func New(gateway *core.Gateway, b *bus.Bus) *Door { return &Door{gateway, b} }

// Extras implements core.Door.
func (*Door) Extras() core.Extras {
	return core.Extras{
		Headers: []string{"Mcp-Protocol-Version", "Mcp-Session-Id", "Mcp-Method", "Mcp-Name"}, ToolTokens: true,
	}
}

// ServePublic implements core.Door. Every request needs a token.
func (*Door) ServePublic(http.ResponseWriter, *http.Request, *config.Project, config.Gateway) (bool, *core.Refusal) {
	return false, nil
}

// Refuse implements core.Door.
func (*Door) Refuse(w http.ResponseWriter, _ *http.Request, refusal *core.Refusal) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refusal.Status)
	// Nobody is left to tell of an error.
	_ = json.NewEncoder(w).Encode(map[string]any{
		"jsonrpc": "2.0", "id": nil,
		"error": jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: refusal.Sentence},
	})
}

// Serve implements core.Door. Each request gets a server of its own, which has only the tools that it may call.
func (d *Door) Serve(w http.ResponseWriter, r *http.Request, call *core.Call, body []byte) {
	tools := call.Table.MCP.Tools
	if call.Access != nil {
		tools = call.Access.Tools
	}
	if len(tools) == 0 {
		call.Refuse(core.Refuse(http.StatusNotFound, "tool.no_tools"))
		return
	}
	// MCP has dropped batches, and one would count as a single request against the limits.
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		call.Refuse(core.Refuse(http.StatusBadRequest, "tool.batch"))
		return
	}
	server := mcp.NewServer(
		&mcp.Implementation{Name: call.Project.Orchestrator.ID, Version: call.Project.Digest[:12]},
		&mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: new(mcp.ToolCapabilities)}},
	)
	for _, tool := range tools {
		name, anything := config.ToolName(tool.Agent.Alias), json.RawMessage(`{"type":"object"}`)
		server.AddTool(&mcp.Tool{Name: name, InputSchema: anything}, d.handler(r.Context(), call, tool))
	}
	server.AddReceivingMiddleware(d.describing(call, tools))
	r.Body = io.NopCloser(bytes.NewReader(body))
	// The core has checked the host, the origin and the size.
	mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, DisableLocalhostProtection: true, MaxRequestBodyBytes: -1,
	}).ServeHTTP(w, r)
}

// handler takes the request's context, since the SDK's does not end when the client has gone.
func (d *Door) handler(ctx context.Context, call *core.Call, tool *config.Tool) mcp.ToolHandler {
	return func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		result, err := d.call(ctx, call, tool, req)
		if err == nil {
			return result, nil
		}
		if errors.Is(err, core.ErrTokenEnded) {
			err = core.Refuse(http.StatusUnauthorized, "gateway.token_ended")
		}
		if refusal, refused := errors.AsType[*core.Refusal](err); refused {
			call.Refuse(refusal)
			return nil, err
		}
		if known, ok := errors.AsType[*fault.Error](err); ok {
			err = known.Failure()
		}
		return failed(call, dialog.FailureOf(ctx, call, d.bus.Log, err)), nil
	}
}

func (d *Door) call(
	ctx context.Context, call *core.Call, tool *config.Tool, req *mcp.CallToolRequest,
) (result *mcp.CallToolResult, _ error) {
	if call.Access != nil {
		answer, err := call.CallTool(ctx, tool.Agent.Alias, req.Params.Arguments)
		return resultOf(call, answer), err
	}
	err := call.WhileTokenHolds(ctx, func(ctx context.Context) (err error) {
		result, err = (&request{call: call, tool: tool, mcp: req}).serve(ctx)
		return err
	})
	return result, err
}

func failed(call *core.Call, failure *sluicev1.Failure) *mcp.CallToolResult {
	result := &mcp.CallToolResult{IsError: true, Meta: meta(call, "error")}
	result.Meta["sluice/errorCode"] = failure.GetErrorCode()
	addText(result, failure.GetMessage())
	return result
}

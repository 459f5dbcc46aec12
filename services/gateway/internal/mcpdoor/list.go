package mcpdoor

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

// describeTimeout is a little more than a caller waits for a tool's server.
const describeTimeout = 4500 * time.Millisecond

// describing fills in a list of tools. Those that cannot be reached are left out, unless that is all of them.
func (d *Door) describing(call *core.Call, tools config.Tools) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, req)
			list, isList := result.(*mcp.ListToolsResult)
			if err != nil || !isList {
				return result, err
			}
			described := make([]*mcp.Tool, len(tools))
			var asking sync.WaitGroup
			for i, tool := range tools {
				asking.Go(func() { described[i] = d.describe(ctx, call.Project, tool.Agent) })
			}
			asking.Wait()
			list.Tools = slices.DeleteFunc(described, func(tool *mcp.Tool) bool { return tool == nil })
			list.NextCursor, list.CacheScope = "", "private"
			if len(list.Tools) == 0 {
				failure := call.Language.Failure(fault.New(sluicev1.CodeUpstreamUnavailable, nil).Failure())
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: failure.GetMessage()}
			}
			return list, nil
		}
	}
}

func (d *Door) describe(ctx context.Context, project *config.Project, agent *config.Agent) *mcp.Tool {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	req, reply := &meshv1.DescribeRequest{ConfigDigest: project.Digest, Alias: agent.Alias}, new(meshv1.DescribeReply)
	if err := d.bus.Ask(ctx, bus.DescribeTopic, req, reply); err != nil {
		d.bus.Log.Warn("no caller has described a tool", "agent", agent.Alias, "error", err)
	}
	if len(reply.GetSchema()) == 0 {
		return nil
	}
	tool := &mcp.Tool{
		Name: config.ToolName(agent.Alias), Description: reply.GetDescription(),
		InputSchema: json.RawMessage(reply.GetSchema()),
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: agent.ReadOnly},
	}
	if tool.Name != agent.Alias {
		tool.Title, tool.Description = agent.Alias, agent.Alias+". "+tool.Description
	}
	return tool
}

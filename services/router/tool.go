package router

import (
	"context"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/child/offered"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// callTool plans the one call of a task whose submit names a tool. No rule has a say in that.
func (s *Service) callTool(ctx context.Context, t *turnState, w *runner.Work) (turn.Stage, error) {
	tool, parts := t.project.Gateway.MCP.Tools.Get(t.env.GetTool()), t.request.GetParts()
	if tool == nil {
		return turn.Done, fault.Public(sluicev1.CodeInvalidRequest, "tool.unknown")
	}
	form, err := offered.Describe(ctx, s.children, t.project, t.contracts, tool)
	if err != nil && form.Arguments == nil && tool.Input == config.InputArguments {
		return turn.Done, err
	}
	var arguments []byte
	if len(parts) == 1 {
		arguments = parts[0].GetData()
	}
	call := form.Call(tool, arguments, t.env, t.project.Language(t.env))
	t.progress.Tool = tool.Agent.Alias
	t.plan(false, call)
	if call.GetResult() == nil {
		return turn.Call, nil
	}
	turn.FinishCalls(t.env)
	return w.Conclude(t.endWithTool(call).outcome), nil
}

// endWithTool is endWith for such a task. The tool's own error is its answer, and passes the output policy.
func (t *turnState) endWithTool(call *meshv1.Call) move {
	if !answered(call) {
		return t.endWith(call)
	}
	return answer(offered.Said(call, t.project.Language(t.env))...)
}

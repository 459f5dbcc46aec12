package router

import (
	"context"
	"slices"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/child/offered"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/internal/turn/pause"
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
	language := t.project.Language(t.env)
	said := offered.Said(t.project, call, language)
	if !call.Declined() && t.withholdsArguments(call) {
		said = append(slices.Clip(said), sluicev1.TextPart("\n"+language.Say("tool.withheld")))
	}
	return answer(said...)
}

// withholdsArguments reports whether the tool got a mask or a placeholder where its client had written a value.
// The client could not tell that from the result, in which a placeholder becomes the value again.
func (t *turnState) withholdsArguments(call *meshv1.Call) bool {
	agent, asked := t.project.Agents[call.GetAlias()], t.request.GetParts()
	if agent == nil || call.GetApproval() != nil {
		return false // No side effect is sent with either.
	}
	kept := func(placeholder string) bool {
		return !slices.Contains(agent.Reveal, guard.PlaceholderType(placeholder))
	}
	return pause.HasMaskedArgument(asked, t.project, agent.Alias) ||
		t.project.Tokenizes() && slices.ContainsFunc(guard.Placeholders(asked...), kept)
}

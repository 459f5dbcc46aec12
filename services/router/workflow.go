package router

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/model"
	"github.com/sluice/sluice/internal/project/extension"
	"github.com/sluice/sluice/internal/project/replay"
	"github.com/sluice/sluice/internal/project/rules"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/internal/turn/recall"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func (t *turnState) startWorkflow(rule *rules.Rule) move {
	t.progress.Workflow = &meshv1.Workflow{
		Name: rule.Workflow, Rule: rule.ID, Request: t.request, Roles: t.env.GetRoles(), Lines: true,
	}
	return move{replay: true}
}

// inWorkflow reports whether a workflow has the task, and has not handed it to the rules.
func (t *turnState) inWorkflow() bool { return t.progress.GetWorkflow() != nil && t.folded() == nil }

func (t *turnState) folded() *sluicev1.Message { return t.progress.GetWorkflow().GetInput() }

// advanceWorkflow adds to the workflow's record whatever has brought the turn here.
func (t *turnState) advanceWorkflow(why turn.Reason) (move, error) {
	replied, calls := why == turn.QuestionAnswered, t.env.GetCalls()
	if replied && slices.ContainsFunc(calls, asking) {
		return t.resume()
	}
	if replied {
		if err := t.stillConfigured(); err != nil {
			return move{}, err
		}
	}
	turn.FinishCalls(t.env)
	turn.LeavePauses(t.env)
	readOnly := func(call *meshv1.Call) bool {
		agent := t.project.Agents[call.GetAlias()]
		return agent != nil && agent.ReadOnly && call.GetApproval() == nil
	}
	if revision := t.progress.GetRevision(); revision != nil {
		t.progress.Revision = nil
		replay.Revise(t.env, "The answer fell short: "+revision.GetFeedback(), readOnly)
	} else if replied && !replay.Answered(t.progress.GetWorkflow(), t.request) {
		var question string
		for _, remark := range last(t.progress.GetRemarks(), 1) {
			question = meshv1.Lines(remark.GetParts())
		}
		replay.Revise(t.env, "Staff asked: "+question+"\nThe user answered: "+meshv1.Lines(t.request.GetParts()),
			readOnly)
	}
	return move{replay: true}, nil
}

// replay runs the workflow until it has to wait, or has returned.
func (s *Service) replay(ctx context.Context, t *turnState, w *runner.Work) (move, error) {
	name, project := t.progress.GetWorkflow().GetName(), t.project
	fn := project.Code.Workflows[name]
	if fn == nil {
		return move{}, extension.Missing("workflow", name)
	}
	stop, err := replay.Run(ctx, replay.Host{
		Env: t.env, History: t.history, Contracts: t.contracts, App: project.App, Recall: recall.Work,
		StateBytes: project.Limits.WorkflowStateBytes(), Timeout: project.Limits.WorkflowTimeout,
		WorkMemory:   project.Memory.Work != nil,
		HasAgent:     func(alias string) bool { return project.Agents[alias] != nil },
		HasGenerator: func(name string) bool { return project.Generators[name] != nil },
		Generate: func(ctx context.Context, name string, prompt replay.Prompt) (string, error) {
			return model.Generate(ctx, project, project.Generators[name], prompt, nil)
		},
		Routes: func(folded *sluicev1.Message) bool {
			in := t.input(nil)
			in.Folded = folded
			return project.Rules.Route(in) != nil || project.Orchestrator.DefaultProgram != ""
		},
		ReadFile: func(ctx context.Context, blob *sluicev1.Blob) ([]byte, error) {
			return s.blobs.Read(ctx, t.env.GetTenant(), blob)
		},
		Note: func(ctx context.Context) error {
			if err := w.Note(ctx); err != nil {
				return err
			}
			return w.Pass(runner.AfterStep)
		},
	}, extension.Replayable(fn))
	switch {
	case err != nil:
		return move{}, err
	case stop.Calls != nil:
		t.env.Calls, t.env.LastCall = stop.Calls, stop.Last
		return move{}, nil
	case stop.Question != nil:
		return move{
			outcome: &meshv1.Outcome{State: sluicev1.State_STATE_INPUT_REQUIRED, Parts: stop.Question.GetParts()},
		}, nil
	case stop.Input != nil:
		t.progress.Workflow.Input, t.progress.Rule = stop.Input, ""
		return t.start()
	case stop.Call != nil:
		return t.endWith(stop.Call), nil
	}
	return answer(stop.Answer.GetParts()...), nil
}

// useFoldedRequest has the controller take what a workflow folded for the user's message, until the
// user says something more.
func (t *turnState) useFoldedRequest() {
	userMessages := 0
	for _, remark := range t.progress.GetRemarks() {
		if remark.GetKind() == meshv1.Remark_KIND_USER {
			userMessages++
		}
	}
	if t.folded() != nil && userMessages == 1 {
		t.request = t.folded()
	}
}

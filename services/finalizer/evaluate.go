package finalizer

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// evaluate scores the delivered answer, and then the results of agents that have
// evaluators of their own. Each score is noted before the next is taken, which keeps a redelivery from
// taking it again. The last needs no note: the hand-over holds it.
func (t turnWork) evaluate(ctx context.Context) error {
	results := t.results()
	e := evaluation{t, len(t.Env.GetScores())}
	err := e.scoreAll(ctx, t.Project.Evaluators, nil, t.request(), t.Env.GetTask().GetArtifact().GetParts(), results)
	for _, call := range results {
		if agent := t.Project.Agents[call.GetAlias()]; agent != nil && err == nil {
			err = e.scoreAll(ctx, agent.Evaluators, call, call.GetInput().GetParts(), call.GetResult().GetParts(), nil)
		}
	}
	return err
}

// An evaluation is one attempt at the evaluate stage, which began with some scores stored.
type evaluation struct {
	turnWork
	stored int
}

// scoreAll runs evaluators in order, on a call's result or, without a call, on the answer.
func (t evaluation) scoreAll(
	ctx context.Context, evaluators []*config.Evaluator, call *meshv1.Call, request, answer []*sluicev1.Part,
	evidence []*meshv1.Call,
) error {
	if len(evaluators) == 0 {
		return nil
	}
	subject, err := t.subject(ctx, request, answer, evidence)
	if err != nil {
		return err
	}
	for _, evaluator := range evaluators {
		if slices.ContainsFunc(t.Env.GetScores(), func(s *meshv1.Score) bool {
			return !s.GetVerification() && s.GetEvaluator() == evaluator.ID && s.GetCallId() == call.GetId()
		}) {
			continue
		}
		if len(t.Env.GetScores()) > t.stored {
			if err := t.Note(ctx); err != nil {
				return err
			}
		}
		score := &meshv1.Score{Evaluator: evaluator.ID, Alias: call.GetAlias(), CallId: call.GetId()}
		if _, err := t.score(ctx, evaluator, subject, score); err != nil && score.GetErrorCode() == "" {
			return err
		}
	}
	return nil
}

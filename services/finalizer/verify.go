package finalizer

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/replay"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// verify releases an answer that scores well enough, and sends another back to the router
// while revisions are left.
func (t turnWork) verify(ctx context.Context, v *config.Verification, answer []*sluicev1.Part) (turn.Stage, error) {
	if t.Env.GetProgress().GetRevision() != nil {
		// It has come back unrevised, and a second score could pass it by chance.
		t.Env.Progress.Revision = nil
		return t.exhausted(v, answer)
	}
	if t.isFixed(answer) {
		return t.complete(answer), nil
	}
	subject, err := t.subject(ctx, t.request(), answer, t.results())
	if err != nil {
		return turn.Done, err
	}
	score := &meshv1.Score{Evaluator: v.Evaluator.ID, Verification: true}
	reason, err := t.score(ctx, v.Evaluator, subject, score)
	switch {
	case err != nil && (score.GetErrorCode() == "" || v.OnExhausted != config.ExhaustedDeliver):
		// An answer that could not be scored has not passed, and a revision would not help.
		return turn.Done, err
	case err != nil, score.GetValue() >= v.Threshold:
		return t.complete(answer), nil
	case int(t.Env.GetProgress().GetRevisions()) < v.MaxRevisions:
		return turn.SendBack(t.Env, answer, reason), nil
	}
	return t.exhausted(v, answer)
}

// isFixed reports whether an answer is, word for word, a gate's text or the sentence for a rejected call.
// No evidence supports such a sentence, and a revision would have a model answer in its place.
func (t turnWork) isFixed(answer []*sluicev1.Part) bool {
	if len(answer) != 1 || !answer[0].IsText() {
		return false
	}
	text, progress := answer[0].GetText(), t.Env.GetProgress()
	rule := t.Project.Rules.Get(cmp.Or(progress.GetResultRule(), progress.GetRule()))
	if rule != nil && rule.Gate.Responds(text) {
		return true
	}
	return slices.ContainsFunc(t.Env.TaskCalls(), func(call *meshv1.Call) bool {
		return call.Declined() && replay.NotApproved(call, t.Project.Language(t.Env)).GetText() == text
	})
}

// exhausted deals with an answer that has not passed and cannot be revised.
func (t turnWork) exhausted(v *config.Verification, answer []*sluicev1.Part) (turn.Stage, error) {
	switch v.OnExhausted {
	case config.ExhaustedDeliver:
		return t.complete(answer), nil
	case config.ExhaustedRespond:
		return t.complete([]*sluicev1.Part{sluicev1.TextPart(v.Text)}), nil
	}
	return turn.Done, fault.Public(sluicev1.CodeResponseGuardrailFailed, "error.unverified")
}

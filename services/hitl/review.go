package hitl

import (
	"cmp"
	"errors"
	"strings"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// holdForReview sets the outcome aside, where no event can come of it.
func (t turnWork) holdForReview() (turn.Stage, error) {
	draft := t.Env.GetOutcome()
	review := t.Project.ReviewOf(t.Env, draft.GetState() == sluicev1.State_STATE_INPUT_REQUIRED)
	if review == nil {
		return turn.Done, errors.New("the outcome needs no pause")
	}
	allowed := []string{pause.Approve, pause.Edit, pause.Reject, pause.RequestInput}
	if pause.Asking(t.Env.GetCalls()).GetResult().GetRelay() != nil {
		// A yes to a question of staff's own would go to the child's approval.
		allowed = []string{pause.Approve, pause.Edit, pause.Reject}
	}
	return turn.HoldForReview(t.Env, draft, t.open(&meshv1.Pause{
		Kind: meshv1.Pause_KIND_REVIEW, Staff: true, Role: review.Role, Digest: pause.Digest("draft", draft),
		Allowed: allowed,
	}, review.Timeout)), nil
}

// holdInput has staff review a call's input, which the question to the user would show. They
// cannot reword it, since the user has to see what will run.
func (t turnWork) holdInput(call *meshv1.Call, review *config.HumanReview) turn.Stage {
	input := &meshv1.Outcome{State: sluicev1.State_STATE_INPUT_REQUIRED, Parts: call.GetInput().GetParts()}
	return turn.HoldForReview(t.Env, input, t.open(&meshv1.Pause{
		Kind: meshv1.Pause_KIND_REVIEW, Staff: true, Role: review.Role, Allowed: []string{pause.Approve, pause.Reject},
		CallId: call.GetId(), Tool: call.GetAlias(), Digest: call.GetApproval().GetDigest(),
	}, review.Timeout))
}

// takeReview makes an outcome of the draft and the decision. The output policy still follows.
func (t turnWork) takeReview(d *meshv1.Decision) (turn.Stage, error) {
	env, draft, text := t.Env, t.Env.GetUnderReview(), d.GetText()
	if strings.TrimSpace(text) == "" {
		text = ""
	}
	outcome := &meshv1.Outcome{State: draft.GetState(), Parts: draft.GetParts(), Review: pause.Reviewed(d)}
	switch d.GetAction() {
	case pause.Approve, pause.Edit:
		if text != "" {
			outcome.Parts = meshv1.WithText(draft.GetParts(), text)
		}
	case pause.Reject:
		outcome.State, outcome.DiscardMemory = sluicev1.State_STATE_COMPLETED, true
		outcome.Parts = textParts(cmp.Or(text, t.Project.Language(env).Say("task.answer_rejected")))
	case pause.RequestInput:
		outcome.State, outcome.Parts = sluicev1.State_STATE_INPUT_REQUIRED, textParts(text)
		progress := env.GetProgress()
		progress.ReviewAnswer = true
		progress.Remarks = append(progress.Remarks, &meshv1.Remark{
			Kind: meshv1.Remark_KIND_QUESTION, Parts: outcome.GetParts(), AfterCalls: uint32(len(progress.GetDone())),
		})
	default:
		return turn.Done, fault.New(sluicev1.CodeInternalError, errors.New("the decision is not one of a review"))
	}
	if outcome.GetState() == sluicev1.State_STATE_INPUT_REQUIRED {
		turn.Ask(env, t.question())
	}
	return turn.EndReview(env, outcome), nil
}

package turn

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/base/meshv1"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Ask makes the outcome's question the pause that the task will wait in.
func Ask(env *meshv1.Envelope, question *meshv1.Pause) { env.Pauses = []*meshv1.Pause{question} }

// Wait ends the turn in the pauses. Release words them for the user.
func Wait(env *meshv1.Envelope, pauses ...*meshv1.Pause) Stage {
	env.Pauses = pauses
	env.Outcome = &meshv1.Outcome{State: sluicev1.State_STATE_INPUT_REQUIRED}
	return Release
}

// HoldForReview sets a draft aside, where no event can come of it, and waits for staff.
func HoldForReview(env *meshv1.Envelope, draft *meshv1.Outcome, review *meshv1.Pause) Stage {
	env.UnderReview = draft
	return Wait(env, review)
}

// EndReview puts what staff have made of the draft in its place. The output policy still follows.
// The outcome is nil if they have passed a call's input, which goes on to its approval.
func EndReview(env *meshv1.Envelope, outcome *meshv1.Outcome) Stage {
	env.UnderReview = nil
	env.Outcome = outcome
	if outcome == nil {
		return Route
	}
	return Release
}

// LeavePause takes one pause off those that the task waits in.
func LeavePause(env *meshv1.Envelope, p *meshv1.Pause) {
	env.Pauses = slices.DeleteFunc(env.Pauses, func(other *meshv1.Pause) bool { return other == p })
}

// LeavePauses has the task wait for nothing.
func LeavePauses(env *meshv1.Envelope) {
	env.Pauses = nil
	env.UnderReview = nil
}

// TakeAnswer makes the user's answer to a question the request. The pause stays until the router
// has seen it, since the router knows who asked.
func TakeAnswer(env *meshv1.Envelope) Stage {
	env.PausedRequest = nil
	return Route
}

// TakeDecision sets aside the message that decided a pause. The task goes on to next with the
// request that it began with, and not with "yes".
func TakeDecision(env *meshv1.Envelope, next Stage) Stage {
	said, asked := env.GetRequest(), env.GetPausedRequest()
	env.Reply = &sluicev1.Message{Parts: said.GetParts()}
	env.Request = &sluicev1.Message{
		MessageId: said.GetMessageId(), Parts: asked.GetParts(), Metadata: asked.GetMetadata(),
	}
	env.PausedRequest = nil
	env.Decided = next == Route
	return next
}

// TakeRelayed is TakeDecision for a message that answers a child's pause. As after any other question, the
// pause stays until the router has seen it.
func TakeRelayed(env *meshv1.Envelope) Stage {
	next := TakeDecision(env, Route)
	env.Decided = false
	return next
}

// RepeatStatus has the turn change nothing, and only tell the user again how the task stands.
func RepeatStatus(env *meshv1.Envelope) { env.Outcome = Refused(nil) }

// WithdrawExpiry keeps an expiry from saying that a call did not run, where a restore leaves that
// in doubt. The turn asks staff instead.
func WithdrawExpiry(env *meshv1.Envelope) {
	env.Cause = meshv1.Envelope_CAUSE_RESTORE
	env.Outcome = nil
}

// Checkpoint returns what outlives a turn that ends in a pause. LoadCheckpoint is its inverse.
func Checkpoint(env *meshv1.Envelope) *meshv1.Checkpoint {
	return &meshv1.Checkpoint{
		Pauses:      env.GetPauses(),
		Progress:    env.GetProgress(),
		Calls:       env.GetCalls(),
		LastCall:    env.GetLastCall(),
		Request:     cmp.Or(env.GetPausedRequest(), env.GetRequest()),
		Roles:       env.GetRoles(),
		UnderReview: env.GetUnderReview(),
		Trace:       env.GetTrace(),
		First:       env.GetFirst(),
		Language:    env.GetLanguage(),
		SharedUser:  env.GetSharedUser(),

		ResentHistory: resentHistory(env),
		// What follows a question depends on the reply, whose sender judges it anew.
		MayRepeat: env.GetMayRepeat() && !slices.ContainsFunc(env.GetPauses(), func(p *meshv1.Pause) bool {
			return p.GetKind() == meshv1.Pause_KIND_QUESTION
		}),
	}
}

// LoadCheckpoint gives a turn what its task's pause has kept, or nothing for a nil checkpoint.
// A message that was accepted keeps its own roles, and one that names a language keeps that.
func LoadCheckpoint(env *meshv1.Envelope, checkpoint *meshv1.Checkpoint) {
	env.Pauses = checkpoint.GetPauses()
	env.Progress = checkpoint.GetProgress()
	env.Calls = checkpoint.GetCalls()
	env.LastCall = checkpoint.GetLastCall()
	env.PausedRequest = checkpoint.GetRequest()
	env.UnderReview = checkpoint.GetUnderReview()
	env.Trace = cmp.Or(checkpoint.GetTrace(), env.GetTrace())
	env.First = checkpoint.GetFirst()
	env.MayRepeat = env.GetMayRepeat() || checkpoint.GetMayRepeat()
	env.SharedUser = env.GetSharedUser() || checkpoint.GetSharedUser()
	if !env.GetLanguageNamed() {
		env.Language = cmp.Or(checkpoint.GetLanguage(), env.GetLanguage())
	}
	TakeResentHistory(env, checkpoint.GetResentHistory())
	if env.GetCause() != meshv1.Envelope_CAUSE_MESSAGE || env.GetOutcome().GetRefused() {
		env.Roles = checkpoint.GetRoles()
	}
}

// LoadClosed gives a stranded turn what it had at a close that the store has lost.
func LoadClosed(env, closed *meshv1.Envelope) {
	LoadCheckpoint(env, Checkpoint(closed))
	env.Request = cmp.Or(closed.GetReply(), closed.GetRequest())
}

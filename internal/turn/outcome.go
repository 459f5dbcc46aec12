package turn

import (
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn/explain"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Failed returns the outcome of a turn that fails.
func Failed(failure *sluicev1.Failure) *meshv1.Outcome {
	return &meshv1.Outcome{State: sluicev1.State_STATE_FAILED, Failure: failure}
}

// Refused returns the outcome of a turn whose message is not accepted.
func Refused(failure *sluicev1.Failure) *meshv1.Outcome {
	return &meshv1.Outcome{State: sluicev1.State_STATE_FAILED, Failure: failure, Refused: true}
}

// Canceled returns the outcome of a turn that is canceled.
func Canceled() *meshv1.Outcome { return &meshv1.Outcome{State: sluicev1.State_STATE_CANCELED} }

// Checks says what the project has a turn's words go through before the output policy.
type Checks struct{ Finalizer, Review bool }

// Conclude sets the turn's outcome, and returns the next stage on its way out. A question first
// becomes a pause. Then come the finalizer, staff review and the output policy.
func Conclude(env *meshv1.Envelope, at Stage, outcome *meshv1.Outcome, checks Checks) Stage {
	env.Outcome = outcome
	question := outcome.GetState() == sluicev1.State_STATE_INPUT_REQUIRED
	switch {
	case !question && outcome.GetState() != sluicev1.State_STATE_COMPLETED:
		return Release
	case question && len(env.GetPauses()) == 0:
		return Pause
	}
	return checks.next(at)
}

func (c Checks) next(at Stage) Stage {
	switch {
	case c.Finalizer && at != Finalize:
		return Finalize
	case c.Review:
		return Pause
	}
	return Release
}

// AllowStream reports whether an answer from this stage goes straight to the output policy.
func (c Checks) AllowStream(at Stage) bool { return c.next(at) == Release }

// Reword puts the finalizer's words in the place of the outcome's.
func Reword(env *meshv1.Envelope, parts []*sluicev1.Part) { env.Outcome.Parts = parts }

// SendBack takes back an answer that has not passed verification, and has the router get another.
func SendBack(env *meshv1.Envelope, draft []*sluicev1.Part, feedback string) Stage {
	env.Outcome = nil
	env.Progress.Revisions++
	env.Progress.Revision = &meshv1.Revision{Draft: draft, Feedback: feedback}
	FinishCalls(env)
	return Route
}

// End replaces whatever the turn was about to do by an outcome without content, and returns the
// stage that tells the user. After a refusal, nothing of the message is left but its id.
func End(env *meshv1.Envelope, outcome *meshv1.Outcome) Stage {
	env.Outcome = outcome
	env.Beginning = false
	env.Emission = nil
	env.Streaming = false
	dropHistory(env, len(env.GetPauses()) > 0)
	if !outcome.GetRefused() {
		return Release
	}
	env.State = nil
	env.Request = &sluicev1.Message{MessageId: env.GetRequest().GetMessageId()}
	// A refused reply leaves its pause standing, with the calls that it waits on.
	if len(env.GetPauses()) == 0 {
		env.Explanation = explain.Turn(env)
		env.Calls = nil
		env.Progress = nil
	}
	return Release
}

// Refuse ends a turn that is not open yet, and returns the stage that opens it for its failure.
func Refuse(env *meshv1.Envelope, outcome *meshv1.Outcome) Stage {
	outcome.Refused = true
	env.AwaitedVerdict = ""
	End(env, outcome)
	return Open
}

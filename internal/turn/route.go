package turn

import (
	"slices"

	"github.com/sluice/sluice/internal/base/meshv1"
)

// Reason is why a turn has come to the route stage.
type Reason int

// The reasons. If an envelope shows several, the first of them holds.
const (
	// CallsDecided means that a person has decided on calls, whose route may be gone since.
	CallsDecided Reason = iota
	// QuestionAnswered means that the request is the user's answer to a question.
	QuestionAnswered
	// AnswerSentBack means that verification wants another answer.
	AnswerSentBack
	// AnswerHeld means that a note to the user has gone out, and the controller's answer comes next.
	AnswerHeld
	// CallsHeld means that a note to the user has gone out, and the calls that were planned with it come next.
	CallsHeld
	// CallsFinished means that each call of the step has a result.
	CallsFinished
	// BuiltInFinished means that the controller's last step called only a built-in tool.
	BuiltInFinished
	// NewRequest means that nothing has been done for the request yet.
	NewRequest
)

// WhyAtRoute reads the reason from the envelope. No field holds it, because envelopes that earlier
// releases stored would lack one.
func WhyAtRoute(env *meshv1.Envelope) Reason {
	progress := env.GetProgress()
	switch {
	case env.GetDecided():
		return CallsDecided
	case len(env.GetPauses()) > 0:
		return QuestionAnswered
	case progress.GetRevision() != nil:
		return AnswerSentBack
	case progress.GetController().GetHeld():
		return AnswerHeld
	case slices.ContainsFunc(env.GetCalls(), func(c *meshv1.Call) bool { return c.GetResult() == nil }):
		return CallsHeld
	case len(env.GetCalls()) > 0:
		return CallsFinished
	case progress.GetController() != nil:
		return BuiltInFinished
	}
	return NewRequest
}

// PassDecided says that the router has seen the decided calls, and returns the stage that makes them.
func PassDecided(env *meshv1.Envelope) Stage {
	env.Decided = false
	return Call
}

// FinishCalls moves the step's calls to those that the task has made.
func FinishCalls(env *meshv1.Envelope) {
	env.Progress.Done = append(env.Progress.Done, env.GetCalls()...)
	env.Calls = nil
	env.LastCall = false
}

// CollectToolCalls takes the calls that an agent has asked for out of the step once they are over, and
// keeps them with the call to that agent. The router so sees only the calls that it has planned.
func CollectToolCalls(env *meshv1.Envelope) {
	var open []*meshv1.Call
	for _, call := range env.GetCalls() {
		parent := env.ParentOf(call)
		if parent == nil || call.GetResult() == nil || call.GetResult().GetKind() == meshv1.Result_KIND_INPUT_REQUIRED {
			open = append(open, call)
		} else {
			parent.Made = append(parent.Made, call)
		}
	}
	env.Calls = open
}

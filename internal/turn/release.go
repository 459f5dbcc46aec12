package turn

import (
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/turn/explain"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// StartStream says that the answer is being written to a draft, and returns the stage that reads it.
func StartStream(env *meshv1.Envelope) Stage {
	env.Streaming = true
	env.Outcome = nil
	return Release
}

// MarkTentative says, before StartStream, that the draft may turn out not to be the answer. Of an emission
// it says that the turn can go on without it.
func MarkTentative(env *meshv1.Envelope) { env.Tentative = true }

// AbandonStream undoes StartStream, if the turn could not be handed on.
func AbandonStream(env *meshv1.Envelope) { env.Streaming = false }

// BreakStream gives the draft's last frame the failure of its producer.
func BreakStream(env *meshv1.Envelope, outcome *meshv1.Outcome) { env.Outcome = outcome }

// MergeDraftEnd adopts what the producer did after it had handed the turn on.
func MergeDraftEnd(env, end *meshv1.Envelope) {
	env.Outcome = end.GetOutcome()
	env.Progress = end.GetProgress()
	env.Calls = end.GetCalls()
	env.LastCall = end.GetLastCall()
	env.TurnToolCalls = end.GetTurnToolCalls()
	env.Checks = end.GetChecks()
	// The producer seals what it has used. Any other charge is the envelope's own, which may be its own end.
	for _, charge := range end.GetCharges() {
		if charge.GetId() != "" {
			env.Charges = usage.Merge(env.GetCharges(), charge)
		}
	}
}

// AfterRelease returns where a turn goes on that release has not ended. emitted says that what it
// published was a note to the user, after which the router goes on whatever the outcome is.
func AfterRelease(env *meshv1.Envelope, emitted bool) Stage {
	env.Emission = nil
	env.Streaming = false
	if emitted || env.GetTentative() {
		env.Outcome = nil
	}
	env.Tentative = false
	if env.GetOutcome().GetState() == sluicev1.State_STATE_INPUT_REQUIRED {
		return Pause
	}
	return Route
}

// PrepareClose is for a turn whose last event is out. It leaves no unverified content in the
// envelope but what a pause needs. With keepResults, a completed task's calls stay too, for memory
// or an evaluator. So they do for a workflow that close will replay.
func PrepareClose(env *meshv1.Envelope, keepResults bool) Stage {
	state, outcome := env.GetTask().GetStatus().GetState(), env.GetOutcome()
	env.Outcome = &meshv1.Outcome{
		State: state, Refused: outcome.GetRefused(), DiscardMemory: outcome.GetDiscardMemory(),
		Detail: outcome.GetDetail(),
	}
	env.Emission = nil
	env.Streaming = false
	dropHistory(env, !state.Terminal())
	env.Explanation = explain.Turn(env)
	env.Summary = ""
	env.Memories = nil
	env.Settlements = env.Settle(state.Terminal())
	keepResults = keepResults || env.GetProgress().GetWorkflow().GetAfterAnswer()
	if state.Terminal() && (!keepResults || state != sluicev1.State_STATE_COMPLETED) {
		env.Calls = leftOpen(env.GetCalls())
		env.Progress = nil
	}
	return Close
}

// AfterEvaluate returns the stage that stores the evaluators' scores, if there are any.
func AfterEvaluate(env *meshv1.Envelope) Stage {
	env.Evaluated = len(explain.Evaluations(env)) > 0
	if env.GetEvaluated() {
		return Reflect
	}
	return Done
}

// leftOpen returns the calls whose children are to be dismissed, without their content.
func leftOpen(calls []*meshv1.Call) (open []*meshv1.Call) {
	for _, call := range calls {
		if call.LeftOpen() {
			open = append(open, &meshv1.Call{
				Id: call.GetId(), Alias: call.GetAlias(), ChildTaskId: call.GetChildTaskId(), Address: call.AskedFrom(),
			})
		}
	}
	return open
}

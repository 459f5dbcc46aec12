package guardout

import (
	"slices"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/say"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// listSideEffects adds to the status of a failed or canceled task what it has done. A request
// whose outcome nobody knows is not one to retry.
func listSideEffects(status *sluicev1.Status, env *meshv1.Envelope) {
	status.SideEffects = sideEffects(env)
	failure := status.GetFailure()
	if failure.GetRetryable() && slices.ContainsFunc(status.SideEffects, (*sluicev1.SideEffect).GetUnknown) {
		status.Failure = &sluicev1.Failure{ErrorCode: failure.GetErrorCode(), Message: say.English("task.may_have_run")}
	}
}

// sideEffects lists the task's approved calls that were sent, and any other claimed call
// whose outcome is unknown.
func sideEffects(env *meshv1.Envelope) (effects []*sluicev1.SideEffect) {
	// A call that asked a question appears once more for each reply. Its last outcome is the one to report.
	listed, retries := map[string]*sluicev1.SideEffect{}, map[string]uint32{}
	for _, call := range env.TaskCalls() {
		id, outcome := call.GetId(), call.GetClaim().GetOutcome()
		// Staff had it sent again, and the attempt before may have run all the same.
		for ; retries[id] < call.GetRetries(); retries[id]++ {
			effects = append(effects, &sluicev1.SideEffect{Tool: call.GetAlias(), Unknown: true})
		}
		unknown := call.UnderWay() || outcome == meshv1.Claim_OUTCOME_UNKNOWN
		sent := call.GetClaim() != nil && outcome != meshv1.Claim_OUTCOME_NOT_RUN
		if !sent || call.GetApproval() == nil && !unknown {
			continue
		}
		if listed[id] == nil {
			listed[id] = &sluicev1.SideEffect{Tool: call.GetAlias()}
			effects = append(effects, listed[id])
		}
		listed[id].Unknown, listed[id].Refused = unknown, outcome == meshv1.Claim_OUTCOME_REFUSED
	}
	return effects
}

// toolOutcome says what the answer is of a task that only calls a tool.
func toolOutcome(env *meshv1.Envelope) sluicev1.ToolOutcome {
	calls := env.TaskCalls()
	switch {
	case env.GetProgress().GetTool() == "" || len(calls) == 0:
		return sluicev1.ToolOutcome_TOOL_OUTCOME_UNSPECIFIED
	case env.GetOutcome().GetDiscardMemory():
		// Staff have withheld the result.
		return sluicev1.ToolOutcome_TOOL_OUTCOME_ERROR
	}
	return calls[len(calls)-1].ToolOutcome()
}

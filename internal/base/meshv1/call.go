// Package meshv1 has the messages that the services pass each other and store, generated
// from proto/sluice/mesh/v1. Applications never see them. They are versioned because a
// later release has to read what an earlier one stored.
package meshv1

import (
	"cmp"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// MaxCalls is how many calls one step may have.
const MaxCalls = 16

// UnderWay reports whether the call has been claimed and nothing is known of it yet.
func (c *Call) UnderWay() bool {
	return c.GetClaim() != nil && c.GetClaim().GetOutcome() == Claim_OUTCOME_UNSPECIFIED
}

// Declined reports whether the call did not run because it was rejected, or because the user
// responded instead. Its result's parts are then the approver's words: never an answer or evidence.
func (c *Call) Declined() bool { return c.GetResult().GetKind() == Result_KIND_REJECTED }

// ApprovedUnderWay is UnderWay for a call that nothing may interrupt.
func (c *Call) ApprovedUnderWay() bool { return c.UnderWay() && c.GetApproval() != nil }

// LeftOpen reports whether the child has a task for this call that is not known to have
// ended, and that may be canceled: an approved call that was sent is never interrupted.
func (c *Call) LeftOpen() bool {
	interruptible := c.GetClaim() == nil || c.GetApproval() == nil
	return c.GetChildTaskId() != "" &&
		(c.GetResult().GetKind() == Result_KIND_INPUT_REQUIRED || c.GetResult() == nil && interruptible)
}

// AskedFrom returns where the child was when it asked a question, or nil if it has not asked.
func (c *Call) AskedFrom() *Address { return cmp.Or(c.GetResult().GetAddress(), c.GetAddress()) }

// ToolOutcome says what a finished call's result is to whoever asked for it over MCP.
func (c *Call) ToolOutcome() sluicev1.ToolOutcome {
	switch kind := c.GetResult().GetKind(); {
	case c.Declined():
		return sluicev1.ToolOutcome_TOOL_OUTCOME_REJECTED
	case kind != Result_KIND_COMPLETED && kind != Result_KIND_INPUT_REQUIRED:
		return sluicev1.ToolOutcome_TOOL_OUTCOME_ERROR
	case c.GetApproval().GetProposed() != "":
		return sluicev1.ToolOutcome_TOOL_OUTCOME_EDITED
	}
	return sluicev1.ToolOutcome_TOOL_OUTCOME_RESULT
}

package client

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Approval is a side-effecting call that waits for a decision. Its content has passed the
// output policy, so it may show masks where the call has values.
type Approval struct {
	ID   string `json:"approvalId"`
	Tool string `json:"tool"`
	// Question is what to ask the user, in their language.
	Question string `json:"question"`
	// Input is the call's arguments. For a call without any, it is all that the call sends.
	Input json.RawMessage `json:"input"`
	// Text, Files and Metadata are sent beside the arguments. The last two are JSON lists.
	Text     string          `json:"text"`
	Files    json.RawMessage `json:"files"`
	Metadata json.RawMessage `json:"metadata"`
	// Repeat says that the task has already made, or is about to make, an identical call.
	Repeat bool `json:"repeat"`
	// Approver is "user" or "staff".
	Approver string `json:"approver"`
	// Allowed lists the actions that the task's owner may take: none, if staff decide.
	Allowed   []string  `json:"allowed"`
	ExpiresAt time.Time `json:"expiresAt"`
	// Under a policy with tiers, this is the Step-th of Steps approvers. Otherwise both are 0.
	Step  int `json:"step"`
	Steps int `json:"steps"`
	// Relayed is set if the agent Tool is itself a Sluice, and this approval is its own.
	Relayed *Relayed `json:"relayed"`
}

// Relayed is what a child says of its own approval.
type Relayed struct {
	// Tool is the child's name for what it wants to call.
	Tool string `json:"tool"`
}

// Approvals returns the approvals that a status asks for. It is empty unless the task is paused.
func Approvals(status *sluicev1.Status) []Approval {
	var request struct{ Approvals []Approval }
	if json.Unmarshal(notice(status, subjects.ApprovalRequest).GetData(), &request) != nil {
		return nil
	}
	return request.Approvals
}

// WaitsForStaff reports whether a task is paused with nothing for its owner to answer.
// [Client.Follow] then shows how it goes on.
func WaitsForStaff(status *sluicev1.Status) bool {
	approvals := Approvals(status)
	return !slices.ContainsFunc(approvals, func(a Approval) bool { return len(a.Allowed) > 0 }) &&
		(len(approvals) > 0 || notice(status, subjects.ReviewRequest) != nil ||
			notice(status, subjects.UnknownOutcome) != nil)
}

func notice(status *sluicev1.Status, schema string) *sluicev1.Part {
	for _, part := range status.GetParts() {
		if status.GetState() == sluicev1.State_STATE_INPUT_REQUIRED && part.Schema() == schema {
			return part
		}
	}
	return nil
}

// Decision is the owner's answer to one approval.
type Decision struct {
	ApprovalID string `json:"approvalId"`
	// Action is "approve", "edit", "reject" or "respond".
	Action string `json:"action"`
	// Arguments, for an edit, is a JSON object of those that change.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Reason is for a rejection.
	Reason string `json:"reason,omitempty"`
	// Text, for respond, is what the user says instead of deciding. It is never the tool's result.
	Text string `json:"text,omitempty"`
}

// DecisionPart returns the part that answers some or all of a task's approvals. Send it
// with [Client.Reply].
func DecisionPart(decisions ...Decision) (*sluicev1.Part, error) {
	if len(decisions) == 0 {
		return nil, invalid("There is no decision.")
	}
	data, err := json.Marshal(map[string]any{"schema": subjects.ApprovalDecision, "decisions": decisions})
	if err != nil {
		return nil, invalid("The arguments of an edit are not JSON.")
	}
	return sluicev1.DataPart(data), nil
}

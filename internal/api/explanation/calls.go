package explanation

import (
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func callsOf(e *meshv1.Explanation, record *meshv1.TaskRecord) []staffapi.Call {
	state, _ := store.Standing(record)
	calls := []staffapi.Call{}
	for _, c := range e.GetCalls() {
		started, ended := c.GetTiming().GetStarted(), c.GetTiming().GetEnded()
		if ended == nil {
			ended = endOfTurn(e, started)
		}
		calls = append(calls, staffapi.Call{
			ID: c.GetId(), Tool: c.GetAlias(), Parent: c.GetParent(), Outcome: outcomeOf(c, state),
			Started: timeOf(started), Seconds: secondsOf(started, ended),
			ErrorCode: c.GetErrorCode(), Detail: c.GetDetail(),
			Approval: wordOf(c.GetApproval()), Edited: c.GetEdited(), Tier: c.GetTier(), Approvers: c.GetApprovers(),
			Advice: wordOf(c.GetAdvice()), Effect: wordOf(c.GetEffect()), Retries: c.GetRetries(),
		})
	}
	return calls
}

// wordOf returns "" for an unspecified value.
func wordOf[Enum interface {
	~int32
	String() string
}](value Enum) string {
	if value == 0 {
		return ""
	}
	return meshv1.Word(value)
}

// endOfTurn returns when the turn ended that was running at a moment, or nil.
func endOfTurn(e *meshv1.Explanation, moment *timestamppb.Timestamp) *timestamppb.Timestamp {
	for _, t := range e.GetTurns() {
		if t.GetEnded().AsTime().After(moment.AsTime()) {
			return t.GetEnded()
		}
	}
	return nil
}

// outcomeOf returns the kind of a call's result, or else why it has none in a task of this state.
func outcomeOf(c *meshv1.ExplainedCall, task sluicev1.State) string {
	// Only an approved call is sure to have its start stored before it is sent.
	unsent := c.GetTiming() == nil && c.GetApproval() != meshv1.Approval_STATE_UNSPECIFIED
	switch {
	case c.GetResult() != meshv1.Result_KIND_UNSPECIFIED:
		return meshv1.Word(c.GetResult())
	case c.GetEffect() == meshv1.Claim_OUTCOME_UNKNOWN:
		return "unknown"
	case !unsent && task == sluicev1.State_STATE_WORKING:
		return "running"
	case !task.Terminal():
		return "waiting"
	case unsent:
		return "not_sent"
	}
	return "interrupted"
}

// pausesOf reads a task's pauses from its records, which are oldest first.
func pausesOf(records []staffapi.Record, record *meshv1.TaskRecord) []staffapi.TaskPause {
	pauses := []staffapi.TaskPause{}
	for _, r := range records {
		if r.Kind == meshv1.AuditPause {
			p := staffapi.TaskPause{ID: r.PauseID, Kind: r.Place, Tool: r.Rule, CreatedAt: r.Time, State: "closed"}
			if pause.Find(record.GetCheckpoint().GetPauses(), p.ID) != nil {
				p.State = "pending"
			}
			pauses = append(pauses, p)
		}
	}
	settled := map[string]string{
		meshv1.AuditDecision: "decided", meshv1.AuditExpiry: "expired", meshv1.AuditCancel: "canceled",
	}
	for _, r := range records {
		i := slices.IndexFunc(pauses, func(p staffapi.TaskPause) bool { return p.ID == r.PauseID })
		if i < 0 || settled[r.Kind] == "" || !pauses[i].SettledAt.IsZero() {
			continue
		}
		pauses[i].State = settled[r.Kind]
		pauses[i].SettledAt = r.Time
		if r.Kind == meshv1.AuditDecision {
			pauses[i].Action = r.Reason
			pauses[i].Actor = r.Actor
		}
	}
	return pauses
}

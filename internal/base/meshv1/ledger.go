package meshv1

import (
	"strings"
	"time"
)

// Until returns when the entry stops counting.
func (e *LedgerEntry) Until() time.Time { return e.GetTime().AsTime().Add(e.GetWindow().AsDuration()) }

// Until returns when the last entry stops counting, or now if that has passed.
func (l *Ledger) Until(now time.Time) time.Time {
	for _, entry := range l.GetEntries() {
		if entry.Until().After(now) {
			now = entry.Until()
		}
	}
	return now
}

// Sent reports whether a claimed call has, or may have, reached its child.
func (c *Call) Sent() bool {
	return c.GetRetries() > 0 || c.GetClaim() != nil && c.GetClaim().GetOutcome() != Claim_OUTCOME_NOT_RUN
}

// declined reports whether the tool has said that it did not carry a call out: by a 4xx, or by rejecting its
// task. Any other error may have come after the money had moved.
func (c *Call) declined() bool {
	state := c.GetResult().GetChildState()
	return c.GetRetries() == 0 && c.GetClaim().GetOutcome() == Claim_OUTCOME_REFUSED &&
		(state == "rejected" || state == "invalid-arguments" || strings.HasPrefix(state, "4"))
}

// Settle returns what has become of the task's calls that are in a ledger. ended says that the task has.
func (e *Envelope) Settle(ended bool) (all []*Settlement) {
	// A call that asked a question appears once more for each reply, which only carries it on.
	byID, sent := map[string]*Settlement{}, map[string]bool{}
	for _, call := range e.TaskCalls() {
		id := call.GetLedgerId()
		if id == "" {
			continue
		}
		if byID[id] == nil {
			byID[id] = &Settlement{LedgerId: id}
			all = append(all, byID[id])
		}
		sent[id] = sent[id] || call.Sent() && !call.declined()
		waits := call.GetResult() == nil || call.GetResult().GetKind() == Result_KIND_INPUT_REQUIRED
		switch {
		case waits && !ended:
			byID[id].State = Settlement_STATE_OPEN
		case sent[id]:
			byID[id].State = Settlement_STATE_SENT
		default:
			byID[id].State = Settlement_STATE_FREED
		}
	}
	return all
}

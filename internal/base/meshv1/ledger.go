package meshv1

import (
	"slices"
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

// Settle returns what has become of the task's calls that are in a ledger. ended says that the task has.
func (e *Envelope) Settle(ended bool) (all []*Settlement) {
	// A call that asked a question appears once more for each reply, which only carries it on.
	for _, call := range e.TaskCalls() {
		id := call.GetLedgerId()
		if id == "" || slices.ContainsFunc(all, func(s *Settlement) bool { return s.GetLedgerId() == id }) {
			continue
		}
		state := Settlement_STATE_FREED
		if call.GetResult() == nil && !ended {
			state = Settlement_STATE_OPEN
		} else if call.Sent() {
			state = Settlement_STATE_SENT
		}
		all = append(all, &Settlement{LedgerId: id, State: state})
	}
	return all
}

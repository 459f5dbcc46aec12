package approval

import (
	"math/big"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/project/config"
)

// MaxEntries bounds a ledger. Once it is full, calls that were sent are merged to make room.
const MaxEntries = 1000

// overdue is how long past its deadline an open call is waited for. A decision that came just in time has
// yet to run. After that, a call that no close has settled leaves the window like one that was sent.
const overdue = time.Hour

// Count enters a waiting call in its user's ledger, and returns the total with it. The same call again
// keeps its entry and its total, and an edited one replaces them. due is when the call's turn must end.
// ok is false if the ledger is full of calls that wait.
func Count(l *meshv1.Ledger, call *meshv1.Call, policy *config.Total, now, due time.Time) (total string, ok bool) {
	due = due.Add(overdue)
	id, basis := call.GetLedgerId(), subjects.ID(call.GetApproval().GetDigest(), call.GetApproval().GetPolicy())
	for _, entry := range l.GetEntries() {
		if entry.GetId() == id && entry.GetBasis() == basis {
			return entry.GetTotal(), true
		}
		if entry.GetAlias() == call.GetAlias() {
			entry.Window = durationpb.New(policy.Window)
		}
	}
	l.Entries = slices.DeleteFunc(l.Entries, func(e *meshv1.LedgerEntry) bool {
		// A reply carries on a call that has been sent, whose amount it does not replace.
		return e.GetId() == id && e.GetOpen() && !call.GetReply() || !e.Until().After(now)
	})
	if len(l.GetEntries()) >= MaxEntries && !mergeClosest(l) {
		return "", false
	}
	amount, _ := Amount(policy, call.GetInput())
	added := &meshv1.LedgerEntry{
		Id: id, Alias: call.GetAlias(), Amount: amount, Open: true, Basis: basis,
		Time: timestamppb.New(due), Window: durationpb.New(policy.Window),
	}
	l.Entries = append(l.Entries, added)
	sum := new(big.Int)
	for _, entry := range l.GetEntries() {
		if entry.GetAlias() == call.GetAlias() {
			units, _ := parse(entry.GetAmount())
			sum.Add(sum, units)
		}
	}
	added.Total = format(sum)
	return added.GetTotal(), true
}

// mergeClosest makes one entry of the two sent calls to a tool that are closest in time. It has the later
// time, so the earlier amount counts a little longer, and no total is ever too low.
func mergeClosest(l *meshv1.Ledger) bool {
	slices.SortStableFunc(l.Entries, func(a, b *meshv1.LedgerEntry) int {
		return a.GetTime().AsTime().Compare(b.GetTime().AsTime())
	})
	var earlier, later *meshv1.LedgerEntry
	gap := func(a, b *meshv1.LedgerEntry) time.Duration { return b.GetTime().AsTime().Sub(a.GetTime().AsTime()) }
	previous := map[string]*meshv1.LedgerEntry{}
	for _, entry := range l.GetEntries() {
		if entry.GetOpen() {
			continue
		}
		before := previous[entry.GetAlias()]
		if before != nil && (later == nil || gap(before, entry) < gap(earlier, later)) {
			earlier, later = before, entry
		}
		previous[entry.GetAlias()] = entry
	}
	if later == nil {
		return false
	}
	later.Amount, _ = Add(earlier.GetAmount(), later.GetAmount())
	l.Entries = slices.DeleteFunc(l.Entries, func(e *meshv1.LedgerEntry) bool { return e == earlier })
	return true
}

// Settle tells a ledger what has become of calls, and reports whether that changed it. due is when those
// that are still open must next be heard of. It is harmless to repeat, even after a later settlement.
func Settle(l *meshv1.Ledger, settlements []*meshv1.Settlement, now, due time.Time) (changed bool) {
	due = due.Add(overdue)
	for _, s := range settlements {
		i := slices.IndexFunc(l.GetEntries(), func(e *meshv1.LedgerEntry) bool {
			return e.GetId() == s.GetLedgerId() && e.GetOpen()
		})
		if i < 0 {
			continue
		}
		switch entry := l.GetEntries()[i]; {
		case s.GetState() == meshv1.Settlement_STATE_FREED:
			l.Entries = slices.Delete(l.Entries, i, i+1)
		case s.GetState() == meshv1.Settlement_STATE_SENT:
			entry.Open, entry.Time = false, timestamppb.New(now)
		case due.After(entry.GetTime().AsTime()):
			entry.Time = timestamppb.New(due)
		default:
			continue
		}
		changed = true
	}
	return changed
}

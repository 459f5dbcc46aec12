package approval_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn/approval"
)

const hourly = `total = { of = "input.amount", window = "1h" }`

func TestAmounts(t *testing.T) {
	total := agentWith(t, hourly).Approval.Total
	for value, want := range map[string]string{
		`50000`: "50000 true", `5E+4`: "50000 true", `0.10`: "0.1 true", `0`: "0 true",
		`9007199254740993`: "9007199254740993 true", `1e-999`: "0.000000000000000001 true",
		`"50,000"`: "50000 false", `-50`: "0 false", `"-50"`: "0 false", `"NaN"`: "0 false", `null`: "0 false",
		`true`: "0 false", `[5,0]`: "0 false", `1e31`: "1000000000000000000000000000000 false",
		`5}|{"amount":7`: "12 false",
	} {
		amount, readable := approval.Amount(total, input(`{"amount":`+value+`}`))
		if got := fmt.Sprint(amount, " ", readable); got != want {
			t.Errorf("%s: got %s, want %s", value, got, want)
		}
	}
}

func call(id string, cents int) *meshv1.Call {
	amount := fmt.Sprintf("%d.%02d", cents/100, cents%100)
	return &meshv1.Call{
		Alias: "pay", LedgerId: id, Input: input(`{"amount":` + amount + `}`),
		Approval: &meshv1.Approval{Digest: amount},
	}
}

func settle(l *meshv1.Ledger, id string, state meshv1.Settlement_State, now time.Time) {
	approval.Settle(l, []*meshv1.Settlement{{LedgerId: id, State: state}}, now, now)
}

// The model counts whole cents, and keeps every call for ever.
func TestATotalIsTheSumOfWhatCounts(t *testing.T) {
	policy := agentWith(t, hourly).Approval.Total
	rapid.Check(t, func(t *rapid.T) {
		type known struct {
			cents int
			sent  time.Time
			freed bool
		}
		l, now, calls := new(meshv1.Ledger), time.Unix(0, 0), map[string]*known{}
		for range 40 {
			now = now.Add(time.Duration(rapid.IntRange(0, 20).Draw(t, "minutes")) * time.Minute)
			id := strconv.Itoa(rapid.IntRange(0, 15).Draw(t, "call"))
			c, action := calls[id], rapid.SampledFrom([]string{"edit", "send", "free"}).Draw(t, "action")
			switch {
			case c != nil && (c.freed || !c.sent.IsZero()):
				settle(l, id, meshv1.Settlement_STATE_OPEN, now) // An old close is delivered again.
				continue
			case c != nil && action == "send":
				c.sent = now
				settle(l, id, meshv1.Settlement_STATE_SENT, now)
				continue
			case c != nil && action == "free":
				c.freed = true
				settle(l, id, meshv1.Settlement_STATE_FREED, now)
				continue
			}
			differs := func(cents int) bool { return c == nil || cents != c.cents }
			cents := rapid.IntRange(0, 9999).Filter(differs).Draw(t, "cents")
			calls[id] = &known{cents: cents}
			sum := 0
			for _, c := range calls {
				if !c.freed && (c.sent.IsZero() || now.Sub(c.sent) < time.Hour) {
					sum += c.cents
				}
			}
			want, _ := approval.Amount(policy, call("", sum).GetInput())
			for range 2 {
				if got, _ := approval.Count(l, call(id, cents), policy, now, now.Add(100*time.Hour)); got != want {
					t.Fatalf("the total is %s, want %s", got, want)
				}
			}
		}
	})
}

func TestACallCountsWhileItWaitsButNotForEver(t *testing.T) {
	policy := agentWith(t, `total = { of = "input.amount", window = "1s" }`).Approval.Total
	l, now := new(meshv1.Ledger), time.Unix(0, 0)
	approval.Count(l, call("waiting", 100), policy, now, now)
	expires := now.Add(24 * time.Hour)
	approval.Settle(l, []*meshv1.Settlement{{LedgerId: "waiting", State: meshv1.Settlement_STATE_OPEN}}, now, expires)
	// The first is for a decision that came just in time, and the second for a turn that never closed.
	for _, c := range []struct {
		after time.Duration
		want  string
	}{{time.Minute, "1"}, {2 * time.Hour, "0"}} {
		now = expires.Add(c.after)
		if got, _ := approval.Count(l, call(c.want, 0), policy, now, now); got != c.want {
			t.Errorf("%v after the pause's deadline the total is %s, want %s", c.after, got, c.want)
		}
	}
}

func TestAFullLedgerLosesNoAmount(t *testing.T) {
	policy, now := agentWith(t, hourly).Approval.Total, time.Unix(0, 0)
	l := new(meshv1.Ledger)
	for i := range approval.MaxEntries - 1 {
		l.Entries = append(l.Entries, &meshv1.LedgerEntry{
			Id: strconv.Itoa(i), Alias: "pay", Amount: "0.01", Open: true,
		})
	}
	if total, ok := approval.Count(l, call("last", 1), policy, now, now); !ok || total != "10" {
		t.Fatalf("the total is %s", total)
	}
	if _, ok := approval.Count(l, call("more", 1), policy, now, now); ok {
		t.Error("a ledger that is full of waiting calls has taken another")
	}
	settle(l, "0", meshv1.Settlement_STATE_SENT, now)
	settle(l, "1", meshv1.Settlement_STATE_SENT, now.Add(time.Second))
	total, _ := approval.Count(l, call("more", 1), policy, now, now)
	if total != "10.01" || len(l.GetEntries()) != approval.MaxEntries {
		t.Errorf("the total is %s, in %d entries", total, len(l.GetEntries()))
	}
}

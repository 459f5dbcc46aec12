package bus

import (
	"context"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/turn"
)

func TestErasingAnEntryInHandLosesNoOther(t *testing.T) {
	for name, erase := range map[string]func(*rig) error{
		"discarded": func(r *rig) error { return r.Journal.Discard(t.Context(), r.envelope("erased")) },
		"erased":    func(r *rig) error { return r.EraseTask(t.Context(), "t", "erased", "kim") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			queue, err := r.Queue(t.Context(), turn.Open)
			r.must(err)
			fetch := func(task string) (got *Delivery) {
				t.Helper()
				ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
				defer cancel()
				for got == nil && ctx.Err() == nil {
					_ = queue.Fetch(ctx, ctx, 1, func(d *Delivery) { got = d })
				}
				if got == nil {
					t.Fatalf("%s was not delivered", task)
				}
				if _, owner := got.Owner(); owner != task {
					t.Fatalf("%s was delivered, want %s", owner, task)
				}
				return got
			}
			r.put(r.envelope("kept"), turn.Open)
			kept := fetch("kept")
			r.put(r.envelope("erased"), turn.Open)
			fetch("erased")
			r.must(erase(r))
			r.put(r.envelope("next"), turn.Open)
			r.must(fetch("next").msg.DoubleAck(t.Context()))

			kept.GiveBack(0)
			fetch("kept")
			if left := r.stages("erased"); len(left) > 0 {
				t.Errorf("the erased task still has %v", left)
			}
		})
	}
}

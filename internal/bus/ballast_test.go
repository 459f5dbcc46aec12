package bus

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func TestStreamsThatEmptyThemselvesSurviveAPowerCut(t *testing.T) {
	t.Parallel()
	r := rigOn(t, natstest.StartFlushing(t, 3))
	submit := func(text string) {
		_, err := r.JS.Publish(t.Context(), subjects.Submit("o", "t"), []byte(text))
		r.must(err)
	}
	queued := func() (texts []string) {
		for q, err := range r.Queued(t.Context(), "t") {
			if err != nil {
				return []string{err.Error()}
			}
			texts = append(texts, string(q.Data))
		}
		return texts
	}
	probe := func() {
		natstest.Eventually(t, "each stream to have a leader", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return NewProber(r.JS, "o").Probe(ctx) == nil
		})
	}

	probe()
	r.must(r.AddBallast(t.Context()))
	if used, err := r.Used(t.Context()); used || err != nil {
		t.Errorf("ballast counts as a submit: %t, %v", used, err)
	}
	submit("in the snapshot")
	traffic := func() uint64 {
		n, err := r.Traffic(t.Context())
		r.must(err)
		return n
	}
	before := traffic()
	r.must(r.AddBallast(t.Context()))
	if now := traffic(); now != before || now == 0 {
		t.Errorf("with ballast, the traffic went from %d to %d", before, now)
	}
	draft := r.Drafts.Open(t.Context(), r.envelope("task"), Pace{Beat: time.Hour}, func() {})
	r.must(draft.Write(t.Context(), sluicev1.TextPart("in the snapshot")))
	cutPower := r.cluster.Snapshot(t)

	// More probes than a small file holds.
	for range 20 {
		probe()
	}
	// This stands for the draft's expiry.
	r.must(r.Drafts.log.stream.Purge(t.Context(), jetstream.WithPurgeSubject(draft.subject)))
	var queue *Queue
	natstest.Eventually(t, "the inbox to be emptied", func() bool {
		if queue == nil {
			queue, _ = r.Queue(t.Context(), turn.Inbox)
			return false
		}
		_ = queue.Fetch(t.Context(), t.Context(), 1, (*Delivery).Ack) // A pull that fails is made again.
		queue.Flush()
		return len(queued()) == 0
	})
	submit("only in the log")
	cutPower()

	probe()
	natstest.Eventually(t, "the last submit to be back", func() bool {
		return slices.Contains(queued(), "only in the log")
	})
	submit("after the cut")
}

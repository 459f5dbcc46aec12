package runner

import (
	"errors"
	"log/slog"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
)

const (
	maxAttempts = 3
	// After an outage an entry first stays away for outageDelay. No delay grows beyond longestDelay.
	outageDelay, longestDelay = 100 * time.Millisecond, time.Second
)

// delivery is one message in one worker's hands, from fetch to acknowledgement.
type delivery struct {
	*stage
	*bus.Delivery
	// holder is the stage that has fetched the entry. After a direct hand-over it is not the one at work.
	holder *stage
	// lent is the time that the next stage has spent on the entry.
	lent time.Duration
	// work is the latest attempt, or nil.
	work *Work
	// leaveSlot may be called more than once.
	leaveSlot func()
}

func (d *delivery) deliver() {
	defer d.leaveSlot()
	started := time.Now()
	d.meters.running.Inc()
	d.startHeartbeat(d.Delivery)
	r := d.settle()
	d.stopHeartbeat(d.Delivery)
	d.meters.running.Dec()
	d.meters.seconds.Observe((time.Since(started) - d.lent).Seconds())
	d.answer(r)
}

// settle does all that has to come before the acknowledgement.
func (d *delivery) settle() result {
	r := d.sort(d.AwaitStart(d.life, d.leaveSlot))
	if r.kind == finished {
		r = d.attempts()
	}
	d.Leave(r.kind == finished || r.kind == unusable)
	switch {
	case r.kind == unusable:
		return d.sort(d.drop(r.err))
	case r.kind == finished && d.work != nil:
		return d.sort(d.work.afterAppend())
	}
	return r
}

// attempts works on the entry until it has a successor, or has to be delivered again.
func (d *delivery) attempts() result {
	bugs := 0
	for again := d.Count() > 1; ; again = true {
		w, err := d.read(again)
		if err != nil {
			return d.sort(err)
		}
		d.work = w
		r := d.sort(w.attempt())
		if w.draft != nil {
			return d.sort(w.endDraft(r))
		}
		if r.kind == broken {
			d.meters.failed.Inc()
			w.Log.Error("an attempt failed", "error", r.err)
			bugs++
		}
		if r.kind == broken && bugs < maxAttempts {
			continue
		}
		if r.kind == broken || r.kind == failed {
			r = d.sort(w.fail(r.err))
		}
		if r.kind != noted {
			return r
		}
	}
}

// read returns a new attempt at the entry.
func (d *delivery) read(again bool) (*Work, error) {
	env, cursor, err := d.Read(d.life, again)
	return &Work{Env: env, Log: d.log(), Redelivered: again, delivery: d, cursor: cursor}, err
}

// answer acknowledges the entry, or asks for it again.
func (d *delivery) answer(r result) {
	switch r.kind {
	case crashed:
	case finished:
		d.acknowledge()
	case stopping:
		d.GiveBack(0)
	case missing:
		d.GiveBack(longestDelay)
	case waiting:
		wait, _ := errors.AsType[*waitError](r.err)
		if wait.exact {
			d.GiveBack(wait.delay)
			d.recallOnCancel(wait.delay)
		} else {
			d.GiveBack(d.grown(wait.delay))
		}
	default:
		d.meters.outages.Inc()
		d.log().Warn("the entry will be tried again", "error", r.err)
		if r.kind == outage {
			d.GiveBack(d.grown(outageDelay))
		} else {
			d.GiveBack(longestDelay)
		}
	}
}

// grown returns a delay that is longer for each delivery so far.
func (d *delivery) grown(first time.Duration) time.Duration {
	return min(first*time.Duration(min(d.Count(), 1000)), max(first, longestDelay))
}

func (d *delivery) acknowledge() {
	if d.work != nil && d.work.erase {
		if err := d.Erase(d.life); err != nil {
			d.log().Warn("a refused submit was deleted without being overwritten", "error", err)
		}
	}
	d.Ack()
}

// drop records an entry that nothing can be done with. If its turn was open, memory's sweep
// fails it once its deadline has passed.
func (d *delivery) drop(reason error) error {
	d.meters.dropped.Inc()
	d.log().Error("dropping an entry", "error", reason)
	tenant, task := d.Owner()
	return d.bus.Journal.Record(d.life, &meshv1.AuditRecord{
		Id: d.ID(), Time: timestamppb.Now(), Tenant: tenant, TaskId: task,
		Kind: meshv1.AuditDropped, Place: string(d.row.Stage), Reason: reason.Error(),
	})
}

func (d *delivery) log() *slog.Logger {
	tenant, task := d.Owner()
	attrs := []slog.Attr{
		slog.String("stage", string(d.row.Stage)), slog.String("tenant", tenant), slog.String("task", task),
	}
	if d.row.ReadsInbox {
		attrs = attrs[:2] // A submit's subject names no task.
	}
	return with(d.bus.Log, attrs...)
}

// Package shadow runs shadow policies for the two guard services. A check starts once its entry has been handed
// on, and is then no part of the turn: it holds no slot, has no meter, and nothing waits for it.
//
// It is only in the process's memory, since a request that is blocked may be kept nowhere. The turn counts the
// check, and what the shadow would have done reaches the store in an entry of its own.
package shadow

import (
	"context"
	"log/slog"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// While a service holds this many checks, or this much content for them, further ones are skipped.
	maxChecks = 1024
	maxBytes  = 32 << 20
	// maxAsking is how many checks may be with their judges and endpoints.
	maxAsking = 16
	// patience is how long a check may take with its wait, and then how long its records may.
	patience = time.Minute
	// farewell is how long records may still take once the service has stopped.
	farewell = time.Second
)

// Pool runs the shadow of one side.
type Pool struct {
	bus  *bus.Bus
	side guard.Side

	life context.Context
	stop context.CancelFunc
	// scanning leaves cores to the turns. It is apart from asking, so that a judge that hangs holds no scan up.
	scanning, asking *semaphore.Weighted
	running          sync.WaitGroup
	checks, bytes    atomic.Int64
}

// cores is counted before 'sluice up' adds processors that only wait for the disk.
var cores = runtime.GOMAXPROCS(0)

// New returns a pool, which must be closed.
func New(b *bus.Bus, side guard.Side) *Pool {
	life, stop := context.WithCancel(context.Background())
	return &Pool{
		bus: b, side: side, life: life, stop: stop,
		scanning: semaphore.NewWeighted(int64(max(1, cores/2))),
		asking:   semaphore.NewWeighted(maxAsking),
	}
}

// Close ends the checks that wait for a judge or an endpoint, as undecided. Call it once the runner has stopped.
func (p *Pool) Close() {
	p.stop()
	p.running.Wait()
}

// A check is one sample on its way through a shadow.
type check struct {
	shadow *guardrail.Shadow
	sample Sample
	log    *slog.Logger
	// about has what all of the check's records share. Its id is the same for every delivery.
	about *meshv1.AuditRecord
}

// Watch has the side's shadow, if there is one, check a sample after the hand-over. The name tells it from the
// turn's other samples, and has to be the same whenever the entry is delivered.
func (p *Pool) Watch(w *runner.Work, name string, sample Sample) {
	shadow, err := guardrail.ShadowOf(w.Project, p.side)
	if err != nil {
		w.Log.Warn("the shadow cannot be set up", "cause", fault.Of(err).Why())
	}
	if shadow == nil || err != nil {
		return
	}
	checks := shadow.Checks()
	if p.checks.Load() >= maxChecks || p.bytes.Load() >= maxBytes {
		checks.Made, checks.Skipped = 0, 1
		w.Count(checks)
		return
	}
	w.Count(checks)
	env := w.Env
	c := check{shadow: shadow, sample: sample.kept(shadow), log: w.Log, about: &meshv1.AuditRecord{
		Id:   subjects.ID(env.GetTaskId(), env.GetTurn(), meshv1.AuditShadow, string(p.side), name),
		Time: checks.GetTime(), Tenant: env.GetTenant(), TaskId: env.GetTaskId(), Actor: env.GetUser(),
	}}
	w.BeforeAck(func(context.Context) error {
		p.start(c)
		return nil
	})
}

func (p *Pool) start(c check) {
	size := c.sample.size()
	p.checks.Add(1)
	p.bytes.Add(size)
	p.running.Go(func() {
		defer p.checks.Add(-1)
		defer p.bytes.Add(-size)
		verdict, err := p.decide(c)
		if err != nil {
			f := fault.Of(err)
			c.log.Info("the shadow could not decide", "side", p.side, "code", f.Code, "cause", f.Why())
		}
		if records := c.shadow.Records(verdict, err); len(records) > 0 {
			p.record(c, records)
		}
	})
}

func (p *Pool) decide(c check) (verdict guard.Verdict, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fault.Panic(v, debug.Stack())
		}
	}()
	sample, verdict, err := p.scan(c)
	if err != nil || verdict.Action == guard.Block || c.shadow.Remote() == nil {
		return verdict, err
	}
	ctx, cancel := context.WithTimeout(p.life, patience)
	defer cancel()
	if err := p.asking.Acquire(ctx, 1); err != nil {
		return verdict, fault.New(sluicev1.CodeUpstreamTimeout, err)
	}
	defer p.asking.Release(1)
	return c.shadow.Ask(ctx, sample, verdict)
}

// scan runs the first two tracks. They are quick, so a service that stops lets them finish.
func (p *Pool) scan(c check) (guardrail.Sample, guard.Verdict, error) {
	ctx, cancel := p.lastingContext()
	defer cancel()
	if err := p.scanning.Acquire(ctx, 1); err != nil {
		return guardrail.Sample{}, guard.Verdict{}, fault.New(sluicev1.CodeUpstreamTimeout, err)
	}
	defer p.scanning.Release(1)
	sample, err := c.sample.load(ctx, p.bus.Blobs, c.about.GetTenant())
	if err != nil {
		return sample, guard.Verdict{}, err
	}
	verdict, err := c.shadow.Scan(ctx, sample)
	return sample, verdict, err
}

// record sends the records in one entry, whose log a second delivery's check finds taken.
func (p *Pool) record(c check, records []*meshv1.AuditRecord) {
	for i, r := range records {
		r.Id = subjects.ID(c.about.GetId(), strconv.Itoa(i))
		r.Time, r.Actor = c.about.GetTime(), c.about.GetActor()
		r.Tenant, r.TaskId = c.about.GetTenant(), c.about.GetTaskId()
	}
	carrier := turn.OfRecord(records[0], records[1:]...)
	ctx, cancel := p.lastingContext()
	defer cancel()
	if err := runner.Persist(ctx, func() error { return p.bus.Journal.Start(ctx, carrier) }); err != nil {
		c.log.Warn("what the shadow would have done could not be recorded", "error", err)
	}
}

// lastingContext returns one that outlives the pool a little.
func (p *Pool) lastingContext() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	detach := context.AfterFunc(p.life, func() { time.AfterFunc(farewell, cancel) })
	return ctx, func() {
		detach()
		cancel()
	}
}

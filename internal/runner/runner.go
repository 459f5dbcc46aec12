// Package runner drives a stage: it fetches entries, calls the stage's handler, appends the result
// and acknowledges last. It names no stage, and reads what sets them apart from turn's table.
//
// It is layer 4, where the turn, the project and the bus meet. Its folders hold what handlers share:
// the fair use of slots, and a call to a child with its guardrails.
package runner

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/runner/fair"
	"github.com/sluice/sluice/internal/turn"
)

const (
	// DefaultSlots is how many entries of one stage a process works on at once.
	DefaultSlots = 256
	// DefaultGrace is how long work may go on after a stop. It lies within a pod's usual 30 seconds.
	DefaultGrace = 25 * time.Second
)

// A Handler does a stage's work on w.Env and names the stage that comes next. The runner
// appends the envelope and then acknowledges, so all that a handler does must be safe
// to do again, even while another worker is still at it.
//
// A *fault.Error fails the task with its code. fault.Outage and Wait bring the entry back
// later. Any other error, or a panic, is a failed attempt; the third fails the task.
type Handler func(ctx context.Context, w *Work) (next turn.Stage, err error)

// A Runner runs the stages of one mesh. Only Bus and Projects must be set.
type Runner struct {
	Bus      *bus.Bus
	Projects *config.Projects
	// Slots defaults to DefaultSlots, and Grace to DefaultGrace.
	Slots int
	Grace time.Duration
	Hook  Hook
	// Local is shared by the stages of a process. Without it, every hand-over is a write.
	Local *Local
}

// stage is a runner at work on one stage.
type stage struct {
	bus      *bus.Bus
	projects *config.Projects
	hook     Hook
	local    *Local
	row      turn.Row
	handler  Handler
	ackWait  time.Duration
	meters   meters
	shares   *fair.Slots
	// life ends only when the grace after a stop is over.
	life context.Context

	mu      sync.Mutex
	running map[*bus.Delivery]struct{}
}

// Run works on a stage's entries until ctx ends, and calls ready once it has found the stage's
// consumer. At the end it stops fetching, lets running work finish within the grace period, and
// gives back what is left.
func (r Runner) Run(ctx context.Context, name turn.Stage, handler Handler, ready func()) error {
	queue, err := r.Bus.Queue(ctx, name)
	if err != nil {
		return err
	}
	slots := cmp.Or(r.Slots, DefaultSlots)
	defer countSlots(name, slots)()
	life, kill := context.WithCancelCause(context.WithoutCancel(ctx))
	defer kill(ErrShutdown)
	s := &stage{
		bus: r.Bus, projects: r.Projects, hook: r.Hook, row: name.Row(), handler: handler, ackWait: queue.AckWait(),
		meters: newMeters(name), shares: fair.New(slots), life: life, running: map[*bus.Delivery]struct{}{},
		local: r.Local,
	}
	go s.heartbeat()
	leave := r.Local.add(s)
	ready()

	var workers sync.WaitGroup
	s.fetch(ctx, queue, slots, &workers)
	leave()
	grace := time.AfterFunc(cmp.Or(r.Grace, DefaultGrace), func() { kill(ErrShutdown) })
	defer grace.Stop()
	workers.Wait()
	queue.Flush()
	return nil
}

// fetch starts a worker for each delivery until ctx ends. It pulls only for slots that are free:
// an entry's ack wait runs from its delivery, and other replicas may be idle.
func (s *stage) fetch(ctx context.Context, queue *bus.Queue, slots int, workers *sync.WaitGroup) {
	busy := make(chan struct{}, slots)
	// A worker stays for the next entry, because a new goroutine has to grow its stack again.
	idle := make(chan *delivery)
	defer close(idle)
	start := func(message *bus.Delivery) {
		busy <- struct{}{}
		d := &delivery{stage: s, holder: s, Delivery: message, leaveSlot: sync.OnceFunc(func() { <-busy })}
		select {
		case idle <- d:
		default:
			workers.Go(func() {
				for more := true; more; d, more = <-idle {
					d.deliver()
				}
			})
		}
	}
	for ctx.Err() == nil {
		select {
		case busy <- struct{}{}:
			<-busy
		case <-ctx.Done():
			return
		}
		if err := queue.Fetch(ctx, s.life, slots-len(busy), start); err != nil {
			s.bus.Log.Warn("cannot fetch; trying again", "stage", s.row.Stage, "error", err)
			backoff.Sleep(ctx, bus.RetryPause)
		}
	}
}

// heartbeat keeps the entries that are being worked on from being delivered again.
func (s *stage) heartbeat() {
	for backoff.Sleep(s.life, s.ackWait/4) {
		s.mu.Lock()
		for message := range s.running {
			message.InProgress()
		}
		s.mu.Unlock()
	}
}

func (s *stage) startHeartbeat(message *bus.Delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running[message] = struct{}{}
}

func (s *stage) stopHeartbeat(message *bus.Delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, message)
}

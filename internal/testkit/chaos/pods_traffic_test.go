//go:build chaos && cluster && linux

package chaos

import (
	"context"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// clockSkew is how far a node's clock may be behind this one.
const clockSkew = 2 * time.Second

// traffic is the tasks of one phase, with their checker.
type traffic struct {
	trial
	in      install
	ctx     context.Context
	giveUp  context.CancelFunc
	running sync.WaitGroup
	ended   atomic.Int64

	mu     sync.Mutex
	random *rand.Rand
	// first keeps the ids apart from those of earlier phases and runs.
	first   int
	tasks   []*task
	held    map[*task]*hold
	slowest time.Duration
}

// A hold keeps people from deciding the pauses of some tasks.
type hold struct {
	tasks    []*task
	reached  atomic.Int64
	released chan struct{}
	// void means that the pauses of side effects no longer stand, so that nobody answers them.
	void bool
}

// newTraffic connects as the applications do, and as the operator for the checker. In a calm phase no task may fail.
func (in install) newTraffic(calm bool) *traffic {
	in.readSecrets()
	s := *in.site
	s.t, s.login = in.t, []nats.Option{in.as("operator")}
	s.js, s.nc = s.connect(), s.connect(in.as("application")).Conn()
	s.makeClients()
	now := time.Now().Unix()
	tr := &traffic{
		trial: s.trial(in.children), in: in, held: map[*task]*hold{},
		random: rand.New(rand.NewPCG(*seed, uint64(len(in.t.Name())))), first: int(now%100_000) * 3000,
	}
	tr.ctx, tr.giveUp = context.WithCancel(in.t.Context())
	tr.calm, tr.skew, tr.users.ponder = calm, clockSkew, tr.ponder
	in.t.Cleanup(tr.running.Wait)
	return tr
}

// ponder takes longer than the clocks differ by, so that the checker still sees a draft that left before its approval.
func (tr *traffic) ponder(ctx context.Context, t *task) bool {
	tr.mu.Lock()
	h := tr.held[t]
	tr.mu.Unlock()
	if h == nil {
		return sleep(ctx, 2*clockSkew)
	}
	h.reached.Add(1)
	select {
	case <-h.released:
		return !h.void || t.kind == reviewed
	case <-ctx.Done():
		return false
	}
}

func (tr *traffic) draw() *task {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	t := draw(tr.random, tr.first+len(tr.tasks))
	tr.tasks = append(tr.tasks, t)
	return t
}

// bothWays returns two tasks of each kind: one for the gateway, and one for NATS.
func (tr *traffic) bothWays(kinds ...kind) (tasks []*task) {
	for _, k := range kinds {
		for _, viaGateway := range []bool{true, false} {
			t := tr.draw()
			t.kind, t.viaGateway, t.context = k, viaGateway, t.id
			tasks = append(tasks, t)
		}
	}
	return tasks
}

func (tr *traffic) drive(t *task) {
	began := time.Now()
	t.trouble = tr.users.drive(tr.ctx, t)
	tr.ended.Add(1)
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.held[t] == nil {
		tr.slowest = max(tr.slowest, time.Since(began))
	}
}

func (tr *traffic) start(tasks []*task) {
	for _, t := range tasks {
		tr.running.Go(func() { tr.drive(t) })
	}
}

// send sees two tasks of each kind to their end, one kind at a time, since emulated servers can take few at once.
func (tr *traffic) send(kinds ...kind) {
	for _, k := range kinds {
		want := tr.ended.Load() + 2
		tr.start(tr.bothWays(k))
		tr.in.await(string(k)+" tasks", func() string { return lacking(tr.ended.Load() >= want, "their end") })
	}
}

// pause starts tasks of each kind that stops for a person, and returns once all of them have.
func (tr *traffic) pause() *hold {
	h := &hold{tasks: tr.bothWays(approved, staffed, reviewed), released: make(chan struct{})}
	tr.mu.Lock()
	for _, t := range h.tasks {
		tr.held[t] = h
	}
	tr.mu.Unlock()
	for n := 2; n <= len(h.tasks); n += 2 {
		tr.start(h.tasks[n-2 : n])
		tr.in.await("two pauses", func() string { return lacking(int(h.reached.Load()) == n, "them") })
	}
	return h
}

// during has two users send the seeded mix, one task after another, from before a disturbance until after it.
func (tr *traffic) during(disturb func()) {
	ctx, stop := context.WithCancel(tr.ctx)
	defer stop()
	for range 2 {
		tr.running.Go(func() {
			for ctx.Err() == nil {
				tr.drive(tr.draw())
				sleep(ctx, 3*time.Second)
			}
		})
	}
	tr.awaitMore("tasks before", 2)
	disturb()
	tr.awaitMore("tasks after", 4)
}

func (tr *traffic) awaitMore(what string, n int64) {
	tr.in.t.Helper()
	want := tr.ended.Load() + n
	tr.in.await(what, func() string { return lacking(tr.ended.Load() >= want, "some") })
}

// finish gives the tasks their time to end, and has the checker judge them.
func (tr *traffic) finish() {
	defer time.AfterFunc(patience, tr.giveUp).Stop()
	tr.running.Wait()
	tr.in.saveLogs()
	tr.site.env = tr.in.site.env
	tr.judge(tr.tasks)
	tr.in.t.Logf("the slowest task took %v", tr.slowest.Round(time.Second))
	tr.report("")
}

func (in install) gated(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		in.gate.RLock()
		defer in.gate.RUnlock()
		next.ServeHTTP(w, r)
	})
}

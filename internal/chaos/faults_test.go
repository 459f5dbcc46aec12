//go:build chaos && linux

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/testkit/pgtest"
)

const ackWait = 2 * time.Second

// faults breaks a site. Services, NATS and the rest fail side by side, each on a seeded
// schedule of its own, so that their faults overlap.
type faults struct {
	*site
	project func(revision int) map[string]string
	// victims are the services to pick from.
	victims []string

	mu   sync.Mutex
	done map[string]int
}

// run returns once the context has ended and all that it broke is back.
func (f *faults) run(ctx context.Context, seed uint64) {
	f.done = map[string]int{}
	var lanes sync.WaitGroup
	lane := func(id uint64, every time.Duration, strike func(r *rand.Rand, n int) string) {
		lanes.Go(func() {
			r := rand.New(rand.NewPCG(seed, 2+id))
			for n := 0; sleep(ctx, between(r, every/2, 3*every/2)); n++ {
				name := strike(r, n)
				f.mu.Lock()
				f.done[name]++
				f.mu.Unlock()
			}
		})
	}
	// Each lane has one replica of every service, so at times both are down.
	for replica := range 2 {
		lane(uint64(replica), time.Second, func(r *rand.Rand, _ int) string {
			return strikeService(r, f.replicas[f.victims[r.IntN(len(f.victims))]][replica])
		})
	}
	lane(2, 8*time.Second, f.strikeNATS)
	lane(3, 7*time.Second, func(_ *rand.Rand, n int) string {
		if n%2 == 0 {
			if f.apply(f.project(n+1)) != nil {
				return "apply that met an outage"
			}
			return "new configuration"
		}
		if err := pgtest.Crash(); err != nil {
			f.t.Error(err)
		}
		return "PostgreSQL crashed"
	})
	lanes.Wait()
}

func between(r *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(r.Int64N(int64(most-least)))
}

func strikeService(r *rand.Rand, p *process) string {
	if r.IntN(2) == 0 {
		// Past the ack wait, so that it wakes holding work that has gone to another.
		p.signal(syscall.SIGSTOP)
		time.Sleep(between(r, ackWait, 3*ackWait))
		p.signal(syscall.SIGCONT)
		return "service frozen"
	}
	p.stop(syscall.SIGKILL)
	time.Sleep(between(r, 0, time.Second))
	p.start()
	return "service killed"
}

// strikeNATS kills the journal's leader and any node in turn. It waits for the node to
// catch up again, so a majority always has all that was acknowledged.
func (f *faults) strikeNATS(r *rand.Rand, n int) string {
	name, node := "NATS node killed", r.IntN(len(f.nodes))
	if stream, err := f.js.Stream(context.Background(), journal); err == nil && n%2 == 0 {
		if i := slices.IndexFunc(f.nodes, func(p *process) bool { return p.name == stream.CachedInfo().Cluster.Leader }); i >= 0 {
			name, node = "NATS leader killed", i
		}
	}
	p := f.nodes[node]
	p.stop(syscall.SIGKILL)
	time.Sleep(between(r, time.Second, 6*time.Second))
	p.start()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := persist(ctx, func() error {
		if !p.ready() {
			return fmt.Errorf("%s has not caught up", p.name)
		}
		return nil
	}); err != nil {
		f.t.Error(err)
	}
	return name
}

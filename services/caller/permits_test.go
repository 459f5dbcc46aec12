package caller

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/meshv1"
)

// The clock is a fake one, so the times are exact.
func TestALongQueueIsRefusedSeldomAndKeepsTheChildBusy(t *testing.T) {
	const steps, atOnce = 2000, 50
	project := &config.Project{Agents: map[string]*config.Agent{"slow": {MaxConcurrency: atOnce}}}
	for _, takes := range []time.Duration{200 * time.Millisecond, 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			p, start := newPermits(256), time.Now()
			var refusals atomic.Int64
			var queue sync.WaitGroup
			for range steps {
				time.Sleep(time.Millisecond)
				queue.Go(func() {
					for {
						_, release, wait := p.acquire(project, []*meshv1.Call{{Alias: "slow"}})
						if wait == 0 {
							time.Sleep(takes)
							release()
							return
						}
						refusals.Add(1)
						time.Sleep(wait)
					}
				})
			}
			queue.Wait()
			if least := steps / atOnce * takes; time.Since(start) > least*5/4 || refusals.Load() > 6*steps {
				t.Errorf("a child that needs %v took %v, with %d refusals", least, time.Since(start), refusals.Load())
			}
		})
	}
}

package caller

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/meshv1"
)

const (
	// A step that gets no permit stays away for a time within these bounds.
	shortestWait, longestWait = 10 * time.Millisecond, 30 * time.Second
	// returnsPerPermit is how many refused steps come back for each permit that is given
	// up. Fewer would leave the child idle, and more would only be refused again.
	returnsPerPermit = 4
)

// permits shares a process's slots among children. A step that is refused gives its slot
// back, so waiting for one child never keeps another from being called.
type permits struct {
	mu     sync.Mutex
	free   int
	shares map[string]*share
}

// A share is what one child has of the slots.
type share struct {
	steps, calls int
	// took is how long its steps have lately taken, and moved when one last began or ended.
	took  time.Duration
	moved time.Time
	// booked is when the last refused step is due back.
	booked time.Time
}

func newPermits(slots int) *permits { return &permits{free: slots, shares: map[string]*share{}} }

// acquire returns how many of the calls may run at once for each alias, or how long to
// stay away if one of their aliases has had its share. An alias gets a further slot only
// while it holds fewer than three times as many as would stay free: one slow child leaves a
// quarter of the slots, a second leaves a quarter of those. A project's only child leaves none.
func (p *permits) acquire(project *config.Project, calls []*meshv1.Call) (granted map[string]int, release func(), wait time.Duration) {
	granted = map[string]int{}
	for _, call := range calls {
		granted[call.GetAlias()]++
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	began := time.Now()
	for alias, wanted := range granted {
		if p.shares[alias] == nil {
			p.shares[alias] = new(share)
		}
		s := p.shares[alias]
		if agent := project.Agents[alias]; agent != nil && agent.MaxConcurrency > 0 {
			granted[alias] = min(wanted, agent.MaxConcurrency-s.calls)
		}
		if granted[alias] <= 0 || len(project.Agents) > 1 && s.steps > 0 && s.steps >= 3*(p.free-1) {
			return nil, nil, s.book(began)
		}
	}
	p.count(granted, 1, began)
	return granted, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		now := time.Now()
		p.count(granted, -1, now)
		for alias := range granted {
			p.shares[alias].learn(now.Sub(began))
		}
	}, 0
}

func (p *permits) count(granted map[string]int, sign int, now time.Time) {
	p.free -= sign
	for alias, n := range granted {
		s := p.shares[alias]
		s.steps, s.calls, s.moved = s.steps+sign, s.calls+sign*n, now
	}
}

// learn forgets a slow spell sooner than it believes one, so that a child is not left idle.
func (s *share) learn(took time.Duration) {
	if took < s.took {
		s.took -= (s.took - took) / 2
	} else {
		s.took += (took - s.took) / 8
	}
}

// book spaces out the returns of refused steps by how fast the child frees its slots, so
// that a long queue costs no more for each step than a short one.
func (s *share) book(now time.Time) time.Duration {
	spacing := max(s.took, now.Sub(s.moved)) / time.Duration(returnsPerPermit*s.steps)
	wait := max(max(s.booked.Sub(now), 0)+spacing, shortestWait)
	if wait > longestWait {
		return longestWait - rand.N(longestWait/2)
	}
	s.booked = now.Add(wait)
	return wait
}

package caller

import (
	"sync"
	"time"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/meshv1"
)

// busyWait is how long a step that gets no permit first stays away.
const busyWait = 20 * time.Millisecond

// permits shares a process's slots among children. A step that is refused gives its slot
// back, so waiting for one child never keeps another from being called.
type permits struct {
	mu   sync.Mutex
	free int
	// steps and calls count what is running, by alias.
	steps, calls map[string]int
}

func newPermits(slots int) *permits {
	return &permits{free: slots, steps: map[string]int{}, calls: map[string]int{}}
}

// acquire returns how many of the calls may run at once for each alias, or false if one
// of their aliases has had its share. An alias gets a further slot only while it holds
// fewer than three times as many as would stay free: one slow child leaves a quarter of
// the slots, a second leaves a quarter of those. A project's only child leaves none.
func (p *permits) acquire(project *config.Project, calls []*meshv1.Call) (granted map[string]int, release func(), ok bool) {
	granted = map[string]int{}
	for _, call := range calls {
		granted[call.GetAlias()]++
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for alias, wanted := range granted {
		if agent := project.Agents[alias]; agent != nil && agent.MaxConcurrency > 0 {
			granted[alias] = min(wanted, agent.MaxConcurrency-p.calls[alias])
		}
		if held := p.steps[alias]; granted[alias] <= 0 || len(project.Agents) > 1 && held > 0 && held >= 3*(p.free-1) {
			return nil, nil, false
		}
	}
	p.count(granted, 1)
	return granted, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.count(granted, -1)
	}, true
}

func (p *permits) count(granted map[string]int, sign int) {
	p.free -= sign
	for alias, n := range granted {
		p.steps[alias] += sign
		p.calls[alias] += sign * n
	}
}

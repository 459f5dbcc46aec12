package guardin

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/bus"
)

// The rest of the journal is kept for the turns that have been admitted.
const (
	// refuseAt is the journal's fullness from which submits are refused.
	refuseAt = 0.7
	// stopAt is that from which they stay in the inbox, since a refusal takes room too.
	stopAt = 0.85

	measureEvery = 100 * time.Millisecond
)

var errJournalFull = errors.New("the journal is nearly full")

type admission struct {
	journal *bus.Journal

	mu       sync.Mutex
	measured time.Time
	fullness float64
}

// crowded reports whether a submit has to be refused for lack of room.
func (a *admission) crowded(ctx context.Context) (bool, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.measured) > measureEvery {
		// The last figure stands during an outage, when nothing is appended either.
		if fullness, err := a.journal.Fullness(ctx); err == nil {
			a.fullness = fullness
		}
		a.measured = time.Now()
	}
	if a.fullness >= stopAt {
		return true, bus.Wait(time.Second)
	}
	return a.fullness >= refuseAt, nil
}

package core

import (
	"context"
	"net/http"
	"sync"

	"github.com/sluice/sluice/client"
)

// defaultLimit is how many open tasks, and how many streams, a user may have on one replica.
const defaultLimit = 1000

// limit returns a per-user limit as it applies, or 0 for none. Without [auth] one user stands
// for everybody, so only a limit that the project states holds.
func (c *Call) limit(stated int) int {
	if stated == 0 && c.Project != nil && c.Project.Auth != nil {
		return defaultLimit
	}
	return stated
}

// A tally counts what each user has open on this replica.
type tally struct {
	mu   sync.Mutex
	open map[owner]int
}

// enter returns the function that ends the count, or nil if the user is at the limit.
func (t *tally) enter(o owner, limit int) (leave func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if limit > 0 && t.open[o] >= limit {
		return nil
	}
	if t.open == nil {
		t.open = map[owner]int{}
	}
	t.open[o]++
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		add(t.open, o, -1)
	}
}

func (c *Call) openStream() (leave func(), _ error) {
	limit := c.limit(c.Table.MaxStreams)
	leave = c.gateway.streams.enter(c.owner(), limit)
	if leave == nil {
		return nil, Refuse(http.StatusTooManyRequests, "gateway.stream_limit", "limit", limit)
	}
	return leave, nil
}

func (c *Call) openTask() (leave func(), _ error) {
	limit := c.limit(c.Table.MaxOpenTasks)
	leave = c.gateway.tasks.enter(c.owner(), limit)
	if leave == nil {
		return nil, Refuse(http.StatusTooManyRequests, "gateway.task_limit", "limit", limit)
	}
	return leave, nil
}

// closeTask ends a turn's count once the turn has ended, which may be long after its request.
func (c *Call) closeTask(turn *client.Turn, leave func()) {
	finish := func() {
		turn.Close()
		leave()
	}
	if c.limit(c.Table.MaxOpenTasks) == 0 || hasEnded(turn) {
		finish()
		return
	}
	// The timeout is for a task that a restore has taken away.
	ctx, cancel := context.WithTimeout(c.gateway.stopping, 2*c.Project.Orchestrator.TurnTimeout)
	go func() {
		defer cancel()
		defer finish()
		_, _ = turn.Wait(ctx) // However it ends, the count is over.
	}()
}

func hasEnded(turn *client.Turn) bool {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	_, err := turn.Wait(now)
	return err == nil
}

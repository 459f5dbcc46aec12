package kv

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	overdueMark = "mark.overdue"
	// markEvery is how many revisions the mark may lag by before it is written again.
	markEvery = 256
)

// openTurns follows the writes to tasks, so that each is read once however often
// Overdue is called. The stored mark saves a new process from starting at the beginning.
type openTurns struct {
	sync.Mutex
	next  uint64
	byKey map[string]openTurn
}

type openTurn struct {
	key      string
	revision uint64
	opened   time.Time
}

func (known *openTurns) forget(o openTurn) {
	known.Lock()
	defer known.Unlock()
	if known.byKey[o.key].revision == o.revision {
		delete(known.byKey, o.key)
	}
}

// Overdue implements store.Store.
func (s *Store) Overdue(ctx context.Context, openedBefore time.Time, limit int) ([]*sluicev1.TaskRecord, error) {
	open, err := s.openTurns(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(open, func(a, b openTurn) int { return a.opened.Compare(b.opened) })
	var overdue []*sluicev1.TaskRecord
	for _, o := range open {
		if len(overdue) >= limit || !o.opened.Before(openedBefore) {
			break
		}
		t, err := s.task(ctx, o.key)
		if err != nil {
			return nil, err
		}
		if t.revision != o.revision {
			// A later write is met by the next scan, unless it has expired by then.
			s.turns.forget(o)
			continue
		}
		c, err := s.conversation(ctx, conversationOf(t.record.GetTenant(), t.record.GetTask()))
		if err != nil {
			return nil, err
		}
		id := turnID{t.record.GetTask().GetTaskId(), t.record.GetTurn()}
		if !slices.Contains(c.Waiting, id) && (c.Holder != id || c.Woken.Before(openedBefore)) {
			overdue = append(overdue, t.record)
		}
	}
	return overdue, nil
}

// openTurns returns the tasks that have a turn.
func (s *Store) openTurns(ctx context.Context) ([]openTurn, error) {
	known := &s.turns
	known.Lock()
	defer known.Unlock()
	mark, err := s.get(ctx, overdueMark)
	if err != nil {
		return nil, err
	}
	marked, _ := strconv.ParseUint(string(mark.value), 10, 64)
	if known.byKey == nil {
		known.next, known.byKey = marked, map[string]openTurn{}
	}

	for e, err := range s.scan(ctx, "task.>", known.next) {
		if err != nil {
			return nil, err
		}
		t, err := decodeTask(e)
		if err != nil {
			return nil, err
		}
		known.next = e.revision + 1
		delete(known.byKey, e.key)
		if t.record.GetTurn() != "" {
			known.byKey[e.key] = openTurn{e.key, e.revision, t.record.GetOpenedAt().AsTime()}
		}
	}

	open, oldest := slices.Collect(maps.Values(known.byKey)), known.next
	for _, o := range open {
		oldest = min(oldest, o.revision)
	}
	if oldest >= marked+markEvery {
		// A conflict means that another process has just moved the mark.
		if err := s.put(ctx, &mark, strconv.AppendUint(nil, oldest, 10), time.Now()); err != nil && !errors.Is(err, errConflict) {
			return nil, err
		}
	}
	return open, nil
}

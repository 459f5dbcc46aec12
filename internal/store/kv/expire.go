package kv

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/store"
)

// cursors are the revisions from which Expire goes on. What it has passed over and kept,
// such as a paused task, has to be written again before it can expire, and then lies ahead.
type cursors struct {
	sync.Mutex
	tasks, conversations, audit uint64
}

// Expire implements store.Store.
func (s *Store) Expire(ctx context.Context, before store.Cutoffs) error {
	s.swept.Lock()
	defer s.swept.Unlock()
	return errors.Join(
		s.sweep(ctx, "task.>", &s.swept.tasks, before.Tasks, s.expireTask),
		s.sweep(ctx, "conv.>", &s.swept.conversations, before.Conversations, s.expireConversation),
		s.sweep(ctx, "audit.>", &s.swept.audit, before.Audit, s.remove),
	)
}

func (s *Store) sweep(ctx context.Context, filter string, cursor *uint64, before time.Time, expire func(context.Context, entry) error) error {
	if before.IsZero() {
		return nil
	}
	for e, err := range s.scan(ctx, filter, *cursor) {
		if err != nil || !e.written.Before(before) {
			return err
		}
		if err := expire(ctx, e); err != nil {
			return err
		}
		*cursor = e.revision + 1
	}
	return nil
}

func (s *Store) expireTask(ctx context.Context, e entry) error {
	t, err := decodeTask(e)
	if err != nil || t.record.GetTurn() != "" || !t.record.GetTask().GetStatus().GetState().Terminal() {
		return err
	}
	// The record goes last, because it alone leads to the other key.
	made, err := s.get(ctx, madeKey(t.record))
	if err != nil {
		return err
	}
	if made.stored && made.revision < e.revision {
		if err := s.remove(ctx, made); err != nil {
			return err
		}
	}
	return s.remove(ctx, e)
}

func (s *Store) expireConversation(ctx context.Context, e entry) error {
	c, err := decodeConversation(e)
	if err != nil || c.held() {
		return err
	}
	return s.remove(ctx, e)
}

package kv

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/store"
)

// A cursor is where Expire goes on with one kind of key. What it has passed over and kept,
// such as a paused task, has to be written again before it can expire, and then lies ahead.
type cursor struct {
	// due is the next entry to expire, if one is known, and next the revision after it.
	due  entry
	next uint64
}

type cursors struct {
	sync.Mutex
	tasks, conversations, audit, charges, ledgers cursor
}

// Expire implements store.Store.
func (s *Store) Expire(ctx context.Context, before store.Cutoffs) error {
	s.swept.Lock()
	defer s.swept.Unlock()
	return errors.Join(
		s.sweep(ctx, "task.>", &s.swept.tasks, before.Tasks, s.expireTask),
		s.sweep(ctx, "conv.>", &s.swept.conversations, before.Conversations, s.expireConversation),
		s.sweep(ctx, "audit.>", &s.swept.audit, before.Audit, s.remove),
		s.sweep(ctx, "charge.>", &s.swept.charges, before.Charges, s.remove),
		s.sweep(ctx, "ledger.>", &s.swept.ledgers, before.Ledgers, s.remove),
	)
}

// sweep deletes an entry only after it has read the one that follows. Otherwise each read
// would start at the stream's first message, for which the server visits every key.
func (s *Store) sweep(
	ctx context.Context, filter string, at *cursor, before time.Time, expire func(context.Context, entry) error,
) error {
	if before.IsZero() || at.due.stored && !at.due.written.Before(before) {
		return nil
	}
	info, err := s.stream.Info(ctx)
	if err != nil {
		return err
	}
	advance := func(to cursor) error {
		if at.due.stored {
			if err := expire(ctx, at.due); err != nil {
				return err
			}
		}
		*at = to
		return nil
	}
	for e, err := range s.scan(ctx, filter, at.next) {
		if err == nil {
			err = advance(cursor{due: e, next: e.revision + 1})
		}
		if err != nil || !e.written.Before(before) {
			return err
		}
	}
	return advance(cursor{next: max(at.next, info.State.LastSeq+1)})
}

func (s *Store) expireTask(ctx context.Context, e entry) error {
	t, err := decodeTask(e)
	if err != nil || !t.ended() {
		return err
	}
	// The record goes last, because it alone leads to the other keys.
	if err := s.removePauses(ctx, t); err != nil {
		return err
	}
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

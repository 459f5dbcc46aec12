package kv

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A task is a key with its record, which is nil if none is stored.
type task struct {
	entry
	record *meshv1.TaskRecord
}

func (t *task) ended() bool {
	return t.record.GetTurn() == "" && t.record.GetTask().GetStatus().GetState().Terminal()
}

func taskKey(tenant, id string) string { return join("task", store.Token(tenant), store.Token(id)) }

func madeKey(r *meshv1.TaskRecord) string {
	t := r.GetTask()
	return join("made", store.Token(r.GetTenant()), store.Hash(t.GetUser()), contextToken(t.GetContextId()),
		store.Token(t.GetTaskId()))
}

// readable refuses a record that this release would damage by writing it back.
func readable(key string, version int) error {
	if version > store.Version {
		return fmt.Errorf("%s was written by a newer release, in format %d", key, version)
	}
	return nil
}

func decodeTask(e entry) (*task, error) {
	t := &task{entry: e}
	if !e.stored {
		return t, nil
	}
	t.record = new(meshv1.TaskRecord)
	if err := proto.Unmarshal(e.value, t.record); err != nil {
		return nil, fmt.Errorf("decode %s: %w", e.key, err)
	}
	return t, readable(e.key, int(t.record.GetVersion()))
}

func (s *Store) task(ctx context.Context, key string) (*task, error) {
	e, err := s.get(ctx, key)
	if err != nil {
		return nil, err
	}
	return decodeTask(e)
}

func (s *Store) putTask(ctx context.Context, t *task, now time.Time) error {
	t.record.Version = store.Version
	value, err := proto.Marshal(t.record)
	if err != nil {
		return err
	}
	return s.put(ctx, &t.entry, value, now)
}

// Task implements store.Store.
func (s *Store) Task(ctx context.Context, tenant, taskID string) (*meshv1.TaskRecord, error) {
	t, err := s.task(ctx, taskKey(tenant, taskID))
	if err != nil {
		return nil, err
	}
	if t.record == nil {
		return nil, store.ErrNoTask
	}
	return t.record, nil
}

// List implements store.Store. The server applies every filter but the state.
func (s *Store) List(ctx context.Context, q store.ListQuery) ([]*meshv1.TaskRecord, string, error) {
	if q.State != sluicev1.State_STATE_UNSPECIFIED {
		return s.listByState(ctx, q)
	}
	filter := join("made", store.Token(q.Tenant),
		anyIfEmpty(q.User, store.Hash(q.User)), anyIfEmpty(q.ContextID, contextToken(q.ContextID)), "*")
	return newest(ctx, s, filter, q.PageToken, q.Limit, func(e entry) (*meshv1.TaskRecord, error) {
		return s.madeTask(ctx, q.Tenant, e.key)
	})
}

// madeTask returns the record that a "made" key leads to, or nil if that is gone.
func (s *Store) madeTask(ctx context.Context, tenant, key string) (*meshv1.TaskRecord, error) {
	t, err := s.task(ctx, join("task", store.Token(tenant), lastToken(key)))
	if err != nil || t.record == nil || madeKey(t.record) != key {
		return nil, err
	}
	return t.record, nil
}

func lastToken(key string) string { return key[strings.LastIndexByte(key, '.')+1:] }

// newest returns a page of what the keys that match a filter lead to, last written first.
// A key for which read returns nil is passed over. Several reads run at once.
func newest[T any](
	ctx context.Context, s *Store, filter, token string, limit int, read func(entry) (*T, error),
) ([]*T, string, error) {
	info, err := s.stream.Info(ctx)
	if err != nil {
		return nil, "", err
	}
	before, err := store.Before(token, int64(info.State.LastSeq)+1)
	if err != nil {
		return nil, "", err
	}
	var page []*T
	var last uint64
	for end := uint64(before); ; {
		keys, err := s.lastBefore(ctx, filter, end, limit+1)
		if err != nil || len(keys) == 0 {
			return page, "", err
		}
		end = keys[0].revision
		slices.Reverse(keys)
		for some := range slices.Chunk(keys, min(scanners, limit+1)) {
			items, err := readAll(some, read)
			if err != nil {
				return nil, "", err
			}
			for i, item := range items {
				switch {
				case item == nil:
				case len(page) == limit:
					return page, store.PageToken(int64(last)), nil
				default:
					page, last = append(page, item), some[i].revision
				}
			}
		}
	}
}

// readAll reads side by side.
func readAll[T any](keys []entry, read func(entry) (*T, error)) ([]*T, error) {
	items := make([]*T, len(keys))
	var reading errgroup.Group
	for i, e := range keys {
		reading.Go(func() (err error) {
			items[i], err = read(e)
			return err
		})
	}
	return items, reading.Wait()
}

func stateOf(r *meshv1.TaskRecord) sluicev1.State {
	state, _ := store.Standing(r)
	return state
}

// lastBefore returns the last few matches before a revision, oldest first: at least one
// unless there is none, and at most twice about. A stream can only be read forwards, so
// it tries windows: a wider one after an empty one, and a narrower one after a full one.
func (s *Store) lastBefore(ctx context.Context, filter string, end uint64, about int) ([]entry, error) {
	for width := uint64(8 * about); end > 1; {
		width = min(width, end-1)
		var found []entry
		for e, err := range s.scan(ctx, filter, end-width) {
			if err != nil {
				return nil, err
			}
			if e.revision >= end || len(found) > 2*about {
				break
			}
			found = append(found, e)
		}
		switch {
		case len(found) > 2*about:
			width = max(1, (end-found[0].revision)/2)
		case len(found) > 0:
			return found, nil
		default:
			end, width = end-width, 2*width
		}
	}
	return nil, nil
}

package kv

import (
	"context"
	"strings"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	// scanners is how many requests are in flight while an index reads a backlog, or a list its page.
	scanners = 16
	// longBacklog is the number of revisions from which that is worth it.
	longBacklog = 1000
)

// An index holds in memory what a list filters and sorts by, for every key under a prefix.
// The first list in a process reads them all, and a later one only what was written since.
// It may miss a deletion, so whoever uses a key reads it again.
type index[T any] struct {
	mu    sync.Mutex
	byKey map[string]T
	// What is still to be read: the backlog, and every revision from next on.
	backlog []span
	next    uint64
}

// A span is the revisions from next up to, but without, end.
type span struct{ next, end uint64 }

// catchUp reads what has been written under the prefix, or all of it if afresh. A call that
// is cut short leaves the rest to the next one. The caller holds mu.
func (x *index[T]) catchUp(ctx context.Context, s *Store, prefix string, afresh bool, describe describer[T]) error {
	info, err := s.stream.Info(ctx)
	if err != nil {
		return err
	}
	end := info.State.LastSeq + 1
	// More keys than the bucket has means that deleted ones have piled up.
	if afresh || x.byKey == nil || uint64(len(x.byKey)) > info.State.Msgs || x.next > end {
		x.byKey, x.backlog, x.next = map[string]T{}, nil, min(max(info.State.FirstSeq, 1), end)
	}
	if len(x.backlog) == 0 && end-x.next > longBacklog {
		width := (end-x.next)/scanners + 1
		for from := x.next; from < end; from += width {
			x.backlog = append(x.backlog, span{from, min(from+width, end)})
		}
		x.next = end
	}
	filter := join(prefix, ">")
	if err := x.readBacklog(ctx, s, filter, describe); err != nil {
		return err
	}
	// This comes last, since a key that is written again leaves the backlog for the stream's end.
	for e, err := range s.writes(ctx, filter, x.next) {
		if err != nil {
			return err
		}
		if !e.stored {
			delete(x.byKey, e.key)
			continue
		}
		value, err := describe(e)
		if err != nil {
			return err
		}
		x.byKey[e.key], x.next = value, e.revision+1
	}
	x.next = max(x.next, end)
	return nil
}

// each calls visit for what is stored under the keys that match a filter. The server says which those are,
// so that a deletion which the index has missed does not count.
func (x *index[T]) each(ctx context.Context, s *Store, filter string, describe describer[T], visit func(T)) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	prefix, _, _ := strings.Cut(filter, ".")
	if err := x.catchUp(ctx, s, prefix, false, describe); err != nil {
		return err
	}
	info, err := s.stream.Info(ctx, jetstream.WithSubjectFilter(s.prefix+filter))
	if err != nil {
		return err
	}
	for subject := range info.State.Subjects {
		if value, known := x.byKey[strings.TrimPrefix(subject, s.prefix)]; known {
			visit(value)
		}
	}
	return nil
}

// A describer returns what an index keeps of an entry.
type describer[T any] func(entry) (T, error)

// readBacklog reads the spans side by side. A key has one revision, so it lies in only one.
func (x *index[T]) readBacklog(ctx context.Context, s *Store, filter string, describe describer[T]) error {
	var adding sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	for i := range x.backlog {
		left := &x.backlog[i]
		group.Go(func() error {
			for e, err := range s.scan(ctx, filter, left.next) {
				if err != nil || e.revision >= left.end {
					return err
				}
				value, err := describe(e)
				if err != nil {
					return err
				}
				adding.Lock()
				x.byKey[e.key], left.next = value, e.revision+1
				adding.Unlock()
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	x.backlog = nil
	return nil
}

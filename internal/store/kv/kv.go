// Package kv keeps the state in one JetStream key-value bucket. Its keys are:
//
//	task.<tenant>.<task>                   the task's record
//	made.<tenant>.<user>.<context>.<task>  empty and written once, to list tasks by
//	conv.<tenant>.<user>.<context>         who holds a conversation, and its history
//	pause.<tenant>.<id>                    a pause's record
//	asked.<tenant>.<task>.<who>.<id>       empty and written once, to list pauses by
//	user.<tenant>.<user>                   a user's memories, and the mark of an erasure
//	ledger.<tenant>.<user>                 what counts towards a user's totals
//	audit.<tenant>.<id>.<task>             one audit record, or those of a turn
//	charge.<day>.<tenant>.<user>.<id>      one charge
//	mark.<prefix>                          where the search for open turns, pauses or erasures may start
//	mark.streams                           the number by which the store is held against the streams
//
// Every write is a compare-and-set, and every read is answered by the stream's leader.
package kv

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/bus/bucket"
	"github.com/sluice/sluice/internal/store"
)

const (
	timeHeader      = "Sluice-Time"
	operationHeader = "KV-Operation"
	// markerLife is how long a deleted key's marker lasts. The server allows no less.
	markerLife = time.Second
	// codeWriteInFlight is a cluster's "unknown, try again" for a compare-and-set.
	codeWriteInFlight jetstream.ErrorCode = 10164
)

// errConflict means that a compare-and-set may have lost: read again and decide again.
var errConflict = errors.New("the key has changed")

// Store is a store.Store in a key-value bucket.
type Store struct {
	js       jetstream.JetStream
	stream   jetstream.Stream
	prefix   string
	turns    follower[time.Time]
	pauses   follower[*pause]
	erasures follower[struct{}]
	swept    cursors
	indexes  indexes
	spending spending
}

var _ store.Store = (*Store)(nil)

// Bucket returns the name of an orchestrator's bucket.
func Bucket(orch string) string { return "sluice_" + orch + "_state" }

// Setup creates an orchestrator's bucket, or changes its number of replicas.
func Setup(
	ctx context.Context, js jetstream.JetStream, orch string, replicas int, storage jetstream.StorageType,
) error {
	return bucket.Ensure(ctx, js, jetstream.KeyValueConfig{
		Bucket: Bucket(orch), Replicas: replicas, Storage: storage, LimitMarkerTTL: markerLife,
	})
}

// Open opens the bucket that Setup made. The connection stays the caller's.
func Open(ctx context.Context, js jetstream.JetStream, orch string) (*Store, error) {
	stream, err := js.Stream(ctx, "KV_"+Bucket(orch))
	if err != nil {
		return nil, fmt.Errorf("bucket %s: %w", Bucket(orch), err)
	}
	// The client would go on using direct gets after Setup has switched them off.
	if stream.CachedInfo().Config.AllowDirect {
		return nil, fmt.Errorf("bucket %s is still being set up", Bucket(orch))
	}
	return &Store{js: js, stream: stream, prefix: "$KV." + Bucket(orch) + "."}, nil
}

// Ping implements store.Store.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.get(ctx, "mark.task")
	return err
}

// Close implements store.Store. There is nothing to release.
func (*Store) Close() {}

// An entry is a key as it was read. One that is not stored has no value.
type entry struct {
	key      string
	revision uint64
	stored   bool
	written  time.Time
	value    []byte
}

func join(tokens ...string) string { return strings.Join(tokens, ".") }

// anyIfEmpty returns a filter's token for a field whose zero value matches everything.
func anyIfEmpty(field, token string) string {
	if field == "" {
		return "*"
	}
	return token
}

func (s *Store) entryOf(msg *jetstream.RawStreamMsg) entry {
	nanos, _ := strconv.ParseInt(msg.Header.Get(timeHeader), 10, 64)
	return entry{
		key: strings.TrimPrefix(msg.Subject, s.prefix), revision: msg.Sequence,
		stored: msg.Header.Get(timeHeader) != "", written: time.Unix(0, nanos), value: msg.Data,
	}
}

func (s *Store) get(ctx context.Context, key string) (entry, error) {
	msg, err := s.stream.GetLastMsgForSubject(ctx, s.prefix+key)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return entry{key: key}, nil
	}
	if err != nil {
		return entry{}, fmt.Errorf("read %s: %w", key, err)
	}
	return s.entryOf(msg), nil
}

// scan yields the stored keys that match a filter in the order of their last write,
// from a revision on. A key that is written meanwhile comes again.
func (s *Store) scan(ctx context.Context, filter string, from uint64) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		for e, err := range s.writes(ctx, filter, from) {
			if (e.stored || err != nil) && !yield(e, err) {
				return
			}
		}
	}
}

// writes is scan with the keys that have just been deleted.
func (s *Store) writes(ctx context.Context, filter string, from uint64) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		for {
			msg, err := s.stream.GetMsg(ctx, max(from, 1), jetstream.WithGetMsgSubject(s.prefix+filter))
			if errors.Is(err, jetstream.ErrMsgNotFound) {
				return
			}
			if err != nil {
				yield(entry{}, fmt.Errorf("scan %s: %w", filter, err))
				return
			}
			if !yield(s.entryOf(msg), nil) {
				return
			}
			from = msg.Sequence + 1
		}
	}
}

// put replaces the entry's value, unless the key was written since it was read.
func (s *Store) put(ctx context.Context, e *entry, value []byte, now time.Time) error {
	revision, err := s.publish(ctx, e.key, stamp(now), value, jetstream.WithExpectLastSequencePerSubject(e.revision))
	if err == nil {
		*e = entry{key: e.key, revision: revision, stored: true, written: now, value: value}
	}
	return err
}

// create writes a key unless one that matches the guard is stored, which it then returns.
func (s *Store) create(ctx context.Context, key, guard string, value []byte, now time.Time) (entry, error) {
	var last entry
	err := retry(ctx, func() error {
		_, err := s.publish(ctx, key, stamp(now), value,
			jetstream.WithExpectLastSequenceForSubject(last.revision, s.prefix+guard))
		if !errors.Is(err, errConflict) {
			return err
		}
		if last, err = s.get(ctx, guard); err != nil || last.stored {
			return err
		}
		return errConflict
	})
	return last, err
}

// remove deletes a key, unless it was written since it was read.
func (s *Store) remove(ctx context.Context, e entry) error {
	return retry(ctx, func() error {
		_, err := s.publish(ctx, e.key, nats.Header{operationHeader: {"PURGE"}}, nil,
			jetstream.WithExpectLastSequencePerSubject(e.revision), jetstream.WithMsgTTL(markerLife))
		if !errors.Is(err, errConflict) {
			return err
		}
		if now, err := s.get(ctx, e.key); err != nil || now.revision != e.revision {
			return err
		}
		return errConflict
	})
}

func stamp(now time.Time) nats.Header {
	return nats.Header{timeHeader: {strconv.FormatInt(now.UnixNano(), 10)}}
}

func (s *Store) publish(
	ctx context.Context, key string, header nats.Header, value []byte, opts ...jetstream.PublishOpt,
) (uint64, error) {
	ack, err := s.js.PublishMsg(ctx, &nats.Msg{Subject: s.prefix + key, Header: header, Data: value}, opts...)
	if api, ok := errors.AsType[*jetstream.APIError](err); ok &&
		(api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || api.ErrorCode == codeWriteInFlight) {
		return 0, errConflict
	}
	if err != nil {
		return 0, fmt.Errorf("write %s: %w", key, err)
	}
	return ack.Sequence, nil
}

// retry runs a read and its writes until none of them meets a conflict.
func retry(ctx context.Context, try func() error) error {
	for wait := backoff.New(time.Millisecond, 64*time.Millisecond); ; {
		if err := try(); !errors.Is(err, errConflict) {
			return err
		}
		if !backoff.Sleep(ctx, rand.N(wait.Next())) {
			return ctx.Err()
		}
	}
}

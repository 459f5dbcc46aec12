package bus

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn"
)

// Backlog is the work that a stage has not finished.
type Backlog struct {
	Stage turn.Stage
	// Waiting entries have not been delivered. Running ones have, and are not acknowledged.
	Waiting, Running int
	// Oldest is when the oldest of them was written; zero if there is none.
	Oldest time.Time
	// again counts the entries that have been given back or have timed out.
	again int
}

// Queues reports whether entries wait for a worker, and are not just taking long.
func (b Backlog) Queues() bool { return b.Waiting > 0 || b.again > 0 }

// Age returns how long the oldest entry has been there, or 0.
func (b Backlog) Age(now time.Time) time.Duration {
	if b.Oldest.IsZero() {
		return 0
	}
	return max(0, now.Sub(b.Oldest))
}

// Backlogs returns the backlog of every stage.
func (b *Bus) Backlogs(ctx context.Context) ([]Backlog, error) {
	all := make([]Backlog, len(turn.Stages))
	group, ctx := errgroup.WithContext(ctx)
	for i, stage := range turn.Stages {
		group.Go(func() (err error) {
			all[i], err = b.backlogOf(ctx, stage)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return all, nil
}

func (b *Bus) backlogOf(ctx context.Context, stage turn.Stage) (Backlog, error) {
	stream := b.Journal.log.stream
	if stage == turn.Inbox {
		stream = b.inbox
	}
	info, oldest, err := backlog(ctx, stream, b.names, stage)
	if err != nil {
		return Backlog{}, fmt.Errorf("the stage %s: %w", stage, err)
	}
	one := Backlog{
		Stage: stage, Waiting: int(min(info.NumPending, 1<<31-1)), Running: info.NumAckPending,
		again: info.NumRedelivered,
	}
	if oldest != nil {
		one.Oldest = oldest.Time
	}
	return one, nil
}

// backlog returns a stage's consumer and its first unacknowledged entry, or nil. That
// comes from the stream, because a consumer's pending count lags behind it.
func backlog(
	ctx context.Context, s jetstream.Stream, n Names, stage turn.Stage,
) (*jetstream.ConsumerInfo, *jetstream.RawStreamMsg, error) {
	consumer, err := s.Consumer(ctx, string(stage))
	if err != nil {
		return nil, nil, err
	}
	info := consumer.CachedInfo()
	oldest, err := nextMessage(ctx, s, n.Filter(stage), info.AckFloor.Stream)
	return info, oldest, err
}

// Entry is one message in a turn's log.
type Entry struct {
	// Stage is the stage that the envelope was handed to, or "note".
	Stage turn.Stage
	Time  time.Time
	// Envelope is nil if the entry cannot be read. It holds unverified content.
	Envelope *meshv1.Envelope
	// Direct marks a hand-over that was no write. The entries around it tell of it.
	Direct bool
}

// Trace returns what is left of a task's logs, oldest first. It reads by wildcard, which
// holds up the journal's writers, so it is for people and tests.
func (j *Journal) Trace(ctx context.Context, tenant, task string) ([]Entry, error) {
	var entries []Entry
	filter := j.names.Subject("journal", tenant, task, "*.*")
	for after := uint64(0); ; {
		msg, err := j.log.next(ctx, filter, after)
		if msg == nil {
			return entries, err
		}
		env, _ := j.decode(ctx, msg.Subject, msg.Data)
		if direct, ok := directBefore(msg, env, entries); ok {
			entries = append(entries, direct)
		}
		entries = append(entries, Entry{Stage: stageOf(msg.Subject), Time: msg.Time, Envelope: env})
		after = msg.Sequence
	}
}

// directBefore returns the direct hand-over that has led to an entry, if there was one.
func directBefore(msg *jetstream.RawStreamMsg, env *meshv1.Envelope, earlier []Entry) (Entry, bool) {
	name, text, _ := strings.Cut(msg.Header.Get(directHeader), " ")
	took, err := time.ParseDuration(text)
	if err != nil {
		return Entry{}, false
	}
	stage := turn.Stage(name)
	for _, before := range slices.Backward(earlier) {
		if before.Envelope.GetTurn() == env.GetTurn() {
			handed := turn.HandedDirectly(stage, before.Envelope, env)
			return Entry{Stage: stage, Time: msg.Time.Add(-took), Envelope: handed, Direct: true}, true
		}
	}
	return Entry{}, false
}

// Used reports whether the mesh has ever been sent a submit.
func (b *Bus) Used(ctx context.Context) (bool, error) {
	info, err := b.inbox.Info(ctx)
	if err != nil {
		return false, err
	}
	return info.State.LastSeq > 0, nil
}

package bus

import (
	"context"
	"errors"
	"iter"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/turn"
)

// Queued is a submit that guard-in has not finished with.
type Queued struct {
	Submit
	// Delivered means that a worker may be holding it.
	Delivered bool
}

// Queued yields the submits in a tenant's inbox, oldest first.
func (b *Bus) Queued(ctx context.Context, tenant string) iter.Seq2[Queued, error] {
	return func(yield func(Queued, error) bool) {
		consumer, err := b.inbox.Consumer(ctx, string(turn.Inbox))
		for after := uint64(0); err == nil; {
			var msg *jetstream.RawStreamMsg
			if msg, err = nextMessage(ctx, b.inbox, subjects.Submit(b.Orchestrator, tenant), after); msg == nil {
				break
			}
			after = msg.Sequence
			submit := Submit{
				Tenant: tenant, Data: msg.Data, JSON: subjects.IsJSON(msg.Header, msg.Data), Time: msg.Time,
			}
			submit.Sequence = after
			if !yield(Queued{submit, after <= consumer.CachedInfo().Delivered.Stream}, nil) {
				return
			}
		}
		if err != nil {
			yield(Queued{}, fault.Outage(err))
		}
	}
}

// LastSubmit returns a sequence that no stored submit is after, or 0 if there has been none.
func (b *Bus) LastSubmit(ctx context.Context) (uint64, error) {
	// A new handle comes with fresh info.
	inbox, err := b.JS.Stream(ctx, b.names.StreamOf(turn.Inbox))
	if err != nil {
		return 0, fault.Outage(err)
	}
	return inbox.CachedInfo().State.LastSeq, nil
}

// Withdraw overwrites and deletes a submit.
func (b *Bus) Withdraw(ctx context.Context, q Queued) error {
	return fault.Outage(b.inbox.SecureDeleteMsg(ctx, q.Sequence))
}

// Unopened yields every entry of a tenant that open has not acknowledged, and some that it has.
func (j *Journal) Unopened(ctx context.Context, tenant string) iter.Seq2[*meshv1.Envelope, error] {
	return func(yield func(*meshv1.Envelope, error) bool) {
		consumer, err := j.log.stream.Consumer(ctx, string(turn.Open))
		if err != nil {
			yield(nil, fault.Outage(err))
			return
		}
		for after := consumer.CachedInfo().AckFloor.Stream; ; {
			msg, err := j.log.next(ctx, j.names.Subject("journal", tenant, "*.*", string(turn.Open)), after)
			if err != nil {
				yield(nil, err)
			}
			if msg == nil {
				return
			}
			after = msg.Sequence
			if env, err := j.decode(ctx, msg.Subject, msg.Data); !errors.Is(err, ErrUndecodable) && !yield(env, err) {
				return
			}
		}
	}
}

// Discard deletes the log of a turn that open has not let run.
func (j *Journal) Discard(ctx context.Context, env *meshv1.Envelope) error {
	return j.erase(ctx, j.subject(env, string(turn.Open)))
}

// erase deletes entries one by one, oldest first, until none is left. A purge by subject will not do: when it takes
// an unacknowledged entry, the server may count earlier deliveries as acknowledged, and never repeat them.
func (j *Journal) erase(ctx context.Context, filter string) error {
	for after := uint64(0); ; {
		msg, err := j.log.next(ctx, filter, after)
		if msg == nil {
			return err
		}
		if err := j.deleteEntry(ctx, msg.Sequence); err != nil {
			return fault.Outage(err)
		}
		after = msg.Sequence
	}
}

// Purge deletes all of a task's blobs.
func (b *Blobs) Purge(ctx context.Context, tenant, task string) error {
	return purge(ctx, b.stream, b.subject(tenant, task, "*"))
}

// EraseTask deletes all that the bus holds of a task that has ended. The journal goes
// first, after which a stage that is still at work on the task can append nothing.
func (b *Bus) EraseTask(ctx context.Context, tenant, task, user string) error {
	if err := b.Journal.erase(ctx, b.names.Subject("journal", tenant, task, "*.*")); err != nil {
		return err
	}
	return errors.Join(
		purge(ctx, b.Drafts.log.stream, b.names.Subject("draft", tenant, task, "*")),
		purge(ctx, b.Events.log.stream, subjects.Event(b.Orchestrator, tenant, task)),
		b.Blobs.Purge(ctx, tenant, task),
		b.Push.PurgeTask(ctx, tenant, task),
		b.Flags.lower(ctx, cancelKey(tenant, task, user)),
	)
}

func purge(ctx context.Context, s jetstream.Stream, filter string) error {
	ctx, cancel := bounded(ctx)
	defer cancel()
	return fault.Outage(s.Purge(ctx, jetstream.WithPurgeSubject(filter)))
}

// lower removes a flag, which would otherwise meet the next task with the same id.
func (f *Flags) lower(ctx context.Context, key string) error {
	_, raised, err := f.read(ctx, key)
	if !raised {
		return err
	}
	return fault.Outage(f.kv.Purge(ctx, key))
}

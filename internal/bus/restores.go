package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/turn"
)

// Restores keeps the last restore, and the streams' half of the mark by which a store that is
// out of step is noticed. Both lie beside the bundles, where every service can read them and
// nothing expires. A method's error is an outage.
type Restores struct {
	js     jetstream.JetStream
	names  Names
	stream jetstream.Stream
}

// OpenRestores is for a mesh whose streams are not all there yet, and cannot be attached to.
func OpenRestores(ctx context.Context, js jetstream.JetStream, orch string) (*Restores, error) {
	stream, err := js.Stream(ctx, Names(orch).Of("bundles"))
	return &Restores{js: js, names: Names(orch), stream: stream}, fault.Outage(err)
}

// CheckRestored returns an error for a mesh whose restore stopped midway, where Setup would make
// the missing streams empty. Setup makes the config before the journal, and a restore after it.
func CheckRestored(ctx context.Context, nc *nats.Conn, orch string) error {
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}
	_, err = js.Stream(ctx, Names(orch).Of("journal"))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	if err == nil {
		_, err = js.KeyValue(ctx, Names(orch).Of("config"))
	}
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return fmt.Errorf("the restore of %q is unfinished; run 'sluice restore FILE --replace'", orch)
	}
	return err
}

// Restores returns the subject of a restore's record or of the store's mark.
func (n Names) Restores(what string) string { return n.Subject("bundle", "restores", what) }

func (r *Restores) write(ctx context.Context, what string, data []byte, o ...jetstream.PublishOpt) (uint64, error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	ack, err := r.js.Publish(ctx, r.names.Restores(what), data, o...)
	if err != nil {
		return 0, fault.Outage(err)
	}
	return ack.Sequence, nil
}

// Last asks the leader for the last restore. It returns nil if there has been none.
func (r *Restores) Last(ctx context.Context) (*meshv1.Restore, error) {
	restore, _, err := r.last(ctx)
	return restore, err
}

func (r *Restores) last(ctx context.Context) (*meshv1.Restore, uint64, error) {
	msg, err := lastMessage(ctx, r.stream, r.names.Restores("last"))
	if msg == nil {
		return nil, 0, err
	}
	restore := &meshv1.Restore{}
	return restore, msg.Sequence, fault.Outage(proto.Unmarshal(msg.Data, restore))
}

// replace stores a restore in the place of the one with the given id. If that is no longer the
// last, it changes nothing and reports false.
func (r *Restores) replace(ctx context.Context, id string, restore *meshv1.Restore) (bool, error) {
	last, sequence, err := r.last(ctx)
	if err != nil || last.GetId() != id {
		return false, err
	}
	data, err := proto.Marshal(restore)
	if err != nil {
		return false, err
	}
	_, err = r.write(ctx, "last", data, jetstream.WithExpectLastSequencePerSubject(sequence))
	return err == nil, err
}

// Add stores a new restore. It does nothing unless known is still the last one, so several replicas
// that find the same cause add only one.
func (r *Restores) Add(ctx context.Context, known *meshv1.Restore, actor, reason string) error {
	inbox, err := r.js.Stream(ctx, r.names.StreamOf(turn.Inbox))
	if err != nil {
		return fault.Outage(err)
	}
	now := timestamppb.New(inbox.CachedInfo().TimeStamp)
	_, err = r.replace(ctx, known.GetId(), &meshv1.Restore{
		Id: subjects.ID(rand.Text()), Time: now, Actor: actor, Reason: reason,
	})
	return err
}

// LiftHold lets automatic approval go on after a restore, and audits that. It reports whether
// it was held.
func (b *Bus) LiftHold(ctx context.Context, actor string) (bool, error) {
	restore, err := b.Restores.Last(ctx)
	if err != nil || !restore.Holds() {
		return false, err
	}
	err = b.Journal.Record(ctx, &meshv1.AuditRecord{
		Id: "lifted-" + restore.GetId(), Time: timestamppb.Now(), Actor: actor, Kind: meshv1.AuditRestore,
		Reason: "hold lifted",
	})
	if err != nil {
		return false, err
	}
	restore.Lifted = true
	lifted, err := b.Restores.replace(ctx, restore.GetId(), restore)
	if err == nil && !lifted {
		err = errors.New("another restore has just been noticed, so automatic approval stays held")
	}
	return lifted, err
}

// Marks returns the least and the greatest mark that a store in step with the streams can have.
func (r *Restores) Marks(ctx context.Context) (least, greatest uint64, err error) {
	msg, err := lastMessage(ctx, r.stream, r.names.Restores("mark"))
	if msg == nil {
		return 0, 0, err
	}
	least, err = strconv.ParseUint(string(msg.Data), 10, 64)
	if err != nil {
		return 0, 0, fault.Outage(fmt.Errorf("reading the store's mark: %w", err))
	}
	return least, msg.Sequence, nil
}

// NextMark notes a mark that the store has reached, and returns a greater one that it may take.
func (r *Restores) NextMark(ctx context.Context, reached uint64) (uint64, error) {
	return r.write(ctx, "mark", strconv.AppendUint(nil, reached, 10))
}

// Traffic returns a number that grows with the mesh's work, and is 0 until the first submit.
func (b *Bus) Traffic(ctx context.Context) (uint64, error) {
	if last, err := b.LastSubmit(ctx); last == 0 {
		return 0, err
	}
	// The inbox's own count also grows with its ballast.
	journal, err := b.JS.Stream(ctx, b.names.Of("journal"))
	if err != nil {
		return 0, fault.Outage(err)
	}
	return 1 + journal.CachedInfo().State.LastSeq, nil
}

// reopens reports whether a turn may begin again although it has a log, whose last entry is
// head. That is so if the log closed before a restore, after which the store may not know the
// turn; if it does, open ends the repeat. The envelope takes on the time of the first try.
func (j *Journal) reopens(ctx context.Context, head *jetstream.RawStreamMsg, env *meshv1.Envelope) (bool, error) {
	if head == nil || stageOf(head.Subject).Row().Phase < turn.Closing {
		return false, nil
	}
	restore, err := j.restores.Last(ctx)
	if restore == nil || head.Time.After(restore.GetTime().AsTime()) {
		return false, err
	}
	closed, err := j.decode(ctx, head.Subject, head.Data)
	if fault.IsOutage(err) {
		return false, err
	}
	env.SubmittedAt = closed.GetSubmittedAt()
	return true, nil
}

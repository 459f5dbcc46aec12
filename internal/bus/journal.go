package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// Version is the format of the envelopes that this release writes.
	Version = 2

	// writerHeader lets a writer whose reply was lost see that it won after all.
	writerHeader = "Sluice-Writer"
	// entryHeader, on a note, is the sequence of the entry that the note belongs to.
	entryHeader = "Sluice-Entry"
	// directHeader names the stage that wrote an entry after a direct hand-over, and how long it had worked.
	directHeader = "Sluice-Direct"

	// spillBytes is the size above which an envelope is kept as a blob.
	spillBytes = 256 << 10
)

// Journal holds the log of every turn.
type Journal struct {
	log      casLog
	names    Names
	blobs    *Blobs
	restores *Restores
}

func (j *Journal) subject(env *meshv1.Envelope, last string) string {
	return "sluice." + string(j.names) + ".journal." + env.GetTenant() + "." + env.GetTaskId() + "." + env.GetTurn() +
		"." + last
}

// head returns the last entry or note in a turn's log, or nil.
func (j *Journal) head(ctx context.Context, env *meshv1.Envelope) (*jetstream.RawStreamMsg, error) {
	return j.log.last(ctx, j.subject(env, "*"))
}

// Latest returns a turn as its log last has it, or nil if that is gone or cannot be read.
func (j *Journal) Latest(ctx context.Context, tenant, task, id string) (*meshv1.Envelope, error) {
	head, err := j.head(ctx, &meshv1.Envelope{Tenant: tenant, TaskId: task, Turn: id})
	if head == nil {
		return nil, err
	}
	env, err := j.decode(ctx, head.Subject, head.Data)
	if errors.Is(err, ErrUndecodable) {
		return nil, nil
	}
	return env, err
}

// append makes every write to the journal. It adds env after the given sequence; entry
// is the sequence of the entry being worked on, or 0. If another write came first, it
// returns ErrNoted or ErrSuperseded.
func (j *Journal) append(
	ctx context.Context, env *meshv1.Envelope, stage turn.Stage, after, entry uint64,
) (uint64, error) {
	return j.appendAt(ctx, env, stage, Cursor{Head: after, Entry: entry})
}

// appendAt is append with all that a cursor knows.
func (j *Journal) appendAt(ctx context.Context, env *meshv1.Envelope, stage turn.Stage, at Cursor) (uint64, error) {
	after, entry := at.Head, at.Entry
	data, err := j.encode(ctx, env, at.stored)
	if err != nil {
		return 0, err
	}
	writer := rand.Text()
	msg := &nats.Msg{Subject: j.subject(env, string(stage)), Data: data, Header: nats.Header{writerHeader: {writer}}}
	if stage == Note {
		msg.Header.Set(entryHeader, strconv.FormatUint(entry, 10))
	}
	if at.conversation != "" {
		msg.Header.Set(conversationHeader, at.conversation)
	}
	if at.direct != "" {
		msg.Header.Set(directHeader, string(at.direct)+" "+time.Since(at.directAt).String())
	}
	seq, err := j.log.append(ctx, msg, j.subject(env, "*"), after)
	if !errors.Is(err, errConflict) {
		return seq, err
	}
	head, err := j.head(ctx, env)
	switch {
	case err != nil:
		return 0, err
	case head != nil && head.Header.Get(writerHeader) == writer:
		return head.Sequence, nil
	case after != 0 && (head == nil || head.Sequence <= after):
		return 0, ErrEntryMissing
	case isNoteOn(head, entry):
		return 0, ErrNoted
	case after != 0:
		return 0, ErrSuperseded
	}
	again, err := j.reopens(ctx, head, env)
	if !again {
		return 0, cmp.Or(err, ErrSuperseded)
	}
	return j.append(ctx, env, stage, head.Sequence, entry)
}

func isNoteOn(head *jetstream.RawStreamMsg, entry uint64) bool {
	return head != nil && head.Header.Get(entryHeader) == strconv.FormatUint(entry, 10)
}

func stageOf(subject string) turn.Stage {
	return turn.Stage(subject[strings.LastIndexByte(subject, '.')+1:])
}

func (j *Journal) encode(ctx context.Context, env *meshv1.Envelope, stored []string) ([]byte, error) {
	env.Version = Version
	data, err := proto.Marshal(env)
	if len(data) > spillBytes {
		if env, err = j.pack(ctx, env, stored); err != nil {
			return nil, err
		}
		data, err = proto.Marshal(env)
	}
	if err != nil {
		return nil, fault.New(sluicev1.CodeInternalError, err)
	}
	return data, nil
}

// Pack returns env if it is small, and otherwise a small one that names its turn and
// refers to a blob for the rest. The journal takes either.
func (j *Journal) Pack(ctx context.Context, env *meshv1.Envelope) (*meshv1.Envelope, error) {
	return j.pack(ctx, env, nil)
}

// pack is Pack for an envelope that may share chunks with the one before it.
func (j *Journal) pack(ctx context.Context, env *meshv1.Envelope, stored []string) (*meshv1.Envelope, error) {
	if proto.Size(env) <= spillBytes {
		return env, nil
	}
	if env.GetTask().GetStatus().GetState().Terminal() {
		stored = nil // The chunks of a task that has ended may be deleted at any time.
	}
	blob, err := j.blobs.spillEnvelope(ctx, env, stored)
	return &meshv1.Envelope{
		Version: env.GetVersion(), Tenant: env.GetTenant(), TaskId: env.GetTaskId(), Turn: env.GetTurn(),
		User: env.GetUser(), ContextId: env.GetContextId(), Cause: env.GetCause(), SubmittedAt: env.GetSubmittedAt(),
		Spilled: blob,
	}, err
}

// unpack undoes Pack.
func (j *Journal) unpack(ctx context.Context, env *meshv1.Envelope) (*meshv1.Envelope, error) {
	if env.GetSpilled() == nil {
		return env, nil
	}
	whole := &meshv1.Envelope{}
	return whole, j.blobs.Unspill(ctx, env.GetTenant(), env.GetSpilled(), whole)
}

func (j *Journal) decode(ctx context.Context, subject string, data []byte) (*meshv1.Envelope, error) {
	env, _, err := j.decodeWithChunks(ctx, subject, data)
	return env, err
}

// decodeWithChunks also returns the chunks in which a large envelope is stored.
func (j *Journal) decodeWithChunks(
	ctx context.Context, subject string, data []byte,
) (*meshv1.Envelope, []string, error) {
	env := &meshv1.Envelope{}
	if proto.Unmarshal(data, env) != nil || env.GetVersion() == 0 ||
		j.subject(env, string(stageOf(subject))) != subject {
		return nil, nil, ErrUndecodable
	}
	if env.GetVersion() > Version {
		return nil, nil, fault.Outage(errors.New("the entry was written by a newer release"))
	}
	whole, err := j.unpack(ctx, env)
	if _, gone := errors.AsType[*fault.Error](err); gone {
		return nil, nil, ErrUndecodable
	}
	return whole, env.GetSpilled().GetChunks(), err
}

// Start begins a turn that no message started. A repeat changes nothing.
func (j *Journal) Start(ctx context.Context, env *meshv1.Envelope) error {
	env.Entry = 1
	_, err := j.append(ctx, env, turn.Open, 0, 0)
	if errors.Is(err, ErrSuperseded) {
		return nil
	}
	return err
}

// Record sends an audit record to the store from outside any turn. The record's id
// makes a repeat harmless.
func (j *Journal) Record(ctx context.Context, record *meshv1.AuditRecord) error {
	return j.Start(ctx, turn.OfRecord(record))
}

// Wake sends a parked turn to open again, unless it has gone on already. The log of a
// parked turn may have been trimmed away, so it follows whatever head there is.
func (j *Journal) Wake(ctx context.Context, parked *meshv1.Envelope) error {
	for {
		head, err := j.head(ctx, parked)
		if err != nil {
			return err
		}
		var after uint64
		if head != nil {
			if stageOf(head.Subject) != turn.Open {
				return nil
			}
			after = head.Sequence
		}
		// A second wake is harmless: it supersedes the first, or loses to its successor.
		_, err = j.append(ctx, parked, turn.Open, after, 0)
		if !errors.Is(err, ErrSuperseded) && !errors.Is(err, ErrEntryMissing) {
			return err
		}
	}
}

// Rescue hands env to release if nothing is left that would run its turn: the log's
// last entry has been dropped, or the log is gone. It reports whether it did. A turn that
// has just closed looks the same, so stillOpen is asked last.
func (j *Journal) Rescue(ctx context.Context, env *meshv1.Envelope, stillOpen func() (bool, error)) (bool, error) {
	head, err := j.head(ctx, env)
	if err != nil {
		return false, err
	}
	var after uint64
	if head != nil {
		if done, err := j.acknowledged(ctx, head); !done {
			return false, err
		}
		after = head.Sequence
	}
	if open, err := stillOpen(); !open {
		return false, err
	}
	// Had the entry been handed on before its acknowledgement, this append loses.
	_, err = j.append(ctx, env, turn.Release, after, 0)
	if errors.Is(err, ErrSuperseded) || errors.Is(err, ErrEntryMissing) {
		return false, nil
	}
	return err == nil, err
}

// acknowledged reports whether the entry, or the entry of a note, will not be delivered again.
func (j *Journal) acknowledged(ctx context.Context, msg *jetstream.RawStreamMsg) (bool, error) {
	if stageOf(msg.Subject) == Note {
		seq, _ := strconv.ParseUint(msg.Header.Get(entryHeader), 10, 64)
		entry, err := found(j.log.stream.GetMsg(ctx, max(seq, 1)))
		if entry == nil {
			return err == nil, err
		}
		msg = entry
	}
	consumer, err := j.log.stream.Consumer(ctx, string(stageOf(msg.Subject)))
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return true, nil
	}
	if err != nil {
		return false, fault.Outage(err)
	}
	return consumer.CachedInfo().AckFloor.Stream >= msg.Sequence, nil
}

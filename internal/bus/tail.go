package bus

import (
	"context"
	"errors"
	"iter"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// ErrSilent ends the reading of a draft whose producer is taken for dead.
var ErrSilent = fault.New(sluicev1.CodeUpstreamUnavailable, errors.New("the draft's producer has gone silent"))

// Read yields the frames of the envelope's draft from its start, without heartbeats, up
// to the end frame. It fails with ErrSilent if none comes for as long as silence. Whenever
// wake has a value, it yields an empty frame.
func (d *Drafts) Read(
	ctx context.Context, env *meshv1.Envelope, silence time.Duration, wake <-chan time.Time,
) iter.Seq2[*meshv1.Frame, error] {
	return func(yield func(*meshv1.Frame, error) bool) {
		t := tail{
			log: d.log, subject: d.subject("draft", env), live: make(chan *nats.Msg, 256), wake: wake, behind: true,
		}
		sub, err := d.log.js.Conn().ChanSubscribe(d.subject("tail", env), t.live)
		if err != nil {
			yield(nil, fault.Outage(err))
			return
		}
		defer func() { _ = sub.Unsubscribe() }()
		for {
			frame, err := d.nextFrame(ctx, env.GetTenant(), &t, silence)
			if !yield(frame, err) || err != nil || frame.GetEnd() != nil {
				return
			}
		}
	}
}

func (d *Drafts) nextFrame(ctx context.Context, tenant string, t *tail, silence time.Duration) (*meshv1.Frame, error) {
	data, err := t.next(ctx, silence)
	if err != nil {
		return nil, err
	}
	frame := &meshv1.Frame{}
	if err := proto.Unmarshal(data, frame); err != nil {
		return nil, fault.New(sluicev1.CodeInternalError, err)
	}
	if frame.GetEnd() != nil {
		frame.End, err = d.journal.unpack(ctx, frame.GetEnd())
	} else {
		frame.Parts, err = d.journal.blobs.Load(ctx, tenant, frame.GetParts(), false)
	}
	return frame, err
}

// offsetHeader is on a frame that comes straight from its producer. It counts the draft's bytes before it.
const offsetHeader = "Sluice-Offset"

// tail follows one draft without a consumer: from its producer's frames and the server's republished
// copies while they arrive unbroken, and from the stream when they do not.
type tail struct {
	log     casLog
	subject string
	live    chan *nats.Msg
	wake    <-chan time.Time
	cursor  uint64
	behind  bool
	// stored counts the draft's bytes up to the cursor, and read those that have been returned.
	stored, read int
}

// unread returns what is new in the frames that begin at an offset, unless some are missing before them.
func (t *tail) unread(offset int, data []byte) []byte {
	if offset > t.read || offset+len(data) <= t.read {
		return nil
	}
	data = data[t.read-offset:]
	t.read += len(data)
	return data
}

// pass moves the cursor to a stored message, and returns what is new in it.
func (t *tail) pass(sequence uint64, data []byte) []byte {
	offset := t.stored
	t.cursor, t.stored = sequence, offset+len(data)
	return t.unread(offset, data)
}

const tailPoll = 250 * time.Millisecond

// next returns the next frames, or nothing when it is woken.
func (t *tail) next(ctx context.Context, silence time.Duration) ([]byte, error) {
	for quiet := time.Duration(0); ; {
		if t.behind {
			msg, err := t.log.next(ctx, t.subject, t.cursor)
			if err != nil {
				return nil, err
			}
			if msg != nil {
				if data := t.pass(msg.Sequence, msg.Data); len(data) > 0 {
					return data, nil
				}
				quiet = 0
				continue
			}
			t.behind = false
			if quiet >= silence {
				return nil, ErrSilent
			}
		}
		select {
		case msg := <-t.live:
			if offset, err := strconv.Atoi(msg.Header.Get(offsetHeader)); err == nil {
				if data := t.unread(offset, msg.Data); len(data) > 0 {
					return data, nil
				}
				continue
			}
			seq, _ := strconv.ParseUint(msg.Header.Get(jetstream.SequenceHeader), 10, 64)
			previous, _ := strconv.ParseUint(msg.Header.Get(jetstream.LastSequenceHeader), 10, 64)
			if seq > t.cursor && previous == t.cursor {
				if data := t.pass(seq, msg.Data); len(data) > 0 {
					return data, nil
				}
				quiet = 0
			}
			t.behind = seq > t.cursor
		case <-t.wake:
			return nil, nil
		case <-time.After(tailPoll):
			t.behind, quiet = true, quiet+tailPoll
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

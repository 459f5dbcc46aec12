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
// to the end frame. It fails with ErrSilent if none comes for as long as silence.
func (d *Drafts) Read(
	ctx context.Context, env *meshv1.Envelope, silence time.Duration,
) iter.Seq2[*meshv1.Frame, error] {
	return func(yield func(*meshv1.Frame, error) bool) {
		t := tail{log: d.log, subject: d.subject("draft", env), live: make(chan *nats.Msg, 256), behind: true}
		sub, err := d.log.js.Conn().ChanSubscribe(d.subject("tail", env), t.live)
		if err != nil {
			yield(nil, fault.Outage(err))
			return
		}
		defer func() { _ = sub.Unsubscribe() }()
		for {
			frame, err := d.nextFrame(ctx, env.GetTenant(), &t, silence)
			if err == nil && len(frame.GetParts()) == 0 && frame.GetEnd() == nil && !frame.GetRestart() {
				continue
			}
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

// tail follows one subject without a consumer: from the server's republished copies
// while they arrive unbroken, and from the stream when they do not.
type tail struct {
	log     casLog
	subject string
	live    chan *nats.Msg
	cursor  uint64
	behind  bool
}

const tailPoll = 250 * time.Millisecond

func (t *tail) next(ctx context.Context, silence time.Duration) ([]byte, error) {
	for quiet := time.Duration(0); ; {
		if t.behind {
			msg, err := t.log.next(ctx, t.subject, t.cursor)
			if err != nil {
				return nil, err
			}
			if msg != nil {
				t.cursor = msg.Sequence
				return msg.Data, nil
			}
			t.behind = false
			if quiet >= silence {
				return nil, ErrSilent
			}
		}
		select {
		case msg := <-t.live:
			seq, _ := strconv.ParseUint(msg.Header.Get(jetstream.SequenceHeader), 10, 64)
			previous, _ := strconv.ParseUint(msg.Header.Get(jetstream.LastSequenceHeader), 10, 64)
			if seq > t.cursor && previous == t.cursor {
				t.cursor = seq
				return msg.Data, nil
			}
			t.behind = seq > t.cursor
		case <-time.After(tailPoll):
			t.behind, quiet = true, quiet+tailPoll
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

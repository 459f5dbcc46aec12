package bus

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// ErrSilent ends the reading of a draft whose producer is taken for dead.
var ErrSilent = fault.New(sluicev1.CodeUpstreamUnavailable, errors.New("the draft's producer has gone silent"))

// Drafts carries unverified answers from their producers to guard-out, as they are written.
type Drafts struct {
	log     casLog
	names   Names
	journal *Journal
}

// A turn can stream more than once, if a question came between, so the entry is named too.
func (d *Drafts) subject(kind string, env *meshv1.Envelope) string {
	return d.names.Subject(kind, env.GetTenant(), env.GetTaskId(), env.GetTurn()+"-"+strconv.Itoa(int(env.GetEntry())))
}

// Draft is the writing end. Only the worker that won the hand-over has one.
type Draft struct {
	drafts       *Drafts
	tenant, task string
	subject      string
	stopBeat     context.CancelFunc

	mu   sync.Mutex
	last uint64
	// broken is set once a frame may or may not have been stored. No other follows it.
	broken error
}

// Open starts a draft that sends a heartbeat until it is ended or abandoned. It calls
// unread if guard-out ends the turn before that, as it does at a block.
func (d *Drafts) Open(ctx context.Context, env *meshv1.Envelope, beat time.Duration, unread func()) *Draft {
	draft := &Draft{drafts: d, tenant: env.GetTenant(), task: env.GetTaskId(), subject: d.subject("draft", env)}
	beating, stop := context.WithCancel(ctx)
	draft.stopBeat = stop
	closing := d.journal.subject(env, string(turn.Close))
	go func() {
		for backoff.Sleep(beating, beat) && draft.send(ctx, &meshv1.Frame{}) == nil {
			// A slow look must not hold up the next heartbeat.
			look, cancel := context.WithTimeout(beating, beat)
			closed, _ := d.journal.log.last(look, closing)
			cancel()
			if closed != nil {
				unread()
				return
			}
		}
	}()
	return draft
}

// Write adds the next pieces of the answer. Consecutive text is one text.
func (d *Draft) Write(ctx context.Context, parts ...*sluicev1.Part) error {
	parts, err := d.drafts.journal.blobs.Fit(ctx, d.tenant, d.task, parts, spillBytes)
	if err != nil {
		return err
	}
	return d.send(ctx, &meshv1.Frame{Parts: parts})
}

// Restart takes back all that has been written. If the user has some of it, the task fails.
func (d *Draft) Restart(ctx context.Context) error { return d.send(ctx, &meshv1.Frame{Restart: true}) }

// StopHeartbeat lets guard-out see that the producer is gone.
func (d *Draft) StopHeartbeat() { d.stopBeat() }

// End writes the last frame: the envelope as the producer leaves it.
func (d *Draft) End(ctx context.Context, env *meshv1.Envelope) error {
	packed, err := d.drafts.journal.Pack(ctx, env)
	if err != nil {
		return err
	}
	return d.send(ctx, &meshv1.Frame{End: packed})
}

func (d *Draft) send(ctx context.Context, frame *meshv1.Frame) error {
	data, err := proto.Marshal(frame)
	if err != nil {
		return fault.New(sluicev1.CodeContractViolation, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.broken != nil {
		return d.broken
	}
	d.last, d.broken = d.append(ctx, data)
	return d.broken
}

// append needs the lock.
func (d *Draft) append(ctx context.Context, data []byte) (uint64, error) {
	for pause := backoff.New(10*time.Millisecond, RetryPause); ; {
		seq, err := d.drafts.log.append(ctx, &nats.Msg{Subject: d.subject, Data: data}, d.subject, d.last)
		if !errors.Is(err, errConflict) {
			return seq, err
		}
		head, err := d.drafts.log.last(ctx, d.subject)
		switch {
		case head == nil:
			return 0, cmp.Or(err, fault.Outage(errors.New("the draft has expired, or its leader is changing")))
		case head.Sequence > d.last:
			// There is no other writer, so an earlier try was stored.
			return head.Sequence, nil
		case !pause.Wait(ctx):
			// A former leader refused the frame, because it lacks the one before.
			return 0, context.Cause(ctx)
		}
	}
}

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

package bus

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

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

// gatherBytes is the size from which a frame waits for no more pieces.
const gatherBytes = 64 << 10

// Pace says how often a draft is written to.
type Pace struct {
	// Beat is the time between two heartbeats.
	Beat time.Duration
	// Gather is the longest that a piece waits to share a frame with those that follow it.
	Gather time.Duration
}

// Draft is the writing end. Only the worker that won the hand-over has one.
type Draft struct {
	drafts       *Drafts
	tenant, task string
	subject      string
	pace         Pace
	stopBeat     context.CancelFunc

	mu   sync.Mutex
	last uint64
	// broken is set once a frame may or may not have been stored. No other follows it.
	broken error
	// gathered is the next frame, which the timer stores when it is due.
	gathered []byte
	timer    *time.Timer
	// began is when the first frame with parts was stored.
	began, due time.Time
}

// Open starts a draft that sends a heartbeat until it is ended or abandoned. It calls
// unread if guard-out ends the turn before that, as it does at a block.
func (d *Drafts) Open(ctx context.Context, env *meshv1.Envelope, pace Pace, unread func()) *Draft {
	draft := &Draft{
		drafts: d, tenant: env.GetTenant(), task: env.GetTaskId(), subject: d.subject("draft", env), pace: pace,
	}
	beating, stop := context.WithCancel(ctx)
	draft.stopBeat = stop
	draft.timer = time.AfterFunc(pace.Gather, func() {
		if beating.Err() == nil {
			_ = draft.flushNow(ctx) // The next write reports it.
		}
	})
	draft.timer.Stop()
	closing := d.journal.subject(env, string(turn.Close))
	go func() {
		for backoff.Sleep(beating, pace.Beat) && draft.send(ctx, &meshv1.Frame{}) == nil {
			// A slow look must not hold up the next heartbeat.
			look, cancel := context.WithTimeout(beating, pace.Beat)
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

// Write adds the next pieces of the answer. Consecutive text is one text. The first pieces are stored at
// once. Those that follow closely are gathered into one frame, and a later call reports a failure to store that.
func (d *Draft) Write(ctx context.Context, parts ...*sluicev1.Part) error {
	parts, err := d.drafts.journal.blobs.Fit(ctx, d.tenant, d.task, parts, spillBytes)
	if err != nil {
		return err
	}
	data, err := encodeFrame(&meshv1.Frame{Parts: parts})
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	first := len(d.gathered) == 0
	// Two encoded frames in a row decode as one with the parts of both.
	d.gathered = append(d.gathered, data...)
	wait := time.Until(d.due)
	if wait <= 0 || len(d.gathered) >= gatherBytes {
		return d.flush(ctx)
	}
	if first {
		d.timer.Reset(wait)
	}
	return d.broken
}

// Restart takes back all that has been written. If the user has some of it, the task fails.
func (d *Draft) Restart(ctx context.Context) error {
	data, err := encodeFrame(&meshv1.Frame{Restart: true})
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.gathered, d.began, d.due = nil, time.Time{}, time.Time{}
	return d.store(ctx, data)
}

// StopHeartbeat lets guard-out see that the producer is gone.
func (d *Draft) StopHeartbeat() { d.stopBeat() }

// flushNow stores what has been gathered, due or not.
func (d *Draft) flushNow(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.flush(ctx)
}

// End stores what has been gathered, and then the last frame: the envelope as the producer leaves it.
func (d *Draft) End(ctx context.Context, env *meshv1.Envelope) error {
	if err := d.flushNow(ctx); err != nil {
		return err
	}
	packed, err := d.drafts.journal.Pack(ctx, env)
	if err != nil {
		return err
	}
	return d.send(ctx, &meshv1.Frame{End: packed})
}

func encodeFrame(frame *meshv1.Frame) ([]byte, error) {
	data, err := proto.Marshal(frame)
	if err != nil {
		return nil, fault.New(sluicev1.CodeContractViolation, err)
	}
	return data, nil
}

// send stores a frame that has no parts.
func (d *Draft) send(ctx context.Context, frame *meshv1.Frame) error {
	data, err := encodeFrame(frame)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.store(ctx, data)
}

// flush needs the lock.
func (d *Draft) flush(ctx context.Context) error {
	if len(d.gathered) == 0 {
		return d.broken
	}
	d.timer.Stop()
	if d.began.IsZero() {
		d.began = time.Now()
	}
	err := d.store(ctx, d.gathered)
	// A young draft pauses less, because a guard may need a few pieces before it releases the first.
	// The pause counts from the write's end, so a slow disk gets fewer and larger frames.
	d.gathered, d.due = nil, time.Now().Add(min(d.pace.Gather, time.Since(d.began)/2))
	return err
}

// store needs the lock.
func (d *Draft) store(ctx context.Context, data []byte) error {
	if d.broken == nil {
		d.last, d.broken = d.append(ctx, data)
	}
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

package bus

import (
	"cmp"
	"context"
	"errors"
	"math"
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

const (
	// gatherBytes is the size from which a batch waits for no more.
	gatherBytes = 64 << 10
	// repeatBytes is the size up to which a frame brings the unstored ones along, for a reader that has just come.
	repeatBytes = 2 << 10
)

// Pace says how often a draft is written to.
type Pace struct {
	// Beat is the time between two heartbeats.
	Beat time.Duration
	// Gather is the longest that a piece waits to share a frame with those that follow it.
	Gather time.Duration
	// Store is the longest that a frame which guard-out has been sent waits to share a write with later ones.
	Store time.Duration
}

// Draft is the writing end. Only the worker that won the hand-over has one.
//
// Each frame goes to guard-out at once, and is stored a little later, for a reader that has missed it. A crash
// can lose the frames between, but then the draft has no end, and the task fails with what was released.
type Draft struct {
	drafts       *Drafts
	tenant, task string
	subject      string
	tail         string
	pace         Pace
	stopBeat     context.CancelFunc

	mu   sync.Mutex
	last uint64
	// broken is set once a frame may or may not have been stored. No other follows it.
	broken error
	// gathered is the next frame to be sent, and unstored has those that have been.
	gathered, unstored batch
	// offset counts the bytes of all frames that have been sent or stored.
	offset int
	// began is when the first frame with parts was sent.
	began time.Time
}

// A batch is encoded frames that wait. Several in a row decode as one, with the parts of all.
type batch struct {
	data  []byte
	due   time.Time
	timer *time.Timer
}

// add reports whether the batch has to go now. Otherwise its timer runs.
func (b *batch) add(data []byte) bool {
	first := len(b.data) == 0
	b.data = append(b.data, data...)
	wait := time.Until(b.due)
	if wait <= 0 || len(b.data) >= gatherBytes {
		return true
	}
	if first {
		b.timer.Reset(wait)
	}
	return false
}

func (b *batch) take() (data []byte) {
	b.timer.Stop()
	data, b.data = b.data, nil
	return data
}

// Open starts a draft that sends a heartbeat until it is ended or abandoned. It calls
// unread if guard-out ends the turn before that, as it does at a block.
func (d *Drafts) Open(ctx context.Context, env *meshv1.Envelope, pace Pace, unread func()) *Draft {
	draft := &Draft{
		drafts: d, tenant: env.GetTenant(), task: env.GetTaskId(), pace: pace,
		subject: d.subject("draft", env), tail: d.subject("tail", env),
	}
	beating, stop := context.WithCancel(ctx)
	draft.stopBeat = stop
	whenDue := func(do func(context.Context) error) *time.Timer {
		return time.AfterFunc(math.MaxInt64, func() {
			draft.mu.Lock()
			defer draft.mu.Unlock()
			if beating.Err() == nil {
				_ = do(ctx) // The next write reports it.
			}
		})
	}
	draft.gathered.timer, draft.unstored.timer = whenDue(draft.sendGathered), whenDue(draft.storeSent)
	// Each is started by its batch's first frame.
	draft.gathered.timer.Stop()
	draft.unstored.timer.Stop()
	closing := d.journal.subject(env, string(turn.Close))
	go func() {
		for backoff.Sleep(beating, pace.Beat) && draft.mark(ctx, &meshv1.Frame{}) == nil {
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

// Write adds the next pieces of the answer. Consecutive text is one text. The first pieces go at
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
	if d.gathered.add(data) {
		return d.sendGathered(ctx)
	}
	return d.broken
}

// Restart takes back all that has been written. If the user has some of it, the task fails.
func (d *Draft) Restart(ctx context.Context) error {
	d.mu.Lock()
	d.gathered.take()
	d.began, d.gathered.due = time.Time{}, time.Time{}
	d.mu.Unlock()
	return d.mark(ctx, &meshv1.Frame{Restart: true})
}

// StopHeartbeat lets guard-out see that the producer is gone.
func (d *Draft) StopHeartbeat() { d.stopBeat() }

// End stores all that has been written, and then the last frame: the envelope as the producer leaves it.
func (d *Draft) End(ctx context.Context, env *meshv1.Envelope) error {
	d.mu.Lock()
	err := d.sendGathered(ctx)
	d.mu.Unlock()
	if err != nil {
		return err
	}
	packed, err := d.drafts.journal.Pack(ctx, env)
	if err != nil {
		return err
	}
	return d.mark(ctx, &meshv1.Frame{End: packed})
}

func encodeFrame(frame *meshv1.Frame) ([]byte, error) {
	data, err := proto.Marshal(frame)
	if err != nil {
		return nil, fault.New(sluicev1.CodeContractViolation, err)
	}
	return data, nil
}

// mark stores a frame that has no parts, after all that have been sent.
func (d *Draft) mark(ctx context.Context, frame *meshv1.Frame) error {
	data, err := encodeFrame(frame)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(data) == 0 && len(d.unstored.data) > 0 {
		return d.storeSent(ctx) // That is as good as a heartbeat.
	}
	if err := d.storeSent(ctx); err != nil {
		return err
	}
	d.offset += len(data)
	return d.store(ctx, data)
}

// sendGathered needs the lock.
func (d *Draft) sendGathered(ctx context.Context) error {
	data := d.gathered.take()
	if len(data) == 0 || d.broken != nil {
		return d.broken
	}
	if d.began.IsZero() {
		d.began = time.Now()
	}
	due := d.unstored.add(data)
	d.offset += len(data)
	if len(d.unstored.data) <= repeatBytes {
		data = d.unstored.data
	}
	// A reader that misses it finds it in the stream.
	_ = d.drafts.log.js.Conn().PublishMsg(&nats.Msg{
		Subject: d.tail, Header: nats.Header{offsetHeader: {strconv.Itoa(d.offset - len(data))}}, Data: data,
	})
	// A young draft pauses less, because a guard may need a few pieces before it releases the first.
	d.gathered.due = time.Now().Add(min(d.pace.Gather, time.Since(d.began)/2))
	if due {
		return d.storeSent(ctx)
	}
	return nil
}

// storeSent needs the lock.
func (d *Draft) storeSent(ctx context.Context) error {
	data := d.unstored.take()
	if len(data) == 0 {
		return d.broken
	}
	err := d.store(ctx, data)
	// A young draft is stored sooner, since guard-out may not have been listening yet.
	d.unstored.due = time.Now().Add(min(d.pace.Store, d.pace.Store/4+time.Since(d.began)))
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

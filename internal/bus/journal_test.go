package bus

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func TestOneOfManyRacingAppendsWins(t *testing.T) {
	for _, servers := range []int{1, 3} {
		r := newRig(t, servers)
		var after uint64
		for round := range 100 {
			var wins atomic.Int32
			var won atomic.Uint64
			var writers sync.WaitGroup
			// Writers to different stages have different subjects, and only the guard in common.
			for _, stage := range []turn.Stage{
				turn.Route, turn.Call, turn.Release, turn.Close, Note, Note, turn.Pause, turn.Route,
			} {
				writers.Go(func() {
					seq, err := r.Journal.append(t.Context(), r.envelope("task"), stage, after, after)
					if err == nil {
						wins.Add(1)
						won.Store(seq)
					} else if !errors.Is(err, ErrSuperseded) && !errors.Is(err, ErrNoted) {
						t.Error(err)
					}
				})
			}
			writers.Wait()
			if wins.Load() != 1 || won.Load() != after+1 {
				t.Fatalf("%d servers, round %d: %d writers won, the last at %d", servers, round, wins.Load(),
					won.Load())
			}
			after = won.Load()
		}
	}
}

// unreliable stores each publish and then fails it, or fails it first, as often as it is told to.
type unreliable struct {
	jetstream.JetStream
	before, after error
}

func (u *unreliable) PublishMsg(
	ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt,
) (*jetstream.PubAck, error) {
	if err := u.before; err != nil {
		u.before = nil
		return nil, err
	}
	ack, err := u.JetStream.PublishMsg(ctx, msg, opts...)
	if err == nil && u.after != nil {
		ack, err, u.after = nil, u.after, nil
	}
	return ack, err
}

func TestAnAppendWithAnUnknownOutcomeIsSettled(t *testing.T) {
	r := newRig(t, 1)
	inFlight := &jetstream.APIError{ErrorCode: jetstream.JSErrCodeStreamWrongLastSequenceConstant}
	for task, js := range map[string]*unreliable{
		"in-flight": {before: inFlight}, "reply-lost": {after: nats.ErrTimeout},
	} {
		js.JetStream = r.JS
		r.Journal.log.js = js
		seq := r.put(r.envelope(task), turn.Route)
		entries, _ := r.Journal.Trace(t.Context(), "t", task)
		if head, _ := r.Journal.head(t.Context(), r.envelope(task)); len(entries) != 1 || head.Sequence != seq {
			t.Errorf("%s: %d entries, and the writer was told %d", task, len(entries), seq)
		}
	}
}

func TestALargeEnvelopeTravelsAsABlob(t *testing.T) {
	r := newRig(t, 1)
	env, text := r.envelope("task"), strings.Repeat("가", 1<<20)
	env.Request = &sluicev1.Message{Parts: []*sluicev1.Part{sluicev1.TextPart(text)}}
	r.put(env, turn.Route)
	if got := sluicev1.Text(r.await("task", turn.Route).GetRequest().GetParts()); got != text {
		t.Errorf("%d bytes came back, want %d", len(got), len(text))
	}
}

func TestALoopWritesEachFinishedCallOnlyAFewTimes(t *testing.T) {
	const steps, resultBytes = 14, 50_000
	r := newRig(t, 1)
	queue, err := r.Queue(t.Context(), turn.Route)
	r.must(err)
	deliveries := make(chan *Delivery, 1)
	go func() {
		for ctx := t.Context(); ctx.Err() == nil; {
			_ = queue.Fetch(ctx, ctx, 1, func(d *Delivery) { deliveries <- d })
		}
	}()
	want := r.envelope("task")
	want.Progress = &meshv1.Progress{Program: "loop"}
	r.put(want, turn.Route)
	for step := range steps {
		delivery := <-deliveries
		env, cursor, err := delivery.Read(t.Context(), false)
		r.must(err)
		if !proto.Equal(env, want) {
			t.Fatalf("step %d reads another envelope than was written", step)
		}
		text := strconv.Itoa(step) + strings.Repeat("x", resultBytes)
		result := &meshv1.Result{Parts: []*sluicev1.Part{sluicev1.TextPart(text)}}
		want.Progress.Done = append(want.Progress.Done, &meshv1.Call{Result: result})
		want.Entry++
		r.must(cursor.Append(t.Context(), want, turn.Route))
		delivery.Ack()
	}
	info, err := r.Blobs.stream.Info(t.Context())
	r.must(err)
	if state := info.State; state.Bytes > 2*steps*resultBytes || state.LastSeq > 2*steps {
		t.Errorf("%d chunks were written, and %d bytes are kept", state.LastSeq, state.Bytes)
	}
}

func TestTrimStopsAtWhatIsYoungOrUnacknowledged(t *testing.T) {
	for _, servers := range []int{1, 3} {
		r := newRig(t, servers)
		r.finish(turn.Close)
		r.put(r.envelope("before"), turn.Close)
		waiting := r.put(r.envelope("waiting"), turn.Route)
		r.put(r.envelope("after"), turn.Close)
		natstest.Eventually(t, "close to finish", func() bool { return r.backlog(turn.Close).Oldest.IsZero() })
		first := func(keep time.Duration) uint64 {
			r.must(r.Journal.Trim(t.Context(), keep))
			info, err := r.Journal.log.stream.Info(t.Context())
			r.must(err)
			return info.State.FirstSeq
		}
		if got := first(time.Hour); got != 1 {
			t.Errorf("young entries were trimmed up to %d", got)
		}
		if got := first(0); got != 1 {
			t.Errorf("entries that are kept for ever were trimmed up to %d", got)
		}
		if got := first(time.Nanosecond); got != waiting {
			t.Errorf("the journal starts at %d, want %d", got, waiting)
		}
	}
}

func TestWakeReachesAParkedTurnWithOrWithoutItsLog(t *testing.T) {
	r := newRig(t, 1)
	r.put(r.envelope("parked"), turn.Open)
	r.put(r.envelope("gone-on"), turn.Route)
	for task, want := range map[string]int{"parked": 2, "trimmed": 1, "gone-on": 1} {
		r.must(r.Journal.Wake(t.Context(), r.envelope(task)))
		if entries, _ := r.Journal.Trace(t.Context(), "t", task); len(entries) != want {
			t.Errorf("%s: %d entries, want %d", task, len(entries), want)
		}
	}
}

func TestRescueLeavesATurnThatAStageWillStillRun(t *testing.T) {
	r := newRig(t, 1)
	r.put(r.envelope("waiting"), turn.Route)
	for _, c := range []struct {
		task       string
		open, want bool
	}{{"waiting", true, false}, {"closed", false, false}, {"stranded", true, true}} {
		rescued, err := r.Journal.Rescue(t.Context(), r.envelope(c.task), func() (bool, error) { return c.open, nil })
		if rescued != c.want || err != nil {
			t.Errorf("%s: rescued %t, error %v", c.task, rescued, err)
		}
	}
}

func TestAnEntryOfANewerReleaseIsLeftForIt(t *testing.T) {
	r := newRig(t, 1)
	env := r.envelope("task")
	env.Version = Version + 1
	data, _ := proto.Marshal(env)
	if _, err := r.Journal.decode(t.Context(), r.Journal.subject(env, "route"), data); !fault.IsOutage(err) {
		t.Errorf("a newer entry: %v", err)
	}
	if _, err := r.Journal.decode(t.Context(), r.Journal.subject(r.envelope("other"), "route"), data); !errors.Is(err,
		ErrUndecodable) {
		t.Errorf("an entry in another task's log: %v", err)
	}
}

// formerLeader is a server that has been deposed without knowing it. It lacks every message after
// a sequence, and so refuses an append that follows one of those.
type formerLeader struct {
	jetstream.Stream
	last uint64
}

func (l formerLeader) GetLastMsgForSubject(ctx context.Context, _ string) (*jetstream.RawStreamMsg, error) {
	if l.last == 0 {
		return nil, jetstream.ErrMsgNotFound
	}
	return l.GetMsg(ctx, l.last)
}

func TestAFormerLeaderCannotMakeAnEntrySeemHandedOn(t *testing.T) {
	r := newRig(t, 1)
	entries := r.log("task", turn.Open, turn.Route)
	queue, err := r.Queue(t.Context(), turn.Route)
	r.must(err)
	var delivery *Delivery
	for delivery == nil {
		r.must(queue.Fetch(t.Context(), t.Context(), 1, func(d *Delivery) { delivery = d }))
	}
	stream := r.Journal.log.stream
	refusal := &jetstream.APIError{ErrorCode: jetstream.JSErrCodeStreamWrongLastSequence}
	for _, last := range []uint64{0, entries[0], entries[1]} {
		r.Journal.log.stream = formerLeader{stream, last}
		_, _, err := delivery.Read(t.Context(), true)
		if errors.Is(err, ErrEntryMissing) != (last < entries[1]) || errors.Is(err, ErrSuperseded) {
			t.Errorf("a redelivery that sees up to %d: %v", last, err)
		}
		r.Journal.log.js = &unreliable{JetStream: r.JS, before: refusal}
		err = r.Journal.At(entries[1]).Append(t.Context(), r.envelope("task"), turn.Call)
		if !errors.Is(err, ErrEntryMissing) {
			t.Errorf("an append that sees up to %d: %v", last, err)
		}
	}
}

func TestAFormerLeaderCannotMakeAFrameSeemStored(t *testing.T) {
	r := newRig(t, 1)
	env := r.envelope("task")
	draft := r.Drafts.Open(t.Context(), env, Pace{Beat: time.Hour}, func() {})
	for _, text := range []string{"one ", "two ", "three"} {
		r.must(draft.Write(t.Context(), sluicev1.TextPart(text)))
		refusal := &jetstream.APIError{ErrorCode: jetstream.JSErrCodeStreamWrongLastSequence}
		r.Drafts.log.js = &unreliable{JetStream: r.JS, before: refusal}
	}
	r.must(draft.End(t.Context(), env))
	var got string
	for frame, err := range r.Drafts.Read(t.Context(), env, time.Second, nil) {
		r.must(err)
		got += sluicev1.Text(frame.GetParts())
	}
	if got != "one two three" {
		t.Errorf("the draft is %q", got)
	}
}

func TestAFormerLeaderCannotMakeAnEventCountTwice(t *testing.T) {
	r := newRig(t, 1)
	env := r.envelope("task")
	env.Task = &sluicev1.Task{}
	for i, text := range []string{"one ", "two"} {
		r.must(r.Events.Publish(t.Context(), env, &sluicev1.Event{Artifact: &sluicev1.ArtifactUpdate{
			StreamId: "s", SegmentId: uint32(i + 1), Append: i > 0, Parts: []*sluicev1.Part{sluicev1.TextPart(text)},
		}}, nil))
	}
	stream, cursor := r.Events.log.stream, env.GetEventCursor()
	for _, leader := range []jetstream.Stream{formerLeader{stream, cursor - 1}, stream} {
		r.Events.log.stream = leader
		_, _, err := r.Events.Adopt(t.Context(), env)
		r.must(err)
	}
	got := sluicev1.Text(env.GetTask().GetArtifact().GetParts())
	if got != "one two" || env.GetEventCursor() != cursor {
		t.Errorf("the answer is %q, with the cursor at %d", got, env.GetEventCursor())
	}
}

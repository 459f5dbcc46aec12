package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func TestTheErrorChoosesBetweenRetryWaitAndFailure(t *testing.T) {
	r := newRig(t, 1, 0)
	fiveTimes := func(err error) func(int32) (turn.Stage, error) {
		return func(n int32) (turn.Stage, error) {
			if n <= 5 {
				return turn.Done, err
			}
			return turn.Release, nil
		}
	}
	cases := map[string]*struct {
		do           func(n int32) (turn.Stage, error)
		code         string
		want, actual int32
	}{
		"bug": {do: fiveTimes(errors.New("bug")), code: sluicev1.CodeInternalError, want: 3},
		"panic": {
			do: func(int32) (turn.Stage, error) { panic("xylophone") }, code: sluicev1.CodeInternalError, want: 3,
		},
		"edge": {
			do: func(int32) (turn.Stage, error) { return turn.Close, nil }, code: sluicev1.CodeInternalError, want: 3,
		},
		"fault":   {do: fiveTimes(fault.New(sluicev1.CodeNoRoute, nil)), code: sluicev1.CodeNoRoute, want: 1},
		"outage":  {do: fiveTimes(fault.Outage(errors.New("down"))), want: 6},
		"missing": {do: fiveTimes(bus.ErrEntryMissing), want: 6},
		"wait":    {do: fiveTimes(Wait(time.Millisecond)), want: 6},
	}
	r.run(turn.Route, Runner{}, func(_ context.Context, w *Work) (turn.Stage, error) {
		c := cases[w.Env.GetTaskId()]
		return c.do(atomic.AddInt32(&c.actual, 1))
	})
	for task := range cases {
		r.put(r.envelope(task), turn.Route)
	}
	for task, c := range cases {
		code := r.await(task, turn.Release).GetOutcome().GetFailure().GetErrorCode()
		if runs := atomic.LoadInt32(&c.actual); code != c.code || runs != c.want {
			t.Errorf("%s: code %q after %d runs, want %q after %d", task, code, runs, c.code, c.want)
		}
	}
}

func TestCloseNeverGivesUp(t *testing.T) {
	r := newRig(t, 1, 0)
	var runs atomic.Int32
	r.run(turn.Close, Runner{}, func(context.Context, *Work) (turn.Stage, error) {
		if runs.Add(1) <= maxAttempts {
			return turn.Done, errors.New("bug")
		}
		return turn.Evaluate, nil
	})
	r.put(r.envelope("task"), turn.Close)
	if env := r.await("task", turn.Evaluate); env.GetOutcome() != nil {
		t.Errorf("outcome: %v", env.GetOutcome())
	}
}

func TestADeadlineACancelAndALostConfigurationEndTheTurn(t *testing.T) {
	r := newRig(t, 1, 0)
	started := make(chan struct{}, 2)
	r.run(turn.Call, Runner{}, func(ctx context.Context, _ *Work) (turn.Stage, error) {
		started <- struct{}{}
		<-ctx.Done()
		return turn.Done, errors.New("interrupted")
	})
	r.must(r.Flags.Cancel(t.Context(), "t", "late", "someone else"))
	r.put(r.envelope("canceled"), turn.Call)
	<-started
	r.must(r.Flags.Cancel(t.Context(), "t", "canceled", "kim"))
	late, lost := r.envelope("late"), r.envelope("lost")
	late.Deadline, lost.ConfigDigest = timestamppb.New(time.Now().Add(50*time.Millisecond)), "unknown"
	r.put(late, turn.Call)
	r.put(lost, turn.Call)

	timedOut := turn.Failed(fault.New(sluicev1.CodeUpstreamTimeout, nil).Failure())
	timedOut.Detail = "The turn ran out of time; see turn_timeout."
	for task, want := range map[string]*meshv1.Outcome{
		"canceled": {State: sluicev1.State_STATE_CANCELED},
		"late":     timedOut,
		"lost":     turn.Failed(fault.New(sluicev1.CodeInternalError, nil).Failure()),
	} {
		if got := r.await(task, turn.Release).GetOutcome(); !proto.Equal(got, want) {
			t.Errorf("%s: %v", task, got)
		}
	}
}

func TestATurnKeepsTheConfigurationThatItPinned(t *testing.T) {
	r := newRig(t, 1, 0)
	r.put(r.envelope("task"), turn.Route)
	newer := r.apply("newer")
	natstest.Eventually(t, "the pointer to move", func() bool {
		current, err := r.projects.Current(t.Context())
		return err == nil && current.Digest == newer.Digest
	})
	r.run(turn.Route, Runner{}, func(_ context.Context, w *Work) (turn.Stage, error) {
		w.Env.Progress = &meshv1.Progress{Rule: w.Project.Digest}
		return turn.Call, nil
	})
	if got := r.await("task", turn.Call).GetProgress().GetRule(); got != r.digest {
		t.Errorf("the stage saw %s, want %s", got, r.digest)
	}
}

func TestARedeliveryGoesOnFromTheLatestNote(t *testing.T) {
	r := newRig(t, 1, 0)
	var steps atomic.Int32
	r.run(turn.Call, Runner{}, func(ctx context.Context, w *Work) (turn.Stage, error) {
		if len(w.Env.GetCalls()) == 3 {
			return turn.Route, nil
		}
		w.Env.Calls = append(w.Env.Calls, &meshv1.Call{Id: fmt.Sprint(steps.Add(1))})
		if err := w.Note(ctx); err != nil {
			return turn.Done, err
		}
		return turn.Done, Wait(time.Millisecond)
	})
	r.put(r.envelope("task"), turn.Call)
	if calls := r.await("task", turn.Route).GetCalls(); len(calls) != 3 || steps.Load() != 3 {
		t.Errorf("%d steps left %v", steps.Load(), calls)
	}
}

func TestAnotherWorkersNoteDoesNotSupersedeTheEntry(t *testing.T) {
	r := newRig(t, 1, 0)
	entry := r.put(r.envelope("task"), turn.Call)
	r.run(turn.Call, Runner{}, func(ctx context.Context, w *Work) (turn.Stage, error) {
		if w.Env.GetLastCall() {
			return turn.Route, nil
		}
		// A rival leaves a note, and dies.
		noted := r.envelope("task")
		noted.LastCall = true
		return turn.Release, r.Journal.At(entry).Append(ctx, noted, bus.Note)
	})
	if env := r.await("task", turn.Route); !env.GetLastCall() {
		t.Errorf("the bus.Note was lost: %v", env)
	}
}

func TestWorkThatOutlastsTheAckWaitRunsOnce(t *testing.T) {
	const ackWait = time.Second
	r := newRig(t, 1, ackWait)
	var slowRuns, crashes atomic.Int32
	slowStarted, redelivered := make(chan struct{}), make(chan struct{})
	// The entry that is crashed again and again is the clock: each return of it is an ack wait.
	r.run(turn.Call, Runner{Hook: func(_ turn.Stage, _ Point, env *meshv1.Envelope) bool {
		if env.GetTaskId() == "clock" && crashes.Add(1) == 3 {
			close(redelivered)
		}
		return env.GetTaskId() != "clock"
	}}, func(context.Context, *Work) (turn.Stage, error) {
		if slowRuns.Add(1) == 1 {
			close(slowStarted)
		}
		<-redelivered
		return turn.Route, nil
	})
	r.put(r.envelope("slow"), turn.Call)
	<-slowStarted
	r.put(r.envelope("clock"), turn.Call)
	r.await("slow", turn.Route)
	if slowRuns.Load() != 1 {
		t.Errorf("it ran %d times", slowRuns.Load())
	}
}

func TestAStoppingRunnerFinishesItsWorkAndFetchesNoMore(t *testing.T) {
	r := newRig(t, 1, time.Hour)
	process, _ := r.another()
	started, gate := make(chan string, 5), make(chan struct{})
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() {
		stopped <- Runner{Bus: process.Bus, Projects: process.projects, Slots: 2}.Run(ctx, turn.Call,
			func(ctx context.Context, w *Work) (turn.Stage, error) {
				started <- w.Env.GetTaskId()
				<-gate
				return turn.Route, ctx.Err()
			}, func() {})
	}()
	for i := range 5 {
		r.put(r.envelope(fmt.Sprint(i)), turn.Call)
	}
	running := []string{<-started, <-started}
	stop()
	close(gate)
	r.must(<-stopped)
	// What the runner has not acknowledged by now stays unacknowledged.
	r.must(process.JS.Conn().Flush())
	process.JS.Conn().Close()
	for _, task := range running {
		r.await(task, turn.Route)
	}
	natstest.Eventually(t, "three entries to be left, none of them fetched", func() bool {
		b := r.backlog(turn.Call)
		return b.Waiting == 3 && b.Running == 0
	})
}

func TestWorkThatOutlastsTheGraceIsGivenBack(t *testing.T) {
	r := newRig(t, 1, time.Hour)
	started := make(chan struct{})
	stop := r.run(turn.Call, Runner{Grace: time.Millisecond}, func(ctx context.Context, _ *Work) (turn.Stage, error) {
		close(started)
		<-ctx.Done()
		return turn.Done, fault.Transport(ctx.Err())
	})
	r.put(r.envelope("task"), turn.Call)
	<-started
	stop()
	r.run(turn.Call, Runner{}, func(context.Context, *Work) (turn.Stage, error) { return turn.Route, nil })
	if env := r.await("task", turn.Route); env.GetOutcome() != nil {
		t.Errorf("outcome: %v", env.GetOutcome())
	}
}

func TestAnEnvelopeThatCannotBeEncodedFailsItsTurnAtOnce(t *testing.T) {
	r := newRig(t, 1, 0)
	var runs atomic.Int32
	r.run(turn.Route, Runner{}, func(_ context.Context, w *Work) (turn.Stage, error) {
		if runs.Add(1) == 1 {
			w.Env.Calls = []*meshv1.Call{
				{Input: &sluicev1.Message{Parts: []*sluicev1.Part{sluicev1.TextPart("환불"[:4])}}},
			}
			return turn.Call, nil
		}
		return turn.Release, nil
	})
	r.put(r.envelope("task"), turn.Route)
	code := r.await("task", turn.Release).GetOutcome().GetFailure().GetErrorCode()
	if code != sluicev1.CodeInternalError {
		t.Errorf("code %q after %d runs", code, runs.Load())
	}
}

func TestEveryAppliedBundleCanBeLoaded(t *testing.T) {
	r := newRig(t, 1, 0)
	var large strings.Builder
	for large.Len() < 900_000 {
		large.WriteString(rand.Text())
	}
	digests := []string{r.digest, r.apply(large.String()).Digest}
	for i := range 10 {
		digests = append(digests, r.apply(fmt.Sprint(i)).Digest)
	}
	for _, digest := range digests {
		if p, err := r.projects.Load(t.Context(), digest); err != nil || p.Digest != digest {
			t.Errorf("%s: %v", digest, err)
		}
	}
	if _, err := r.projects.Load(t.Context(), "unknown"); err == nil || fault.IsOutage(err) {
		t.Errorf("an unknown digest: %v", err)
	}
}

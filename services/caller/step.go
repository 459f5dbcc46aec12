package caller

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/runner/fair"
	"github.com/sluice/sluice/internal/runner/invoke"
)

// noteAfter is how long a child's task runs before its id is worth a write. A quicker
// one is cheaper to start again after a crash.
const noteAfter = 500 * time.Millisecond

// filtered is the state of a child that is a model, whose provider would not pass the request or the answer.
const filtered = "filtered"

// step is one attempt at the calls of an envelope.
type step struct {
	bus     *bus.Bus
	invoker *invoke.Invoker
	tokens  *tokens
	// toolsURL is where agents reach their tools.
	toolsURL string
	// turn is the handler's context. abort stops all calls and fails the attempt.
	turn  context.Context
	abort context.CancelCauseFunc

	// mu guards w, with the calls in its envelope, and all below.
	mu       sync.Mutex
	w        *runner.Work
	pending  int
	streamed bool
}

// run gives each call a result. Its error is not about any one call: the turn was
// interrupted, the bus is away, or another worker has taken over.
func (s *step) run(ctx context.Context, calls []*meshv1.Call, grant fair.Grant) error {
	s.turn = ctx
	ctx, s.abort = context.WithCancelCause(ctx)
	defer s.abort(nil)
	queues := map[string]chan *meshv1.Call{}
	for alias := range grant.Calls {
		queues[alias] = make(chan *meshv1.Call, len(calls))
	}
	for _, call := range calls {
		queues[call.GetAlias()] <- call
	}
	var workers sync.WaitGroup
	for alias, queue := range queues {
		close(queue)
		if len(calls) == 1 {
			s.work(ctx, queue) // The runner's goroutine has a grown stack already.
			break
		}
		for range grant.Calls[alias] {
			workers.Go(func() {
				s.work(ctx, queue)
				// An agent of this step may be waiting to call the same tool.
				grant.Spare(alias)
			})
		}
	}
	workers.Wait()
	if s.pending > 0 {
		return context.Cause(ctx)
	}
	return nil
}

func (s *step) work(ctx context.Context, queue <-chan *meshv1.Call) {
	defer s.recover()
	for call := range queue {
		s.mu.Lock()
		call.Start()
		s.mu.Unlock()
		if call.GetApproval() != nil {
			s.makeOnce(ctx, call)
		} else {
			s.make(ctx, call)
		}
	}
}

// recover makes a panic a failed attempt, as the runner does for its own goroutine.
func (s *step) recover() {
	if v := recover(); v != nil {
		s.abort(fault.Panic(v, debug.Stack()))
	}
}

// task is what is known of the child's task while a call runs.
type task struct {
	// id and timer belong to the call's own goroutine.
	id    string
	timer *time.Timer
	// noted is the id that a redelivery would find.
	noted string
	over  bool
}

func (s *step) make(ctx context.Context, call *meshv1.Call) {
	t := &task{id: call.GetChildTaskId(), noted: call.GetChildTaskId()}
	c := invoke.Call{
		Request:        child.RequestFor(s.w.Env, call.GetId(), call.GetAlias(), call.GetInput()),
		ResponseSchema: call.GetResponseDataSchema(),
		Stream:         s.w.Env.GetLastCall() && s.w.Streams(),
		Tool:           true,
		Lock:           &s.mu,
	}
	c.TaskID, c.Reply, c.Address = t.id, call.GetReply(), call.GetAddress()
	c.Follows = call.GetFollows()
	c.OnTask = func(id string) { s.started(ctx, call, t, id) }
	if call.GetMayRouteOn() {
		c.Routes = s.w.Project.Rules.ReadsPart
	}
	reply, err := s.send(ctx, call, t, c)

	// A call that failed for a reason of its own has a result like any other.
	if failure, ok := errors.AsType[*fault.Error](err); ok && ctx.Err() == nil {
		s.w.Log.Warn("a call failed", "agent", call.GetAlias(), "code", failure.Code, "cause", failure.Why())
		reply.Result = failed(failure)
		if errors.Is(err, provider.ErrFiltered) {
			reply.Result.ChildState = filtered
			reply.Audit = append(reply.Audit, &meshv1.AuditRecord{
				Kind: meshv1.AuditBlock, Place: meshv1.PlaceTool + call.GetAlias(),
				Rule: "model:" + s.w.Project.Agents[call.GetAlias()].Model.ID,
			})
		}
	} else if err != nil {
		s.abort(err)
	}
	s.finish(ctx, call, t, reply)

	// A task that the next attempt will follow is left running.
	interrupted := s.turn.Err() != nil && !errors.Is(context.Cause(s.turn), runner.ErrShutdown)
	followed := t.noted == t.id && reply.Result == nil && !reply.Streamed && !interrupted
	if agent := s.w.Project.Agents[call.GetAlias()]; err != nil && t.id != "" && !followed && agent != nil {
		if err := s.invoker.Cancel(ctx, agent, c.Address, t.id); err != nil {
			s.w.Log.Debug("the child's task was not canceled", "agent", call.GetAlias(), "error", err)
		}
	}
}

// awaitHolder gives the holder of an inherited claim one ack wait to note its result. After an
// outage of the bus, the entry is delivered again just as the holder is able to write.
func (s *step) awaitHolder(ctx context.Context) {
	backoff.Sleep(ctx, s.w.Silence()/2)
}

func failed(failure *fault.Error) *meshv1.Result {
	return &meshv1.Result{Kind: meshv1.Result_KIND_FAILED, Failure: failure.Failure(), Detail: failure.Explain()}
}

// started notes the child's task if it goes on working, so that a redelivery asks after
// it instead of sending the message again. It takes no lock, which another call's
// note holds for as long as the bus is away.
func (s *step) started(ctx context.Context, call *meshv1.Call, t *task, id string) {
	t.id = id
	if t.timer != nil {
		t.timer.Stop()
	}
	t.timer = time.AfterFunc(noteAfter, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !t.over && !s.w.Env.GetStreaming() {
			// If the write fails it may have been stored all the same.
			call.ChildTaskId, t.noted = id, id
			s.note(ctx)
		}
	})
}

// finish records how a call ended. The last result needs no note: the hand-over holds it.
func (s *step) finish(ctx context.Context, call *meshv1.Call, t *task, reply invoke.Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.over = true
	if t.timer != nil {
		t.timer.Stop()
	}
	s.w.Charge(reply.Charges...)
	if reply.Result == nil {
		return
	}
	call.End()
	s.w.Audit(reply.Audit...)
	call.Result, call.ChildTaskId, s.streamed = reply.Result, t.id, reply.Streamed
	s.pending--
	if s.pending > 0 {
		s.note(ctx)
	}
}

func (s *step) note(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	if err := s.w.Note(ctx); err != nil {
		s.abort(err)
	}
}

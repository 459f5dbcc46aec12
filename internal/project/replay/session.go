// Package replay runs a workflow's function against the record of what it has done so
// far. An operation that is recorded gets its result back; the first one that has to wait
// ends the run, and the next run starts from the top. It needs no broker: the router and
// the test kit each give it a Host.
//
// The function has a goroutine of its own, and hands every operation to the goroutine
// that called Run. So one that never returns can be left behind, with no way to the envelope.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/contracts"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Func is a workflow, in wire types.
type Func func(ctx context.Context, request *sluicev1.Message) (*sluicev1.Message, error)

// Host is what a run needs from outside.
type Host struct {
	// Env has a Progress with a Workflow, and all finished calls in Progress.Done.
	Env *meshv1.Envelope
	// History has its text and data inline.
	History   []*meshv1.Exchange
	Contracts contracts.Set
	// App holds each [app.<namespace>] as TOML.
	App        map[string][]byte
	StateBytes int
	// Timeout is how long the function may go without an operation, and a step may take.
	Timeout    time.Duration
	WorkMemory bool

	HasAgent     func(alias string) bool
	HasGenerator func(name string) bool
	// Generate fails with a *fault.Error if the generator did; any other error ends the run.
	Generate func(ctx context.Context, generator string, prompt Prompt) (string, error)
	// Routes reports whether a rule or the default program takes a folded input.
	Routes func(input *sluicev1.Message) bool
	// Recall returns up to limit of the items that bear on the query.
	Recall   func(items []*meshv1.WorkItem, query string, limit int) []*meshv1.WorkItem
	ReadFile func(context.Context, *sluicev1.Blob) ([]byte, error)
	// Note makes the envelope durable.
	Note func(context.Context) error

	// answered is set by Conclude: the task is over, so nothing new can be done but to the state.
	answered bool
}

// Prompt is all that a generator is shown.
type Prompt struct {
	Text, Feedback string
	Findings       []contracts.Finding
}

// Stop is why a run has ended. One of its fields is set, or Calls together with Last.
type Stop struct {
	// Calls are to be made before the next run. With Last, the one call's result is the answer.
	Calls []*meshv1.Call
	Last  bool
	// Question is for the user, whose reply goes to Answered.
	Question *sluicev1.Message
	// Input is for the rules to route.
	Input  *sluicev1.Message
	Answer *sluicev1.Message
	// Call has finished, and the task ends as it did.
	Call *meshv1.Call
}

// Session is one run. Its exported methods are for the function's goroutine.
type Session struct {
	requests chan request
	over     chan struct{}
	scope    Scope

	// All below belongs to the goroutine in Run.
	Host
	ctx    context.Context
	record *meshv1.Workflow
	// next is the index of the operation that comes next, and at where the function is.
	next     int
	at       []uintptr
	keys     map[string]bool
	feedback string
	inStep   bool
	// given maps the errors that the function was given to their calls, if they have one.
	given map[*sluicev1.Failure]given
	// afterAnswer is what the function has registered, and concluding says that those are being called.
	afterAnswer []AnswerFunc
	concluding  bool
	// last is how the task ends if the function now returns.
	last *Stop
	stop *Stop
	err  error
}

type given struct {
	failure *sluicev1.Failure
	call    *meshv1.Call
}

type request struct {
	run  func()
	at   []uintptr
	done chan struct{}
}

type sessionKey struct{}

// From returns the run that a context belongs to.
func From(ctx context.Context) *Session {
	s, ok := ctx.Value(sessionKey{}).(*Session)
	if !ok {
		panic("workflow: this context is not the one that a workflow was given")
	}
	return s
}

// Run runs fn until it returns or has to wait. A *fault.Error is the task's failure.
func Run(ctx context.Context, host Host, fn Func) (*Stop, error) {
	s := &Session{
		requests: make(chan request), over: make(chan struct{}), Host: host,
		record: host.Env.GetProgress().GetWorkflow(),
		keys:   map[string]bool{}, given: map[*sluicev1.Failure]given{},
	}
	s.scope = ScopeOf(host.Env, host.App)
	ctx, cancel := context.WithCancel(WithScope(ctx, s.scope))
	defer cancel()
	defer close(s.over)
	s.ctx, s.scope.Roles, s.scope.App = ctx, s.record.GetRoles(), s.app
	// Every run notes them anew.
	s.Env.Progress.WorkItems = nil
	s.skipFeedback()
	go s.run(context.WithValue(WithScope(ctx, s.scope), sessionKey{}, s), fn, s.asRead(s.record.GetRequest()))

	watchdog := time.NewTimer(s.timeout())
	defer watchdog.Stop()
	for s.stop == nil && s.err == nil {
		select {
		case r := <-s.requests:
			next, inStep := s.next, s.inStep
			s.at = r.at
			r.run()
			if s.stop == nil && s.err == nil {
				close(r.done)
			}
			if s.next != next || s.inStep != inStep {
				watchdog.Reset(s.timeout())
			}
		case <-watchdog.C:
			s.fail(sluicev1.CodeUpstreamTimeout, "did not return in time%s. Make it return, or raise "+
				"workflow_timeout and turn_timeout", where(" after", s.at))
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return s.stop, s.err
}

// timeout ends a little before the turn does, whose own failure would not say why.
func (s *Session) timeout() time.Duration {
	if deadline, ok := s.ctx.Deadline(); ok {
		return min(s.Timeout, time.Until(deadline)/10*9)
	}
	return s.Timeout
}

func (s *Session) run(ctx context.Context, fn Func, request *sluicev1.Message) {
	returned := false
	defer func() {
		if returned {
			return
		}
		v, stack := recover(), debug.Stack()
		s.do(func() {
			s.fail(sluicev1.CodeInternalError, "panicked%s. Return an error instead; the router's log has the stack",
				where(" at", s.at))
			fault.Of(s.err).Cause = fault.Panic(v, stack)
		})
	}()
	answer, err := fn(ctx, request)
	returned = true
	failure, _ := errors.AsType[*sluicev1.Failure](err)
	cause := Sealed(err)
	s.do(func() { s.finish(answer, failure, cause) })
}

// do has the goroutine in Run carry out an operation. If the run ends with it, or has
// ended, so does the calling goroutine.
func (s *Session) do(operation func()) {
	r := request{operation, make([]uintptr, 24), make(chan struct{})}
	r.at = r.at[:runtime.Callers(2, r.at)]
	select {
	case s.requests <- r:
	case <-s.over:
	}
	select {
	case <-r.done:
	case <-s.over:
		runtime.Goexit()
	}
}

func (s *Session) finish(answer *sluicev1.Message, failure *sluicev1.Failure, err error) {
	given, ours := s.given[failure]
	switch {
	case s.ctx.Err() != nil:
		s.err = context.Cause(s.ctx)
	case given.call != nil:
		s.stop = &Stop{Call: given.call}
	case ours:
		s.err = &fault.Error{Code: given.failure.GetErrorCode(), Public: given.failure.GetMessage()}
	case err != nil:
		s.err = err
	case s.next < len(s.record.GetOperations()):
		s.fail(sluicev1.CodeInternalError, "returned before it had repeated all that it did earlier. %s", mend)
	case s.last != nil && len(answer.GetParts()) > 0:
		s.fail(sluicev1.CodeInternalError,
			"has an answer of its own after CallStream or Route. Return their values as they are")
	default:
		s.stop = cmp.Or(s.last, &Stop{Answer: answer})
	}
}

// fail ends the run. The sentence reaches the log and the trace, so it names places in the
// source and never a key, which may have been made from content.
func (s *Session) fail(code, format string, args ...any) {
	s.err = fault.Detailed(code, "The workflow %q %s.", s.record.GetName(), fmt.Sprintf(format, args...))
}

func (s *Session) misuse(what, advice string) {
	s.fail(sluicev1.CodeInternalError, "%s%s. %s", what, where(" at", s.at), advice)
}

// give returns a failure as an error for the function, which may change its copy.
func (s *Session) give(failure *sluicev1.Failure, call *meshv1.Call) error {
	err := &sluicev1.Failure{
		ErrorCode: failure.GetErrorCode(), Retryable: failure.GetRetryable(), Message: failure.GetMessage(),
	}
	s.given[err] = given{failure, call}
	return err
}

package extension

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/project/replay"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/workflow"
)

// The ways in which middleware can ask for too much.
var (
	ErrStreamed = fault.Detailed(sluicev1.CodeInternalError,
		"Middleware cannot repeat or change an answer that has streamed. Clear the call's Stream first.")
	errTarget = fault.Detailed(sluicev1.CodeInternalError, "Middleware cannot change which model or agent is called.")
	errLate   = fault.Detailed(sluicev1.CodeInternalError, "Middleware cannot make a call after it has returned.")
)

type middlewareKey struct{}

// WithMiddleware returns a context whose model calls go through the list.
func WithMiddleware(ctx context.Context, list []workflow.Middleware) context.Context {
	return context.WithValue(ctx, middlewareKey{}, list)
}

// A gate stands between middleware and the real call. It lets one call through at a time,
// and none once the middleware has returned.
type gate struct {
	ctx context.Context

	mu     sync.Mutex
	closed bool
	// fatal is an error that was not about the call, such as an outage of the bus.
	fatal error
	// given maps the errors that the middleware holds to the real ones, which it cannot change.
	given sync.Map
}

// pass makes a call, which ends with the middleware's context or the gate's own.
func (g *gate) pass(ctx context.Context, call func(context.Context) error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	err := g.fatal
	if g.closed {
		err = errLate
	}
	if err == nil {
		both, cancel := context.WithCancel(g.ctx)
		defer cancel()
		if deadline, ok := ctx.Deadline(); ok {
			both, cancel = context.WithDeadline(both, deadline)
			defer cancel()
		}
		defer context.AfterFunc(ctx, func() {
			// A deadline has to show as one.
			if errors.Is(ctx.Err(), context.Canceled) {
				cancel()
			}
		})()
		if err = call(both); err == nil {
			return nil
		}
		if _, ok := errors.AsType[*fault.Error](err); !ok {
			g.fatal = err
		}
	}
	failure := fault.Of(err).Failure()
	g.given.Store(failure, err)
	return failure
}

func (g *gate) seal(err error) error {
	failure, _ := errors.AsType[*sluicev1.Failure](err)
	if original, ok := g.given.Load(failure); ok {
		return original.(error)
	}
	return replay.Sealed(err)
}

// through runs middleware, and returns once no call of its own is running.
func through[T any](ctx context.Context, chain func(context.Context, *gate) (T, error)) (T, error) {
	g := &gate{ctx: ctx}
	value, err := call(ctx, func(ctx context.Context) (T, error) { return chain(ctx, g) }, g.seal)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
	if g.fatal != nil {
		err = g.fatal
	}
	return value, err
}

// ModelHooks returns the context's middleware, if any of it is about models.
func ModelHooks(ctx context.Context) []workflow.Middleware {
	list, _ := ctx.Value(middlewareKey{}).([]workflow.Middleware)
	if !slices.ContainsFunc(list, func(m workflow.Middleware) bool {
		return m.BeforeModel != nil || m.AfterModel != nil || m.WrapModel != nil
	}) {
		return nil
	}
	return list
}

// AskModel makes a model call, and says what that used even if it failed.
type AskModel func(context.Context, workflow.ModelCall) (string, workflow.Usage, error)

// Model makes a model call through middleware. The errors that ask returns come back as
// they are.
func Model(ctx context.Context, list []workflow.Middleware, call workflow.ModelCall, ask AskModel) (string, error) {
	id := call.Model
	// A wrapper may leave a call running, so these are read while it could still add to them.
	var input, output atomic.Int64
	return through(ctx, func(ctx context.Context, g *gate) (string, error) {
		handler := workflow.ModelHandler(func(ctx context.Context, call workflow.ModelCall) (answer string, err error) {
			err = g.pass(ctx, func(ctx context.Context) (err error) {
				if call.Model != id {
					return errTarget
				}
				var used workflow.Usage
				answer, used, err = ask(ctx, call)
				input.Add(int64(used.InputTokens))
				output.Add(int64(used.OutputTokens))
				return err
			})
			return answer, err
		})
		for _, m := range slices.Backward(list) {
			if m.WrapModel != nil {
				next := handler
				handler = func(ctx context.Context, call workflow.ModelCall) (string, error) {
					return m.WrapModel(ctx, call, next)
				}
			}
		}
		for _, m := range list {
			if m.BeforeModel != nil {
				if err := m.BeforeModel(ctx, &call); err != nil {
					return "", err
				}
			}
		}
		answer, err := handler(ctx, call)
		call.Usage = workflow.Usage{InputTokens: int(input.Load()), OutputTokens: int(output.Load())}
		for _, m := range slices.Backward(list) {
			if m.AfterModel != nil && err == nil {
				answer, err = m.AfterModel(ctx, call, answer)
			}
		}
		return strings.ToValidUTF8(answer, "\uFFFD"), err
	})
}

// WrapsTools reports whether any of the list is about tools.
func WrapsTools(list []workflow.Middleware) bool {
	return slices.ContainsFunc(list, func(m workflow.Middleware) bool { return m.WrapTool != nil })
}

// Tool makes a tool call through middleware. The errors that ask returns come back as they are.
func Tool(
	ctx context.Context, list []workflow.Middleware, call workflow.ToolCall, ask workflow.ToolHandler,
) (*sluicev1.Message, error) {
	alias := call.Agent
	return through(ctx, func(ctx context.Context, g *gate) (*sluicev1.Message, error) {
		handler := workflow.ToolHandler(func(
			ctx context.Context, call workflow.ToolCall,
		) (answer workflow.Message, err error) {
			err = g.pass(ctx, func(ctx context.Context) (err error) {
				if call.Agent != alias {
					return errTarget
				}
				answer, err = ask(ctx, call)
				return err
			})
			return answer, err
		})
		for _, m := range slices.Backward(list) {
			if m.WrapTool != nil {
				next := handler
				handler = func(ctx context.Context, call workflow.ToolCall) (workflow.Message, error) {
					return m.WrapTool(ctx, call, next)
				}
			}
		}
		answer, err := handler(ctx, call)
		if err != nil {
			return nil, err
		}
		return answer.Proto()
	})
}

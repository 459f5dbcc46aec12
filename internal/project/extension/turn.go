package extension

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/workflow"
)

// HooksBeforeTurn reports whether any middleware has a BeforeTurn.
func (c *Code) HooksBeforeTurn() bool {
	return slices.ContainsFunc(c.Middleware, func(m workflow.Middleware) bool { return m.BeforeTurn != nil })
}

// HooksAfterTurn reports whether any middleware has an AfterTurn.
func (c *Code) HooksAfterTurn() bool {
	return slices.ContainsFunc(c.Middleware, func(m workflow.Middleware) bool { return m.AfterTurn != nil })
}

// BeforeTurn calls the hooks in order, up to the first that fails. Each gets a value of its own from start.
func (c *Code) BeforeTurn(ctx context.Context, timeout time.Duration, start func() workflow.TurnStart) error {
	for _, m := range c.Middleware {
		if m.BeforeTurn == nil {
			continue
		}
		if err := callHook(ctx, timeout, m.BeforeTurn, start()); err != nil {
			return err
		}
	}
	return nil
}

// AfterTurn calls all the hooks in reverse order, whichever of them fail. Each gets a value of its own from end.
func (c *Code) AfterTurn(ctx context.Context, timeout time.Duration, end func() workflow.TurnEnd) (err error) {
	for _, m := range slices.Backward(c.Middleware) {
		if m.AfterTurn != nil {
			err = errors.Join(err, callHook(ctx, timeout, m.AfterTurn, end()))
		}
	}
	return err
}

func callHook[T any](ctx context.Context, timeout time.Duration, hook func(context.Context, T) error, turn T) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, err := Call(ctx, func(ctx context.Context) (struct{}, error) { return struct{}{}, hook(ctx, turn) })
	return err
}

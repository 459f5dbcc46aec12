package model

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A model that has failed goes to the back of the line for restFactor times as long as it took to fail.
// Otherwise each step of a loop would wait out the timeout of a model that hangs.
const (
	restFactor  = 4
	longestRest = 5 * time.Minute
)

// resting has, by restKey, the time until which a model is asked last.
var resting sync.Map

func restKey(m *config.Model) [3]string { return [3]string{m.ID, m.BaseURL, m.Model} }

func rests(m *config.Model) bool {
	until, ok := resting.Load(restKey(m))
	return ok && time.Now().Before(until.(time.Time))
}

// askAny asks the model and then its fallbacks, for as long as one is down, slow or rate-limited and none
// of its text has gone out. Any other failure, such as a refusal, is the answer.
func (c *Client) askAny(ctx context.Context, req Request, out *Output) (Answer, error) {
	if len(c.model.Fallback) == 0 {
		return c.ask(ctx, req, out)
	}
	line := c.line()
	for i, m := range line[:len(line)-1] {
		started := time.Now()
		answer, err := c.askOther(fault.Once(ctx), m, req, out)
		failure := fault.Of(err)
		switch {
		case err == nil, answer.Streamed, ctx.Err() != nil:
			return answer, err
		case isBadSetup(failure) && slices.Contains(line[i+1:], c.model):
			// The model itself may be back, and a fallback that cannot work must not keep it resting.
			return c.ask(ctx, req, out)
		case !failure.Retryable():
			return answer, err
		}
		rest := max(restFactor*time.Since(started), failure.RetryAfter)
		resting.Store(restKey(m), time.Now().Add(min(rest, longestRest)))
		slog.Warn("a model failed, so the next is asked", "model", m.ID, "code", failure.Code, "cause", failure.Why())
	}
	return c.askOther(ctx, line[len(line)-1], req, out)
}

// isBadSetup reports whether a failure is such as a wrong key or an unknown model brings.
func isBadSetup(failure *fault.Error) bool {
	return failure.Code == sluicev1.CodeAuthRequired || failure.Code == sluicev1.CodeInternalError
}

// line returns the models in the order in which to ask them.
func (c *Client) line() []*config.Model {
	var first, last []*config.Model
	for _, m := range slices.Concat([]*config.Model{c.model}, c.model.Fallback) {
		if rests(m) {
			last = append(last, m)
		} else {
			first = append(first, m)
		}
	}
	return append(first, last...)
}

// askOther sets a model up only when it is needed, so that a fallback's missing key harms no other call.
func (c *Client) askOther(ctx context.Context, m *config.Model, req Request, out *Output) (Answer, error) {
	if m == c.model {
		return c.ask(ctx, req, out)
	}
	other, err := New(m)
	if err != nil {
		return Answer{}, err
	}
	return other.ask(ctx, req, out)
}

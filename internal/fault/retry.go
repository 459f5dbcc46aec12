package fault

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

const (
	tries     = 3
	firstWait = 100 * time.Millisecond
	// An upstream that asks for a longer wait gets no retry: the user is told instead.
	longestWait = 30 * time.Second
)

// Retry calls send up to three times while it returns a retryable Error, with jitter and
// honouring Retry-After. It is the only layer that retries an upstream request.
func Retry(ctx context.Context, send func() error) error {
	for try := 1; ; try++ {
		err := send()
		e, ok := errors.AsType[*Error](err)
		if !ok || !e.Retryable() || try == tries || e.RetryAfter > longestWait {
			return err
		}
		step := firstWait << (try - 1)
		wait := max(e.RetryAfter, step/2) + rand.N(step)
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < wait {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return err
		}
	}
}

package fault

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/base/backoff"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	tries     = 3
	firstWait = 100 * time.Millisecond
	// A rate limit takes longer to pass than a hiccup. OpenAI's and Anthropic's clients begin with this.
	firstWaitLimited = 500 * time.Millisecond
	// An upstream that asks for a longer wait gets no retry: the user is told instead.
	longestWait = 30 * time.Second
)

type onceKey struct{}

// Once returns a context in which Retry makes a single try, for a caller that has somewhere else to go.
func Once(ctx context.Context) context.Context { return context.WithValue(ctx, onceKey{}, true) }

// Retry calls send up to three times while it returns a retryable Error, with jitter and
// honouring Retry-After. It is the only layer that retries an upstream request.
func Retry(ctx context.Context, send func() error) error {
	for try := 1; ; try++ {
		err := send()
		e, ok := errors.AsType[*Error](err)
		if !ok || !e.Retryable() || try == tries || e.RetryAfter > longestWait || ctx.Value(onceKey{}) != nil {
			return err
		}
		step := backoff.Nth(firstWait, longestWait, try-1)
		wait := max(e.RetryAfter, step/2) + rand.N(step)
		if e.Code == sluicev1.CodeRateLimited && e.RetryAfter == 0 {
			wait = backoff.Nth(firstWaitLimited, longestWait, try-1) + rand.N(step)
		}
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < wait {
			return err
		}
		if !backoff.Sleep(ctx, wait) {
			return err
		}
	}
}

// retryAfter returns how long a reply asks us to wait, or zero. OpenAI and Azure say it in milliseconds.
func retryAfter(header http.Header) time.Duration {
	after := header.Get("Retry-After")
	for _, text := range []string{header.Get("Retry-After-Ms") + "ms", after + "s"} {
		if wait, err := time.ParseDuration(text); err == nil && wait > 0 {
			return wait
		}
	}
	if date, err := http.ParseTime(after); err == nil {
		return max(0, time.Until(date))
	}
	return 0
}

package runner

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/bus"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// The causes with which a handler's context ends.
var (
	ErrCanceled = errors.New("the task was canceled")
	// ErrShutdown means that this process is stopping and another will do the work again.
	ErrShutdown = errors.New("the service is stopping")

	errTimedOut = fault.Detailed(sluicev1.CodeUpstreamTimeout, "The turn ran out of time; see turn_timeout.")
	errRefused  = errors.New("a parallel input guard or a hook refused the request")
)

// errGaveUp marks an entry that keeps failing before its turn is open, when the user cannot be told.
var errGaveUp = errors.New("the entry failed every attempt")

// waitError has the entry delivered again, without counting an attempt.
type waitError struct {
	delay time.Duration
	// exact keeps the delay from growing.
	exact bool
}

func (*waitError) Error() string { return "waiting" }

// Wait gives the slot up and asks for the entry again after d. The delay grows with each delivery,
// up to a second.
func Wait(d time.Duration) error { return &waitError{delay: d} }

// Persist repeats try for as long as it meets an outage and the context lasts. It is for what a
// redelivery could not make again.
func Persist(ctx context.Context, try func() error) error {
	for {
		err := try()
		if !fault.IsOutage(err) || !backoff.Sleep(ctx, bus.RetryPause) {
			return err
		}
	}
}

// A result is what has come of some work on an entry.
type result struct {
	kind kind
	err  error
}

type kind int

const (
	// finished means that the entry has a successor, this worker's or another's, or needs none.
	finished kind = iota
	// noted means that another worker has left a note, from which the next attempt starts.
	noted
	// missing means that the journal does not show the entry, which may be a passing fault.
	missing
	// crashed means that a test's hook has abandoned the entry.
	crashed
	// unusable means that nothing can be done with the entry.
	unusable
	// stopping means that the process has no more time for it.
	stopping
	// waiting means that the handler has asked for it later, and outage that it met an outage.
	waiting
	outage
	// failed means that the turn ends, with an error code or as canceled.
	failed
	// broken means a bug, which may not strike again.
	broken
)

// sort is the one place that reads an error of a handler or of the bus.
func (d *delivery) sort(err error) result {
	_, waits := errors.AsType[*waitError](err)
	_, coded := errors.AsType[*fault.Error](err)
	switch {
	case err == nil, errors.Is(err, bus.ErrSuperseded):
		return result{finished, err}
	case errors.Is(err, bus.ErrNoted):
		return result{noted, err}
	case errors.Is(err, bus.ErrEntryMissing):
		return result{missing, err}
	case errors.Is(err, ErrCrashed):
		return result{crashed, err}
	case errors.Is(err, bus.ErrUndecodable), errors.Is(err, errGaveUp):
		return result{unusable, err}
	case d.life.Err() != nil:
		return result{stopping, err}
	case waits, errors.Is(err, errNeedsEntry):
		return result{waiting, err}
	case fault.IsOutage(err):
		return result{outage, err}
	case coded, errors.Is(err, ErrCanceled):
		return result{failed, err}
	}
	return result{broken, err}
}

// decidedElsewhere reports whether another worker, the journal or a hook has ended the attempt.
func (r result) decidedElsewhere() bool {
	return r.err != nil && (r.kind == finished || r.kind == noted || r.kind == missing || r.kind == crashed)
}

package runner

import (
	"context"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/turn"
)

// An Intake is an attempt at a submit. Its envelope is empty until the handler builds one.
type Intake struct {
	*Work
	Submit bus.Submit
	// Unsealed is for the handler to set, in a project that tokenizes.
	Unsealed *bus.Unsealed
}

// OfSubmits returns the handler for a stage that reads the inbox.
func OfSubmits(handle func(context.Context, Intake) (turn.Stage, error)) Handler {
	return func(ctx context.Context, w *Work) (turn.Stage, error) {
		return handle(ctx, Intake{Work: w, Submit: w.delivery.Submit()})
	}
}

// Erase has the submit overwritten on the disk, and not only acknowledged. A refusal does so by itself.
func (in Intake) Erase() { in.erase = true }

// Erases reports whether the submit will be overwritten.
func (in Intake) Erases() bool { return in.erase }

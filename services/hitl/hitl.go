// Package hitl is the service that stops a task for a person and takes their answer.
package hitl

import (
	"context"

	"github.com/sluice/sluice/internal/bus"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Handlers returns the service's stages.
func Handlers() map[bus.Stage]bus.Handler {
	return map[bus.Stage]bus.Handler{bus.Pause: pause, bus.Resume: resume}
}

// pause makes a question into a pause. Close stores it with the checkpoint.
func pause(_ context.Context, w *bus.Work) (bus.Stage, error) {
	w.Env.Pauses = []*sluicev1.Pause{{Kind: sluicev1.Pause_KIND_QUESTION}}
	return w.Conclude(w.Env.GetOutcome()), nil
}

// resume passes the reply to the router, which knows who asked. Any message answers a question.
func resume(context.Context, *bus.Work) (bus.Stage, error) { return bus.Route, nil }

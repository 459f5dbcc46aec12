package runner

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn"
)

// attempt runs the handler and appends its result.
func (w *Work) attempt() error {
	d := w.delivery
	if err := w.Pass(BeforeWork); err != nil {
		return err
	}
	if err := w.loadProject(); err != nil {
		return err
	}
	ctx, stop, err := w.watch()
	if err != nil {
		return err
	}
	defer stop()
	// A turn that is canceled or out of time ends without waiting for a slot.
	if d.row.SharesSlots && ctx.Err() == nil {
		if err := w.shareStage(); err != nil {
			return err
		}
		defer w.releaseShare()
	}
	if w.needsVerdict() {
		if err := w.awaitVerdict(); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	next, err := w.handle(ctx)
	// A stage that succeeded is not undone: what it published is out, and its successor sees the
	// same flag or deadline.
	if err != nil && ctx.Err() != nil && !d.sort(err).decidedElsewhere() {
		return context.Cause(ctx)
	}
	if err != nil || w.draft != nil {
		return err
	}
	return w.handOver(next)
}

// loadProject loads the turn's project. A turn without one can only fail.
func (w *Work) loadProject() (err error) {
	d := w.delivery
	switch {
	case d.row.ReadsInbox:
		// A submit waits for a configuration that this release can read.
		w.Project, err = d.projects.Current(d.life)
		return fault.Outage(err)
	case w.Env.GetCause() == meshv1.Envelope_CAUSE_RECORD:
		return nil
	}
	w.Project, err = d.projects.Load(d.life, w.Env.GetConfigDigest())
	if err == nil || fault.IsOutage(err) {
		return err
	}
	if !d.row.RunsWithoutProject {
		return fault.Of(err)
	}
	w.Log.Error("the turn's configuration cannot be read", "error", err)
	if w.Env.GetOutcome().GetFailure() == nil {
		turn.End(w.Env, turn.Failed(fault.Of(err).Failure()))
	}
	return nil
}

// handle calls the handler, and turns a panic into an error.
func (w *Work) handle(ctx context.Context) (next turn.Stage, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fault.Panic(v, debug.Stack())
		}
	}()
	if w.Project != nil && w.delivery.projects.Code != nil {
		ctx = w.Project.Scope(ctx, w.Env)
	}
	if err := w.begin(ctx); err != nil {
		return turn.Done, err
	}
	return w.traced(w.meter.In(ctx))
}

func (w *Work) handOver(next turn.Stage) error {
	if row := w.delivery.row; !row.LeadsTo(next) {
		return fmt.Errorf("%s may not hand on to %q", row.Stage, next)
	}
	if err := w.Pass(BeforeAppend); err != nil {
		return err
	}
	if err := w.sendClosedCharges(); err != nil || next == turn.Done {
		return err
	}
	return w.append(next)
}

func (w *Work) append(next turn.Stage) error {
	d := w.delivery
	if err := d.AwaitHandOver(d.life, d.leaveSlot); err != nil {
		return err
	}
	w.Env.Entry++
	w.foldCharges()
	w.foldChecks()
	if direct := w.directTo(next); direct != nil {
		return w.handOverDirectly(direct)
	}
	return w.cursor.Append(d.life, w.Env, next)
}

// afterAppend runs what the handler has left for the time when the entry has a successor.
func (w *Work) afterAppend() error {
	if w.next != nil {
		if err := w.next.afterAppend(); err != nil {
			return err
		}
	}
	if err := w.Pass(AfterAppend); err != nil {
		return err
	}
	for _, fn := range w.beforeAck {
		if err := fn(w.delivery.life); err != nil {
			return err
		}
	}
	return w.Pass(BeforeAck)
}

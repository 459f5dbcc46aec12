package runner

import (
	"errors"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// fail ends the turn because of err, in the way that the stage's row names.
func (w *Work) fail(err error) error {
	d := w.delivery
	if d.row.OnFailure == turn.TryForEver {
		return err
	}
	outcome := w.outcomeOf(err)
	switch d.row.OnFailure {
	case turn.GiveUp:
		return w.sendClosedCharges()
	case turn.DropEntry:
		return errGaveUp
	case turn.RefuseMessage:
		if w.Env.GetTurn() == "" {
			return errGaveUp
		}
		// Overwriting holds up the whole inbox, which a mesh that sheds load cannot afford.
		w.erase = outcome.GetFailure().GetErrorCode() != sluicev1.CodeRateLimited
		return w.handOver(turn.Refuse(w.Env, outcome))
	case turn.FailHere:
		turn.End(w.Env, outcome)
		next, err := w.handle(d.life)
		if err != nil {
			return err
		}
		return w.handOver(next)
	}
	err = w.handOver(turn.End(w.Env, outcome))
	if d.sort(err).kind != failed {
		return err
	}
	if err := w.NeedEntry(); err != nil {
		return err
	}
	// What the handler put in the envelope cannot be stored, so the stored one fails instead.
	stored, err := d.read(true)
	if err != nil {
		return err
	}
	stored.Env.Charges = w.Env.GetCharges()
	return stored.handOver(turn.End(stored.Env, outcome))
}

func (w *Work) outcomeOf(err error) *meshv1.Outcome {
	if errors.Is(err, ErrCanceled) {
		return turn.Canceled()
	}
	f := fault.Of(err)
	attrs := []any{"code", f.Code}
	if cause := f.Why(); cause != nil {
		attrs = append(attrs, "cause", cause)
	}
	w.Log.Info("the turn fails", attrs...)
	outcome := turn.Failed(f.Failure())
	outcome.Detail = f.Explain()
	outcome.Refused = errors.Is(err, errRefused)
	return outcome
}

package runner

import (
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A handler's context has the attempt's meter. What that holds joins the envelope at each append, so
// it counts only if the append wins, and close stores it. What no close will follow is sent to the
// store by itself, under an id that is the same for every delivery.

// Charge adds to the attempt's meter what was counted on another.
func (w *Work) Charge(charges ...*meshv1.Charge) { w.meter.Add(charges...) }

// Usage returns the task's totals so far, or nil if it has used no tokens.
func (w *Work) Usage() *sluicev1.Usage {
	w.foldCharges()
	return usage.Total(w.Env.GetTask().GetUsage(), w.Env.GetCharges())
}

// HasCharges reports whether the attempt has used any tokens.
func (w *Work) HasCharges() bool {
	charges := w.meter.Take()
	w.meter.Add(charges...)
	return len(charges) > 0
}

func (w *Work) foldCharges() { w.Env.Charges = usage.Merge(w.Env.GetCharges(), w.meter.Take()...) }

// SendCharges seals the charges as a part of the turn, and has them stored whatever becomes of it.
func (w *Work) SendCharges(part string, charges []*meshv1.Charge) error {
	if len(charges) == 0 {
		return nil
	}
	d := w.delivery
	carrier := turn.OfCharges(usage.Seal(w.Env, part, charges))
	return Persist(d.life, func() error { return d.bus.Journal.Start(d.life, carrier) })
}

// sendClosedCharges sends what a stage has used after the turn's close.
func (w *Work) sendClosedCharges() error {
	row := w.delivery.row
	if row.Phase != turn.Closed {
		return nil
	}
	w.foldCharges()
	charges := w.Env.GetCharges()
	w.Env.Charges = nil
	return w.SendCharges(string(row.Stage), charges)
}

package runner

import (
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// How long a draft gathers pieces into one frame. Segments hold back seconds of text anyway.
	gatherEager    = 10 * time.Millisecond
	gatherSegments = 200 * time.Millisecond
	// storeFrames is how long a draft gathers frames into one write.
	storeFrames = time.Second
)

// Streams reports whether the turn's answer may be written to a draft as it is produced.
func (w *Work) Streams() bool {
	out := w.Project.Guardrails.Output
	return out != nil && out.Stream && w.checks(false).AllowStream(w.delivery.row.Stage)
}

// StartDraft hands the turn to guard-out now. The handler writes the answer to the draft
// and returns as usual, with an outcome that holds only what it has not written. There is
// no second attempt: an error fails the task, which keeps what was released.
// A handler returns this method's error as it is.
func (w *Work) StartDraft() (*bus.Draft, error) {
	if w.draft != nil {
		return w.draft, nil
	}
	if err := w.NeedEntry(); err != nil {
		return nil, err
	}
	if err := w.append(turn.StartStream(w.Env)); err != nil {
		turn.AbandonStream(w.Env)
		return nil, err
	}
	d := w.delivery
	pace := bus.Pace{Beat: d.ackWait / 4, Gather: gatherSegments, Store: storeFrames}
	if w.Project.Guardrails.Output.Eager {
		pace.Gather = gatherEager
	}
	w.draft = d.bus.Drafts.Open(d.life, w.Env, pace, func() {
		if w.interrupt != nil {
			w.interrupt(ErrCanceled)
		}
	})
	return w.draft, nil
}

// Silence is how long a draft's producer may send nothing before it is taken for dead.
func (w *Work) Silence() time.Duration { return 2 * w.delivery.ackWait }

// endDraft tells guard-out how the producer ended. If that fails, guard-out sees it go silent.
func (w *Work) endDraft(r result) error {
	defer w.draft.StopHeartbeat()
	if err := w.Pass(BeforeAppend); err != nil {
		return err
	}
	switch {
	case r.kind == stopping, r.kind == outage, r.kind == waiting:
		turn.BreakStream(w.Env, w.outcomeOf(fault.New(sluicev1.CodeUpstreamUnavailable, r.err)))
	case r.err != nil:
		turn.BreakStream(w.Env, w.outcomeOf(r.err))
	}
	// After a block or a cancel nobody reads the end, so what the draft has used is sent by itself too.
	part := "draft " + strconv.Itoa(int(w.Env.GetEntry()))
	w.Env.Charges = usage.Seal(w.Env, part, w.meter.Take())
	w.foldChecks()
	if err := w.draft.End(w.delivery.life, w.Env); err != nil {
		w.Log.Warn("cannot end the draft", "error", err)
	}
	w.draft.StopHeartbeat()
	return w.SendCharges(part, w.Env.GetCharges())
}

package runner

import (
	"errors"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/turn"
)

// A direct hand-over is no write. The worker goes on with the next stage itself, on the entry that it holds,
// so a crash has both stages done again. Whenever the next stage cannot finish that way, the hand-over is
// written after all.

var errNeedsEntry = errors.New("the stage needs an entry of its own")

// Local lists the stages that one process runs. Its zero value is ready for use.
type Local struct{ stages sync.Map }

func (l *Local) add(s *stage) (remove func()) {
	if l == nil {
		return func() {}
	}
	l.stages.Store(s.row.Stage, s)
	return func() { l.stages.CompareAndDelete(s.row.Stage, s) }
}

func (l *Local) find(name turn.Stage) *stage {
	if l == nil {
		return nil
	}
	found, _ := l.stages.Load(name)
	s, _ := found.(*stage)
	return s
}

// AllowDirect says that this attempt may be made again even after the next stage has run.
func (w *Work) AllowDirect() { w.allowsDirect = true }

// NeedEntry comes before work that is too dear or unsafe to do on another stage's entry. After a direct
// hand-over it gives the attempt up, and the stage starts again from an entry of its own.
// A handler returns this method's error as it is.
func (w *Work) NeedEntry() error {
	if w.Direct() {
		return errNeedsEntry
	}
	return nil
}

// Direct reports whether the stage was handed the turn directly.
func (w *Work) Direct() bool { return w.delivery.stage != w.delivery.holder }

// directTo returns the stage if the hand-over to it may be direct, or nil.
func (w *Work) directTo(next turn.Stage) *stage {
	d := w.delivery
	// Where another worker may have the entry too, or its task may be gone, only an append can tell.
	if !w.allowsDirect || next.Row().DirectFrom != d.row.Stage || w.Direct() || w.Redelivered || !d.Fresh() {
		return nil
	}
	return d.local.find(next)
}

// handOverDirectly runs the next stage's one attempt, on a copy of the envelope.
func (w *Work) handOverDirectly(next *stage) error {
	d, started := w.delivery, time.Now()
	// From here on, the next stage's own shares bound the work.
	d.leaveSlot()
	direct := &delivery{stage: next, holder: d.holder, Delivery: d.Delivery, leaveSlot: d.leaveSlot}
	cursor := w.cursor.Direct(next.row.Stage)
	work := &Work{Env: proto.CloneOf(w.Env), Log: direct.log(), delivery: direct, cursor: cursor}
	r := direct.sort(work.attempt())
	if r.kind == failed {
		r = direct.sort(work.fail(r.err))
	}
	took := time.Since(started)
	d.lent += took
	if r.kind != finished && !r.decidedElsewhere() {
		return w.cursor.Append(d.life, w.Env, next.row.Stage)
	}
	next.meters.seconds.Observe(took.Seconds())
	if r.kind == finished {
		w.next = work
	}
	return r.err
}

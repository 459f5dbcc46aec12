package runner

import (
	"errors"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn"
)

// ErrCrashed is what a handler returns once a Hook has crashed it.
var ErrCrashed = errors.New("crashed by a hook")

// Point is a moment in the handling of an entry.
type Point string

// The points at which a Hook is called.
const (
	BeforeWork   Point = "before-work"
	BeforeAppend Point = "before-append"
	AfterAppend  Point = "after-append"
	BeforeAck    Point = "before-ack"
	// These lie around a side effect, inside the call stage.
	BeforeClaim Point = "before-claim"
	AfterClaim  Point = "after-claim"
	AfterSend   Point = "after-send"
	// AfterStep is inside the route stage, once a workflow's step or generation is noted.
	AfterStep Point = "after-step"
)

// A Hook lets a test stop or crash a worker. No heartbeat is sent while it runs, and
// false abandons the entry as a killed process would.
type Hook func(stage turn.Stage, at Point, env *meshv1.Envelope) (goOn bool)

// Pass calls a test's Hook, if there is one. A handler returns its error as it is.
func (w *Work) Pass(at Point) error {
	d := w.delivery
	if d.hook == nil {
		return nil
	}
	d.holder.stopHeartbeat(d.Delivery)
	if !d.hook(d.row.Stage, at, w.Env) {
		return ErrCrashed
	}
	d.holder.startHeartbeat(d.Delivery)
	return nil
}

package runner

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/runner/fair"
)

// Share takes a slot for the entry's user and for the resources that it names, such as children.
// With rivals, more slots are kept for other resources. If the user has had their share, the entry
// is delivered again later. A handler returns this method's error as it is.
func (w *Work) Share(uses map[string]fair.Use, rivals bool) (fair.Grant, error) {
	grant, wait := w.delivery.shares.Acquire(fair.Request{
		Owner:    fair.Owner{Tenant: w.Env.GetTenant(), User: w.Env.GetUser()},
		Sequence: w.cursor.Entry, Again: w.Redelivered, Uses: uses, Rivals: rivals,
	})
	if wait > 0 {
		return grant, &waitError{delay: wait, exact: true}
	}
	return grant, nil
}

// Borrow waits until a resource has room for one more call than Share has granted. Any goroutine may call it.
func (w *Work) Borrow(ctx context.Context, name string, limit int) (release func(), _ error) {
	for wait := backoff.New(time.Millisecond, 50*time.Millisecond); ; {
		if release := w.delivery.shares.Borrow(name, limit); release != nil {
			return release, nil
		}
		if !backoff.Sleep(ctx, wait.Next()) {
			return nil, context.Cause(ctx)
		}
	}
}

// shareStage takes the attempt's slot in a stage whose slots the runner shares.
func (w *Work) shareStage() error {
	grant, err := w.Share(map[string]fair.Use{string(w.delivery.row.Stage): {Calls: 1}}, false)
	w.releaseShare = grant.Release
	return err
}

// LeaveSlot frees the stage's slot for a handler that is about to read a draft, which takes as
// long as its producer does.
func (w *Work) LeaveSlot() {
	if w.releaseShare != nil {
		w.releaseShare()
	}
	w.delivery.leaveSlot()
}

// recallOnCancel brings an entry that stays away for long back as soon as its task is canceled.
func (d *delivery) recallOnCancel(delay time.Duration) {
	if delay <= longestDelay || d.work.interrupt == nil {
		return
	}
	recall := d.Recall()
	stop := d.bus.Flags.OnCancel(d.work.Env, func() { go recall() })
	time.AfterFunc(delay, stop)
}

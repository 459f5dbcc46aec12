package runner

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// watch returns the handler's context. If the work can be interrupted, that ends at a cancel, a
// parallel guard's refusal or the deadline.
func (w *Work) watch() (_ context.Context, stop func(), _ error) {
	d, flags := w.delivery, w.delivery.bus.Flags
	if !d.row.Interruptible(w.Env) {
		return d.life, func() {}, nil
	}
	if err := w.renewDeadline(); err != nil {
		return nil, nil, err
	}
	left := max(time.Until(w.Env.GetDeadline().AsTime()), d.row.LeastTime)
	timed, stopTimer := context.WithTimeoutCause(d.life, left, errTimedOut)
	ctx, interrupt := context.WithCancelCause(timed)
	w.interrupt = interrupt
	stopCancel := flags.OnCancel(w.Env, func() { interrupt(ErrCanceled) })
	stopVerdict := func() {}
	if w.Env.GetAwaitedVerdict() != "" && !w.needsVerdict() {
		stopVerdict = flags.OnRefusal(w.Env, func(failure *sluicev1.Failure) { interrupt(refusal(failure)) })
	}
	stop = func() {
		stopVerdict()
		stopCancel()
		interrupt(nil)
		stopTimer()
	}
	if err := flags.CatchUp(d.life, w.Env); err != nil {
		stop()
		return nil, nil, err
	}
	return ctx, stop, nil
}

// renewDeadline gives a turn its time again if that ran out while it lay in a backup. Otherwise it
// would fail before staff were asked about its side effects.
func (w *Work) renewDeadline() error {
	deadline := w.Env.GetDeadline()
	if w.Project == nil || deadline == nil || time.Now().Before(deadline.AsTime()) {
		return nil
	}
	restore, err := w.delivery.bus.Restores.Last(w.delivery.life)
	timeout := w.Project.Orchestrator.TurnTimeout
	if restore != nil && deadline.AsTime().Add(-timeout).Before(restore.GetTime().AsTime()) {
		w.Env.Deadline = timestamppb.New(time.Now().Add(timeout))
	}
	return err
}

func refusal(failure *sluicev1.Failure) error {
	return &fault.Error{Code: failure.GetErrorCode(), Public: failure.GetMessage(), Cause: errRefused}
}

func (w *Work) needsVerdict() bool {
	if w.Env.GetAwaitedVerdict() != "" && w.hooksBeginning() {
		// A hook may keep what it sees.
		return true
	}
	return w.delivery.row.NeedsVerdict(w.Env, func(call *meshv1.Call) bool {
		// Only agents that state no safety count. A declared side effect waits for the verdict at its pause.
		agent := w.Project.Agents[call.GetAlias()]
		return agent != nil && !agent.ReadOnly && !agent.SideEffecting
	})
}

// awaitVerdict returns nil once a parallel input guard has allowed the request. No verdict
// by the deadline is a refusal.
func (w *Work) awaitVerdict() error {
	if err := w.NeedEntry(); err != nil {
		return err
	}
	d := w.delivery
	ctx, cancel := context.WithTimeout(d.life, max(time.Until(w.Env.GetDeadline().AsTime()), w.Silence()))
	defer cancel()
	verdict, err := d.bus.Flags.Verdict(ctx, w.Env)
	if d.life.Err() != nil {
		return ErrShutdown
	}
	if err != nil {
		verdict = &meshv1.Verdict{Failure: errTimedOut.Failure()}
	}
	w.Env.AwaitedVerdict = ""
	w.Audit(verdict.GetAudit()...)
	w.Charge(verdict.GetCharges()...)
	if verdict.GetFailure() != nil {
		return refusal(verdict.GetFailure())
	}
	return nil
}

// Package hitl is the service that stops a task for a person and takes their answer.
// This package has its two stages. Package desk keeps the stored pauses, and package staff
// serves them to people.
package hitl

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Handlers returns the service's stages.
func Handlers(b *bus.Bus, store func(context.Context) (store.Store, error)) map[turn.Stage]runner.Handler {
	return map[turn.Stage]runner.Handler{
		turn.Pause: func(ctx context.Context, w *runner.Work) (turn.Stage, error) {
			return turnWork{w, b, store}.pause(ctx)
		},
		turn.Resume: func(ctx context.Context, w *runner.Work) (turn.Stage, error) {
			return turnWork{w, b, store}.resume(ctx)
		},
	}
}

// turnWork is the service at work on one envelope.
type turnWork struct {
	*runner.Work
	bus *bus.Bus
	// store returns the store that the current configuration names.
	store func(context.Context) (store.Store, error)
}

// pause decides what the task waits for. Close stores that with the checkpoint.
func (t turnWork) pause(ctx context.Context) (turn.Stage, error) {
	outcome := t.Env.GetOutcome()
	if outcome == nil {
		return t.holdCalls(ctx)
	}
	if outcome.GetState() == sluicev1.State_STATE_INPUT_REQUIRED && len(t.Env.GetPauses()) == 0 {
		if t.Project.ReviewOf(t.Env, true) == nil {
			turn.Ask(t.Env, t.question())
		} else {
			// Its pause opens only once staff have let it be asked.
			turn.Ask(t.Env, &meshv1.Pause{Kind: meshv1.Pause_KIND_QUESTION})
		}
		if next := t.Conclude(outcome); next != turn.Pause {
			return next, nil
		}
	}
	return t.holdForReview()
}

func (t turnWork) question() *meshv1.Pause {
	if call := pause.Asking(t.Env.GetCalls()); call.GetResult().GetRelay() != nil {
		return t.openRelay(call)
	}
	return t.open(&meshv1.Pause{Kind: meshv1.Pause_KIND_QUESTION}, t.Project.Limits.QuestionTimeout)
}

// An id has only letters, so that no detector takes it for a number in a user's reply.
var toLetters = strings.NewReplacer("2", "A", "3", "B", "4", "C", "5", "D", "6", "E", "7", "F")

// open completes a new pause and audits it.
func (t turnWork) open(p *meshv1.Pause, timeout time.Duration) *meshv1.Pause {
	env, now := t.Env, time.Now()
	p.Id = toLetters.Replace(subjects.ID(env.GetTenant(), env.GetTaskId(), env.GetTurn(),
		strconv.Itoa(int(env.GetEntry())), p.GetCallId()))
	p.CreatedAt, p.ExpiresAt = timestamppb.New(now), timestamppb.New(now.Add(timeout))
	t.Audit(pause.Audit(meshv1.AuditPause, p, ""))
	return p
}

// resume interprets what started the turn. A message can answer a question or an approval
// that is the user's. Only a turn that the desk started has a decision of staff.
func (t turnWork) resume(ctx context.Context) (turn.Stage, error) {
	env := t.Env
	if env.GetPauses()[0].GetRelay() != nil {
		if err := t.takeRelayed(ctx); err != nil {
			return t.refuseReply(err)
		}
		return turn.TakeRelayed(env), nil
	}
	if env.GetPauses()[0].GetKind() == meshv1.Pause_KIND_QUESTION {
		return turn.TakeAnswer(env), t.checkExpiry(env.GetPauses())
	}
	restore, err := t.bus.Restores.Last(ctx)
	if err != nil {
		return turn.Done, err
	}
	doubted := pause.Doubted(restore, env.GetFirst(), env.GetPauses(), env.GetCalls())
	next := turn.Route
	switch {
	case len(doubted) > 0, env.GetCause() == meshv1.Envelope_CAUSE_RESTORE:
		// The calls may have been decided and sent since, so no decision on them counts.
		restore.Doubt(env.GetFirst(), doubted...)
		turn.LeavePauses(env)
	case env.GetCause() == meshv1.Envelope_CAUSE_DECISION:
		next, err = t.takeStaffDecision(ctx, env.GetDecision())
	default:
		if err := t.takeReply(ctx); err != nil {
			return t.refuseReply(err)
		}
	}
	if err != nil {
		return turn.Done, err
	}
	return turn.TakeDecision(env, next), t.free(ctx)
}

// refuseReply leaves the pause standing, if the error is only about the user's message.
func (t turnWork) refuseReply(err error) (turn.Stage, error) {
	f, ok := errors.AsType[*fault.Error](err)
	if !ok || f.Code == sluicev1.CodePauseExpired || f.Code == sluicev1.CodeNoRoute {
		return turn.Done, err
	}
	t.Audit(&meshv1.AuditRecord{Kind: meshv1.AuditRefusal, Place: string(turn.Resume), Reason: f.Code})
	return turn.End(t.Env, turn.Refused(f.Failure())), nil
}

func (t turnWork) takeStaffDecision(ctx context.Context, d *meshv1.Decision) (turn.Stage, error) {
	p := pause.Find(t.Env.GetPauses(), d.GetPauseId())
	if !p.GetStaff() {
		return turn.Done, errors.New("the decision names no pause that waits for staff")
	}
	turn.LeavePause(t.Env, p)
	call := pause.CallOf(p, t.Env.GetCalls())
	switch p.GetKind() {
	case meshv1.Pause_KIND_REVIEW:
		if call == nil || d.GetAction() != pause.Approve {
			return t.takeReview(d)
		}
		call.Approval.Reviewed = true
		return turn.EndReview(t.Env, nil), nil
	case meshv1.Pause_KIND_UNKNOWN_OUTCOME:
		t.settle(call, d)
		return turn.Route, nil
	}
	decided, err := t.decided(ctx, p, d)
	if _, refused := errors.AsType[*fault.Error](err); refused {
		// The desk took it under another configuration, or a guardrail objects. Its pause is
		// used up, so a new one asks again.
		t.Audit(pause.Audit(meshv1.AuditRefusal, p, d.GetActor()))
		return turn.Route, nil
	}
	if err == nil {
		t.replace(decided)
	}
	return turn.Route, err
}

package runner

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strconv"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Work is one attempt at one entry. Its methods are for one goroutine at a time.
type Work struct {
	Env *meshv1.Envelope
	// Project is the configuration that the turn has pinned. If that cannot be read, it is nil, the
	// outcome is a failure, and only the stages that run without a project still do.
	Project *config.Project
	Log     *slog.Logger
	// Redelivered means that another attempt may have done some of the work.
	Redelivered bool

	delivery *delivery
	cursor   *bus.Cursor
	// interrupt ends the handler's context. It is nil if the work cannot be interrupted.
	interrupt context.CancelCauseFunc
	// releaseShare is nil unless the runner has taken a share of the slots for the attempt.
	releaseShare func()
	draft        *bus.Draft
	beforeAck    []func(context.Context) error
	tracing      tracing
	meter        usage.Meter
	tally        tally
	// erase has a submit overwritten before it is acknowledged.
	erase        bool
	allowsDirect bool
	// next is the attempt that has followed a direct hand-over, or nil.
	next *Work
}

// Note checkpoints the envelope within the stage: a later attempt starts from it.
// A handler returns its error as it is.
func (w *Work) Note(ctx context.Context) error {
	if w.draft != nil {
		return errors.New("the turn has been handed to guard-out")
	}
	if err := w.NeedEntry(); err != nil {
		return err
	}
	w.foldCharges()
	w.foldChecks()
	return w.cursor.Append(ctx, w.Env, bus.Note)
}

// Uninterrupted returns a context that no cancel or deadline ends, only the process's stop.
func (w *Work) Uninterrupted() context.Context { return w.Trace(w.delivery.life) }

// Conclude is turn.Conclude with what the project asks for.
func (w *Work) Conclude(outcome *meshv1.Outcome) turn.Stage {
	question := outcome.GetState() == sluicev1.State_STATE_INPUT_REQUIRED
	return turn.Conclude(w.Env, w.delivery.row.Stage, outcome, w.checks(question))
}

func (w *Work) checks(question bool) turn.Checks {
	return turn.Checks{
		Finalizer: w.Project.Finalizes(w.Env.GetProgress()),
		Review:    w.Project.ReviewOf(w.Env, question) != nil,
	}
}

// Audit adds records to the envelope, for close to commit. It fills in their id, time,
// tenant and task, and the user as the actor if there is none.
func (w *Work) Audit(records ...*meshv1.AuditRecord) {
	env := w.Env
	// A task that was deleted or has expired can come again under the same ids, and the log outlives it.
	submitted := strconv.FormatInt(env.GetSubmittedAt().AsTime().UnixNano(), 10)
	for _, r := range records {
		r.Id = subjects.ID(env.GetTaskId(), env.GetTurn(), submitted, strconv.Itoa(len(env.GetAudit())))
		r.Time = timestamppb.Now()
		r.Tenant, r.TaskId = env.GetTenant(), env.GetTaskId()
		r.Actor = cmp.Or(r.GetActor(), env.GetUser())
		env.Audit = append(env.Audit, r)
	}
}

// BeforeAck has fn run once the entry has a successor, this worker's or another's.
// If it fails, the entry is delivered again.
func (w *Work) BeforeAck(fn func(context.Context) error) { w.beforeAck = append(w.beforeAck, fn) }

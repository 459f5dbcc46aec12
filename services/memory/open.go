package memory

import (
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/internal/turn/recall"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// closeWait is how soon a message looks again that came between an ending event and its close.
	closeWait = 5 * time.Millisecond
	// decisionWait is the same for a decision or an expiry, which is never turned away.
	decisionWait = 50 * time.Millisecond
)

var reasons = map[store.Admission]struct{ label, sentence string }{
	store.NotOwner:     {"not_owner", "the task is another user's"},
	store.WrongContext: {"wrong_context", "the task belongs to another conversation"},
	store.Running:      {"running", "the task is running"},
	store.Finished:     {"finished", "the task has ended"},
}

// open alone decides whether a turn may run.
func (s *Service) open(ctx context.Context, w *runner.Work, st store.Store) (turn.Stage, error) {
	env := w.Env
	if env.GetCause() == meshv1.Envelope_CAUSE_RECORD {
		if len(env.GetCharges()) > 0 {
			return turn.Done, charge(ctx, st, env.GetCharges())
		}
		return turn.Done, storeRecords(ctx, st, env.GetAudit())
	}
	if env.GetCause() != meshv1.Envelope_CAUSE_MESSAGE {
		if due, err := s.stillDue(ctx, st, env); !due {
			return turn.Done, err
		}
	}
	packed, err := s.bus.Journal.Pack(ctx, env)
	if err != nil {
		return turn.Done, err
	}
	ask := store.Open{Envelope: packed, Now: time.Now(), Take: env.GetOutcome() == nil}
	if ask.Take {
		ask.History, ask.Memories = w.Project.ReadsHistory(), w.Project.Memory.User != nil
		if w.Project.Orchestrator.OnBusy != config.OnBusyReject || env.GetDecision() != nil {
			ask.MaxWaiting = store.MaxWaiting
		}
	}
	opened, err := s.openWithin(ctx, w, st, ask)
	if err != nil {
		return turn.Done, err
	}
	switch opened.Admission {
	case store.Run:
	case store.Repeat:
		return turn.Done, nil
	case store.Forgotten:
		if err := charge(ctx, st, sealed(env)); err != nil {
			return turn.Done, err
		}
		return turn.Done, s.discard(ctx, st, env)
	case store.Erasing:
		return turn.Done, runner.Wait(decisionWait)
	case store.Parked:
		if stays, err := s.park(ctx, w, st, opened.Ahead); stays || err != nil {
			return turn.Done, err
		}
		turn.End(env, turn.Canceled())
	case store.Busy:
		if env.GetDecision() != nil {
			return turn.Done, runner.Wait(decisionWait)
		}
		if err := s.awaitClose(ctx, st, env.GetTenant(), opened.Ahead[0]); err != nil {
			return turn.Done, err
		}
		turn.End(env, turn.Refused(fault.New(sluicev1.CodeConversationBusy, nil).Failure()))
	default:
		return turn.Done, s.ignore(ctx, w, st, opened.Admission)
	}
	return s.begin(ctx, w, st, opened)
}

// stillDue reports whether there is a task to cancel, or one that waits for the decision or
// the expiry that starts this turn. Such a turn must not bring an erased task back.
func (s *Service) stillDue(ctx context.Context, st store.Store, env *meshv1.Envelope) (bool, error) {
	record, err := st.Task(ctx, env.GetTenant(), env.GetTaskId())
	switch {
	case errors.Is(err, store.ErrNoTask):
		return false, s.bus.Journal.Discard(ctx, env)
	case err != nil:
		return false, fault.Outage(err)
	case record.GetTurn() == env.GetTurn(), env.GetDecision() == nil:
		return true, nil
	case record.GetTurn() != "":
		return false, runner.Wait(decisionWait)
	}
	return waitsFor(record.GetCheckpoint(), env.GetDecision()), nil
}

func waitsFor(checkpoint *meshv1.Checkpoint, decision *meshv1.Decision) bool {
	return slices.ContainsFunc(checkpoint.GetPauses(), func(p *meshv1.Pause) bool {
		return p.GetId() == decision.GetPauseId()
	})
}

// begin gives the envelope what the store knows.
func (s *Service) begin(ctx context.Context, w *runner.Work, st store.Store, opened store.Opened) (turn.Stage, error) {
	env, record := w.Env, opened.Record
	env.Task, env.EventCursor, env.ContextId = record.GetTask(), record.GetEventCursor(),
		record.GetTask().GetContextId()
	turn.TakeStoredHistory(env, opened.History)
	env.ToolCalls = uint32(opened.ToolCalls)
	env.Summary, env.WorkMemory, env.State = opened.Summary, opened.Work, opened.State
	env.Deadline = timestamppb.Now()
	if w.Project != nil {
		env.Deadline = timestamppb.New(time.Now().Add(w.Project.Orchestrator.TurnTimeout))
	}
	checkpoint, err := s.bus.Blobs.Checkpoint(ctx, record)
	if err != nil {
		return turn.Done, err
	}
	turn.LoadCheckpoint(env, checkpoint)
	if checkpoint == nil {
		env.First = &meshv1.FirstMessage{Turn: env.GetTurn(), SubmittedAt: env.GetSubmittedAt()}
	} else if err := s.checkRestore(ctx, st, record, env); err != nil {
		return turn.Done, err
	}
	if err := s.checkValues(ctx, env); err != nil {
		return turn.Done, err
	}
	if !env.GetSharedUser() {
		env.Memories = recall.Memories(opened.Memories,
			sluicev1.Text(env.GetRequest().GetParts())+"\n"+sluicev1.Text(env.GetPausedRequest().GetParts()))
	}
	if decision := env.GetDecision(); decision != nil && !waitsFor(checkpoint, decision) {
		// Another turn has dealt with the pause since it was looked at.
		turn.RepeatStatus(env)
	}
	if env.GetTool() != "" && checkpoint != nil {
		// A model may have written a tool's arguments, so they answer no pause.
		turn.RepeatStatus(env)
	}
	// A turn that is opened again finds itself open.
	w.AllowDirect()
	return turn.AfterOpen(env), nil
}

// park reports whether the turn stays parked, which a canceled one does not. The cancel
// verb raises its flag and then looks for a parked turn; this looks in the other order,
// so one of the two sees the other.
func (s *Service) park(ctx context.Context, w *runner.Work, st store.Store, ahead []string) (bool, error) {
	env := w.Env
	if canceled, err := s.bus.Flags.Canceled(ctx, env); canceled || err != nil {
		return false, err
	}
	if w.Project.Orchestrator.OnBusy != config.OnBusyInterrupt || env.GetDecision() != nil {
		return true, nil
	}
	for _, task := range ahead {
		record, err := st.Task(ctx, env.GetTenant(), task)
		if err != nil && !errors.Is(err, store.ErrNoTask) {
			return false, fault.Outage(err)
		}
		// A turn that has ended, in a pause too, is not interrupted.
		if over, err := s.turnOver(ctx, record); err != nil {
			return false, err
		} else if !over {
			if err := s.cancel(ctx, st, env.GetTenant(), task, env.GetUser()); err != nil {
				return false, fault.Outage(err)
			}
		}
	}
	return true, nil
}

// awaitClose returns a Wait if the user has already been told that a task's turn is over.
func (s *Service) awaitClose(ctx context.Context, st store.Store, tenant, task string) error {
	record, err := st.Task(ctx, tenant, task)
	if errors.Is(err, store.ErrNoTask) {
		return nil
	}
	if err != nil {
		return fault.Outage(err)
	}
	over, err := s.turnOver(ctx, record)
	if over {
		return runner.Wait(closeWait)
	}
	return err
}

// turnOver reports whether the task has no turn, or one that lacks only its close.
func (s *Service) turnOver(ctx context.Context, record *meshv1.TaskRecord) (bool, error) {
	if record.GetTurn() == "" {
		return true, nil
	}
	last, err := s.bus.Events.Last(ctx, record.GetTenant(), record.GetTask().GetTaskId())
	return last.GetOrigin().GetTurn() == record.GetTurn() && last.GetStatus().GetState().EndsTurn(), err
}

// ignore leaves the task as it is, and only records that the message came and what its guard has used.
func (s *Service) ignore(ctx context.Context, w *runner.Work, st store.Store, why store.Admission) error {
	env := w.Env
	if why == store.Running {
		if env.GetDecision() != nil {
			return runner.Wait(decisionWait)
		}
		if err := s.awaitClose(ctx, st, env.GetTenant(), env.GetTaskId()); err != nil {
			return err
		}
	}
	if env.GetCause() != meshv1.Envelope_CAUSE_MESSAGE {
		return nil
	}
	w.Audit(&meshv1.AuditRecord{Kind: meshv1.AuditRefusal, Place: string(turn.Open), Reason: reasons[why].sentence})
	if err := st.Record(ctx, env.GetAudit()...); err != nil {
		return fault.Outage(err)
	}
	if err := charge(ctx, st, sealed(env)); err != nil {
		return err
	}
	metrics.Ignored.WithLabelValues(reasons[why].label).Inc()
	w.Log.Info("a message was ignored", "reason", reasons[why].sentence)
	if why == store.NotOwner {
		// In another user's log, an erasure of the sender would not find it.
		return s.bus.Journal.Discard(ctx, env)
	}
	return nil
}

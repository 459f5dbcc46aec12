package memory

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/internal/turn/explain"
	"github.com/sluice/sluice/internal/turn/pause"
)

const sweepBatch = 1000

// sweep ends each turn that has nothing left to run it, once it has outlived its deadline or a restore.
func (s *Service) sweep(ctx context.Context, p *config.Project) error {
	st, err := s.store(ctx)
	if err != nil {
		return err
	}
	restore, err := s.bus.Restores.Last(ctx)
	if err != nil {
		return err
	}
	before := time.Now().Add(-p.Orchestrator.TurnTimeout)
	if restored := restore.GetTime().AsTime(); restored.After(before) {
		before = restored
	}
	records, err := st.Overdue(ctx, before, sweepBatch)
	for _, record := range records {
		task := record.GetTask()
		env := turn.OfStranded(record, p.Digest)
		rescued, failed := s.bus.Journal.Rescue(ctx, env, func() (bool, error) {
			// Only now, because reading a log holds up the journal's writers.
			if err := s.recoverCalls(ctx, restore, record, env); err != nil {
				return false, err
			}
			now, err := st.Task(ctx, record.GetTenant(), task.GetTaskId())
			return now.GetTurn() == record.GetTurn(), err
		})
		if rescued {
			s.bus.Log.Warn("failing a stranded turn", "tenant", record.GetTenant(), "task", task.GetTaskId())
		}
		err = errors.Join(err, failed)
	}
	return err
}

// recoverCalls gives env the calls, the audit records and the charges of a stranded turn, so that its
// failure lists the side effects. They come from the last entry that can be read, or else from the
// checkpoint that the turn began with.
func (s *Service) recoverCalls(
	ctx context.Context, restore *meshv1.Restore, record *meshv1.TaskRecord, env *meshv1.Envelope,
) error {
	entries, err := s.bus.Journal.Trace(ctx, env.GetTenant(), env.GetTaskId())
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e bus.Entry) bool { return e.Envelope.GetTurn() != env.GetTurn() })
	if len(entries) > 0 {
		last := entries[len(entries)-1].Envelope
		// Before open, an envelope has nothing of the task.
		env.Explanation = explain.Turn(last)
		env.Scores = last.GetScores()
		env.Audit = last.GetAudit()
		env.Charges = last.GetCharges()
		env.Language = last.GetLanguage()
		if entries[len(entries)-1].Stage == turn.Close {
			// The turn has ended, and the store has lost that. Release finds the event.
			turn.LoadClosed(env, last)
			return nil
		}
		if last.GetTask() != nil {
			env.Progress, env.Calls = last.GetProgress(), last.GetCalls()
			restore.Doubt(last.GetFirst(), pause.SideEffects(env.GetCalls())...)
			return nil
		}
	}
	checkpoint, err := s.bus.Blobs.Checkpoint(ctx, record)
	if fault.IsOutage(err) {
		return err
	}
	env.Language = cmp.Or(checkpoint.GetLanguage(), env.GetLanguage())
	if len(pause.Doubted(restore, checkpoint.GetFirst(), checkpoint.GetPauses(), checkpoint.GetCalls())) > 0 {
		// The pause stands, and its close has staff asked.
		turn.LoadCheckpoint(env, checkpoint)
		turn.RepeatStatus(env)
		return nil
	}
	// One that cannot be read must not keep the turn from failing.
	env.Progress, env.Calls = checkpoint.GetProgress(), checkpoint.GetCalls()
	for _, call := range env.GetCalls() {
		// With the log gone, nobody knows whether the turn approved and sent it.
		if len(entries) == 0 && call.GetApproval() != nil && call.GetClaim() == nil && call.GetResult() == nil {
			call.Claim = &meshv1.Claim{Outcome: meshv1.Claim_OUTCOME_UNKNOWN}
		}
	}
	return nil
}

package memory

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// sweepBlobs deletes what tasks have left as blobs and never released, once the journal would have
// let go of it.
func (s *Service) sweepBlobs(ctx context.Context, p *config.Project) error {
	if p.Retention.JournalKeep == 0 {
		return nil
	}
	st, err := s.store(ctx)
	if err != nil {
		return err
	}
	before := time.Now().Add(-p.Retention.JournalKeep)
	backlogs, err := s.bus.Backlogs(ctx)
	if err != nil {
		return err
	}
	for _, b := range backlogs {
		// These stages work on a task that has ended, and may need its blobs.
		late := slices.Contains([]turn.Stage{turn.Close, turn.Reflect, turn.Evaluate, turn.Dismiss}, b.Stage)
		if late && !b.Oldest.IsZero() && b.Oldest.Add(-clockMargin).Before(before) {
			before = b.Oldest.Add(-clockMargin)
		}
	}
	all, err := s.bus.Blobs.List(ctx, "*", "*")
	if err != nil {
		return err
	}
	maps.DeleteFunc(s.onlyReleased, func(owner bus.TaskRef, kept int) bool { return len(all[owner]) != kept })
	for owner, chunks := range all {
		if s.onlyReleased[owner] > 0 {
			continue
		}
		record, err := st.Task(ctx, owner.Tenant, owner.Task)
		if err != nil && !errors.Is(err, store.ErrNoTask) {
			return err
		}
		task := record.GetTask()
		if record.GetTurn() != "" || !task.GetStatus().GetState().Terminal() ||
			task.GetUpdatedAt().AsTime().After(before) {
			continue
		}
		kept, err := s.deleteUnreleased(ctx, st, owner, task, record.GetHistory(), chunks)
		if err != nil {
			return err
		}
		if kept > 0 {
			s.onlyReleased[owner] = kept
		}
	}
	return nil
}

// deleteUnreleasedOf does so for one task that has just failed, such as by a block.
func (s *Service) deleteUnreleasedOf(
	ctx context.Context, st store.Store, tenant string, task *sluicev1.Task, own *meshv1.TaskHistory,
) error {
	owner := bus.TaskRef{Tenant: tenant, Task: task.GetTaskId()}
	all, err := s.bus.Blobs.List(ctx, owner.Tenant, owner.Task)
	if err != nil || len(all) == 0 {
		return err
	}
	_, err = s.deleteUnreleased(ctx, st, owner, task, own, all[owner])
	return err
}

// deleteUnreleased deletes those of an ended task's chunks that neither it nor its conversation
// shows, and returns how many are left. A request's files stay unless it was refused.
func (s *Service) deleteUnreleased(
	ctx context.Context, st store.Store, owner bus.TaskRef, task *sluicev1.Task, own *meshv1.TaskHistory,
	chunks []string,
) (int, error) {
	history, err := st.History(ctx, store.Conversation{
		Tenant: owner.Tenant, User: task.GetUser(), ContextID: task.GetContextId(),
	})
	if err != nil {
		return 0, fault.Outage(err)
	}
	shown := slices.Concat(task.GetArtifact().GetParts(), task.GetStatus().GetParts())
	refused := task.GetStatus().GetState() == sluicev1.State_STATE_FAILED && task.GetSequence() == 1
	for _, exchange := range history {
		refused = refused && exchange.GetTaskId() != owner.Task
		shown = append(shown, exchange.GetAnswer()...)
	}
	turns, err := s.unspill(ctx, owner.Tenant, own)
	if err != nil {
		return 0, err
	}
	for _, exchange := range turns {
		refused = refused && len(exchange.GetRequest()) == 0
		shown = append(shown, exchange.GetAnswer()...)
	}
	released := map[string]bool{}
	for _, part := range shown {
		for _, chunk := range part.GetBlob().GetChunks() {
			released[chunk] = true
		}
	}
	kept := 0
	for _, chunk := range chunks {
		if released[chunk] || !refused && !bus.IsWork(chunk) {
			kept++
		} else if err := s.bus.Blobs.Delete(ctx, owner, chunk); err != nil {
			return 0, err
		}
	}
	return kept, nil
}

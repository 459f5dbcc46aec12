package memory

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// checkpointBytes is the size above which a checkpoint is kept as a blob.
const checkpointBytes = 128 << 10

// close stores the turn's end and sets going whatever waited for it.
func (s *Service) close(ctx context.Context, w *runner.Work, st store.Store) (turn.Stage, error) {
	env, status := w.Env, w.Env.GetTask().GetStatus()
	c := store.Close{
		Tenant: env.GetTenant(), Turn: env.GetTurn(), Task: env.GetTask(), EventCursor: env.GetEventCursor(),
		Audit: env.GetAudit(), ToolCalls: int(env.GetTurnToolCalls()), Now: time.Now(),
		MaxMessages: math.MaxInt32, MaxBytes: math.MaxInt32, Charges: sealed(env),
	}
	if w.Project != nil {
		c.Exchange = exchange(env)
		c.MaxMessages = w.Project.Limits.MaxMessages
		c.MaxBytes = w.Project.Limits.MaxStateBytes
		if err := giveUp(ctx, w, "after_answer", s.afterAnswer(ctx, w)); err != nil {
			return turn.Done, err
		}
		c.Work, c.State = s.work(ctx, w), state(w)
		// Before the close, so that the conversation's next turn knows them, and only until
		// then, so that a redelivery does not bring back one that has been deleted.
		asked := env.GetProgress().GetMemories()
		if len(asked) > 0 && accepted(env) && w.Project.UserMemoryOf(env) != nil {
			if err := remember(ctx, w, st, asked, func(r *meshv1.TaskRecord) bool {
				return r.GetTurn() == env.GetTurn()
			}); err != nil {
				return turn.Done, fault.Outage(err)
			}
		}
	}
	paused := status.GetState() == sluicev1.State_STATE_INPUT_REQUIRED
	var err error
	if paused {
		if c.Checkpoint, err = s.checkpoint(ctx, env); err != nil {
			return turn.Done, err
		}
	}
	if c.History, err = s.taskHistory(ctx, st, env); err != nil {
		return turn.Done, err
	}
	if err := settleLedger(ctx, st, env); err != nil {
		return turn.Done, err
	}
	next, err := st.CloseTurn(ctx, c)
	if err != nil {
		return turn.Done, fault.Outage(err)
	}
	if next != nil {
		if err := s.bus.Journal.Wake(ctx, next); err != nil {
			return turn.Done, err
		}
	}
	if paused {
		// A cancel that came too late for the turn, and too early to find the pause stored.
		if canceled, err := s.bus.Flags.Canceled(ctx, env); err != nil {
			return turn.Done, err
		} else if canceled && hooksEnd(w) {
			return turn.Reflect, s.cancelPause(ctx, env.GetTenant(), env.GetTask())
		} else if canceled {
			return turn.Done, s.cancelPause(ctx, env.GetTenant(), env.GetTask())
		}
		// The same for a restore.
		restore, err := s.bus.Restores.Last(ctx)
		if err != nil {
			return turn.Done, err
		}
		if err := s.doubtPause(ctx, restore, env.GetTenant(), env.GetTask(), turn.Checkpoint(env)); err != nil {
			return turn.Done, err
		}
	}
	count(env)
	// A mesh that sheds load has no time for this, and leaves it to the chore.
	if status.GetState() == sluicev1.State_STATE_FAILED &&
		status.GetFailure().GetErrorCode() != sluicev1.CodeRateLimited {
		if err := s.deleteUnreleasedOf(ctx, st, env.GetTenant(), env.GetTask(), c.History); err != nil {
			return turn.Done, err
		}
	}
	env.WorkMemory, env.State, env.Charges = nil, nil, nil
	env.Explanation = nil
	switch {
	case w.Project == nil:
		return turn.Done, nil
	case reflects(w), hooksEnd(w):
		return turn.Reflect, nil
	}
	return afterReflection(w), nil
}

func (s *Service) checkpoint(ctx context.Context, env *meshv1.Envelope) (*meshv1.Checkpoint, error) {
	checkpoint := turn.Checkpoint(env)
	if proto.Size(checkpoint) <= checkpointBytes {
		return checkpoint, nil
	}
	blob, err := s.bus.Blobs.Spill(ctx, env.GetTenant(), env.GetTaskId(), checkpoint)
	return &meshv1.Checkpoint{Pauses: env.GetPauses(), Spilled: blob}, err
}

// exchange returns what the conversation keeps of a turn, or nil.
func exchange(env *meshv1.Envelope) *meshv1.Exchange {
	if env.GetOutcome().GetRefused() || strings.HasPrefix(env.GetContextId(), subjects.UnlistedPrefix) {
		return nil
	}
	task, said := env.GetTask(), cmp.Or(env.GetReply(), env.GetRequest())
	e := &meshv1.Exchange{
		TaskId: env.GetTaskId(), Turn: env.GetTurn(), Time: task.GetUpdatedAt(), Request: withoutBytes(said.GetParts()),
		ContextId: task.GetContextId(),
	}
	e.Answer = withoutBytes(released(task))
	if len(e.GetRequest())+len(e.GetAnswer()) == 0 {
		return nil
	}
	return e
}

// released returns a task's answer, or the question of its pause.
func released(task *sluicev1.Task) []*sluicev1.Part {
	switch task.GetStatus().GetState() {
	case sluicev1.State_STATE_COMPLETED:
		return task.GetArtifact().GetParts()
	case sluicev1.State_STATE_INPUT_REQUIRED:
		return task.GetStatus().GetParts()
	default:
		return nil
	}
}

func withoutBytes(parts []*sluicev1.Part) []*sluicev1.Part {
	parts = slices.Clone(parts)
	for i, p := range parts {
		if _, inline := p.GetContent().(*sluicev1.Part_Raw); inline {
			parts[i] = &sluicev1.Part{Filename: p.GetFilename(), MediaType: p.GetMediaType(), Metadata: p.GetMetadata()}
		}
	}
	return parts
}

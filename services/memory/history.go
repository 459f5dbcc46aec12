package memory

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn/explain"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A task keeps its own turns, because its conversation keeps only what a model is to be shown.
const (
	// historyBytes is the size above which the exchanges in a task's record move to a blob.
	historyBytes = 32 << 10
	// requestBytes leaves room for the answer, so that an exchange fits in one reply.
	requestBytes = 640 << 10
)

// taskHistory returns the task's history with the turn that is closing.
func (s *Service) taskHistory(ctx context.Context, st store.Store, env *meshv1.Envelope) (*meshv1.TaskHistory, error) {
	history := new(meshv1.TaskHistory)
	if env.GetFirst().GetTurn() != env.GetTurn() {
		record, err := st.Task(ctx, env.GetTenant(), env.GetTaskId())
		if err != nil && !errors.Is(err, store.ErrNoTask) {
			return nil, fault.Outage(err)
		}
		if record.GetTurn() != env.GetTurn() {
			return record.GetHistory(), nil // The close is a repeat, and will store nothing.
		}
		history = cmp.Or(record.GetHistory(), history)
	}
	history.Explanation = explain.Add(history.GetExplanation(), env)
	task := env.GetTask()
	e := &sluicev1.Exchange{MessageId: env.GetRequest().GetMessageId(), Time: task.GetUpdatedAt()}
	if !task.GetStatus().GetState().Terminal() {
		fillAnswer(e, task)
	}
	var err error
	if e.Request, err = s.keptRequest(ctx, env); err != nil {
		return nil, err
	}
	history.Exchanges = append(history.Exchanges, e)
	history.Checks = append(history.Checks, env.GetChecks()...)
	recent := &meshv1.TaskHistory{Exchanges: history.GetExchanges()}
	if proto.Size(recent) <= historyBytes {
		return history, nil
	}
	blob, err := s.bus.Blobs.ForRequest("").Spill(ctx, env.GetTenant(), env.GetTaskId(), recent)
	history.Spilled = append(history.GetSpilled(), blob)
	history.Exchanges = nil
	return history, err
}

// requestOf returns the parts of the turn's own message, unless it was refused.
func requestOf(env *meshv1.Envelope) []*sluicev1.Part {
	if env.GetOutcome().GetRefused() {
		return nil
	}
	return cmp.Or(env.GetReply(), env.GetRequest()).GetParts()
}

// ifItFits leaves out a request that no reply could hold. Only a close makes blobs of one, since a read
// must not write.
func ifItFits(request []*sluicev1.Part) []*sluicev1.Part {
	if proto.Size(&sluicev1.Exchange{Request: request}) > requestBytes {
		return nil
	}
	return request
}

// keptRequest returns the turn's message as its task keeps it.
func (s *Service) keptRequest(ctx context.Context, env *meshv1.Envelope) ([]*sluicev1.Part, error) {
	said, blobs := requestOf(env), s.bus.Blobs.ForRequest("")
	parts, err := blobs.Fit(ctx, env.GetTenant(), env.GetTaskId(), said, requestBytes)
	if err == nil || fault.IsOutage(err) {
		return parts, err
	}
	// Its metadata, names and links alone are too large, and a close must not fail.
	for _, p := range said {
		if p.GetUrl() == "" {
			parts = append(parts, &sluicev1.Part{Content: p.GetContent()})
		}
	}
	return blobs.Fit(ctx, env.GetTenant(), env.GetTaskId(), parts, requestBytes)
}

// fillAnswer gives an exchange what a snapshot has told the user.
func fillAnswer(e *sluicev1.Exchange, task *sluicev1.Task) {
	status := task.GetStatus()
	e.State, e.Failure, e.Answer = status.GetState(), status.GetFailure(), task.GetArtifact().GetParts()
	e.HadSideEffect = status.GetHadSideEffect()
	if status.GetState() == sluicev1.State_STATE_INPUT_REQUIRED {
		e.Answer = status.GetParts()
	}
}

// unspill returns all of a history's exchanges.
func (s *Service) unspill(ctx context.Context, tenant string, h *meshv1.TaskHistory) ([]*sluicev1.Exchange, error) {
	var all []*sluicev1.Exchange
	for _, blob := range h.GetSpilled() {
		spilled := new(meshv1.TaskHistory)
		// Any other error means that the blob is gone, as when its task is being deleted.
		if err := s.bus.Blobs.Unspill(ctx, tenant, blob, spilled); fault.IsOutage(err) {
			return nil, err
		}
		all = append(all, spilled.GetExchanges()...)
	}
	return append(all, h.GetExchanges()...), nil
}

// exchanges returns a task's turns, oldest first, with the one that is open.
func (a *api) exchanges(ctx context.Context, record *meshv1.TaskRecord) ([]*sluicev1.Exchange, error) {
	all, err := a.unspill(ctx, a.tenant, record.GetHistory())
	if err != nil {
		return nil, err
	}
	if all, err = a.withEarlierRelease(ctx, record, all); err != nil {
		return nil, err
	}
	task := record.GetTask()
	if task.GetSequence() > 0 {
		if len(all) == 0 || !proto.Equal(all[len(all)-1].GetTime(), task.GetUpdatedAt()) {
			all = append(all, &sluicev1.Exchange{Time: task.GetUpdatedAt()})
		}
		last := all[len(all)-1]
		last.MessageId = task.GetMessageId()
		fillAnswer(last, task)
	}
	if record.GetTurn() != "" {
		open, err := a.openExchange(ctx, record)
		if err != nil {
			return nil, err
		}
		all = append(all, open)
	}
	for _, e := range all {
		e.TaskId = task.GetTaskId()
	}
	return all, nil
}

// withEarlierRelease puts before a task's own exchanges those of its turns that only the conversation has.
func (a *api) withEarlierRelease(
	ctx context.Context, record *meshv1.TaskRecord, own []*sluicev1.Exchange,
) ([]*sluicev1.Exchange, error) {
	task := record.GetTask()
	closed := slices.DeleteFunc(slices.Clone(record.GetTurns()), func(id string) bool { return id == record.GetTurn() })
	if len(closed) <= len(own) {
		return own, nil
	}
	kept, err := a.kept(ctx, task.GetUser(), task.GetContextId())
	var earlier []*sluicev1.Exchange
	for _, e := range kept.Exchanges {
		if e.GetTaskId() == task.GetTaskId() && slices.Contains(closed[:len(closed)-len(own)], e.GetTurn()) {
			// Only a pause is followed by another turn. The last turn's state comes from the snapshot.
			earlier = append(earlier, public(e, sluicev1.State_STATE_INPUT_REQUIRED))
		}
	}
	return append(earlier, own...), err
}

func public(e *meshv1.Exchange, state sluicev1.State) *sluicev1.Exchange {
	return &sluicev1.Exchange{
		TaskId: e.GetTaskId(), Time: e.GetTime(), State: state,
		Request: ifItFits(e.GetRequest()), Answer: e.GetAnswer(),
	}
}

// openExchange reads the turn that has not closed from its events and its log.
func (a *api) openExchange(ctx context.Context, record *meshv1.TaskRecord) (*sluicev1.Exchange, error) {
	task, err := a.snapshot(ctx, record)
	if err != nil {
		return nil, err
	}
	env, err := a.bus.Journal.Latest(ctx, a.tenant, task.GetTaskId(), record.GetTurn())
	if err != nil {
		return nil, err
	}
	env = cmp.Or(env, record.GetParked())
	e := &sluicev1.Exchange{MessageId: env.GetRequest().GetMessageId()}
	fillAnswer(e, task)
	if e.GetState().EndsTurn() {
		e.Time = task.GetUpdatedAt()
	}
	allowed, err := a.bus.Flags.Allowed(ctx, env)
	if allowed {
		e.Request = ifItFits(requestOf(env))
	}
	return e, err
}

package kv

import (
	"context"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// load reads a task's conversation and then the task, taking named's word for the
// conversation only if no such task is stored.
//
// The order matters. Every close writes the conversation, so if the task still has a
// turn after the conversation was read, a write to the conversation that wins its
// compare-and-set comes before that turn's close.
func (s *Store) load(ctx context.Context, tenant string, named *sluicev1.Task) (*conversation, *task, error) {
	for {
		c, err := s.conversation(ctx, conversationOf(tenant, named))
		if err != nil {
			return nil, nil, err
		}
		t, err := s.task(ctx, taskKey(tenant, named.GetTaskId()))
		if err != nil {
			return nil, nil, err
		}
		if t.record == nil || conversationOf(tenant, t.record.GetTask()) == c.key {
			return c, t, nil
		}
		named = t.record.GetTask()
	}
}

// OpenTurn implements store.Store. It writes the task and then the conversation, so
// whoever is named in a conversation has a record with all that is needed to wake it.
func (s *Store) OpenTurn(ctx context.Context, o store.Open) (opened store.Opened, err error) {
	err = retry(ctx, func() error {
		opened, err = s.open(ctx, o)
		return err
	})
	return opened, err
}

func (s *Store) open(ctx context.Context, o store.Open) (store.Opened, error) {
	env, fresh := o.Envelope, o.NewTask()
	id := turnID{env.GetTaskId(), env.GetTurn()}
	c, t, err := s.load(ctx, env.GetTenant(), fresh)
	if err != nil {
		return store.Opened{}, err
	}
	user, err := s.User(ctx, env.GetTenant(), env.GetUser())
	if err != nil {
		return store.Opened{}, err
	}
	if submitted := o.Submitted(); submitted != nil && t.record.GetTurn() != env.GetTurn() {
		if at := user.GetForgottenAt(); at != nil && !submitted.After(at.AsTime()) {
			return store.Opened{Admission: store.Forgotten}, nil
		}
		if user.GetErasing() {
			return store.Opened{Admission: store.Erasing}, nil
		}
	}
	if t.record == nil {
		t.record = &meshv1.TaskRecord{Tenant: env.GetTenant(), Task: fresh}
	} else if refusal := refuse(env, t.record, c.hasClosed(id)); refusal != 0 {
		return store.Opened{Admission: refusal, Record: t.record}, nil
	}

	opened, changed := store.Opened{Admission: store.Run, Record: t.record}, false
	if !t.stored && c.hasClosed(id) {
		// The task has expired and its conversation has not, so the turn starts afresh.
		c.Closed = slices.DeleteFunc(c.Closed, func(h string) bool { return h == id.hash() })
		if err := s.putConversation(ctx, c, o.Now); err != nil {
			return store.Opened{}, err
		}
	}
	if o.Take {
		if opened.Admission, changed, err = s.take(ctx, c, o); err != nil {
			return store.Opened{}, err
		}
	}
	if err := s.recordTurn(ctx, t, o, opened.Admission == store.Parked); err != nil {
		return store.Opened{}, err
	}
	if changed {
		if err := s.putConversation(ctx, c, o.Now); err != nil {
			return store.Opened{}, err
		}
	}
	if opened.Admission != store.Run {
		opened.Ahead = c.ahead(id)
		return opened, nil
	}
	opened.ToolCalls = c.ToolCalls
	if o.Memories {
		opened.Memories = user.GetMemories()
	}
	if o.Spent {
		if opened.Spent, err = s.spent(ctx, env.GetTenant(), env.GetUser(), o.Now); err != nil {
			return store.Opened{}, err
		}
	}
	if o.History {
		err = c.recall(&opened)
	}
	return opened, err
}

// refuse returns why a turn may not become a stored task's turn, or 0 if it may.
func refuse(env *meshv1.Envelope, r *meshv1.TaskRecord, closing bool) store.Admission {
	switch {
	case env.GetUser() != r.GetTask().GetUser():
		return store.NotOwner
	case env.GetContextId() != "" && env.GetContextId() != r.GetTask().GetContextId():
		return store.WrongContext
	case env.GetTurn() == r.GetTurn() && !closing:
		return 0
	case slices.Contains(r.GetTurns(), env.GetTurn()):
		return store.Repeat
	case r.GetTurn() != "":
		return store.Running
	case r.GetTask().GetStatus().GetState().Terminal():
		return store.Finished
	}
	return 0
}

// take gives the turn its place in c, and reports whether c has to be written.
func (s *Store) take(ctx context.Context, c *conversation, o store.Open) (_ store.Admission, changed bool, _ error) {
	id := turnID{o.Envelope.GetTaskId(), o.Envelope.GetTurn()}
	if c.Holder == id {
		return store.Run, false, nil
	}
	if slices.Contains(c.Waiting, id) {
		return store.Parked, false, nil
	}
	if c.held() && len(c.Waiting) == 0 {
		// An open that stalled until its conversation had expired can leave a holder that
		// no close will release. Nobody may queue behind that.
		holder, err := s.task(ctx, taskKey(o.Envelope.GetTenant(), c.Holder.Task))
		if err != nil {
			return 0, false, err
		}
		if holder.record.GetTurn() != c.Holder.Turn {
			c.leave(c.Holder, o.Now)
		}
	}
	switch {
	case !c.held():
		c.Holder = id
		return store.Run, true, nil
	case len(c.Waiting) >= o.MaxWaiting:
		return store.Busy, false, nil
	}
	c.Waiting = append(c.Waiting, id)
	return store.Parked, true, nil
}

// recordTurn makes the turn the task's turn, and lists a task that is in its first.
func (s *Store) recordTurn(ctx context.Context, t *task, o store.Open, park bool) error {
	r, changed := t.record, false
	if turn := o.Envelope.GetTurn(); r.GetTurn() != turn {
		r.Turn, r.Turns, r.OpenedAt, changed = turn, append(r.Turns, turn), timestamppb.New(o.Now), true
	}
	if park && r.GetParked() == nil {
		r.Parked, changed = o.Envelope, true
	}
	if changed {
		if err := s.putTask(ctx, t, o.Now); err != nil {
			return err
		}
	}
	if len(r.GetTurns()) > 1 {
		return nil
	}
	_, err := s.create(ctx, madeKey(r), madeKey(r), nil, o.Now)
	return err
}

// CloseTurn implements store.Store. It writes the audit records, the charges, the conversation, the
// pauses and last the task, so the turn stays the task's turn until nothing is left to do for it.
func (s *Store) CloseTurn(ctx context.Context, end store.Close) (*meshv1.Envelope, error) {
	if err := s.record(ctx, end.Audit, groupRecords); err != nil {
		return nil, err
	}
	if err := s.Charge(ctx, end.Charges...); err != nil {
		return nil, err
	}
	var c *conversation
	err := retry(ctx, func() (err error) {
		var t *task
		if c, t, err = s.load(ctx, end.Tenant, end.Task); err != nil {
			return err
		}
		if t.record == nil || t.record.GetTurn() != end.Turn {
			// Another worker may have closed the turn since the conversation was read.
			c, err = s.conversation(ctx, c.key)
			return err
		}
		if err := s.release(ctx, c, end); err != nil {
			return err
		}
		r := t.record
		if err := s.closePauses(ctx, r.GetCheckpoint(), end); err != nil {
			return err
		}
		r.Task, r.EventCursor, r.Checkpoint = end.Task, end.EventCursor, end.Checkpoint
		r.History = end.History
		r.Turn, r.OpenedAt, r.Parked = "", nil, nil
		return s.putTask(ctx, t, end.Now)
	})
	if err != nil || c.Woken.IsZero() {
		return nil, err
	}
	next, err := s.task(ctx, taskKey(end.Tenant, c.Holder.Task))
	if err != nil || next.record.GetTurn() != c.Holder.Turn {
		return nil, err
	}
	return next.record.GetParked(), nil
}

// release writes a close to its conversation, once.
func (s *Store) release(ctx context.Context, c *conversation, end store.Close) error {
	id := turnID{end.Task.GetTaskId(), end.Turn}
	if c.hasClosed(id) {
		return nil
	}
	if c.Holder == id && (end.Exchange != nil || end.Work != nil || end.State != nil) {
		if err := c.add(end, int(s.js.Conn().MaxPayload())-headRoom); err != nil {
			return err
		}
	}
	c.leave(id, end.Now)
	c.ToolCalls += end.ToolCalls
	c.Closed = append(c.Closed[max(0, len(c.Closed)+1-closedKept):], id.hash())
	return s.putConversation(ctx, c, end.Now)
}

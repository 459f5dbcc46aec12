package memory

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// deleteWait is how long the verb waits for a conversation's tasks to stop before it says that they have not.
const deleteWait = 2 * time.Second

// A deletion is one pass over a conversation. It keeps nothing between passes, and the conversation
// goes last, so one that is cut short is still listed and can be deleted again.
type deletion struct {
	*api
	name store.Conversation
	// through is the inbox's last sequence when the request came. A busy inbox has no other end.
	through uint64
	// found is whether it has met anything, and pending whether something has yet to stop.
	found, pending bool
}

func (a *api) deleteConversation(
	ctx context.Context, req *sluicev1.ConversationDeleteRequest,
) (*sluicev1.ConversationDeleteResponse, error) {
	name, err := a.conversation(req.GetUser(), req.GetContextId())
	if err != nil {
		return nil, err
	}
	began, d := time.Now(), &deletion{api: a, name: name}
	if d.through, err = a.bus.LastSubmit(ctx); err != nil {
		return nil, err
	}
	for pause := backoff.New(20*time.Millisecond, 250*time.Millisecond); ; pause.Wait(ctx) {
		switch err := d.pass(ctx); {
		case err != nil && d.found && ctx.Err() != nil:
			// A long conversation takes more than one request's time.
			return &sluicev1.ConversationDeleteResponse{}, nil
		case err != nil:
			return nil, err
		case !d.found:
			return nil, errNoConversation
		case !d.pending, time.Since(began) > deleteWait:
			return &sluicev1.ConversationDeleteResponse{Done: !d.pending}, nil
		}
	}
}

// pass goes the way that a message does, so that none slips from a later place into an earlier one.
func (d *deletion) pass(ctx context.Context) error {
	d.pending = false
	for _, step := range []func(context.Context) error{d.inbox, d.unopened, d.tasks, d.finish} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *deletion) inbox(ctx context.Context) error {
	for queued, err := range d.bus.Queued(ctx, d.tenant) {
		if err != nil || queued.Sequence > d.through {
			return err
		}
		if submit := readSubmit(queued); submit.GetUser() == d.name.User {
			if err := d.await(ctx, submit.GetTaskId(), submit.GetContextId(), ""); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *deletion) unopened(ctx context.Context) error {
	for env, err := range d.bus.Journal.Unopened(ctx, d.tenant) {
		if err != nil {
			return err
		}
		if env.GetUser() == d.name.User && env.GetCause() == meshv1.Envelope_CAUSE_MESSAGE {
			if err := d.await(ctx, env.GetTaskId(), env.GetContextId(), env.GetTurn()); err != nil {
				return err
			}
		}
	}
	return nil
}

// await has the deletion wait for a message of the user's that is on its way into the conversation.
func (d *deletion) await(ctx context.Context, task, contextID, turn string) error {
	if !subjects.ValidID(task) {
		return nil
	}
	record, err := d.store.Task(ctx, d.tenant, task)
	if err != nil && !errors.Is(err, store.ErrNoTask) {
		return err
	}
	if cmp.Or(contextID, record.GetTask().GetContextId(), task) != d.name.ContextID ||
		slices.Contains(record.GetTurns(), turn) {
		return nil
	}
	d.found, d.pending = true, true
	if record != nil {
		return nil
	}
	return d.bus.Flags.Cancel(ctx, d.tenant, task, d.name.User)
}

// tasks only cancels while a message is on its way, which would start afresh a task that had gone.
func (d *deletion) tasks(ctx context.Context) error {
	awaited := d.pending
	query := store.ListQuery{Tenant: d.tenant, User: d.name.User, ContextID: d.name.ContextID, Limit: defaultPage}
	for {
		records, next, err := d.store.List(ctx, query)
		if err != nil {
			return err
		}
		for _, record := range records {
			d.found = true
			if awaited && record.GetTurn() == "" && record.GetTask().GetStatus().GetState().Terminal() {
				continue
			}
			gone, err := d.eraseTask(ctx, d.store, record)
			if err != nil {
				return err
			}
			d.pending = d.pending || !gone
		}
		if next == "" {
			return nil
		}
		query.PageToken = next
	}
}

func (d *deletion) finish(ctx context.Context) error {
	if d.pending {
		return nil
	}
	if err := d.eraseValues(ctx, d.name); err != nil {
		return err
	}
	if _, err := d.store.Conversation(ctx, d.name); errors.Is(err, store.ErrNoConversation) {
		return nil
	} else if err != nil {
		return err
	}
	d.found = true
	// A verdict does not say which conversation it came from.
	if err := d.bus.EraseVerdicts(ctx, d.tenant, d.name.User); err != nil {
		return err
	}
	err := d.store.EraseConversation(ctx, d.name)
	if errors.Is(err, store.ErrChanged) {
		d.pending = true
		return nil
	}
	return err
}

package memory

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func (a *api) salt(ctx context.Context, req *meshv1.NotesRequest) (*wrapperspb.StringValue, error) {
	salt, err := a.bus.Vault.Salt(ctx, a.tenant, req.GetUser())
	if err != nil && !fault.IsOutage(err) {
		a.bus.Log.Error("a request cannot be given a name that hides its values", "error", fault.Of(err).Why())
	}
	return wrapperspb.String(salt), err
}

// placeholders lists those that a later turn may read: in a conversation's history and notes, and in its
// open tasks.
func (a *api) placeholders(ctx context.Context, req *meshv1.NotesRequest) (*wrapperspb.StringValue, error) {
	kept, err := a.kept(ctx, req.GetUser(), req.GetContextId())
	if err != nil {
		return nil, err
	}
	stored := []proto.Message{&meshv1.Notes{Summary: kept.Summary, WorkMemory: kept.Work, State: kept.State}}
	for _, state := range []sluicev1.State{sluicev1.State_STATE_INPUT_REQUIRED, sluicev1.State_STATE_WORKING} {
		checkpoints, err := a.checkpoints(ctx, req, state)
		if err != nil {
			return nil, err
		}
		stored = append(stored, checkpoints...)
	}
	for _, exchange := range kept.Exchanges {
		stored = append(stored, exchange)
	}
	// Text and data lie in a message's encoding as they are, whichever field has them.
	var all []byte
	for _, m := range stored {
		if all, err = (proto.MarshalOptions{}).MarshalAppend(all, m); err != nil {
			return nil, err
		}
	}
	found := guard.Placeholders(sluicev1.TextPart(strings.ToValidUTF8(string(all), " ")))
	return wrapperspb.String(strings.Join(found, " ")), nil
}

// checkpoints returns those of a conversation's tasks that are in a state.
func (a *api) checkpoints(
	ctx context.Context, req *meshv1.NotesRequest, state sluicev1.State,
) (all []proto.Message, _ error) {
	query := store.ListQuery{
		Tenant: a.tenant, User: req.GetUser(), ContextID: req.GetContextId(),
		State: state, Limit: largestPage,
	}
	for more := true; more; more = query.PageToken != "" {
		tasks, next, err := a.store.List(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, task := range tasks {
			record, err := a.store.Task(ctx, a.tenant, task.GetTask().GetTaskId())
			if err != nil && !errors.Is(err, store.ErrNoTask) {
				return nil, err
			}
			// Any other error means that it was a blob which has gone, and so cannot be read.
			checkpoint, err := a.bus.Blobs.Checkpoint(ctx, record)
			if fault.IsOutage(err) {
				return nil, err
			}
			all = append(all, checkpoint)
		}
		query.PageToken = next
	}
	return all, nil
}

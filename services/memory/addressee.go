package memory

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// errClosing means that the user has been told of a pause which is not stored yet.
var errClosing = errors.New("a turn has paused and is yet to close")

// addressee finds the task that a yes or a no answers, when the message names only its conversation.
// It decides nothing: the message still goes through the inbox to that task.
func (a *api) addressee(ctx context.Context, req *sluicev1.AddresseeRequest) (*sluicev1.AddresseeResponse, error) {
	if req.GetUser() == "" {
		return nil, errNoUser
	}
	project, err := a.projects.Current(ctx)
	if err != nil {
		return nil, err
	}
	if req.GetContextId() == "" || !pause.IsWord(req.GetText(), project) {
		return &sluicev1.AddresseeResponse{}, nil
	}
	for wait := backoff.New(closeWait, decisionWait); ; {
		task, err := a.onlyWaiting(ctx, req)
		if !errors.Is(err, errClosing) || !backoff.Sleep(ctx, wait.Next()) {
			return &sluicev1.AddresseeResponse{TaskId: task}, err
		}
	}
}

// onlyWaiting returns the conversation's one task that waits for its user, or "". It reads every task,
// because a repeated message must go where it went before, and never to a pause that has opened since.
func (a *api) onlyWaiting(ctx context.Context, req *sluicev1.AddresseeRequest) (string, error) {
	query := store.ListQuery{Tenant: a.tenant, User: req.GetUser(), ContextID: req.GetContextId(), Limit: largestPage}
	message := turn.IDOf(req.GetUser(), req.GetMessageId())
	var waiting []string
	for more := true; more; more = query.PageToken != "" {
		records, token, err := a.store.List(ctx, query)
		if err != nil {
			return "", err
		}
		query.PageToken = token
		for _, record := range records {
			switch slices.Index(record.GetTurns(), message) {
			case -1:
			case 0:
				return "", nil // It began a task of its own.
			default:
				return record.GetTask().GetTaskId(), nil
			}
			waits, err := a.waitsForUser(ctx, record)
			if err != nil {
				return "", err
			}
			if waits {
				waiting = append(waiting, record.GetTask().GetTaskId())
			}
		}
	}
	if len(waiting) != 1 {
		return "", nil
	}
	return waiting[0], nil
}

func (a *api) waitsForUser(ctx context.Context, record *meshv1.TaskRecord) (bool, error) {
	if record.GetTurn() == "" {
		isOwn := func(p *meshv1.Pause) bool { return !p.GetStaff() }
		return slices.ContainsFunc(record.GetCheckpoint().GetPauses(), isOwn), nil
	}
	task, err := a.snapshot(ctx, record)
	if task.GetStatus().GetState() == sluicev1.State_STATE_INPUT_REQUIRED {
		return false, errClosing
	}
	return false, err
}

package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/meshv1"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	openTurnSQL = `SELECT ` + taskColumns + `, admission, history, tool_calls, ahead, summary, work_memory, workflow_state, user_record
		FROM sluice_open_turn($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)
		AS opened (admission, t)`
	closeTurnSQL = `SELECT sluice_close_turn($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15,
		$16, $17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27, $28, $29, $30, $31, $32)`
)

var admissions = map[string]store.Admission{
	"run": store.Run, "parked": store.Parked, "busy": store.Busy, "not owner": store.NotOwner,
	"wrong context": store.WrongContext, "repeat": store.Repeat, "running": store.Running, "finished": store.Finished,
	"forgotten": store.Forgotten, "erasing": store.Erasing,
}

func (s *Store) conversationOf(tenant string, t *sluicev1.Task) string {
	return s.conversationKey(store.Conversation{Tenant: tenant, User: t.GetUser(), ContextID: t.GetContextId()})
}

// OpenTurn implements store.Store.
func (s *Store) OpenTurn(ctx context.Context, o store.Open) (store.Opened, error) {
	env, task, tenant := o.Envelope, o.NewTask(), o.Envelope.GetTenant()
	var e encoder
	args := []any{
		store.Version, s.orch, s.idKey(tenant, task.GetTaskId()), tenant, task.GetTaskId(),
		s.idKey(tenant), s.textKey(tenant, task.GetUser()), s.textKey(tenant, task.GetContextId()),
		s.conversationOf(tenant, task), env.GetContextId() != "",
		e.encode(task), env.GetTurn(), e.encode(env), o.Now, o.Take, o.MaxWaiting, o.History, o.Memories, o.Submitted(),
	}
	if e.err != nil {
		return store.Opened{}, e.err
	}
	var (
		opened              store.Opened
		admission           string
		history             [][]byte
		summary, work, body []byte
		user                *meshv1.UserRecord
	)
	record, err := scanTask(s.pool.QueryRow(ctx, openTurnSQL, args...),
		&admission, &history, &opened.ToolCalls, &opened.Ahead, &summary, &work, &opened.State, &body)
	if err != nil {
		return store.Opened{}, fmt.Errorf("open a turn: %w", err)
	}
	if opened.Admission, opened.Summary = admissions[admission], string(summary); record.GetTask() != nil {
		opened.Record = record
	}
	opened.History, err = decodeAll[meshv1.Exchange](history)
	err = errors.Join(err, decode(work, &opened.Work), decode(body, &user))
	opened.Memories = user.GetMemories()
	return opened, err
}

// CloseTurn implements store.Store.
func (s *Store) CloseTurn(ctx context.Context, c store.Close) (wake *meshv1.Envelope, err error) {
	state := c.Task.GetStatus().GetState()
	var e encoder
	args := slices.Concat([]any{
		store.Version, s.idKey(c.Tenant, c.Task.GetTaskId()), s.conversationOf(c.Tenant, c.Task), c.Turn,
		e.encode(c.Task), stateName(state), state.Terminal(), c.EventCursor, e.encode(c.Checkpoint),
		e.encode(c.Exchange), store.Messages(c.Exchange), c.MaxMessages, c.MaxBytes, c.ToolCalls, c.Now,
		store.ExchangeKey(c.Exchange), e.encode(c.Work), c.State,
	}, s.pauseArgs(&e, c.NewPauses()), s.auditArgs(&e, c.Audit))
	if e.err != nil {
		return nil, e.err
	}
	var parked []byte
	if err := s.pool.QueryRow(ctx, closeTurnSQL, args...).Scan(&parked); err != nil {
		return nil, fmt.Errorf("close a turn: %w", err)
	}
	err = decode(parked, &wake)
	return wake, err
}

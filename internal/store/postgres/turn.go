package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	openSQL = `SELECT ` + taskColumns +
		`, admission, history, tool_calls, ahead, summary, work_memory, workflow_state, user_record,
		coalesce(sluice_spent(($4::text[])[2 * ordinality - 1]), 0), coalesce(sluice_spent($4[2 * ordinality]), 0)
		FROM sluice_open_turns($1, $2, $3) WITH ORDINALITY AS opened (admission, t)`
	closeSQL = `SELECT sluice_close_and_charge($1, $2, $3, $4, $5, $6)`

	// A close can wait longer for company than an open, since the user has the answer by then.
	openGap, closeGap = 5 * time.Millisecond, 20 * time.Millisecond
)

var admissions = map[string]store.Admission{
	"run": store.Run, "parked": store.Parked, "busy": store.Busy, "not owner": store.NotOwner,
	"wrong context": store.WrongContext, "repeat": store.Repeat, "running": store.Running, "finished": store.Finished,
	"forgotten": store.Forgotten, "erasing": store.Erasing,
}

func (s *Store) conversationOf(tenant string, t *sluicev1.Task) string {
	return s.conversationKey(store.Conversation{Tenant: tenant, User: t.GetUser(), ContextID: t.GetContextId()})
}

// An opening is a sluice_opening, and the keys of the sums that it asks for.
type opening struct {
	Task, Tenant, TaskID, TenantKey, UserKey, ContextKey, Conversation string

	NamesContext      bool
	Snapshot          []byte
	Turn              string
	Envelope          []byte
	Now               time.Time
	Submitted         *time.Time
	Take              bool
	MaxWaiting        int
	History, Memories bool

	payers [2]*string
}

// OpenTurn implements store.Store.
func (s *Store) OpenTurn(ctx context.Context, o store.Open) (store.Opened, error) {
	env, task, tenant := o.Envelope, o.NewTask(), o.Envelope.GetTenant()
	var e encoder
	turn := opening{
		Task: s.idKey(tenant, task.GetTaskId()), Tenant: tenant, TaskID: task.GetTaskId(), TenantKey: s.idKey(tenant),
		UserKey: s.textKey(tenant, task.GetUser()), ContextKey: s.textKey(tenant, task.GetContextId()),
		Conversation: s.conversationOf(tenant, task), NamesContext: env.GetContextId() != "",
		Snapshot: e.encode(task), Turn: env.GetTurn(), Envelope: e.encode(env), Now: o.Now, Submitted: o.Submitted(),
		Take: o.Take, MaxWaiting: o.MaxWaiting, History: o.History, Memories: o.Memories,
	}
	if e.err != nil {
		return store.Opened{}, e.err
	}
	if o.Spent {
		keys := s.payers(tenant, task.GetUser(), o.Now)
		turn.payers = [2]*string{&keys[0], &keys[1]}
	}
	opened, err := s.opens.do(ctx, turn, turn.Task, turn.Conversation)
	if err != nil {
		return opened, fmt.Errorf("open a turn: %w", err)
	}
	return opened, nil
}

func (s *Store) open(ctx context.Context, turns []opening) ([]store.Opened, error) {
	var payers []*string
	for _, turn := range turns {
		payers = append(payers, turn.payers[:]...)
	}
	rows, _ := s.pool.Query(ctx, openSQL, store.Version, s.orch, turns, payers)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (store.Opened, error) {
		var (
			opened              store.Opened
			admission           string
			history             [][]byte
			summary, work, body []byte
			user                *meshv1.UserRecord
		)
		record, err := scanTask(row, &admission, &history, &opened.ToolCalls, &opened.Ahead, &summary, &work,
			&opened.State, &body, &opened.Spent.User, &opened.Spent.Tenant)
		if err != nil {
			return opened, err
		}
		opened.Admission, opened.Summary = admissions[admission], string(summary)
		if record.GetTask() != nil {
			opened.Record = record
		}
		opened.History, err = decodeAll[meshv1.Exchange](history)
		err = errors.Join(err, decode(work, &opened.Work), decode(body, &user))
		opened.Memories = user.GetMemories()
		return opened, err
	})
}

// A closing is a sluice_closing, and the audit records and charges that go with it.
type closing struct {
	Task, Conversation, Turn string
	Snapshot                 []byte
	State                    string
	Terminal                 bool
	EventCursor              uint64
	Checkpoint, Exchange     []byte
	ExchangeKey              string
	Messages                 int
	MaxMessages, MaxBytes    int
	ToolCalls                int
	Now                      time.Time
	Work, WorkflowState      []byte
	Pauses                   []newPause

	audit   []entry
	charges []newCharge
}

// CloseTurn implements store.Store.
func (s *Store) CloseTurn(ctx context.Context, c store.Close) (*meshv1.Envelope, error) {
	state := c.Task.GetStatus().GetState()
	var e encoder
	turn := closing{
		Task: s.idKey(c.Tenant, c.Task.GetTaskId()), Conversation: s.conversationOf(c.Tenant, c.Task), Turn: c.Turn,
		Snapshot: e.snapshot(c), State: stateName(state), Terminal: state.Terminal(), EventCursor: c.EventCursor,
		Checkpoint: e.encode(c.Checkpoint), Exchange: e.encode(c.Exchange), ExchangeKey: store.ExchangeKey(c.Exchange),
		Messages: store.Messages(c.Exchange), MaxMessages: c.MaxMessages, MaxBytes: c.MaxBytes, ToolCalls: c.ToolCalls,
		Now: c.Now, Work: e.encode(c.Work), WorkflowState: c.State, Pauses: s.newPauses(&e, c.NewPauses()),
		audit: s.entries(&e, c.Audit), charges: s.newCharges(c.Charges),
	}
	if e.err != nil {
		return nil, e.err
	}
	wake, err := s.closes.do(ctx, turn, turn.Task, turn.Conversation)
	if err != nil {
		return nil, fmt.Errorf("close a turn: %w", err)
	}
	return wake, nil
}

func (s *Store) close(ctx context.Context, turns []closing) ([]*meshv1.Envelope, error) {
	var tasks []string
	var audit []entry
	var charges []newCharge
	for _, turn := range turns {
		tasks, audit = append(tasks, turn.Task), append(audit, turn.audit...)
		charges = append(charges, turn.charges...)
	}
	rows, _ := s.pool.Query(ctx, closeSQL, store.Version, s.orch, tasks, turns, audit, distinct(charges))
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (wake *meshv1.Envelope, err error) {
		var parked []byte
		if err = row.Scan(&parked); err == nil {
			err = decode(parked, &wake)
		}
		return wake, err
	})
}

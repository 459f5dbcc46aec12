// Package storetest holds every implementation of store.Store to one contract.
package storetest

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Run runs the suite. Each call of open returns an empty store.
func Run(t *testing.T, open func(*testing.T) store.Store) {
	for _, c := range []struct {
		name string
		test func(*Driver)
	}{
		{"Lifecycle", lifecycle}, {"Refusals", refusals}, {"Queue", queue}, {"LeavingTheQueue", leavingTheQueue},
		{"StrangersClose", strangersClose}, {"Limits", limits}, {"LargeHistory", largeHistory}, {"AnyText", anyText},
		{"RacingTurns", racingTurns}, {"RacingOwners", racingOwners},
		{"Checks", checks}, {"AuditOfATurn", auditOfATurn},
		{"List", list}, {"Overdue", overdue}, {"Audit", audit}, {"Expire", expire}, {"Model", model},
		{"Search", search}, {"Tallies", tallies}, {"Scores", scores},
		{"Pauses", pauses}, {"ListPauses", listPauses}, {"RacingDecisions", racingDecisions},
		{"SearchPauses", searchPauses},
		{"Notes", notes}, {"Fold", fold}, {"Memories", memories}, {"Erasure", erasure}, {"Mark", mark},
		{"Usage", usageQueries}, {"ChargedOnce", chargedOnce}, {"ErasedCharges", erasedCharges},
		{"ListConversations", listConversations}, {"NamelessConversation", namelessConversation},
		{"EraseConversation", eraseConversation}, {"Ledgers", ledgers},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(NewDriver(t, open(t))) })
	}
}

// Tenant is the tenant of a Driver's turns.
const Tenant = "acme"

const (
	working   = sluicev1.State_STATE_WORKING
	paused    = sluicev1.State_STATE_INPUT_REQUIRED
	completed = sluicev1.State_STATE_COMPLETED
)

// A Driver takes turns through a store, on a clock that moves a second at each reading.
type Driver struct {
	testing.TB
	Store store.Store
	ticks atomic.Int64
}

// NewDriver returns a driver that fails t at any error.
func NewDriver(t testing.TB, s store.Store) *Driver { return &Driver{TB: t, Store: s} }

// Now reads the clock.
func (d *Driver) Now() time.Time { return time.Unix(1_800_000_000+d.ticks.Add(1), 0) }

// Turn returns a request to open a turn in one user's conversation.
func (d *Driver) Turn(task, turn, contextID string) store.Open {
	return store.Open{
		Envelope: &meshv1.Envelope{
			Tenant: Tenant, TaskId: task, Turn: turn, User: "kim", ContextId: contextID,
			Request: &sluicev1.Message{Parts: []*sluicev1.Part{sluicev1.TextPart("question " + task)}},
		},
		Now: d.Now(), Take: true, MaxWaiting: store.MaxWaiting, History: true,
	}
}

// Ending returns a request to close that turn, with an exchange, one tool call, one
// audit record and one charge.
func (d *Driver) Ending(o store.Open, state sluicev1.State) store.Close {
	env, now := o.Envelope, d.Now()
	c := store.Close{
		Tenant: env.GetTenant(), Turn: env.GetTurn(), Task: o.NewTask(), EventCursor: 7,
		Exchange: &meshv1.Exchange{
			TaskId: env.GetTaskId(), Turn: env.GetTurn(),
			Request: env.GetRequest().GetParts(), Answer: []*sluicev1.Part{sluicev1.TextPart("answer")},
		},
		MaxMessages: 1000, MaxBytes: 512 << 10, ToolCalls: 1, Now: now,
		Audit: []*meshv1.AuditRecord{{
			Id: env.GetTaskId() + "/" + env.GetTurn(), Tenant: env.GetTenant(), TaskId: env.GetTaskId(),
			Kind: "mask", Time: timestamppb.New(now),
		}},
		Charges: []*meshv1.Charge{
			charge(env.GetTaskId()+"/"+env.GetTurn(), env.GetTenant(), env.GetUser(), "m", 9, now),
		},
	}
	c.Task.Sequence, c.Task.Status.State = 1, state
	if state == paused {
		c.Checkpoint = &meshv1.Checkpoint{
			Pauses: []*meshv1.Pause{{Kind: meshv1.Pause_KIND_QUESTION, Tool: env.GetTurn()}},
		}
	}
	return c
}

// Open opens a turn and checks the decision.
func (d *Driver) Open(o store.Open, want store.Admission) store.Opened {
	d.Helper()
	opened, err := d.Store.OpenTurn(d.Context(), o)
	d.OK(err)
	if opened.Admission != want {
		d.Fatalf("opening %s/%s: admission %d, want %d", o.Envelope.GetTaskId(), o.Envelope.GetTurn(), opened.Admission,
			want)
	}
	return opened
}

// Close closes a turn and checks which envelope it wakes.
func (d *Driver) Close(c store.Close, want *meshv1.Envelope) {
	d.Helper()
	wake, err := d.Store.CloseTurn(d.Context(), c)
	d.OK(err)
	d.same("the woken envelope", wake, want)
}

// Finish takes a turn through a conversation that is free.
func (d *Driver) Finish(o store.Open, state sluicev1.State) {
	d.Helper()
	d.Open(o, store.Run)
	d.Close(d.Ending(o, state), nil)
}

// History checks which tasks the exchanges of one of the user's conversations are from.
func (d *Driver) History(contextID string, want ...string) {
	d.Helper()
	history, err := d.Store.History(d.Context(), store.Conversation{Tenant: Tenant, User: "kim", ContextID: contextID})
	d.OK(err)
	d.Equal("the history", each(history, (*meshv1.Exchange).GetTaskId), want)
}

// List checks which tasks a query finds, through all of its pages.
func (d *Driver) List(q store.ListQuery, want ...string) {
	d.Helper()
	records := pages(d, q.Limit, func(token string) ([]*meshv1.TaskRecord, string, error) {
		q.PageToken = token
		return d.Store.List(d.Context(), q)
	})
	d.Equal("the list", each(records, taskID), want)
}

// pages reads a list to its end, and checks that each page but the last is full.
func pages[T any](d *Driver, limit int, read func(token string) ([]T, string, error)) (all []T) {
	d.Helper()
	for token := ""; ; {
		page, next, err := read(token)
		d.OK(err)
		if limit > 0 && len(page) > limit || next != "" && len(page) != limit || token != "" && len(page) == 0 {
			d.Fatalf("a page of %d with the token %q, at a limit of %d", len(page), next, limit)
		}
		all, token = append(all, page...), next
		if next == "" {
			return all
		}
	}
}

// Overdue checks which tasks are overdue.
func (d *Driver) Overdue(before time.Time, limit int, want ...string) {
	d.Helper()
	records, err := d.Store.Overdue(d.Context(), before, limit)
	d.OK(err)
	d.Equal("the overdue tasks", each(records, taskID), want)
}

// Audit checks the ids of the records that a query finds.
func (d *Driver) Audit(q store.AuditQuery, want ...string) {
	d.Helper()
	records := pages(d, q.Limit, func(token string) ([]*meshv1.AuditRecord, string, error) {
		q.PageToken = token
		return d.Store.Audit(d.Context(), q)
	})
	d.Equal("the audit log", each(records, (*meshv1.AuditRecord).GetId), want)
}

// OK ends the test at an error.
func (d *Driver) OK(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// Equal ends the test unless both values print the same.
func (d *Driver) Equal(what string, got, want any) {
	d.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		d.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (d *Driver) same(what string, got, want proto.Message) {
	d.Helper()
	if !proto.Equal(got, want) {
		d.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func (d *Driver) task(id string) *meshv1.TaskRecord {
	d.Helper()
	r, err := d.Store.Task(d.Context(), Tenant, id)
	d.OK(err)
	return r
}

func taskID(r *meshv1.TaskRecord) string { return r.GetTask().GetTaskId() }

func each[T any](items []T, name func(T) string) []string {
	var names []string
	for _, item := range items {
		names = append(names, name(item))
	}
	return names
}

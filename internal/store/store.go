// Package store is the state of the mesh: task records, conversations, pauses, users'
// memories and ledgers, charges and the audit log. It is in layer 3, beside the bus.
//
// Its implementations are in the packages kv and postgres, and storetest holds both to
// the contract written here.
//
// Every write is idempotent, and a crash between any two underlying writes is repaired
// by calling the same method again.
package store

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Version is the format of the records that this release writes.
const Version = 1

// MaxWaiting is how many turns may wait for one conversation.
const MaxWaiting = 16

var (
	// ErrNoTask means that no such task is stored.
	ErrNoTask = errors.New("no such task")
	// ErrBadPageToken means that a page token did not come from the store.
	ErrBadPageToken = errors.New("the page token is not valid")
)

// Store is the state of one orchestrator. An error other than those named above is an
// outage: the caller tries again.
type Store interface {
	Conversations
	Reports
	Pauses
	Users
	Charges
	Ledgers

	// OpenTurn decides whether a turn may run and, if so, records it as the task's turn
	// and takes the conversation. It is one round trip on PostgreSQL.
	OpenTurn(ctx context.Context, o Open) (Opened, error)
	// CloseTurn stores the end of a turn and releases its conversation. It is one round
	// trip on PostgreSQL. If the turn is not the task's turn, it stores nothing but the
	// audit records and the charges.
	//
	// If the turn that now holds the conversation got it by waiting, its parked envelope
	// is returned. So a repeat returns it again for as long as that turn has not closed.
	CloseTurn(ctx context.Context, c Close) (wake *meshv1.Envelope, err error)

	// Task returns a task's record, or ErrNoTask. It is never stale.
	Task(ctx context.Context, tenant, taskID string) (*meshv1.TaskRecord, error)
	// List returns a page of records, newest created first, and the next page's token.
	// For the filter, a task with a turn is WORKING, whatever its last close stored.
	List(ctx context.Context, q ListQuery) ([]*meshv1.TaskRecord, string, error)
	// History returns a conversation, oldest first. An unknown one is empty.
	History(ctx context.Context, c Conversation) ([]*meshv1.Exchange, error)
	// Summary returns what stands for the exchanges that have been folded.
	Summary(ctx context.Context, c Conversation) (string, error)
	// Fold puts a new summary in the place of the oldest exchanges, in one step. It changes
	// nothing if the summary is no longer f.From, or if f.Through has gone.
	Fold(ctx context.Context, c Conversation, f Fold) error
	// Overdue returns up to limit tasks whose turn was opened before the given time,
	// oldest first. A turn that waits behind another is not among them, and one that has
	// waited counts from the close that woke it.
	Overdue(ctx context.Context, openedBefore time.Time, limit int) ([]*meshv1.TaskRecord, error)

	// Record adds to the audit log.
	Record(ctx context.Context, records ...*meshv1.AuditRecord) error
	// Audit returns matching records in the order of their times, and the next page's token.
	Audit(ctx context.Context, q AuditQuery) ([]*meshv1.AuditRecord, string, error)
	// Checks adds up the checks in the tasks' histories, for each policy at each place, in no order.
	Checks(ctx context.Context, q ChecksQuery) ([]*meshv1.Checks, error)

	// Expire deletes what was last written before the cut-offs. It never deletes a task
	// that has a turn or is paused, nor a conversation that is held. A write's time is the
	// Now, or the audit record's or the charge's time, that came with it. One whose time is
	// earlier than that of the writes before it may last as long as they do.
	Expire(ctx context.Context, before Cutoffs) error
	// Mark returns the number by which the store is held against the streams; 0 at first.
	Mark(ctx context.Context) (uint64, error)
	// MoveMark replaces the mark, or returns ErrChanged if it is no longer from.
	MoveMark(ctx context.Context, from, to uint64) error
	// Ping reports whether the store can be reached.
	Ping(ctx context.Context) error
	// Close releases connections.
	Close()
}

// Conversation names one. User and ContextID are any valid UTF-8, NUL included.
type Conversation struct {
	Tenant, User, ContextID string
}

// Open asks for a turn to run.
type Open struct {
	// Envelope names the tenant, task, turn, user and context, and is what gets parked.
	// For a new task an empty context id means the task id; for a stored task, its own.
	Envelope *meshv1.Envelope
	Now      time.Time
	// Take is false for a turn that only refuses or cancels: it needs no conversation.
	// Such a turn runs even if it is parked at present, and leaves the queue at its close.
	Take bool
	// MaxWaiting is the queue's length, beyond which the turn is Busy. With 0 none waits.
	MaxWaiting int
	// History asks for Opened's History, Summary, Work and State, and Memories for its Memories.
	History, Memories bool
	// Spent asks for Opened's Spent, on the day of Now.
	Spent bool
}

// Admission is OpenTurn's decision. The first that applies is returned, in the order
// Forgotten, Erasing, NotOwner, WrongContext, Repeat, Running, Finished; those change nothing.
type Admission int

const (
	// Run means that the turn is the task's turn, and holds the conversation if it asked to.
	Run Admission = iota + 1
	// Parked means that the turn is the task's turn, and waits for the conversation.
	Parked
	// Busy means that the turn is the task's turn, but the conversation's queue is full.
	// A repeat decides afresh.
	Busy
	// NotOwner means that the task is another user's.
	NotOwner
	// WrongContext means that the task belongs to another conversation.
	WrongContext
	// Repeat means that this turn has already closed.
	Repeat
	// Running means that the task has another turn.
	Running
	// Finished means that the task is in a terminal state.
	Finished
	// Forgotten means that the turn's message was submitted before its user's last erasure
	// began. Like Erasing, it applies only to a message that is not yet the task's turn.
	Forgotten
	// Erasing means that the message came later, but the erasure has not finished.
	Erasing
)

// Opened is OpenTurn's answer.
type Opened struct {
	Admission Admission
	// Record is the task as it now stands. A new task is WORKING at sequence 0.
	// It is nil with Forgotten and Erasing.
	Record *meshv1.TaskRecord
	// These are set with Run, if asked for.
	History  []*meshv1.Exchange
	Summary  string
	Work     *meshv1.WorkMemory
	State    []byte
	Memories []*sluicev1.Memory
	Spent    Spent
	// ToolCalls is set with Run: how many the conversation's closed turns have made.
	ToolCalls int
	// Ahead is set with Parked and Busy: the task whose turn holds the conversation, and
	// then those that wait ahead of this one.
	Ahead []string
}

// Close ends a turn.
type Close struct {
	Tenant, Turn string
	// Task is the new snapshot. It names the task, the user and the context.
	Task        *sluicev1.Task
	EventCursor uint64
	// Checkpoint is nil unless the task is paused.
	Checkpoint *meshv1.Checkpoint
	// History replaces the task's.
	History *meshv1.TaskHistory
	// Exchange, if not nil, joins the conversation, provided that the turn holds it.
	Exchange *meshv1.Exchange
	// Work and State, unless nil, replace the conversation's, provided that the turn holds it.
	Work  *meshv1.WorkMemory
	State []byte
	// The oldest exchanges go until the conversation is within both limits. An exchange
	// counts as two messages, or as one if it has no answer, and as its encoded size. The
	// summary, the work memory and the state count towards MaxBytes too.
	MaxMessages, MaxBytes int
	// ToolCalls is added to the conversation's count, once.
	ToolCalls int
	Audit     []*meshv1.AuditRecord
	// Charges are sealed.
	Charges []*meshv1.Charge
	Now     time.Time
}

// Fold replaces the summary From, and the exchanges up to and including Through, by To.
type Fold struct {
	From, To string
	Through  *meshv1.Exchange
}

// ListQuery filters one tenant's tasks. A zero field matches everything.
type ListQuery struct {
	Tenant, User, ContextID string
	State                   sluicev1.State
	// Limit must be positive.
	Limit     int
	PageToken string
}

// AuditQuery filters the audit log. A zero field matches everything.
type AuditQuery struct {
	Tenant, TaskID, Kind, Actor string
	// Shared adds to a tenant's records those that have no tenant, such as each apply's.
	Shared bool
	// Since is the first moment that matches, and Until the first that does not.
	Since, Until time.Time
	NewestFirst  bool
	Limit        int
	PageToken    string
}

// Cutoffs are the times before which each kind of record expires. Zero keeps all.
type Cutoffs struct {
	Tasks, Conversations, Audit, Charges time.Time
	// Ledgers is held against the time until which a ledger counts, and not that of its last write.
	Ledgers time.Time
}

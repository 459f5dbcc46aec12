package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
)

var (
	// ErrNoPause means that no such pause is stored.
	ErrNoPause = errors.New("no such pause")
	// ErrChanged means that a record was written after it was read.
	ErrChanged = errors.New("the record has changed")
)

// Pauses is the part of a Store that hitl works on.
//
// CloseTurn keeps it in step with the task's checkpoint. Each pause there that has an id
// and no record gets one: pending, and due at once if it is for staff and otherwise when
// it expires. Each other record of the task is settled: it is no longer due, and is closed
// if it was pending. A record expires with its task.
type Pauses interface {
	// Pause returns a record, or ErrNoPause. It is never stale.
	Pause(ctx context.Context, tenant, id string) (*meshv1.PauseRecord, error)
	// ListPauses returns a page of the pauses that are for staff, and the next page's
	// token. Pending ones come oldest first; any other query, newest first.
	ListPauses(ctx context.Context, q PauseQuery) ([]*meshv1.PauseRecord, string, error)
	// CountPauses counts all that a query finds, whatever its Limit and PageToken.
	CountPauses(ctx context.Context, q PauseQuery) (map[PauseGroup]int, error)
	// DuePauses returns up to limit records, of any tenant, that are due by now, soonest first.
	DuePauses(ctx context.Context, now time.Time, limit int) ([]*meshv1.PauseRecord, error)
	// UpdatePause stores a record that was read and changed, and gives it its new revision.
	// It returns ErrChanged if the stored revision is another, which after an outage may
	// be this very write's.
	UpdatePause(ctx context.Context, r *meshv1.PauseRecord) error
}

// PauseQuery filters one tenant's pauses. A zero field matches everything.
type PauseQuery struct {
	Tenant string
	State  meshv1.PauseRecord_State
	Kind   meshv1.Pause_Kind
	// Roles keeps the pauses whose role is one of these.
	Roles []string
	// Search keeps the pauses that have each of its words somewhere in their user, task id or tool, in any
	// letter case. No character has a special meaning.
	Search string
	// Limit must be positive.
	Limit     int
	PageToken string
}

// Pending reports whether the query is for the queue, which is listed oldest first.
func (q PauseQuery) Pending() bool { return q.State == meshv1.PauseRecord_STATE_PENDING }

// Terms returns what each of the found pauses has in its PauseWords.
func (q PauseQuery) Terms() []string { return strings.Fields(searchable(q.Search)) }

// PauseWords returns the text in which a pause is searched.
func PauseWords(r *meshv1.PauseRecord) string {
	return searchable(r.GetUser() + " " + r.GetTaskId() + " " + r.GetPause().GetTool())
}

// searchable also joins Hangul that is spelt in single letters, and narrows full-width digits.
func searchable(text string) string { return strings.ToLower(norm.NFKC.String(text)) }

// A PauseGroup names the pauses that are counted together.
type PauseGroup struct {
	State meshv1.PauseRecord_State
	Kind  meshv1.Pause_Kind
}

// NewPauses returns the records that the close's pauses get if they have none.
func (c Close) NewPauses() []*meshv1.PauseRecord {
	var records []*meshv1.PauseRecord
	for _, p := range c.Checkpoint.GetPauses() {
		if p.GetId() == "" {
			continue
		}
		r := &meshv1.PauseRecord{
			Version: Version, Tenant: c.Tenant, TaskId: c.Task.GetTaskId(), User: c.Task.GetUser(),
			ContextId: c.Task.GetContextId(),
			Pause:     p, State: meshv1.PauseRecord_STATE_PENDING, DueAt: p.GetExpiresAt(),
		}
		if p.GetStaff() {
			r.DueAt = timestamppb.New(c.Now)
		}
		records = append(records, r)
	}
	return records
}

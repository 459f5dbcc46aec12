package store

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Reports is the part of a Store by which staff find and count one tenant's tasks.
// Here as in List, a task with a turn is WORKING, whatever its last close stored.
type Reports interface {
	// Search returns a page of records, by their tasks' creation with the newest first, and the next page's token.
	Search(ctx context.Context, q SearchQuery) ([]*meshv1.TaskRecord, string, error)
	// CountTasks counts the tasks that were created in each period, by how they stand.
	CountTasks(ctx context.Context, tenant string, periods Periods) (map[TaskGroup]int64, error)
	// SumCharges adds up the charges of each period, by model.
	SumCharges(ctx context.Context, tenant string, periods Periods) (map[ChargeGroup]UsageRow, error)
	// Verdicts calls visit for each audit record of the periods that has one of VerdictKinds, in no order.
	// A record may lack its id, task and actor, and must not be changed.
	Verdicts(ctx context.Context, tenant string, periods Periods, visit func(*meshv1.AuditRecord)) error
	// AddScores adds to the explanation of a task that has ended as in this snapshot. The same scores again
	// change nothing, and nor do they for a task that is gone. The task expires no sooner for it.
	AddScores(ctx context.Context, tenant string, task *sluicev1.Task, scores []*meshv1.Score) error
}

// VerdictKinds are the kinds of audit record that a guardrail or its shadow makes.
var VerdictKinds = []string{meshv1.AuditBlock, meshv1.AuditMask, meshv1.AuditShadow}

// SearchQuery filters one tenant's tasks. A zero field matches everything.
type SearchQuery struct {
	Tenant string
	// Users keeps the tasks of any of these.
	Users []string
	State sluicev1.State
	// ErrorCode keeps the tasks that have failed with it.
	ErrorCode string
	// Since is the first moment of creation that matches, and Until the first that does not.
	Since, Until time.Time
	// Limit must be positive.
	Limit     int
	PageToken string
}

// After returns the place that the page follows, which is zero for the first page.
func (q SearchQuery) After() (AuditPlace, error) { return AuditQuery{PageToken: q.PageToken}.After() }

// Periods are two or more rising moments. Each but the last begins a period, which the next one ends.
type Periods []time.Time

// Since returns the first period's start.
func (p Periods) Since() time.Time { return p[0] }

// Until returns the last period's end.
func (p Periods) Until() time.Time { return p[len(p)-1] }

// Of returns the index of the period that a moment lies in, and whether there is one.
func (p Periods) Of(t time.Time) (index int, within bool) {
	index, exact := slices.BinarySearchFunc(p, t, time.Time.Compare)
	if !exact {
		index--
	}
	return index, 0 <= index && index < len(p)-1
}

// TaskGroup names the tasks of one period that stand alike. Only failed ones have an ErrorCode.
type TaskGroup struct {
	Period    int
	State     sluicev1.State
	ErrorCode string
}

// ChargeGroup names one model's charges in one period.
type ChargeGroup struct {
	Period int
	Model  string
}

// Standing returns a task's state and, if it has failed, its error code.
func Standing(r *meshv1.TaskRecord) (state sluicev1.State, errorCode string) {
	status := r.GetTask().GetStatus()
	switch {
	case r.GetTurn() != "":
		return sluicev1.State_STATE_WORKING, ""
	case status.GetState() == sluicev1.State_STATE_FAILED:
		return status.GetState(), status.GetFailure().GetErrorCode()
	}
	return status.GetState(), ""
}

// Scored returns the record whose merging into a task's adds the scores to it.
func Scored(scores []*meshv1.Score) *meshv1.TaskRecord {
	return &meshv1.TaskRecord{History: &meshv1.TaskHistory{Explanation: &meshv1.Explanation{Scores: scores}}}
}

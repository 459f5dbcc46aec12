package store

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
)

// Charges is the part of a Store that keeps what models have used.
type Charges interface {
	// Charge stores sealed charges. One whose id is stored already changes nothing.
	Charge(ctx context.Context, charges ...*meshv1.Charge) error
	// Usage adds up the matching charges, in the order of tenant, user and model.
	Usage(ctx context.Context, q UsageQuery) ([]UsageRow, error)
	// EraseCharges takes the user and the task out of a user's charges that began no later than
	// through. They still count for the tenant, and in what the user has Spent.
	EraseCharges(ctx context.Context, tenant, user string, through time.Time) error
}

// Spent is how many tokens a user and their tenant have been charged on one day, by usage.Day.
type Spent struct{ User, Tenant int64 }

// UsageQuery filters charges and groups them. A zero field matches everything.
type UsageQuery struct {
	Tenant, User, TaskID string
	// Since is the first moment that matches, and Until the first that does not.
	Since, Until time.Time
	// With none of these, there is at most one row.
	ByTenant, ByUser, ByModel bool
}

// UsageGroup names a row. What the query does not group by is empty.
type UsageGroup struct{ Tenant, User, Model string }

// UsageRow is the sum of a group's charges.
type UsageRow struct {
	UsageGroup
	Input, Output, Estimated, Unpriced int64
	Cost                               float64
}

// SortUsage puts rows in the order that Usage promises.
func SortUsage(rows []UsageRow) {
	slices.SortFunc(rows, func(a, b UsageRow) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.User, b.User), cmp.Compare(a.Model, b.Model))
	})
}

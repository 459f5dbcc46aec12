package store

import (
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
)

// ChecksQuery filters the checks of closed turns. A zero field matches everything.
type ChecksQuery struct {
	Tenant string
	// Since is the first moment that matches, and Until the first that does not.
	Since, Until time.Time
}

// Add adds the checks of the query's time to the sums, which take them over.
func (q ChecksQuery) Add(sums, checks []*meshv1.Checks) []*meshv1.Checks {
	for _, c := range checks {
		if at := c.GetTime().AsTime(); !at.Before(q.Since) && (q.Until.IsZero() || at.Before(q.Until)) {
			sums = meshv1.AddChecks(sums, c)
		}
	}
	return sums
}

package kv

import (
	"context"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

// Checks implements store.Store. It reads each of the tenant's tasks.
func (s *Store) Checks(ctx context.Context, q store.ChecksQuery) (sums []*meshv1.Checks, _ error) {
	// A task comes again if it is written meanwhile, with more checks after those that it had.
	counted := map[string]int{}
	for e, err := range s.scan(ctx, join("task", anyIfEmpty(q.Tenant, store.Token(q.Tenant)), "*"), 0) {
		if err != nil {
			return nil, err
		}
		t, err := decodeTask(e)
		if err != nil {
			return nil, err
		}
		if checks := t.record.GetHistory().GetChecks(); len(checks) > counted[e.key] {
			sums = q.Add(sums, checks[counted[e.key]:])
			counted[e.key] = len(checks)
		}
	}
	return sums, nil
}

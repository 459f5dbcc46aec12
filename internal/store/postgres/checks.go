package postgres

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

// clockSkew is how much earlier than one of its checks a task may seem to have ended.
const clockSkew = time.Minute

// Checks implements store.Store. It reads the tasks that have not ended before the query's start.
func (s *Store) Checks(ctx context.Context, q store.ChecksQuery) (sums []*meshv1.Checks, _ error) {
	// One statement, so that a task which ends meanwhile is read once.
	rows, err := s.pool.Query(ctx, `SELECT snapshot FROM sluice_tasks
			WHERE orchestrator = $1 AND ended_at >= $2 AND ($3 = '' OR tenant = $3)
		UNION ALL SELECT snapshot FROM sluice_tasks
			WHERE orchestrator = $1 AND ended_at IS NULL AND ($3 = '' OR tenant = $3)
			AND (opened_at IS NOT NULL OR state NOT IN ('WORKING', 'COMPLETED'))`,
		s.orch, q.Since.Add(-clockSkew), q.Tenant)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var snapshot []byte
		if err := rows.Scan(&snapshot); err != nil {
			return nil, err
		}
		record := new(meshv1.TaskRecord)
		if err := decodeSnapshot(snapshot, record); err != nil {
			return nil, err
		}
		sums = q.Add(sums, record.GetHistory().GetChecks())
	}
	return sums, rows.Err()
}

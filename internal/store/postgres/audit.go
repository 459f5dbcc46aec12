package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// auditArgs returns the arguments of sluice_record.
func (s *Store) auditArgs(e *encoder, records []*sluicev1.AuditRecord) []any {
	var (
		keys, tenants, tasks, kinds []string
		times                       []time.Time
		bodies                      [][]byte
	)
	for _, r := range records {
		keys = append(keys, s.idKey(r.GetTenant(), r.GetId()))
		tenants = append(tenants, s.idKey(r.GetTenant()))
		tasks = append(tasks, s.idKey(r.GetTaskId()))
		kinds = append(kinds, store.Token(r.GetKind()))
		times = append(times, r.GetTime().AsTime())
		bodies = append(bodies, e.encode(r))
	}
	return []any{s.orch, keys, tenants, tasks, kinds, times, bodies}
}

// Record implements store.Store.
func (s *Store) Record(ctx context.Context, records ...*sluicev1.AuditRecord) error {
	var e encoder
	args := s.auditArgs(&e, records)
	if e.err != nil {
		return e.err
	}
	_, err := s.pool.Exec(ctx, `SELECT sluice_record($1, $2, $3, $4, $5, $6, $7)`, args...)
	return err
}

// Audit implements store.Store.
func (s *Store) Audit(ctx context.Context, q store.AuditQuery) ([]*sluicev1.AuditRecord, error) {
	var f filter
	f.add(true, "orchestrator =", s.orch)
	f.add(q.Tenant != "", "tenant_key =", s.idKey(q.Tenant))
	f.add(q.TaskID != "", "task_key =", s.idKey(q.TaskID))
	f.add(q.Kind != "", "kind =", store.Token(q.Kind))
	f.add(!q.Since.IsZero(), "at >=", q.Since)
	order := "at, place"
	if q.Limit > 0 {
		order += fmt.Sprint(" LIMIT ", q.Limit)
	}
	rows, err := s.where(ctx, `SELECT body FROM sluice_audit`, f, order)
	if err != nil {
		return nil, err
	}
	bodies, err := pgx.CollectRows(rows, pgx.RowTo[[]byte])
	if err != nil {
		return nil, err
	}
	return decodeAll[sluicev1.AuditRecord](bodies)
}

package kv

import (
	"context"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

// Record implements store.Store.
func (s *Store) Record(ctx context.Context, records ...*meshv1.AuditRecord) error {
	return s.record(ctx, records, 1)
}

// Audit implements store.Store. For one task, or without a limit, it reads all records in question.
func (s *Store) Audit(ctx context.Context, q store.AuditQuery) ([]*meshv1.AuditRecord, string, error) {
	last, err := q.After()
	if err != nil {
		return nil, "", err
	}
	if q.TaskID == "" && q.Limit > 0 {
		return s.auditPage(ctx, q, last)
	}
	order := store.AuditPlace.Compare
	if q.NewestFirst {
		order = func(a, b store.AuditPlace) int { return b.Compare(a) }
	}
	tenants := []string{anyIfEmpty(q.Tenant, store.Token(q.Tenant))}
	if q.Tenant != "" && q.Shared {
		tenants = append(tenants, store.Token(""))
	}
	found := map[store.AuditPlace]*meshv1.AuditRecord{}
	for _, tenant := range tenants {
		for e, err := range s.scan(ctx, join("audit", tenant, "*", anyIfEmpty(q.TaskID, store.Token(q.TaskID))), 0) {
			if err != nil {
				return nil, "", err
			}
			group, err := decodeAudit(e)
			if err != nil {
				return nil, "", err
			}
			for n, r := range group {
				facts := factsOf(r, auditPlace(e, n))
				if facts.match(q) && (q.PageToken == "" || order(last, facts.place) < 0) {
					found[facts.place] = r
				}
			}
		}
	}
	var records []*meshv1.AuditRecord
	for _, place := range slices.SortedFunc(maps.Keys(found), order) {
		if q.Limit > 0 && len(records) == q.Limit {
			return records, last.Token(), nil
		}
		records, last = append(records, found[place]), place
	}
	return records, "", nil
}

func (f auditFacts) match(q store.AuditQuery) bool {
	return (q.Tenant == "" || q.Tenant == f.tenant || q.Shared && f.tenant == "") &&
		(q.Kind == "" || q.Kind == f.kind) && (q.Actor == "" || q.Actor == f.actor) &&
		!f.place.At.Before(q.Since) && (q.Until.IsZero() || f.place.At.Before(q.Until))
}

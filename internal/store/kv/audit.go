package kv

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/meshv1"
	"github.com/sluice/sluice/internal/store"
)

// Record implements store.Store.
func (s *Store) Record(ctx context.Context, records ...*meshv1.AuditRecord) error {
	for _, r := range records {
		value, err := proto.Marshal(r)
		if err != nil {
			return err
		}
		// The task is in the key for the server to filter by. The id alone is unique.
		id := join("audit", store.Token(r.GetTenant()), store.Token(r.GetId()))
		if err := s.create(ctx, join(id, store.Token(r.GetTaskId())), join(id, "*"), value, r.GetTime().AsTime()); err != nil {
			return err
		}
	}
	return nil
}

// Audit implements store.Store. It reads all records of the tenant or task in question.
func (s *Store) Audit(ctx context.Context, q store.AuditQuery) ([]*meshv1.AuditRecord, string, error) {
	last, err := q.After()
	if err != nil {
		return nil, "", err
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
			r, place := new(meshv1.AuditRecord), store.AuditPlace{At: e.written, Place: int64(e.revision)}
			if err := proto.Unmarshal(e.value, r); err != nil {
				return nil, "", fmt.Errorf("decode %s: %w", e.key, err)
			}
			if matches(q, r) && (q.PageToken == "" || order(last, place) < 0) {
				found[place] = r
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

func matches(q store.AuditQuery, r *meshv1.AuditRecord) bool {
	at := r.GetTime().AsTime()
	return (q.Kind == "" || q.Kind == r.GetKind()) && (q.Actor == "" || q.Actor == r.GetActor()) &&
		!at.Before(q.Since) && (q.Until.IsZero() || at.Before(q.Until))
}

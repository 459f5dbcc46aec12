package kv

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Record implements store.Store.
func (s *Store) Record(ctx context.Context, records ...*sluicev1.AuditRecord) error {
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
func (s *Store) Audit(ctx context.Context, q store.AuditQuery) ([]*sluicev1.AuditRecord, error) {
	filter := join("audit", anyIfEmpty(q.Tenant, store.Token(q.Tenant)), "*", anyIfEmpty(q.TaskID, store.Token(q.TaskID)))
	var records []*sluicev1.AuditRecord
	for e, err := range s.scan(ctx, filter, 0) {
		if err != nil {
			return nil, err
		}
		r := new(sluicev1.AuditRecord)
		if err := proto.Unmarshal(e.value, r); err != nil {
			return nil, fmt.Errorf("decode %s: %w", e.key, err)
		}
		if (q.Kind == "" || q.Kind == r.GetKind()) && !e.written.Before(q.Since) {
			records = append(records, r)
		}
	}
	slices.SortStableFunc(records, func(a, b *sluicev1.AuditRecord) int {
		return a.GetTime().AsTime().Compare(b.GetTime().AsTime())
	})
	if q.Limit > 0 && q.Limit < len(records) {
		records = records[:q.Limit]
	}
	return records, nil
}

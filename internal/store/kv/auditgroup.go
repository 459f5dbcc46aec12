package kv

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

// A turn's audit records share a key, and so a flush. The key is the first record's, and its value
// is that record with the others in a field that a record leaves free.
const (
	followerField protowire.Number = 1000
	groupRecords                   = 64
	groupBytes                     = 256 << 10
)

// record stores records in groups of up to most. Only a list that always has the same start may be
// grouped, since a record that follows in a group has no key to show that it is stored.
func (s *Store) record(ctx context.Context, records []*meshv1.AuditRecord, most int) error {
	for len(records) > 0 {
		first := records[0]
		value, written, err := encodeAudit(records[:min(len(records), most)])
		if err != nil {
			return err
		}
		// The task is in the key for the server to filter by. The id alone is unique.
		id := join("audit", store.Token(first.GetTenant()), store.Token(first.GetId()))
		earlier, err := s.create(ctx, join(id, store.Token(first.GetTaskId())), join(id, "*"), value,
			written[len(written)-1].GetTime().AsTime())
		if err == nil && earlier.stored {
			written, err = decodeAudit(earlier)
		}
		if err != nil {
			return err
		}
		records = slices.DeleteFunc(slices.Clone(records[1:]), func(r *meshv1.AuditRecord) bool {
			return r.GetTenant() == first.GetTenant() && holds(written, r.GetId())
		})
	}
	return nil
}

func holds(group []*meshv1.AuditRecord, id string) bool {
	return slices.ContainsFunc(group, func(r *meshv1.AuditRecord) bool { return r.GetId() == id })
}

// encodeAudit returns the value for the first record, and the records that it holds.
func encodeAudit(records []*meshv1.AuditRecord) (value []byte, group []*meshv1.AuditRecord, _ error) {
	for _, r := range records {
		data, err := proto.Marshal(r)
		switch {
		case err != nil:
			return nil, nil, err
		case group == nil:
			value = data
		case r.GetTenant() != group[0].GetTenant(), r.GetTaskId() != group[0].GetTaskId(),
			len(value)+len(data) > groupBytes, holds(group, r.GetId()):
			return value, group, nil
		case r.GetKind() == meshv1.AuditExpiry:
			// The sweep records it too, under the same id.
			return value, group, nil
		default:
			value = protowire.AppendBytes(protowire.AppendTag(value, followerField, protowire.BytesType), data)
		}
		group = append(group, r)
	}
	return value, group, nil
}

func decodeAudit(e entry) ([]*meshv1.AuditRecord, error) {
	first := new(meshv1.AuditRecord)
	err := proto.Unmarshal(e.value, first)
	group, others := []*meshv1.AuditRecord{first}, []byte(nil)
	// Unmarshal has found these fields to be well formed.
	for rest := first.ProtoReflect().GetUnknown(); len(rest) > 0 && err == nil; {
		number, kind, size := protowire.ConsumeField(rest)
		if number == followerField && kind == protowire.BytesType {
			data, _ := protowire.ConsumeBytes(rest[protowire.SizeTag(number):])
			group = append(group, new(meshv1.AuditRecord))
			err = proto.Unmarshal(data, group[len(group)-1])
		} else {
			others = append(others, rest[:size]...)
		}
		rest = rest[size:]
	}
	if err != nil {
		return nil, fmt.Errorf("decode %s: %w", e.key, err)
	}
	first.ProtoReflect().SetUnknown(others)
	return group, nil
}

// auditPlace orders the nth record of a group among all others.
func auditPlace(e entry, n int) int64 { return int64(e.revision)*groupRecords + int64(n) }

package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

const pauseColumns = `body, revision, state, due_at`

// scanPause reads pauseColumns, and any columns after them into more.
func scanPause(row pgx.Row, more ...any) (*meshv1.PauseRecord, error) {
	var (
		body     []byte
		revision uint64
		state    int32
		due      *time.Time
	)
	if err := row.Scan(append([]any{&body, &revision, &state, &due}, more...)...); err != nil {
		return nil, err
	}
	r := new(meshv1.PauseRecord)
	if err := proto.Unmarshal(body, r); err != nil {
		return nil, err
	}
	if r.GetVersion() > store.Version {
		return nil, fmt.Errorf("a pause was written by a newer release, in format %d", r.GetVersion())
	}
	r.Revision, r.State, r.DueAt = revision, meshv1.PauseRecord_State(state), nil
	if due != nil {
		r.DueAt = timestamppb.New(*due)
	}
	return r, nil
}

func dueAt(r *meshv1.PauseRecord) *time.Time {
	if r.GetDueAt() == nil {
		return nil
	}
	return new(r.GetDueAt().AsTime())
}

// A newPause is a sluice_new_pause.
type newPause struct {
	Key, Queue, RoleKey string
	Kind                int32
	DueAt               *time.Time
	Body                []byte
}

func (s *Store) newPauses(e *encoder, records []*meshv1.PauseRecord) (pauses []newPause) {
	for _, r := range records {
		p, queue := r.GetPause(), ""
		if p.GetStaff() {
			queue = s.idKey(r.GetTenant())
		}
		pauses = append(pauses, newPause{
			Key: s.idKey(r.GetTenant(), p.GetId()), Queue: queue, RoleKey: s.textKey(r.GetTenant(), p.GetRole()),
			Kind: int32(p.GetKind()), DueAt: dueAt(r), Body: e.encode(r),
		})
	}
	return pauses
}

// Pause implements store.Pauses.
func (s *Store) Pause(ctx context.Context, tenant, id string) (*meshv1.PauseRecord, error) {
	r, err := scanPause(s.pool.QueryRow(ctx, `SELECT `+pauseColumns+` FROM sluice_pauses WHERE key = $1`,
		s.idKey(tenant, id)))
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, store.ErrNoPause
	}
	return r, err
}

// ListPauses implements store.Pauses.
func (s *Store) ListPauses(ctx context.Context, q store.PauseQuery) ([]*meshv1.PauseRecord, string, error) {
	last, err := store.Place(q.PageToken)
	if err != nil {
		return nil, "", err
	}
	order, beyond := "place DESC", "place <"
	if q.Pending() {
		order, beyond = "place", "place >"
	}
	f, err := s.pauseFilter(ctx, q)
	if err != nil {
		return nil, "", err
	}
	f.add(last > 0, beyond, last)
	rows, err := s.where(ctx, `SELECT `+pauseColumns+`, place FROM sluice_pauses`, f,
		fmt.Sprint(order, " LIMIT ", q.Limit+1))
	if err != nil {
		return nil, "", err
	}
	return paged(rows, q.Limit, scanPause)
}

// DuePauses implements store.Pauses.
func (s *Store) DuePauses(ctx context.Context, now time.Time, limit int) ([]*meshv1.PauseRecord, error) {
	rows, err := s.pool.Query(ctx, `SELECT `+pauseColumns+` FROM sluice_pauses
		WHERE orchestrator = $1 AND due_at <= $2 ORDER BY due_at LIMIT $3`, s.orch, now, limit)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*meshv1.PauseRecord, error) { return scanPause(row) })
}

// UpdatePause implements store.Pauses.
func (s *Store) UpdatePause(ctx context.Context, r *meshv1.PauseRecord) error {
	body, err := proto.Marshal(r)
	if err != nil {
		return err
	}
	err = s.pool.QueryRow(ctx, `UPDATE sluice_pauses SET body = $3, state = $4, due_at = $5, words = $6,
		revision = revision + 1 WHERE key = $1 AND revision = $2 RETURNING revision`,
		s.idKey(r.GetTenant(), r.GetPause().GetId()), r.GetRevision(), body, int32(r.GetState()),
		dueAt(r), []byte(store.PauseWords(r))).Scan(&r.Revision)
	if errors.Is(err, pgx.ErrNoRows) {
		return store.ErrChanged
	}
	return err
}

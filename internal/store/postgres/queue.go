package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

const wordsBatch = 1000

func (s *Store) pauseFilter(ctx context.Context, q store.PauseQuery) (f filter, _ error) {
	var roles []string
	for _, role := range q.Roles {
		roles = append(roles, s.textKey(q.Tenant, role))
	}
	f.add(true, "queue =", s.idKey(q.Tenant))
	f.add(q.State != meshv1.PauseRecord_STATE_UNSPECIFIED, "state =", int32(q.State))
	f.add(q.Kind != meshv1.Pause_KIND_UNSPECIFIED, "kind =", int32(q.Kind))
	f.add(len(roles) > 0, "role_key = ANY", roles)
	terms := q.Terms()
	for _, term := range terms {
		f.args = append(f.args, []byte(term))
		f.terms = append(f.terms, fmt.Sprintf("position($%d::bytea IN words) > 0", len(f.args)))
	}
	if len(terms) == 0 {
		return f, nil
	}
	return f, s.addWords(ctx, q.Tenant)
}

// addWords makes a tenant's pauses searchable. It finds only those of the last moment, since the sweep's update
// has done so for the others, and after an upgrade all.
func (s *Store) addWords(ctx context.Context, tenant string) error {
	for {
		rows, _ := s.pool.Query(ctx, `SELECT `+pauseColumns+`, key FROM sluice_pauses
			WHERE queue = $1 AND words IS NULL LIMIT $2`, s.idKey(tenant), wordsBatch)
		var keys []string
		words, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) ([]byte, error) {
			keys = append(keys, "")
			r, err := scanPause(row, &keys[len(keys)-1])
			return []byte(store.PauseWords(r)), err
		})
		if err != nil || len(keys) == 0 {
			return err
		}
		// Waiting for a row while holding others could deadlock with a close.
		_, err = s.pool.Exec(ctx, `UPDATE sluice_pauses SET words = ($2::bytea[])[array_position($1::text[], key)]
			WHERE key = ANY (ARRAY(SELECT key FROM sluice_pauses WHERE key = ANY ($1) FOR UPDATE SKIP LOCKED))`,
			keys, words)
		if err != nil {
			return err
		}
	}
}

// CountPauses implements store.Pauses.
func (s *Store) CountPauses(ctx context.Context, q store.PauseQuery) (map[store.PauseGroup]int, error) {
	f, err := s.pauseFilter(ctx, q)
	if err != nil {
		return nil, err
	}
	rows, _ := s.pool.Query(ctx, `SELECT state, kind, count(*) FROM sluice_pauses WHERE `+
		strings.Join(f.terms, " AND ")+` GROUP BY state, kind`, f.args...)
	counts := map[store.PauseGroup]int{}
	var state, kind int32
	var count int
	_, err = pgx.ForEachRow(rows, []any{&state, &kind, &count}, func() error {
		counts[store.PauseGroup{State: meshv1.PauseRecord_State(state), Kind: meshv1.Pause_Kind(kind)}] = count
		return nil
	})
	return counts, err
}

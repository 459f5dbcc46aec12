package postgres

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

// Ledger implements store.Ledgers.
func (s *Store) Ledger(ctx context.Context, tenant, user string) (*meshv1.Ledger, error) {
	var body []byte
	var revision uint64
	err := s.pool.QueryRow(ctx, `SELECT body, revision FROM sluice_ledgers WHERE key = $1`, s.textKey(tenant, user)).
		Scan(&body, &revision)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return nil, err
	}
	return store.DecodeLedger(body, revision)
}

// UpdateLedger implements store.Ledgers.
func (s *Store) UpdateLedger(ctx context.Context, tenant, user string, l *meshv1.Ledger) error {
	body, err := store.EncodeLedger(l)
	if err != nil {
		return err
	}
	// A revision that counted up would come again after the row had expired.
	revision := 1 + rand.Int64N(math.MaxInt64)
	written, err := s.pool.Exec(ctx, `INSERT INTO sluice_ledgers AS l (key, orchestrator, revision, counts_until, body)
		SELECT $1, $2, $3, $4, $5 WHERE $6::bigint = 0 OR EXISTS (SELECT FROM sluice_ledgers WHERE key = $1)
		ON CONFLICT (key) DO UPDATE SET revision = $3, counts_until = $4, body = $5 WHERE l.revision = $6`,
		s.textKey(tenant, user), s.orch, revision, l.Until(time.Now()), body, l.GetRevision())
	if err == nil && written.RowsAffected() == 0 {
		return store.ErrChanged
	}
	return err
}

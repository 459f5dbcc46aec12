package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Task implements store.Store.
func (s *Store) Task(ctx context.Context, tenant, taskID string) (*meshv1.TaskRecord, error) {
	r, err := scanTask(s.pool.QueryRow(ctx, `SELECT `+taskColumns+` FROM sluice_tasks t WHERE key = $1`,
		s.idKey(tenant, taskID)))
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, store.ErrNoTask
	}
	return r, err
}

// A filter is a WHERE clause that is put together from the fields that are set.
type filter struct {
	terms []string
	args  []any
}

// add compares columns with values if the field is set.
func (f *filter) add(set bool, comparison string, values ...any) {
	if !set {
		return
	}
	var names []string
	for _, value := range values {
		f.args = append(f.args, value)
		names = append(names, fmt.Sprint("$", len(f.args)))
	}
	f.terms = append(f.terms, comparison+" ("+strings.Join(names, ", ")+")")
}

// paged reads rows whose last column is their place, of which the query asked for one
// more than the limit.
func paged[T any](rows pgx.Rows, limit int, scan func(pgx.Row, ...any) (T, error)) ([]T, string, error) {
	var places []int64
	page, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (T, error) {
		places = append(places, 0)
		return scan(row, &places[len(places)-1])
	})
	if err != nil || len(page) <= limit {
		return page, "", err
	}
	return page[:limit], store.PageToken(places[limit-1]), nil
}

func (s *Store) where(ctx context.Context, selection string, f filter, order string) (pgx.Rows, error) {
	return s.pool.Query(ctx, selection+" WHERE "+strings.Join(f.terms, " AND ")+" ORDER BY "+order, f.args...)
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, q store.ListQuery) ([]*meshv1.TaskRecord, string, error) {
	before, err := store.Before(q.PageToken, math.MaxInt64)
	if err != nil {
		return nil, "", err
	}
	var f filter
	f.add(true, "tenant_key =", s.idKey(q.Tenant))
	f.add(true, "place <", before)
	f.add(q.User != "", "user_key =", s.textKey(q.Tenant, q.User))
	f.add(q.ContextID != "", "context_key =", s.textKey(q.Tenant, q.ContextID))
	f.add(q.State != sluicev1.State_STATE_UNSPECIFIED, "state =", stateName(q.State))
	if q.State == sluicev1.State_STATE_WORKING {
		// The same tasks, in the terms of their index.
		f.add(true, "opened_at IS NOT NULL AND orchestrator =", s.orch)
	}
	rows, err := s.where(ctx, `SELECT `+taskColumns+`, place FROM sluice_tasks t`, f,
		fmt.Sprint("place DESC LIMIT ", q.Limit+1))
	if err != nil {
		return nil, "", err
	}
	return paged(rows, q.Limit, scanTask)
}

// History implements store.Store.
func (s *Store) History(ctx context.Context, c store.Conversation) ([]*meshv1.Exchange, error) {
	var bodies [][]byte
	if err := s.pool.QueryRow(ctx,
		`SELECT ARRAY(SELECT body FROM sluice_exchanges WHERE conversation = $1 ORDER BY place)`,
		s.conversationKey(c)).Scan(&bodies); err != nil {
		return nil, err
	}
	return decodeAll[meshv1.Exchange](bodies)
}

// Summary implements store.Store.
func (s *Store) Summary(ctx context.Context, c store.Conversation) (string, error) {
	var summary []byte
	err := s.pool.QueryRow(ctx, `SELECT (SELECT summary FROM sluice_conversations WHERE key = $1)`,
		s.conversationKey(c)).Scan(&summary)
	return string(summary), err
}

// Fold implements store.Store.
func (s *Store) Fold(ctx context.Context, c store.Conversation, f store.Fold) error {
	_, err := s.pool.Exec(ctx, `SELECT sluice_fold($1, $2, $3, $4)`, s.conversationKey(c), []byte(f.From), []byte(f.To),
		store.ExchangeKey(f.Through))
	return err
}

// Overdue implements store.Store.
func (s *Store) Overdue(ctx context.Context, openedBefore time.Time, limit int) ([]*meshv1.TaskRecord, error) {
	rows, err := s.pool.Query(ctx, `SELECT `+taskColumns+` FROM sluice_tasks t
		WHERE orchestrator = $1 AND opened_at < $2 AND NOT EXISTS (
			SELECT FROM sluice_conversations c WHERE c.key = t.conversation
			AND (t.key = ANY (c.line[2:]) OR t.key = c.line[1] AND c.woken_at >= $2))
		ORDER BY opened_at LIMIT $3`, s.orch, openedBefore, limit)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*meshv1.TaskRecord, error) { return scanTask(row) })
}

// expireBatch bounds a delete, so that it holds few locks and a time-out undoes little.
const expireBatch = 1000

// Expire implements store.Store.
func (s *Store) Expire(ctx context.Context, before store.Cutoffs) error {
	for _, kind := range []struct {
		table, age, only string
		before           time.Time
	}{
		{"sluice_tasks", "ended_at", "true", before.Tasks},
		{"sluice_conversations", "aged_from", "written_at < $2 AND line = '{}'", before.Conversations},
		{"sluice_audit", "at", "true", before.Audit},
		{"sluice_charges", "at", "true", before.Charges},
		{"sluice_spending", "day", "true", before.Charges},
		{"sluice_ledgers", "counts_until", "true", before.Ledgers},
	} {
		sql := fmt.Sprintf(`DELETE FROM %[1]s WHERE key = ANY (ARRAY(
			SELECT key FROM %[1]s WHERE orchestrator = $1 AND %[2]s < $2 AND %[3]s
			ORDER BY %[2]s LIMIT %[4]d FOR UPDATE SKIP LOCKED))`, kind.table, kind.age, kind.only, expireBatch)
		for more := !kind.before.IsZero(); more; {
			tag, err := s.pool.Exec(ctx, sql, s.orch, kind.before)
			if err != nil {
				return fmt.Errorf("expire %s: %w", kind.table, err)
			}
			more = tag.RowsAffected() == expireBatch
		}
	}
	return nil
}

// Package postgres keeps the state in PostgreSQL. Several orchestrators may share a database.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

// describedStatements is more than the store has, with every combination of filters.
const describedStatements = 1024

// ErrBadDSN means that a connection string cannot be read. Trying again will not help.
var ErrBadDSN = errors.New("the PostgreSQL connection string is not valid")

// Store is a store.Store in PostgreSQL.
type Store struct {
	pool *pgxpool.Pool
	orch string

	opens  batcher[opening, store.Opened]
	closes batcher[closing, *meshv1.Envelope]
}

var _ store.Store = (*Store)(nil)

// Open connects, and brings the schema up to date under a lock. The connection string
// may hold pgxpool's settings, such as pool_max_conns.
func Open(ctx context.Context, dsn, orch string) (*Store, error) {
	cfg, err := parseDSN(dsn)
	if err != nil {
		return nil, err
	}
	if err := migrate(ctx, cfg.ConnConfig, math.MaxInt64); err != nil {
		return nil, fmt.Errorf("migrate PostgreSQL: %w", err)
	}
	// Neither a ping nor a statement's first use may add a round trip to a turn. A dead
	// connection shows as an outage, which the caller retries.
	cfg.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	cfg.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		types, err := conn.LoadTypes(ctx,
			[]string{"_sluice_opening", "_sluice_closing", "_sluice_entry", "_sluice_new_charge"})
		if err != nil {
			return err
		}
		conn.TypeMap().RegisterTypes(types)
		// Empty batches leave the two statements' descriptions in the connection's cache.
		if _, err := conn.Exec(ctx, openSQL, store.Version, orch, []opening{}, []string{}); err != nil {
			return err
		}
		_, err = conn.Exec(ctx, closeSQL, store.Version, orch, []string{}, []closing{}, []entry{}, []newCharge{})
		return err
	}
	pool, err := pgxpool.NewWithConfig(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, err
	}
	s := &Store{pool: pool, orch: orch}
	s.opens.send, s.opens.gap = s.open, openGap
	s.closes.send, s.closes.gap, s.closes.gapAfterOne = s.close, closeGap, true
	return s, nil
}

func parseDSN(dsn string) (*pgxpool.Config, error) {
	cfg, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		// pgx quotes the string, and cannot always find the password in a malformed one.
		return nil, ErrBadDSN
	}
	// This mode leaves nothing in a session, which a pooler may swap, and has each statement planned
	// for the tables as they now are. The string cannot choose another: a batch needs its types described.
	cfg.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	cfg.ConnConfig.DescriptionCacheCapacity = describedStatements
	return cfg, nil
}

// Ping implements store.Store.
func (s *Store) Ping(ctx context.Context) error { return s.pool.Ping(ctx) }

// Close implements store.Store.
func (s *Store) Close() { s.pool.Close() }

// idKey names something by ids, within the orchestrator.
func (s *Store) idKey(ids ...string) string {
	tokens := []string{store.Token(s.orch)}
	for _, id := range ids {
		tokens = append(tokens, store.Token(id))
	}
	return strings.Join(tokens, ".")
}

// textKey names a user or a context, within a tenant.
func (s *Store) textKey(tenant, text string) string { return store.Hash(s.orch, tenant, text) }

func (s *Store) conversationKey(c store.Conversation) string {
	return store.Marked(store.Hash(s.orch, c.Tenant, c.User, c.ContextID), c.ContextID)
}

package kv

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

func ledgerKey(tenant, user string) string {
	return join("ledger", store.Token(tenant), store.Hash(user))
}

// Ledger implements store.Ledgers.
func (s *Store) Ledger(ctx context.Context, tenant, user string) (*meshv1.Ledger, error) {
	e, err := s.get(ctx, ledgerKey(tenant, user))
	if err != nil {
		return nil, err
	}
	return store.DecodeLedger(e.value, e.revision)
}

// UpdateLedger implements store.Ledgers. The write is stamped with the time at which Expire may delete it.
func (s *Store) UpdateLedger(ctx context.Context, tenant, user string, l *meshv1.Ledger) error {
	value, err := store.EncodeLedger(l)
	if err != nil {
		return err
	}
	err = s.put(ctx, &entry{key: ledgerKey(tenant, user), revision: l.GetRevision()}, value, l.Until(time.Now()))
	if errors.Is(err, errConflict) {
		return store.ErrChanged
	}
	return err
}

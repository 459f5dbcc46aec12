package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/meshv1"
)

// Ledgers is the part of a Store that keeps what counts towards each user's totals. Neither the deletion of
// a conversation nor an erasure touches a ledger. It expires once its last entry has stopped counting.
type Ledgers interface {
	// Ledger returns a user's ledger, which is empty if none is stored. It is never stale.
	Ledger(ctx context.Context, tenant, user string) (*meshv1.Ledger, error)
	// UpdateLedger stores a ledger that was read and changed. It returns ErrChanged if the stored one has
	// been written or has expired since.
	UpdateLedger(ctx context.Context, tenant, user string, l *meshv1.Ledger) error
}

// ChangeLedger applies change to a user's ledger, and again if another write came first. So all changes
// to one ledger happen one after the other, on whichever replicas they run.
func ChangeLedger(
	ctx context.Context, st Ledgers, tenant, user string, change func(*meshv1.Ledger) (write bool, _ error),
) error {
	for wait := backoff.New(time.Millisecond, 64*time.Millisecond); ; {
		l, err := st.Ledger(ctx, tenant, user)
		if err != nil {
			return err
		}
		if write, err := change(l); !write || err != nil {
			return err
		}
		if err := st.UpdateLedger(ctx, tenant, user, l); !errors.Is(err, ErrChanged) {
			return err
		}
		if !backoff.Sleep(ctx, rand.N(wait.Next())) {
			return ctx.Err()
		}
	}
}

// EncodeLedger returns a ledger as it is stored.
func EncodeLedger(l *meshv1.Ledger) ([]byte, error) {
	return proto.Marshal(&meshv1.Ledger{Version: Version, Entries: l.GetEntries()})
}

// DecodeLedger is the inverse of EncodeLedger.
func DecodeLedger(body []byte, revision uint64) (*meshv1.Ledger, error) {
	l := new(meshv1.Ledger)
	if err := proto.Unmarshal(body, l); err != nil {
		return nil, fmt.Errorf("decode a ledger: %w", err)
	}
	if l.GetVersion() > Version {
		return nil, fmt.Errorf("a ledger was written by a newer release, in format %d", l.GetVersion())
	}
	l.Revision = revision
	return l, nil
}

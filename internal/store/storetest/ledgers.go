package storetest

import (
	"errors"
	"strconv"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

func (d *Driver) ledger(tenant, user string) *meshv1.Ledger {
	d.Helper()
	l, err := d.Store.Ledger(d.Context(), tenant, user)
	if err != nil {
		d.Fatal(err)
	}
	return l
}

func ledgers(d *Driver) {
	const writers, user = 12, "김\x00"
	ctx, now := d.Context(), time.Now()
	var racing sync.WaitGroup
	for i := range writers {
		racing.Go(func() {
			err := store.ChangeLedger(ctx, d.Store, Tenant, user, func(l *meshv1.Ledger) (bool, error) {
				l.Entries = append(l.Entries, &meshv1.LedgerEntry{
					Id: strconv.Itoa(i), Time: timestamppb.New(now), Window: durationpb.New(time.Hour),
				})
				return true, nil
			})
			if err != nil {
				d.Error(err)
			}
		})
	}
	racing.Wait()
	if len(d.ledger("other", user).GetEntries())+len(d.ledger(Tenant, "김").GetEntries()) > 0 {
		d.Error("another tenant or user shares the ledger")
	}
	read := d.ledger(Tenant, user)
	for _, c := range []struct {
		after time.Duration
		want  int
	}{{59 * time.Minute, writers}, {61 * time.Minute, 0}} {
		if err := d.Store.Expire(ctx, store.Cutoffs{Ledgers: now.Add(c.after)}); err != nil {
			d.Fatal(err)
		}
		if got := len(d.ledger(Tenant, user).GetEntries()); got != c.want {
			d.Errorf("after %v the ledger has %d entries, want %d", c.after, got, c.want)
		}
	}
	if err := d.Store.UpdateLedger(ctx, Tenant, user, read); !errors.Is(err, store.ErrChanged) {
		d.Errorf("a write that was prepared before the expiry: %v", err)
	}
}

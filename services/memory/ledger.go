package memory

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn/approval"
)

// settleLedger tells the user's ledger which of the task's calls were sent, which never will be, and how
// long the rest may wait.
func settleLedger(ctx context.Context, st store.Store, env *meshv1.Envelope) error {
	if len(env.GetSettlements()) == 0 {
		return nil
	}
	now := time.Now()
	due := now
	for _, p := range env.GetPauses() {
		if expires := p.GetExpiresAt().AsTime(); expires.After(due) {
			due = expires
		}
	}
	return fault.Outage(store.ChangeLedger(ctx, st, env.GetTenant(), env.GetUser(),
		func(l *meshv1.Ledger) (bool, error) { return approval.Settle(l, env.GetSettlements(), now, due), nil }))
}

func (a *api) ledger(ctx context.Context, req *meshv1.LedgerRequest) (*meshv1.Ledger, error) {
	if req.GetUser() == "" {
		return nil, errNoUser
	}
	return a.store.Ledger(ctx, a.tenant, req.GetUser())
}

package runner

import (
	"context"

	"github.com/sluice/sluice/internal/bus"
)

// Unseal returns the values of an open turn's conversation, or nil if its project tokenizes nothing. Unlike
// Work's other methods it may be called side by side.
func (w *Work) Unseal(ctx context.Context) (*bus.Unsealed, error) {
	if !w.Project.Tokenizes() {
		return nil, nil
	}
	return w.delivery.bus.Vault.Unseal(ctx, bus.ConversationOf(w.Env))
}

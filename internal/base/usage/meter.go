// Package usage counts the tokens that models use. A Meter in a context collects them from whatever
// calls a model, and Seal makes them ready for the store.
package usage

import (
	"context"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/base/meshv1"
)

// MaxTokens is more than one call reads or writes. A larger count is not believed.
const MaxTokens = 100_000_000

// A Meter holds a charge for each model. Its zero value is ready, and it is safe for concurrent use.
type Meter struct {
	mu      sync.Mutex
	charges []*meshv1.Charge
}

type meterKey struct{}

// In returns a context whose charges go to this meter, and to no other.
func (m *Meter) In(ctx context.Context) context.Context { return context.WithValue(ctx, meterKey{}, m) }

// Charge adds to the context's meter, if it has one.
func Charge(ctx context.Context, charges ...*meshv1.Charge) {
	if m, ok := ctx.Value(meterKey{}).(*Meter); ok {
		m.Add(charges...)
	}
}

// Add takes the charges over.
func (m *Meter) Add(charges ...*meshv1.Charge) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.charges = Merge(m.charges, charges...)
}

// Take empties the meter, and returns what it held.
func (m *Meter) Take() []*meshv1.Charge {
	m.mu.Lock()
	defer m.mu.Unlock()
	charges := m.charges
	m.charges = nil
	return charges
}

// Merge adds more to a list, which takes them over. A charge that is not sealed joins the one of its
// model. A sealed one is added unless the list has it already.
func Merge(list []*meshv1.Charge, more ...*meshv1.Charge) []*meshv1.Charge {
	for _, c := range more {
		i := slices.IndexFunc(list, func(known *meshv1.Charge) bool {
			return known.GetId() == c.GetId() && known.GetModel() == c.GetModel()
		})
		switch {
		case i < 0:
			list = append(list, c)
		case c.GetId() == "":
			add(list[i], c)
		}
	}
	return list
}

func add(sum, c *meshv1.Charge) {
	sum.InputTokens += c.GetInputTokens()
	sum.OutputTokens += c.GetOutputTokens()
	sum.EstimatedTokens += c.GetEstimatedTokens()
	sum.UnpricedTokens += c.GetUnpricedTokens()
	sum.Cost += c.GetCost()
	sum.Time = c.GetTime()
}

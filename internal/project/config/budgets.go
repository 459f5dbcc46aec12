package config

import (
	"math"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/document"
)

// Budgets is the [budgets] table: tokens for each day. Zero is no limit.
type Budgets struct{ User, Tenant int64 }

// Any reports whether there is a budget.
func (b Budgets) Any() bool { return b != Budgets{} }

func (l *loader) budgets() {
	n := l.root.Get("budgets")
	l.Budgets = Budgets{
		User:   int64(n.Get("tokens_per_user_per_day").Int(0, 1, math.MaxInt)),
		Tenant: int64(n.Get("tokens_per_tenant_per_day").Int(0, 1, math.MaxInt)),
	}
}

// Price is what a million tokens cost, in whichever currency the project uses for all of its models.
type Price struct{ Input, Output float64 }

const highestPrice = 1_000_000_000

func price(n *document.Node) *Price {
	if !n.Exists() {
		return nil
	}
	return &Price{
		Input:  n.Get("input").Required().Float(0, 0, highestPrice),
		Output: n.Get("output").Required().Float(0, 0, highestPrice),
	}
}

// Charge returns the charge for a call that has just ended. The price may be nil.
func (p *Price) Charge(model string, input, output int64) *meshv1.Charge {
	c := &meshv1.Charge{Model: model, InputTokens: input, OutputTokens: output, Time: timestamppb.Now()}
	if p == nil {
		c.UnpricedTokens = input + output
	} else {
		c.Cost = (float64(input)*p.Input + float64(output)*p.Output) / 1e6
	}
	return c
}

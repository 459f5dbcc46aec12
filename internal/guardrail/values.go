package guardrail

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Tokenizing is [guard.Guard.Tokenizing]. It changes nothing if g or values is nil.
func (g *Guard) Tokenizing(values *guard.Values, given ...string) *Guard {
	if g == nil || values == nil {
		return g
	}
	tokenizing := *g
	tokenizing.Guard = g.Guard.Tokenizing(values, given...)
	return &tokenizing
}

// Revealing is [guard.Guard.Revealing]. It changes nothing if g or values is nil.
func (g *Guard) Revealing(values *guard.Values) *Guard {
	if g == nil || values == nil {
		return g
	}
	revealing := *g
	revealing.Guard = g.Guard.Revealing(values)
	return &revealing
}

// Learn adds to values what the detectors of any tokenizing guardrail find in a message. It is for text that
// may repeat what a tool has said, and returns their placeholders. A message that cannot be checked teaches nothing.
func Learn(ctx context.Context, p *config.Project, values *guard.Values, m *sluicev1.Message) (found []string) {
	learn := func(rail *config.Guardrail, place string) {
		if g, _ := derive(p, rail, place); g != nil && rail.Tokenizes() {
			verdict, _ := g.Local().Tokenizing(values).Check(ctx, m)
			found = append(found, guard.Placeholders(verdict.Parts...)...)
		}
	}
	learn(p.Guardrails.Input, meshv1.PlaceInput)
	for _, alias := range slices.Sorted(maps.Keys(p.Agents)) {
		learn(p.Agents[alias].OutputGuardrail, meshv1.PlaceTool+alias)
	}
	return found
}

// Reveals returns one audit record for each type among the placeholders. Id, time, tenant and task are left
// to the caller.
func Reveals(place string, placeholders []string) (records []*meshv1.AuditRecord) {
	const mostNamed = 10
	byType := map[string][]string{}
	for _, placeholder := range placeholders {
		typ := guard.PlaceholderType(placeholder)
		byType[typ] = append(byType[typ], placeholder)
	}
	for _, typ := range slices.Sorted(maps.Keys(byType)) {
		named := byType[typ]
		reason := strings.Join(named[:min(len(named), mostNamed)], " ")
		if len(named) > mostNamed {
			reason += fmt.Sprintf(" and %d more", len(named)-mostNamed)
		}
		records = append(records, &meshv1.AuditRecord{
			Kind: meshv1.AuditReveal, Place: place, Rule: typ, Reason: reason,
		})
	}
	return records
}

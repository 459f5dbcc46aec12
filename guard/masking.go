package guard

import (
	"slices"

	"github.com/sluice/sluice/guard/internal/injection"
)

// Masking returns a guard that masks every value which a detector or a regex rule finds, even one that would
// block. It has no pack, judge or endpoint. It makes content that was refused fit for someone else to read.
func (g *Guard) Masking() *Guard {
	masking := *g
	masking.local, masking.remote, masking.partial = nil, nil, false
	masking.options.PIIAction = Mask
	for _, rule := range g.local {
		if rule.regex || rule.id != packInjection {
			rule.action = Mask
			masking.local = append(masking.local, rule)
		}
	}
	return &masking
}

// SubRule returns the kind of attempt that a pack has found, such as "prompt_leak". It is empty for other rules.
func (f Finding) SubRule() string {
	if f.Rule == packInjection && slices.Contains(injection.Kinds, f.Type) {
		return f.Type
	}
	return ""
}

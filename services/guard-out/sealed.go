package guardout

import (
	"slices"

	"github.com/sluice/sluice/guard"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// nameValues gives each verified part the ids of the values that its user may see: those whose placeholders
// the policy has left. The event holds no value. Memory puts them in when the user reads it.
func (r *release) nameValues(verified []*sluicev1.Part) []*sluicev1.Part {
	if r.unsealed == nil {
		return verified
	}
	whole := guard.Rename(&sluicev1.Message{Parts: verified}, func(written string) string { return written })
	for _, part := range whole.GetParts() {
		part.Sealed = r.unsealed.IDs(part)
	}
	for _, placeholder := range r.unsealed.Values().In(verified...) {
		if !slices.Contains(r.revealed, placeholder) {
			r.revealed = append(r.revealed, placeholder)
		}
	}
	return whole.GetParts()
}

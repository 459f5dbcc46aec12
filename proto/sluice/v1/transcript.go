package sluicev1

import (
	"cmp"
	"math"
	"slices"
)

// Sort puts the exchanges in the order in which their turns ended, with those that still run last.
// A page is in that order already, but pages that have been joined may not be.
func (t *Transcript) Sort() {
	// A task's turns keep their order, even if the clocks that timed them differ.
	ended, latest := map[*Exchange]int64{}, map[string]int64{}
	for _, e := range t.GetExchanges() {
		ended[e] = math.MaxInt64
		if e.GetTime() != nil {
			ended[e] = max(e.GetTime().AsTime().UnixNano(), latest[e.GetTaskId()])
		}
		latest[e.GetTaskId()] = ended[e]
	}
	slices.SortStableFunc(t.GetExchanges(), func(a, b *Exchange) int { return cmp.Compare(ended[a], ended[b]) })
}

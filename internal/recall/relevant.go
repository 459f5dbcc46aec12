package recall

import (
	"slices"

	"github.com/sluice/sluice/internal/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Work returns up to limit of the items that bear most on the query, oldest first.
func Work(items []*sluicev1.WorkItem, query string, limit int) (found []*sluicev1.WorkItem) {
	chosen := choose(items, config.WorkRelevant, query)
	for _, i := range slices.Sorted(slices.Values(chosen[:min(limit, len(chosen))])) {
		found = append(found, items[i])
	}
	return found
}

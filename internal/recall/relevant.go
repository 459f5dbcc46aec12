package recall

import (
	"slices"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/meshv1"
)

// Work returns up to limit of the items that bear most on the query, oldest first.
func Work(items []*meshv1.WorkItem, query string, limit int) (found []*meshv1.WorkItem) {
	chosen := choose(items, config.WorkRelevant, query)
	for _, i := range slices.Sorted(slices.Values(chosen[:min(limit, len(chosen))])) {
		found = append(found, items[i])
	}
	return found
}

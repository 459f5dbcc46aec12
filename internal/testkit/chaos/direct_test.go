//go:build chaos && linux

package chaos

import (
	"slices"
	"strings"
)

// together is a replica of the services between which a hand-over may be direct.
const together = "memory router caller guard-out"

// checkBothForms fails a run in which a hand-over was always written, or never.
func (tr trial) checkBothForms() {
	tr.witness.mu.Lock()
	defer tr.witness.mu.Unlock()
	counts := map[string]int{}
	for _, way := range tr.witness.ways {
		for i := range len(way) - 1 {
			from, _, _ := strings.Cut(way[i], "@")
			to, _, _ := strings.Cut(way[i+1], "@")
			counts[from+" to "+to]++
		}
	}
	forms := []string{"open to route", "open to call", "call to release", "call to close"}
	for step := range counts {
		if !slices.Contains(forms, step) {
			delete(counts, step)
		}
	}
	tr.site.t.Logf("entries that follow each other: %s", tally(counts))
	if len(counts) < len(forms) {
		tr.site.t.Errorf("the run has not seen each of %q", forms)
	}
}

package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// doubtfulLabels returns a warning for each kind of label that would make a score mislead: one of a type that is
// not scored, and one whose offsets do not hold its value.
func doubtfulLabels(rows []scoredRow, types []string) (warnings []string) {
	unscored := map[string]int{}
	var shifted []int
	for _, r := range rows {
		text := []rune(*r.Text)
		for _, s := range r.Spans {
			if !slices.Contains(types, s.Type) {
				unscored[s.Type]++
			} else if s.value != "" && s.value != string(text[s.Start:s.End]) {
				shifted = append(shifted, r.number)
			}
		}
	}
	var counts []string
	for _, name := range slices.Sorted(maps.Keys(unscored)) {
		counts = append(counts, fmt.Sprintf("%d of %q", unscored[name], name))
	}
	if len(counts) > 0 {
		warnings = append(warnings,
			"spans of types that the policy does not look for are not scored: "+strings.Join(counts, ", "))
	}
	if len(shifted) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			`the offsets of %d spans, first in row %d, do not hold their "value"; count them in code points`,
			len(shifted), shifted[0]))
	}
	return warnings
}

// withFoundTypes adds the labelled types that something other than a detector has found.
func withFoundTypes(types []string, rows []scoredRow) []string {
	for _, r := range rows {
		for _, f := range r.result.Findings {
			if !slices.Contains(types, f.Type) &&
				slices.ContainsFunc(r.Spans, func(s textSpan) bool { return s.Type == f.Type }) {
				types = append(types, f.Type)
			}
		}
	}
	return types
}

package staff

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/services/hitl/staff/internal/fields"
)

// mostPairs bounds the work of a comparison. Beyond it, all between the first and the last change is marked.
const mostPairs = 1 << 20

// A change is an edit of one value, for the template of that name.
type change struct {
	Path  string
	Spans []span
}

// A span is a piece of text that an edit has kept, removed or added.
type span struct {
	Text           string
	Removed, Added bool
}

func changeOf(c fields.Change) change {
	before, after := gjson.Parse(c.Before), gjson.Parse(c.After)
	if before.Str != "" && after.Str != "" {
		return change{c.Path, compare(before.Str, after.Str)}
	}
	spans := []span{{Text: c.Before, Removed: true}, {Text: c.After, Added: true}}
	return change{c.Path, slices.DeleteFunc(spans, func(s span) bool { return s.Text == "" })}
}

var wordsAndSpaces = regexp.MustCompile(`\s+|\S+`)

// compare marks the words in which two texts differ.
func compare(before, after string) (spans []span) {
	add := func(word string, removed, added bool) {
		if last := len(spans) - 1; last >= 0 && spans[last].Removed == removed && spans[last].Added == added {
			spans[last].Text += word
		} else if word != "" {
			spans = append(spans, span{word, removed, added})
		}
	}
	a, b := wordsAndSpaces.FindAllString(before, -1), wordsAndSpaces.FindAllString(after, -1)
	head, tail := 0, 0
	for head < min(len(a), len(b)) && a[head] == b[head] {
		head++
	}
	for head+tail < min(len(a), len(b)) && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	add(strings.Join(a[:head], ""), false, false)
	end := strings.Join(a[len(a)-tail:], "")
	a, b = a[head:len(a)-tail], b[head:len(b)-tail]
	if len(a)*len(b) <= mostPairs {
		for common := commonWords(a, b); len(a) > 0 && len(b) > 0; {
			switch {
			case a[0] == b[0]:
				add(a[0], false, false)
				a, b = a[1:], b[1:]
			case common[len(a)-1][len(b)] >= common[len(a)][len(b)-1]:
				add(a[0], true, false)
				a = a[1:]
			default:
				add(b[0], false, true)
				b = b[1:]
			}
		}
	}
	add(strings.Join(a, ""), true, false)
	add(strings.Join(b, ""), false, true)
	add(end, false, false)
	return spans
}

// commonWords returns how many words the last i of a and the last j of b share, in order.
func commonWords(a, b []string) [][]int32 {
	common := make([][]int32, len(a)+1)
	for i := range common {
		common[i] = make([]int32, len(b)+1)
		for j := 1; i > 0 && j <= len(b); j++ {
			common[i][j] = max(common[i-1][j], common[i][j-1])
			if a[len(a)-i] == b[len(b)-j] {
				common[i][j] = common[i-1][j-1] + 1
			}
		}
	}
	return common
}

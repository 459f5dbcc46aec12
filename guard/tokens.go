package guard

import (
	"sort"
	"unicode"
)

// The sizes of segments, in tokens.
const (
	firstSegment    = 64
	laterSegments   = 200
	contextTokens   = 50
	lookaheadTokens = 50
	// A token is a run of characters that are not spaces, cut at this many.
	tokenCharacters = 16
)

// tokens holds where each token of a growing text starts. Space belongs to the token before it.
type tokens struct {
	starts []int
	length int // of the last token, or 0 after a space
}

// add notes the tokens of more, which stands at offset in the text.
func (t *tokens) add(offset int, more string) {
	for i, r := range more {
		if unicode.IsSpace(r) {
			t.length = 0
			continue
		}
		if t.length%tokenCharacters == 0 {
			t.starts = append(t.starts, offset+i)
		}
		t.length++
	}
}

// A window is a segment, text[from:cut], with the text around it that is checked with it.
type window struct{ context, cut, lookahead int }

// window returns the window of a segment that starts at from and has size tokens. It
// reports false if the text has to grow first.
func (t *tokens) window(from, size, length int, final bool) (window, bool) {
	first := sort.SearchInts(t.starts, from)
	if !final && first+size+lookaheadTokens >= len(t.starts) {
		return window{}, false
	}
	start := func(token int) int {
		if token <= 0 {
			return 0
		} else if token >= len(t.starts) {
			return length
		}
		return t.starts[token]
	}
	return window{start(first - contextTokens), start(first + size), start(first + size + lookaheadTokens)}, true
}

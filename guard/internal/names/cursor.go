package names

import (
	"cmp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/guard/internal/scan"
)

const (
	// reach is how many bytes before a value are read for what they say about it.
	reach = 56
	// syllable is how many bytes one takes in Hangul.
	syllable = 3
)

// A cursor stands at the start of a word. What follows is read only through its methods,
// which set open when they reach the end of a text that may grow.
type cursor struct {
	text  scan.Text
	start int
	first rune
	open  bool
	// passOver is set if what was found here is not to be reported.
	passOver bool
}

// A pattern is compiled when it is first needed.
type pattern func() *scan.Machine

func compile(alternatives ...string) pattern {
	return sync.OnceValue(func() *scan.Machine { return scan.MustCompile(alternatives...) })
}

// matches reports whether the pattern matches at the start of s.
func (p pattern) matches(s string) bool {
	end, _, _ := p().At(scan.Text{S: s, Final: true}, 0)
	return end >= 0
}

// at returns the character at a position and its width, or zeros at the end of the text.
func (c *cursor) at(i int) (r rune, width int) {
	if i >= len(c.text.S) {
		c.open = c.open || !c.text.Final
		return 0, 0
	}
	return utf8.DecodeRuneInString(c.text.S[i:])
}

func (c *cursor) is(i int, want rune) bool {
	r, _ := c.at(i)
	return r == want
}

// match returns the end of the pattern's match at a position, or -1, and which alternative it was.
func (c *cursor) match(p pattern, i int) (end, alternative int) {
	end, alternative, open := p().At(c.text, i)
	c.open = c.open || open
	return end, alternative
}

// has reports whether the pattern matches at a position.
func (c *cursor) has(p pattern, i int) bool {
	end, _ := c.match(p, i)
	return end >= 0
}

// skip returns the end of the pattern's match at a position, or else the position.
func (c *cursor) skip(p pattern, i int) int {
	end, _ := c.match(p, i)
	return max(i, end)
}

// preceding returns which alternative matches the most text before the cursor, or -1. Each ends in $.
func (c *cursor) preceding(p pattern) int {
	s := cmp.Or(c.text.S[:c.start], "\n") // a text starts as a line does
	from := max(0, len(s)-reach)
	for from < len(s) && !utf8.RuneStart(s[from]) {
		from++
	}
	_, end, alternative := p().Next(scan.Text{S: s, Final: true}, from, len(s))
	if end < 0 {
		return -1
	}
	return alternative
}

// A cue is a pattern beside a name, and the points that it gives.
type cue struct {
	points  int
	pattern string
}

type cues struct {
	list []cue
	all  pattern
}

func newCues(list ...cue) cues {
	var alternatives []string
	for _, c := range list {
		alternatives = append(alternatives, c.pattern)
	}
	return cues{list, compile(alternatives...)}
}

// before returns the points of the longest cue that ends at the cursor.
func (c *cursor) before(cs cues) int {
	if n := c.preceding(cs.all); n >= 0 {
		return cs.list[n].points
	}
	return 0
}

// after returns the points of the first cue that starts at a position, if one does.
func (c *cursor) after(cs cues, i int) (points int, ok bool) {
	end, n := c.match(cs.all, i)
	if end < 0 {
		return 0, false
	}
	return cs.list[n].points, true
}

// hangulEnd returns where the syllables end that start at a position, but takes no more than most.
func (c *cursor) hangulEnd(i, most int) int {
	for range most {
		if r, _ := c.at(i); !isHangul(r) {
			break
		}
		i += syllable
	}
	return i
}

func isHangul(r rune) bool { return '가' <= r && r <= '힣' }
func isDigit(r rune) bool  { return '0' <= r && r <= '9' }
func isAlnum(r rune) bool  { return isDigit(r) || isLatin(r) }

func hasDigit(s string) bool {
	for i := range len(s) {
		if isDigit(rune(s[i])) {
			return true
		}
	}
	return false
}

func isLatin(r rune) bool {
	if r < utf8.RuneSelf {
		return 'a' <= r|0x20 && r|0x20 <= 'z'
	}
	return r < 0x1F00 && unicode.Is(unicode.Latin, r)
}

// anyOf turns words that are separated by white space into a pattern, with an optional space for each _.
func anyOf(words string) string {
	return `(?:` + strings.ReplaceAll(strings.Join(strings.Fields(words), "|"), "_", " ?") + `)`
}

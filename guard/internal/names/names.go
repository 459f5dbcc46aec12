// Package names finds the names of people and street addresses, in Korean and English. It scans folded text.
//
// An address is found by its grammar. A name gets points for its form and for the words around it, and counts from
// a threshold.
package names

import (
	"unicode/utf8"

	"github.com/sluice/sluice/guard/internal/scan"
)

// People returns a Finder of names, which gives them a type.
func People(typ string) scan.Finder {
	return atEachWord(typ, func(c *cursor) int {
		if isHangul(c.first) {
			return c.koreanName()
		}
		return c.latinName()
	})
}

// Addresses returns a Finder of street addresses, which gives them a type.
func Addresses(typ string) scan.Finder {
	return atEachWord(typ, func(c *cursor) int {
		return max(c.koreanAddress(), c.englishAddress(), c.addressField())
	})
}

// atEachWord returns a Finder that asks where a value ends that starts with a word. The answer
// is 0 if none does. It must rest on a bounded stretch of text, which keeps a scan linear.
func atEachWord(typ string, valueEnd func(*cursor) int) scan.Finder {
	return func(t scan.Text, from int, found []scan.Match) ([]scan.Match, int) {
		c := new(cursor)
		for from < len(t.S) {
			first, width := utf8.DecodeRuneInString(t.S[from:])
			if !startsWord(t.S[:from], first) {
				from += width
				continue
			}
			*c = cursor{text: t, start: from, first: first}
			end := valueEnd(c)
			if c.open {
				break
			}
			if end > from {
				found = append(found, scan.Match{Start: from, End: end, Type: typ})
			}
			from = max(end, from+width)
		}
		return found, from
	}
}

// startsWord reports whether a character starts a word. A change between Hangul and other
// letters does, since Korean glues its particles to anything.
func startsWord(before string, r rune) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	if isHangul(r) {
		return !isHangul(last)
	}
	return isAlnum(r) && !isAlnum(last)
}

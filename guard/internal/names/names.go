// Package names finds the names of people and street addresses, in Korean and English. It scans folded text.
//
// An address is found by its grammar. A name gets points for its form and for the words around it, and counts from
// a threshold.
package names

import (
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/sluice/sluice/guard/internal/scan"
)

// People returns a Finder of names, which gives them a type. Streets and towns are often named after
// people, so beside a Finder of addresses it leaves those to that one.
func People(typ string, besideAddresses bool) scan.Finder {
	return atEachWord(typ, func(c *cursor) int {
		if besideAddresses {
			if end := c.plainAddress(); end > 0 {
				c.passOver = true
				return end
			}
		}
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

// plainAddress returns the end of an address that starts with a number or a region, and so with no name, or 0.
func (c *cursor) plainAddress() int {
	switch {
	case isDigit(c.first):
		return c.englishAddress()
	case isHangul(c.first) && c.regionEnd(c.start) > c.start:
		return c.koreanAddress()
	}
	return 0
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
			if end > from && !c.passOver {
				found = append(found, scan.Match{Start: from, End: end, Type: typ})
			}
			from = max(end, from+width)
		}
		return found, from
	}
}

// startsWord reports whether a character starts a word. A change between Hangul and other
// letters does, since Korean glues its particles to anything. So does the end of a lead-in.
func startsWord(before string, r rune) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	if isHangul(r) {
		return !isHangul(last) || endsLeadIn(before, last)
	}
	return isAlnum(r) && !isAlnum(last)
}

// leadIns are, by their last syllable, the words after which people who leave out spaces give a name or an address.
var leadIns = sync.OnceValue(func() map[rune][]string {
	words := map[rune][]string{}
	for word := range strings.FieldsSeq(koreanRoles + " 안녕하세요 저는 이름 성함 성명 명의 주소 배송지") {
		word = strings.ReplaceAll(word, "_", "")
		for _, form := range []string{word, word + "은", word + "는", word + "명"} {
			last, _ := utf8.DecodeLastRuneInString(form)
			words[last] = append(words[last], form)
		}
	}
	return words
})

func endsLeadIn(before string, last rune) bool {
	return slices.ContainsFunc(leadIns()[last], func(word string) bool { return strings.HasSuffix(before, word) })
}

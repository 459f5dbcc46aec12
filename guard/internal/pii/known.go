package pii

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nyaruka/phonenumbers"

	"github.com/sluice/sluice/guard/internal/scan"
)

const (
	// A number of fewer digits, or a word of fewer letters, turns up by chance.
	fewestDigits, fewestLetters = 7, 3
	// fewestWithoutPrefix is that for a phone number that has lost its leading zero.
	fewestWithoutPrefix = 9
	// widestGap is how many separators may stand between two characters of a value.
	widestGap = 3
)

// The two roots of the tree. Below the first, separators do not count.
const (
	numbers = iota
	phrases
)

// Known finds values that have been found before, with no word nearby and however they are grouped.
// It is a tree of their characters. Once filled, it is safe for concurrent use.
type Known struct {
	next map[edge]int
	ends map[int][]entry
}

type edge struct {
	from int
	char rune
}

type entry struct {
	name string
	// exact is set for one word, whose case tells "Will" from "will".
	exact         string
	international bool
}

// IsShort reports whether a value says too little to be known by itself.
func IsShort(value string) bool {
	chars := lettersAndDigits(value)
	return utf8.RuneCountInString(chars) < fewestLetters || chars == onlyDigits(value) && len(chars) < fewestDigits
}

// Add has a value's matches carry name as their type. The identity is from [Identity].
func (k *Known) Add(name, typ, value, identity string) {
	if !slices.Contains(numbered, typ) || IsShort(value) {
		words, e := strings.Fields(strings.ToLower(value)), entry{name: name}
		if len(words) == 1 && typ != Email && typ != IP {
			e.exact = value
		}
		k.add(phrases, strings.Join(words, " "), e)
		return
	}
	k.add(numbers, lettersAndDigits(value), entry{name: name, international: strings.Contains(value, "+")})
	n, err := phonenumbers.Parse(identity, "")
	if typ != Phone || err != nil {
		return
	}
	n.Extension = nil
	k.add(numbers, onlyDigits(phonenumbers.Format(n, phonenumbers.E164)), entry{name: name, international: true})
	k.add(numbers, onlyDigits(phonenumbers.Format(n, phonenumbers.NATIONAL)), entry{name: name})
	if bare := phonenumbers.GetNationalSignificantNumber(n); len(bare) >= fewestWithoutPrefix {
		k.add(numbers, bare, entry{name: name})
	}
}

func (k *Known) add(node int, chars string, e entry) {
	if k.next == nil {
		k.next, k.ends = map[edge]int{}, map[int][]entry{}
	}
	for _, char := range chars {
		if k.next[edge{node, char}] == 0 {
			k.next[edge{node, char}] = phrases + 1 + len(k.next)
		}
		node = k.next[edge{node, char}]
	}
	k.ends[node] = append(k.ends[node], e)
}

// Finder returns what finds the values, but for those within a match of skip.
func (k *Known) Finder(skip *scan.Machine) scan.Finder {
	return func(t scan.Text, from int, found []scan.Match) ([]scan.Match, int) {
		for from < len(t.S) {
			end, _, skipOpen := skip.At(t, from)
			number, numberOpen := k.numberAt(t, from)
			phrase, phraseOpen := k.phraseAt(t, from)
			switch {
			case skipOpen || numberOpen || phraseOpen:
				return found, from
			case end > from:
				from = end
			case number.End > phrase.End:
				found, from = append(found, number), number.End
			case phrase.End > 0:
				found, from = append(found, phrase), phrase.End
			default:
				_, width := utf8.DecodeRuneInString(t.S[from:])
				from += width
			}
		}
		return found, from
	}
}

// numberAt returns the longest number that starts at a position. If open is set, more text could change it.
func (k *Known) numberAt(t scan.Text, start int) (longest scan.Match, open bool) {
	first, i := t.S[start], start
	if start > 0 && isAlnum(first) && (isDigit(t.S[start-1]) || isLetter(first) && isLetter(t.S[start-1])) {
		return longest, false
	}
	if first == '+' || first == '(' {
		i++
	}
	for node, gap := numbers, 0; i < len(t.S); {
		char, width := utf8.DecodeRuneInString(t.S[i:])
		i += width
		if node != numbers && gap < widestGap && strings.ContainsRune(" -.()", char) {
			gap++
			continue
		}
		node, gap = k.next[edge{node, unicode.ToLower(char)}], 0
		if node == 0 {
			return longest, false
		}
		if i < len(t.S) && isDigit(t.S[i]) || first == '(' && !strings.Contains(t.S[start:i], ")") {
			continue
		}
		fits := func(e entry) bool { return first != '+' || e.international }
		if at := slices.IndexFunc(k.ends[node], fits); at >= 0 {
			longest = scan.Match{Start: start, End: i, Type: k.ends[node][at].name}
		}
	}
	return longest, !t.Final
}

// phraseAt is numberAt for any other value.
func (k *Known) phraseAt(t scan.Text, start int) (longest scan.Match, open bool) {
	if within(t.S, start) {
		return longest, false
	}
	for node, i := phrases, start; i < len(t.S); {
		char, width := utf8.DecodeRuneInString(t.S[i:])
		i += width
		if unicode.IsSpace(char) {
			char = ' '
			for gap := 1; gap < widestGap && i < len(t.S) && strings.IndexByte(" \t\n", t.S[i]) >= 0; gap++ {
				i++
			}
		}
		node = k.next[edge{node, unicode.ToLower(char)}]
		switch {
		case node == 0:
			return longest, false
		case !t.Final && i == len(t.S)-1 && t.S[i] == '.':
			return longest, true
		case within(t.S, i):
			continue
		}
		fits := func(e entry) bool { return e.exact == "" || e.exact == t.S[start:i] }
		if at := slices.IndexFunc(k.ends[node], fits); at >= 0 {
			longest = scan.Match{Start: start, End: i, Type: k.ends[node][at].name}
		}
	}
	return longest, !t.Final
}

// within reports whether a position lies inside a Latin word, or inside a number with a point.
func within(s string, i int) bool {
	at := func(i int) byte {
		if i < 0 || i >= len(s) {
			return 0
		}
		return s[i]
	}
	return isAlnum(at(i-1)) && isAlnum(at(i)) ||
		isDigit(at(i-1)) && at(i) == '.' && isDigit(at(i+1)) || isDigit(at(i-2)) && at(i-1) == '.' && isDigit(at(i))
}

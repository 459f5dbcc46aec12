package names

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// longestWord is how many bytes of a word in Latin letters are read.
const longestWord = 40

// A word is in Latin letters, with any hyphens and apostrophes within it, but without the 's of a possessive.
type word struct {
	end      int
	key      string // as in the lexicon
	kinds    kind
	capital  bool // its first letter is
	shouted  bool // all its letters are capitals
	isLetter bool // it has only one
}

func (w word) is(k kind) bool { return w.kinds&k != 0 }

// only reports whether the word is a name of the kind, and no ordinary word.
func (w word) only(k kind) bool { return w.is(k) && !w.is(common) }

// word returns the word at a position. Its key is empty if there is none.
func (c *cursor) word(start int) word {
	end := start
	for end < start+longestWord {
		r, width := c.at(end)
		if !isLatin(r) && (end == start || !c.joins(r, end+width)) {
			break
		}
		end += width
	}
	text := c.text.S[start:end]
	first, width := utf8.DecodeRuneInString(text)
	w := word{end: end, key: keyOf(text), capital: unicode.IsUpper(first), isLetter: width == len(text)}
	w.shouted = w.capital && !w.isLetter && !strings.ContainsFunc(text, unicode.IsLower)
	w.kinds = kindsOf(w.key)
	if w.kinds == 0 && !w.capital && verbForm.matches(w.key) {
		w.kinds = common
	}
	return w
}

// joins reports whether a character is a hyphen or an apostrophe with more of the word after it.
func (c *cursor) joins(r rune, next int) bool {
	if r != '-' && r != '\'' {
		return false
	}
	letter, width := c.at(next)
	if r == '\'' && letter|0x20 == 's' {
		letter, _ = c.at(next + width)
	}
	return isLatin(letter)
}

func keyOf(text string) string {
	key := strings.ToLower(text)
	if utf8.RuneCountInString(key) == len(key) {
		return key
	}
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(key))
}

var romanSyllable = anyOf(`ah? beom bin bo byung chae chan cheol chul da do dong eun geun gi gil gyeong gyu ha
	hae han hee ho hoon hui hun hwa hwan hye hyeok hyeon hyeong hyo hyuk hyun hyung il in jae jeong ji jin jong joo
	joon ju jun jung ki kwang kyu kyung mi min myung na ok ran rin sang se seo seok seon seong seul seung shik si
	sik so sol soo sook su suk sun sung tae uk ung won woo wook ye yeol yeon yeong yong yoo yoon young yu yun`)

var (
	romanized  = compile(romanSyllable + `-?` + romanSyllable + `$`)
	familyForm = compile(`(?:mc|o'|d'|fitz|[ae]l-|abdu)[a-z]{3}|` +
		`[a-z]{2,20}(?:s[eo]n|sk[iy]|ska|wicz|cz[uy]k|[oe]va?|enko|chuk|` +
		`ez|escu|[vs]ic|poulos|akis|berg|stein|mann|strom|[qk]vist|gren|elli|etti|ucci|ini|yan|oglu|zadeh|moto|mura|` +
		`shita|kawa|wala|swamy)$`)
	verbForm   = compile(`[a-z]{3,24}(?:ed|ing|ly)$`)
	commonForm = compile(`[a-z]{2,24}(?:tions?|sions?|ments?|ness|ships?|ities|ity|ables?|ible|ful|less|ous|ical|` +
		`ally|[aei]nces?|ives?|i[sz]e[ds]?|ology|ware|ated|ating)$`)
)

// kindsOf looks a word up, or else goes by its form.
func kindsOf(key string) kind {
	if k := lexicon()[key]; k != 0 || len(key) < 3 {
		return k
	}
	if romanized.matches(key) && len(key) > 4 {
		return given
	}
	if first, second, ok := strings.Cut(key, "-"); ok && len(first) > 2 {
		a, b := kindsOf(first), kindsOf(second)
		return (a|b)&(given|family) | a&b&common
	}
	for _, ending := range []string{"s", "es", "d", "ed", "ing", "ly", "er", "ers"} {
		stem, ok := strings.CutSuffix(key, ending)
		if ok && len(stem) > 2 && isStem(stem, ending) {
			return common
		}
	}
	if commonForm.matches(key) {
		return common
	} else if familyForm.matches(key) {
		return family
	}
	return 0
}

// isStem reports whether an ordinary word becomes stem before an ending.
func isStem(stem, ending string) bool {
	last := len(stem) - 1
	switch {
	case ending == "d":
		return stem[last] == 'e' && is(stem, common)
	case is(stem, common):
		return true
	case stem[last] == 'i' && ending != "s":
		return is(stem[:last]+"y", common)
	}
	doubled := len(ending) > 1 && stem[last] == stem[last-1]
	return ending == "ing" && is(stem+"e", common) || doubled && is(stem[:last], common)
}

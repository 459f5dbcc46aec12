package names

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// longestName is how many words a name may have.
const longestName = 5

// nameParticles stand in lower case within a name.
var nameParticles = strings.Fields("al bin binti da de del della der den di dos du el la le ter van von")

// nameAffixes are part of a name, though they are other words too.
var nameAffixes = strings.Fields("mac ii iii iv")

// latinName returns the end of a name in Latin letters that starts at the cursor, or 0.
func (c *cursor) latinName() int {
	last, _ := utf8.DecodeLastRuneInString(c.text.S[:c.start])
	if !isLatin(c.first) || strings.ContainsRune(`@_\#$`, last) || c.withinWord(last) {
		return 0
	}
	first := c.word(c.start)
	if first.is(function) && !first.isLetter || strings.HasSuffix(first.key, "name") {
		return 0
	}
	lead := c.fieldPoints()
	isName := first.is(given | family)
	if lead == 0 && !isName && !first.capital && (first.is(common) || !c.isIntroduced()) {
		return 0
	}
	if lead == 0 {
		lead = c.before(latinBefore)
	}
	if first.is(common) && !isName && !first.isLetter && (lead < certain || !first.capital || first.is(place)) {
		return 0
	}
	words, next := c.nameWords(first, lead)
	if len(words) == 0 || next.capital && next.is(place) && lead < certain || c.isBrand(words, lead) {
		return 0
	}
	end := words[len(words)-1].end
	after, _ := c.after(latinAfter, end)
	if c.isBeforeGoods(end) && lead < good {
		after = against
	}
	form := latinForm(words)
	if len(words) == 1 && !next.capital && c.isCapitalisedAsName(first) {
		form = max(form, strong)
	}
	if len(words) == 1 && c.withGivenName(words, good) > end && first.only(family) && first.shouted {
		return c.withGivenName(words, good)
	}
	if form+lead+after < threshold || lead < strong && c.inProgram() && c.fieldPoints() == 0 {
		return 0
	}
	return c.withGivenName(words, lead)
}

var programFence = compile("(?i)```" +
	`(?:javascript|jsx?|typescript|tsx?|python|py|go|java|kotlin|swift|ruby|rust|php|c|cpp|csharp)\n`)

// inProgram reports whether the cursor is in source code, which is full of names that are nobody's:
// early in a fenced block, or after a quote in a code span.
func (c *cursor) inProgram() bool {
	const longest = 1024
	before := c.text.S[max(0, c.start-longest):c.start]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	if strings.Count(line, "`")%2 == 1 && strings.ContainsAny(line[strings.LastIndexByte(line, '`'):], `"'`) {
		return true
	}
	fence := strings.LastIndex(before, "```")
	return fence >= 0 && programFence.matches(before[fence:])
}

// withinWord reports whether the cursor is in a compound, a path or a host's name.
func (c *cursor) withinWord(last rune) bool {
	if !strings.ContainsRune("-'./", last) {
		return false
	}
	earlier, _ := utf8.DecodeLastRuneInString(c.text.S[:c.start-1])
	return isAlnum(earlier) && (last == '-' || last == '\'' || c.first >= 'a')
}

func (c *cursor) isIntroduced() bool {
	return slices.ContainsFunc(introduced, func(s string) bool { return strings.HasSuffix(c.text.S[:c.start], s) })
}

// nameWords returns the words from the first on that may be one name, and the word that stopped them.
func (c *cursor) nameWords(first word, lead int) (words []word, next word) {
	words = append(make([]word, 0, longestName), first)
	for len(words) < longestName {
		last := words[len(words)-1]
		i := last.end
		if last.isLetter && c.is(i, '.') {
			i++
		}
		if c.is(i, ' ') {
			i++
		}
		w := c.word(i)
		if i == last.end || w.key == "" {
			break
		}
		if !c.continues(words, w, lead) {
			next = w
			break
		}
		words = append(words, w)
	}
	// A name does not end with a particle, nor with a letter that is not an initial.
	for len(words) > 0 {
		last := words[len(words)-1]
		isInitial := last.isLetter && len(words) == 2 && !first.isLetter && last.key != "i" && last.key != "a"
		if isInitial || !last.isLetter && (last.capital || !slices.Contains(nameParticles, last.key)) {
			break
		}
		words = words[:len(words)-1]
	}
	if first.isLetter && (!first.capital || !c.is(first.end, '.') && (first.is(function) || lead < good)) {
		return nil, next
	}
	return words, next
}

// continues reports whether a word may be the next of a name.
func (c *cursor) continues(words []word, w word, lead int) bool {
	first, last := words[0], words[len(words)-1]
	switch {
	case w.isLetter:
		if !w.capital {
			return !first.capital && len(words) == 1 && first.only(given) && !strings.ContainsAny(w.key, "ainruxy")
		}
		return !w.is(function) || c.is(w.end, '.')
	case slices.Contains(nameParticles, w.key):
		return true
	case w.is(function):
		return false
	case w.capital && slices.Contains(nameAffixes, w.key):
		return true
	case !w.capital:
		// With no capitals to go by, only two words are taken unless more are known.
		known := w.only(given|family) || w.is(family) && (first.only(given) || lead >= good)
		unknown := w.kinds == 0 && len(words) == 1 && len(w.key) > 2
		return !first.capital && (known || unknown) || w.only(family) && first.is(given)
	case w.shouted != last.shouted && !last.isLetter && !w.is(given|family):
		return false
	case !w.is(common) || w.is(given|family):
		return true
	}
	// Any word may be a family name.
	return !w.is(place) && (len(words) == 1 || last.isLetter) &&
		(first.only(given) || lead >= good && first.is(given) || lead >= strong && first.kinds == 0)
}

// wordBefore returns what stands between the last two spaces before the cursor.
func (c *cursor) wordBefore() string {
	before := strings.TrimSuffix(c.text.S[max(0, c.start-longestWord):c.start], " ")
	return before[strings.LastIndexAny(before, " \n")+1:]
}

// isBrand reports whether the first word makes a brand or a town with the word before it, or with the one after.
func (c *cursor) isBrand(words []word, lead int) bool {
	return is(keyOf(strings.TrimSuffix(c.wordBefore(), "."))+" "+words[0].key, brand|town) ||
		lead < good && len(words) > 1 && is(words[0].key+" "+words[1].key, brand|town)
}

// isBeforeGoods reports whether a thing for sale follows a position, as in "Ada Lane boots".
func (c *cursor) isBeforeGoods(i int) bool {
	if !c.is(i, ' ') {
		return false
	}
	w := c.word(i + 1)
	return !isVerb.matches(w.key) && (w.is(goods) || is(strings.TrimSuffix(w.key, "s"), goods))
}

// isVerb has the goods that may as well say what a person does.
var isVerb = compile(`(?:book|watch|suit|monitor|paint|film|tour|chair|dress)s?$`)

// isCapitalisedAsName reports whether only being a name explains the capital of a word such as Grace or Bill.
func (c *cursor) isCapitalisedAsName(w word) bool {
	before := c.wordBefore()
	inSentence := before != "" && !strings.ContainsFunc(before, func(r rune) bool { return r < 'a' || r > 'z' })
	return inSentence && w.capital && !w.shouted && w.is(given) && !w.is(town|brand) && !slices.Contains(months, w.key)
}

// latinForm returns the points of words for what they are known to be, and for their capitals.
func latinForm(words []word) int {
	first, last := words[0], words[len(words)-1]
	hasCapitals := first.capital && !first.shouted
	if len(words) == 1 {
		return singleForm(first, hasCapitals)
	}
	points := 0
	switch {
	case first.only(given):
		points += good
	case first.is(given), first.only(family):
		points += fair
	case first.kinds == 0 && hasCapitals && !last.is(common):
		points += fair
	case first.isLetter && (len(words) > 2 || last.is(family)), first.kinds == 0 && len(first.key) > 3:
		points += slight
	}
	switch {
	case last.only(family), last.only(given) && !first.only(given):
		points += good
	case last.is(family | given), last.kinds == 0 && (hasCapitals || first.only(given) && len(last.key) > 4):
		points += fair
	case last.kinds == 0, last.isLetter:
		points += slight
	}
	if first.is(common) && last.is(common) {
		points--
	}
	if hasCapitals {
		points++
	}
	return points
}

func singleForm(w word, hasCapitals bool) int {
	switch {
	case w.only(given) && hasCapitals:
		return threshold
	case w.only(given):
		return good
	case w.only(family) && hasCapitals:
		return good
	case (w.is(given) || w.kinds == 0) && hasCapitals:
		return fair
	case w.is(family|given) && hasCapitals, w.only(family):
		return slight
	}
	return -slight
}

// withGivenName returns the end of the name, with a given name that is written after its family name.
func (c *cursor) withGivenName(words []word, lead int) int {
	end := words[len(words)-1].end
	isFamily := !words[0].only(given) || words[0].is(family) && words[0].shouted
	if i := c.skip(reversed, end); i > end && len(words) == 1 && lead >= good && isFamily {
		if w := c.word(i); w.capital && w.only(given) {
			return w.end
		}
	}
	return end
}

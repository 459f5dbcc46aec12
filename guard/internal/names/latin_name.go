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

const (
	labelEnd = `[*"']{0,3} ?[:=][ *"'\t]{0,5}\n?$`
	signOff  = `(?:regards|sincerely|thanks|thank you|cheers|best|wishes|yours|truly|faithfully|warmly|thx|love|` +
		`respectfully|in advance|thanks again)`
)

var (
	latinBefore = newCues(
		cue{against, `(?i)\b` + things + `(?:'s)?[ _]?name(?: is |` + labelEnd + `)$`},
		cue{certain, `\b(?:(?:Mrs?|Ms|Mx|Dr|Prof|Rev|mrs?|MRS?)\.?|(?:dr|ms)\.|Miss|Professor|Sir|Madam) $|` +
			`(?i:\b(?:my|his|her|their|whose) (?:full |first |last |sur)?name(?: is|'s| was),? $)|` +
			`\b` + strings.ReplaceAll(personLabel, " ?", "[ _]?") + `(?:` + labelEnd + `| is $)`},
		cue{strong, `\b` + roleLabel + labelEnd + `|\b` + personLabel + `,? $|(?i:\b` + signOff + `[,.!]? ?\n{1,2}[ -]{0,3}$|` +
			`\b(?:name (?:is|was|of|should be|should read)|name's|under the name|on behalf of|payable to|addressed to|` +
			`signed (?:for )?by|c/o|attn\.?|(?:someone|somebody|man|woman|lady|guy|person|agent|rep) (?:called|named)|` +
			`(?:spoke|spoken|speak|speaking|talked|talk|talking|chatted|chatting|dealt) (?:to|with)) $)|` +
			`(?i:\b` + anyOf(englishRelations) + `(?: is| named| called)?(?:,? | \()$)`},
		cue{good, `(?i)\b(?:` + anyOf(englishRoles) + `(?: is| was)?(?:,? | \()|name` + labelEnd + `|name on (?:the )?[a-z]{3,12}(?: is|:)? |` +
			`(?:i am|i'm|im|this is|it's|its|call me|named|dear|tell|told|ask|asked|ask for|belongs to|assigned to|registered to|(?-i:under)|` +
			`(?:booking|reservation|booked|table|appointment|ticket)(?: is)? for) |` +
			`(?:hi|hello|hey|birthday|morning|afternoon|` + signOff + `)[,!]? )$`},
		cue{fair, `(?i)\b(?:call|called|email|text|contact|invite|add|remove|notify|pay|cc|thank|` +
			`meet|met) $|\b(?:from|to|cc)` + labelEnd + `|(?:^|[.!?\n] ?)(?:--?|~) ?$|(?:님|고객|담당자?|이름[은이]?) $`},
		cue{slight, `(?i:\b(?:for|to|with|by|from|is|was|has|as|can|could|did|does|will|if|that|when|and|but|says|lists) $)|` +
			`[A-Z][a-z]{1,16}(?:,| and| &| or) $|(?:^|[.!?] |\n)$`},
		cue{against, `(?i)\b(?:the|an?|my|your|our|these|those|new|san|santa|saint|st\.?|fort|port|lake|mount|los|las) $`},
		cue{-fair, `(?i)\b(?:in|at|on|near|via|using|bought|ordered|visit|visiting) $`},
	)
	latinAfter = newCues(
		cue{never, `[@_\d=]|\(\)|[./][a-z]{2}|/\d|,? [A-Z]{2} \d{5}|\.? (?:Blvd|Ave|St|Rd)\b`},
		cue{strong, ` ?(?:님|씨|고객님)`},
		cue{fair, `(?i) (?:here[,.!]|here (?:from|again|with)|speaking\b|(?:said|says|told|asked|promised|called|phoned|` +
			`emailed|mentioned|wrote|passed away)\b|(?:from|in) (?:your|our|accounts|accounting|billing|sales|support|` +
			`hr|finance)\b)|,? (?:who|jr|sr|phd|md|aged?|born|dob)\b|,? [(<]?[\w.]{1,32}@|에게|한테|입니다|인데`},
		cue{against, `(?:'s)? (?:album|concert|tour|movie|film|novel|jersey|poster|collection|perfume|franchise)s?\b`},
		cue{slight, `'s\b|(?i) (?:and (?:i|me)|is my|is our)\b|,? (?:she|he|his|her)\b`},
	)
	// introduced is a cheap test for the few cues after which an unknown word in lower case may be a name.
	introduced = []string{"is ", "'s ", ": ", ":", ". ", "mr ", "mrs ", `"`, "="}
	// reversed goes on from a family name to the given name, as in "Doe, Jane" and "DOE/JANE".
	reversed = compile(`, |/`)
)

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
	if len(words) == 0 || next.capital && next.is(place) && lead < certain || c.isBrand(words) && lead < good {
		return 0
	}
	end := words[len(words)-1].end
	after, _ := c.after(latinAfter, end)
	form := latinForm(words)
	if len(words) == 1 && c.withGivenName(words, good) > end && first.only(family) && first.shouted {
		return c.withGivenName(words, good)
	}
	if form+lead+after < threshold || lead < strong && c.inProgram() && c.fieldPoints() == 0 {
		return 0
	}
	return c.withGivenName(words, lead)
}

var programFence = compile("(?i)```" + anyOf(`javascript js jsx typescript ts tsx python py go java kotlin swift ruby rust
	php c cpp csharp`) + `\n`)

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
		return w.capital && (!w.is(function) || c.is(w.end, '.'))
	case slices.Contains(nameParticles, w.key):
		return true
	case w.is(function):
		return false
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

// isBrand reports whether the first word makes a brand with the word after it, or with the one before.
func (c *cursor) isBrand(words []word) bool {
	before := strings.TrimSuffix(c.text.S[max(0, c.start-longestWord):c.start], " ")
	before = before[strings.LastIndexAny(before, " \n")+1:]
	return is(keyOf(before)+" "+words[0].key, brand) || len(words) > 1 && is(words[0].key+" "+words[1].key, brand)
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
	case first.isLetter && (len(words) > 2 || last.is(family)), first.kinds == 0 && hasCapitals:
		points += slight
	}
	switch {
	case last.only(family), last.only(given) && !first.only(given):
		points += good
	case last.is(family | given), last.kinds == 0 && hasCapitals:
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
	if i := c.skip(reversed, end); i > end && len(words) == 1 && lead >= good && !words[0].only(given) {
		if w := c.word(i); w.capital && w.only(given) {
			return w.end
		}
	}
	return end
}

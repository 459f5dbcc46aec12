package names

import "strings"

// The points of a cue. A name needs threshold with those of its form.
const (
	against = -3
	slight  = 1
	fair    = 2
	good    = 3
	strong  = 4
	certain = 6

	threshold = 5
	never     = -100
)

// Family names, by how much more often they start a name than another word.
const (
	plainFamilies    = "김박최윤권곽홍황엄류송"
	frequentFamilies = "이정강조장임한오서신안전고문양손배백허유남심노하성차우구민진나채천변염맹탁"
	rareFamilies     = "주지원방공현함여추도소석선설마길연위표명기반라왕금옥육인제모국어은편용예경봉사부가복태목형피두감음빈동온호범좌팽승간계림단견당상시"
	doubleFamilies   = "남궁 황보 제갈 선우 독고 사공 서문 동방"
)

// The syllables of given names: the usual ones in each place, and the others that occur.
const (
	usualFirst  = "경광규근다도동명미민병보상서석선성세소수숙순승시아연영예옥용우원유윤은인재정종주준지진찬창채철춘태하해혁현형혜호효희"
	usualSecond = "경규균근나란람린림미민범빈서석선섭성솔수숙순슬승식아애연열엽영옥용우욱웅원윤율은일재정주준진찬철태택필혁헌현형혜호환훈희"
	otherSounds = "가갑강건걸결겸곤관교구국권금기길남노늘단달담대덕돈두득라래랑려련렬령례로록롬룡루률름리만말모목무문바배백별복본봄봉부분비사산삼새샘설솜송술신실심안" +
		"락랄랍름맹묵배별병빛삭솔쌍엄엘염욱융음응잔직찬척첨총출쾌택팔필함항혼휴흔양언여오온완운월을의이익임자장전점제조중천청초충치칠탁평표풍학한행향협홍화황회후휘흠흥"
	// verbEndings end a verb or its stem more often than a name.
	verbEndings = "하해한나서지시도은고요세인이기다니면자"
	// wordEndings make a longer word of a noun, or are its particle.
	wordEndings = "은이가도만의로을나서자실원용형성비지인일한하해기중장관구금문부사상식제전주화회후동역점"
)

const (
	wordEnd = `(?:[^가-힣]|$)`
	// particles are what may follow a noun within its word.
	particles = `(?:[은는이가을를의도만과와요께]|이?랑|이?나|하고|으?로|에서|에게|한테|부터|까지|보다|처럼|께서|이[며고]|이?라는|이?란|[이으]?로서){0,3}`
	copula    = `(?:입니|인데|인가|인지|이에요|이예요|예요|에요|이?라고|이구요|이고요|이었|였|이세요|이신|이십|이야|임` + wordEnd + `)`
	nounEnd   = `(?:` + copula + `|(?:분|들|네)?` + particles + wordEnd + `)`
	separator = `(?:[ *"']{0,3}[:=>)\]|/-][ *"'\n]{0,4}| {0,2}[("']| {1,3}|\t)`
)

var (
	koreanBefore = newCues(
		cue{against, things + ` ?(?:명|이름)[은는이]?` + separator + `$`},
		cue{certain, `(?:` + personLabel + `|이름) ?[:=] ?["']?$|(?:제|내|저의) ?(?:이름|성함)[은이]` + separator + `$`},
		cue{strong, `(?:` + personLabel + `|이름|명의)[은는이가을를]?` + separator + `$|` + roleLabel + ` ?: ?$`},
		cue{good, `(?:^|[^가-힣]|담당|큰|작은|친)` + anyOf(koreanRoles+" "+koreanRelations+" "+koreanRanks+" "+koreanTitles) +
			`(?:님|분)?(?:[은는인]|이신)?,?` + separator + `$`},
		cue{fair, anyOf(koreanRoles) + `[이가을를] $`},
		cue{fair, `(?:^|[^가-힣])(?:저는|저|나는|전|안녕하세요[,.!]?|우리|저희|[가-힣]{1,6}(?:팀|부서)|\d반|학년|故|고) $`},
		cue{slight, `(?:님|씨)(?:[,과와]|하고|이?랑) $|\n[- ]{0,3}$`},
	)
	// A name has to be followed by one of these, of which the last is any end of a word.
	koreanAfter = newCues(
		cue{strong, ` ?(?:님|씨)` + nounEnd + `| (?:드림|올림|배상|귀하)` + wordEnd},
		cue{good, ` ?` + anyOf(koreanRanks+" "+koreanTitles) + `(?:님|` + nounEnd + `)|` +
			` [군양]` + nounEnd + `|(?:이|의)? ?(?:명의|이름|본인|앞으로)|이?라는 (?:분|사람|이름|직원)|이?라고 (?:합니|해요|하는)`},
		cue{good, `[ ,(/]{1,3}01\d[ .-]?\d{3}`},
		cue{fair, `이?(?:에게|한테|께)|이(?:가|는|를|도|랑|의|와|네)` + wordEnd + `| ?\((?:만 ?)?(?:\d{1,2}세|[남여][,/)]|\d{2,4}년생)|` +
			` 외 \d|(?:의 | )(?:계정|계좌|번호|연락처|부부|댁|앞 )`},
		cue{slight, copula + `|(?:이?랑|[아야가이])` + wordEnd},
		cue{against, ` ?(?:아파트|빌딩|매장|지점|세트|제품|상품|브랜드|기념관|주식회사|\(주\)|콘서트|앨범|팬미팅|굿즈|에디션|포토카드)| \d{1,4}-\d{1,3}\b`},
		cue{0, particles + wordEnd},
	)
	rank      = compile(anyOf(koreanRanks) + `$`)
	rankAfter = compile(` ?` + anyOf(koreanRanks) + `(?:님|` + nounEnd + `)| ?씨` + nounEnd + `| ?모 ?씨`)
)

// koreanName returns the end of a name in Hangul that starts at the cursor, or 0. It tries each way to cut the word.
func (c *cursor) koreanName() int {
	const longest = 5
	word := c.text.S[c.start:c.hangulEnd(c.start, longest)]
	best, end := threshold-1, 0
	lead, read := 0, false
	for length := min(len(word), 4*syllable); length > syllable; length -= syllable {
		form := koreanForm(word[:length])
		if form == never {
			continue
		}
		after, ok := c.after(koreanAfter, c.start+length)
		if !ok {
			continue
		}
		if !read {
			lead, read = c.lead(koreanBefore), true
		}
		// 변경은 is a noun and its particle, unless another particle or a title follows.
		stem, isTopic := strings.CutSuffix(word, "은")
		if isTopic && length == len(word) && is(stem, common) && after < good && lead < strong {
			continue
		}
		if points := form + lead + after; points > best {
			best, end = points, c.start+length
		}
	}
	if end = max(end, c.foreignName()); end > 0 {
		return end
	}
	return c.familyName()
}

// koreanForm returns the points of a whole name or a given name for its syllables.
func koreanForm(name string) int {
	if is(name, common) && !is(name, given) || len(name) == 3*syllable && rank.matches(name[syllable:]) {
		return never
	}
	if len(name) == 2*syllable {
		return shortForm(name)
	}
	if strings.Contains(doubleFamilies, name[:2*syllable]) {
		if len(name) == 3*syllable {
			return max(fair, wholeForm(name))
		}
		return good + givenPoints(name[2*syllable:])
	}
	if len(name) == 3*syllable {
		return wholeForm(name)
	}
	// A given name of three syllables, or both parents' family names.
	if familyPoints(name[:syllable]) >= fair && !is(name[:2*syllable], common) && is(name[2*syllable:], given) {
		return fair
	}
	return never
}

// wholeForm is for three syllables, which nearly all Korean names have.
func wholeForm(name string) int {
	points, own := familyPoints(name[:syllable]), name[syllable:]
	if points == never {
		return never
	}
	points += givenPoints(own)
	last := name[2*syllable:]
	switch noun := is(name[:2*syllable], common); {
	case is(own, given):
		if is(own, common) && (noun || points <= threshold) || noun && strings.Contains(wordEndings, last) {
			points -= slight
		}
	case noun && strings.Contains(wordEndings, last):
		points -= good
	case last == "이" && shortForm(name[:2*syllable]) == strong:
		points -= fair // 하준이 is 하준
	case last == "하" || last == "세":
		points -= fair
	case noun || is(own, common) || strings.Contains(verbEndings, last):
		points -= slight
	}
	return points
}

// shortForm is for a given name alone, or a family name and one syllable.
func shortForm(name string) int {
	switch own := givenPoints(name); {
	case is(name, common):
		return slight
	case own == strong:
		return strong
	case familyPoints(name[:syllable]) == good && strings.Contains(usualSecond+"별봄산", name[syllable:]):
		return strong
	case own == good:
		return slight
	case familyPoints(name[:syllable]) > 0 && strings.Contains(usualSecond+"별봄산", name[syllable:]):
		return familyPoints(name[:syllable]) - slight
	case own == fair:
		return 0
	}
	return never
}

func familyPoints(s string) int {
	switch {
	case strings.Contains(plainFamilies, s):
		return good
	case strings.Contains(frequentFamilies, s):
		return fair
	case strings.Contains(rareFamilies, s):
		return slight
	}
	return never
}

// givenPoints scores two syllables as a given name.
func givenPoints(name string) int {
	if is(name, given) {
		return strong
	}
	points := slight
	for i, usual := range []string{usualFirst, usualSecond} {
		switch s := name[i*syllable:][:syllable]; {
		case strings.Contains(usual, s):
			points++
		case !strings.Contains(usualFirst+usualSecond+otherSounds, s):
			points -= good
		}
	}
	return points
}

// familyName returns the end of a family name that stands apart from its given name, or alone before a rank.
func (c *cursor) familyName() int {
	end := c.start + syllable
	name := c.text.S[c.start:end]
	points := familyPoints(name)
	if points == never {
		return 0
	}
	if c.is(end, ' ') && c.hangulEnd(end+1, 2) == end+1+2*syllable {
		own := c.text.S[end+1:][:2*syllable]
		after, ok := c.after(koreanAfter, end+1+len(own))
		if ok && is(own, given) && !is(own, common) && (points == good || after+c.before(koreanBefore) >= good) {
			return end + 1 + len(own)
		}
	}
	// These are also words, such as "this", "one" and "former".
	isWord := strings.Contains("이한전고구나안하우", name)
	if points >= fair && !isWord && c.has(rankAfter, end) && !is(c.text.S[c.start:c.hangulEnd(c.start, 2)], common) {
		return end
	}
	if c.hangulEnd(end, 1) == end && c.fieldPoints() == certain {
		return end
	}
	return 0
}

// foreignName returns the end of a foreign name in Hangul: a known one, and up to two more words.
func (c *cursor) foreignName() int {
	const longest = 8
	end := c.hangulEnd(c.start, longest)
	first := c.start
	for i := end; i > c.start && first == c.start; i -= syllable {
		if is(c.text.S[c.start:i], foreign) {
			first = i
		}
	}
	if first == c.start {
		return 0
	}
	lead := c.lead(koreanBefore)
	// alone is the answer if no further word turns out to belong to the name.
	alone := 0
	if after, ok := c.after(koreanAfter, first); ok && after >= good {
		return first
	} else if ok && lead+after >= good {
		alone = first
	}
	for words := 0; first == end && words < 2 && c.is(end, ' '); words++ {
		start := end + 1
		end = c.hangulEnd(start, longest)
		if after, _ := c.after(koreanAfter, end); after >= good && end > start && !is(c.text.S[start:end], common) {
			return end
		}
		for i := start + syllable; i <= end && !is(c.text.S[start:i], common); i += syllable {
			after, ok := c.after(koreanAfter, i)
			known := is(c.text.S[start:i], foreign) || familyPoints(c.text.S[start:i]) >= fair && i == start+syllable
			if ok && (after >= good || words == 0 && (known || lead >= good)) {
				return i
			}
		}
		first = end
	}
	return alone
}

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

const (
	wordEnd = `(?:[^가-힣]|$)`
	// particles are what may follow a noun within its word.
	particles = `(?:[은는이가을를의도만과와요께꺼]|밖에|말고|이?랑|이?나|하고|으?로|에서|에게|한테|부터|까지|보다|처럼|께서|이[며고]|이?라는|이?란|[이으]?로서){0,3}`
	copula    = `(?:이?거든|이?라구|이?라서|이?니까|이죠|이면|이지만|인디|[이예에]용|이네요|이래요|` +
		`입니|인데|인가|인지|이에요|이예요|예요|에요|이?라고|이구요|이고요|이었|였|이세요|이신|이십|이야|이고|임` + wordEnd + `)`
	nounEnd   = `(?:` + copula + `|(?:분|들|네)?` + particles + wordEnd + `)`
	separator = `(?:[ *"']{0,3}[:=>)\]|/-][ *"'\n]{0,4}| {0,2}[("']| {1,3}|\t)`
)

// koreanWares are firms, places and things for sale that are named after people.
const koreanWares = `아파트 빌딩 매장 지점 세트 제품 상품 브랜드 기념관 주식회사 콘서트 앨범 팬미팅 굿즈 에디션 포토카드 영화 드라마 노래 소설 신간
	전집 뮤지컬 유니폼 광장 공원 동상 대교 문학관 미술관 거리 생가 헤어 스튜디오 미용실 뷰티 과자점 베이커리 다방 식당 치킨 피자 김밥 김치 국밥
	순대 족발 보쌈 갈비 냉면 만두 찌개 도시락 밀키트 한복 침대 다리미 청소기 화장품 쿠션 어학원 안과 치과 내과 의원`

var (
	koreanBefore = newCues(
		cue{against, things + ` ?(?:명|이름)[은는이]?` + separator + `$`},
		cue{certain, `(?:` + personLabel + `|이름) ?[:=] ?["']?$|(?:제|내|저의) ?(?:이름|성함)[은이]` + separator + `?$`},
		cue{good, `명의 $`},
		cue{strong, `(?:` + personLabel + `|이름|명의)[은는이가을를]?` + separator + `?$|` + roleLabel + ` ?: ?$`},
		cue{good, `(?:^|[^가-힣]|담당|법정|큰|작은|친)` +
			anyOf(koreanRoles+" "+koreanRelations+" "+koreanRanks+" "+koreanTitles) +
			`(?:님|분)?(?:[은는인]|이신)?,?` + separator + `$`},
		cue{fair, anyOf(koreanRoles) + `(?:(?:[이가을를]|으?로) |[은는])?$|(?:각인|서명|사인|대표이사|명단)[은는]?:? $`},
		cue{fair, `(?:^|[^가-힣])(?:저는|저|나는|전|안녕하세요[,.!]?|우리|저희|[가-힣]{1,6}(?:팀|부서)|\d반|학년|故|고) $|` +
			`(?:안녕하세요|저는)$`},
		cue{slight, `(?:님|씨)(?:[,과와]|하고|이?랑) $|\n[- ]{0,3}$|(?:[가-힣]던|사는|드린|[가-힣]{2}한|(?:^|\s)네,?) $`},
	)
	// Any but a plain name has to be followed by one of these, of which the last is any end of a word.
	koreanAfter = newCues(
		cue{strong, ` ?(?:님|씨|고객님|회원님)` + nounEnd + `| (?:드림|올림|배상|귀하)` + wordEnd},
		cue{good, ` ?` + anyOf(koreanRanks+" "+koreanTitles) + `(?:님|` + nounEnd + `)|` +
			` [군양]` + nounEnd + `|(?:이|의)? ?(?:명의|이름|본인|앞으로)|이?라는 (?:분|사람|이름|직원)|이?라고 (?:합니|해요|하는)`},
		cue{good, `[ ,(/]{1,3}01\d[ .-]?\d{3}`},
		cue{fair, `이?(?:에게|한테|께)|이(?:가|는|를|도|랑|의|와|네)` + wordEnd + `| ?\((?:만 ?)?(?:\d{1,2}세|[남여][,/)]|\d{2,4}년생)|` +
			` 외 \d|(?:의 | )(?:계정|계좌|번호|연락처|부부|댁|앞 )|이? ?(?:맘|엄마|아빠)` + nounEnd},
		cue{against, `(?:의 | )[가-힣]{0,4}` + anyOf(koreanWares) + nounEnd},
		cue{slight, `으?로 ?(?:가입|예약|입금|주문|등록|개명|접수)| (?:맞습|맞아|맞나|맞으)|[,/] ?[김이박최정][가-힣]{2}[,/ ]`},
		cue{slight, copula + `|(?:이?랑|[아야가이])` + wordEnd},
		cue{against, ` ?\(주\)| \d{1,4}-\d{1,3}\b|[이가]? (?:나오는|나온|광고|출연|주연|부른)`},
		cue{0, `(?:고|네?` + particles + `)` + wordEnd},
	)
	// nobody has the form of a name: a number of people or things, or one who is addressed in prayer.
	nobody          = compile(`(?:한|두|세|네)(?:명|분|개|번|장)(?:당|씩|만)|(?:하나|하느|예수|부처)님`)
	spacedSyllables = compile(` [가-힣] [가-힣]`)
	rank            = compile(anyOf(koreanRanks) + `$`)
	rankAfter       = compile(` ?` + anyOf(koreanRanks) + `(?:님|` + nounEnd + `)| ?씨` + nounEnd + `| ?모 ?씨`)
)

// koreanName returns the end of a name in Hangul that starts at the cursor, or 0. It tries each way to cut the word.
func (c *cursor) koreanName() int {
	const longest = 5
	word := c.text.S[c.start:c.hangulEnd(c.start, longest)]
	if c.isCounter() || nobody.matches(word) {
		return 0
	}
	best, end := threshold-1, 0
	lead, read := 0, false
	for length := min(len(word), 4*syllable); length > syllable; length -= syllable {
		form := koreanForm(word[:length])
		if form == never {
			continue
		}
		after, ok := c.after(koreanAfter, c.start+length)
		if !ok {
			if !isPlainName(word[:length]) {
				continue
			}
			after = -slight // People glue more to a name than any list of endings has.
		}
		if !read {
			lead, read = c.lead(koreanBefore), true
		}
		// 변경은 is a noun and its particle, unless another particle or a title follows.
		if length == len(word) && isNounWithParticle(word) && after < good && lead < strong {
			continue
		}
		if is(word[:length], brand) && lead+after < good {
			continue
		}
		// "이름 수정" asks for a change, and gives no name.
		if is(word[:length], common) && after <= 0 && lead < certain {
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

// isPlainName reports whether a word is a family name and a known given name, and holds no other word.
func isPlainName(word string) bool {
	own := word[syllable:]
	return len(own) == 2*syllable && is(own, given) && !is(own, common) && !is(word[:2*syllable], common)
}

func isNounWithParticle(word string) bool {
	last := len(word) - syllable
	return strings.ContainsAny(word[last:], "은이가도만의로을랑과와나") && is(word[:last], common)
}

// isCounter reports whether the word at the cursor counts the number before it, as in 2인분.
func (c *cursor) isCounter() bool {
	return c.start > 0 && isDigit(rune(c.text.S[c.start-1])) && strings.ContainsRune("인명원주차호", c.first)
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
	if last := c.spelledOut(end); last > 0 {
		return last
	}
	// These are also words, such as "this", "one" and "former".
	isWord := strings.ContainsAny(name, "이한전고구나안하우")
	if points >= fair && !isWord && c.has(rankAfter, end) && !is(c.text.S[c.start:c.hangulEnd(c.start, 2)], common) {
		return end
	}
	if c.hangulEnd(end, 1) == end && c.fieldPoints() == certain {
		return end
	}
	return 0
}

// spelledOut returns the end of a given name with a space before each syllable, as in 김 민 수, or 0.
func (c *cursor) spelledOut(i int) int {
	end, _ := c.match(spacedSyllables, i)
	if end < 0 {
		return 0
	}
	own := strings.ReplaceAll(c.text.S[i:end], " ", "")
	after, ok := c.after(koreanAfter, end)
	if ok && is(own, given) && (!is(own, common) || after > 0) {
		return end
	}
	end = i + len(" ") + syllable
	if after, _ = c.after(koreanAfter, end); after == strong && strings.Contains(usualSecond, own[:syllable]) {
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
		rest := c.text.S[start:end]
		isWhole := rest != "" && !is(rest, common) && !strings.HasSuffix(rest, "라는")
		if after, _ := c.after(koreanAfter, end); after >= good && isWhole {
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

package names

import (
	"strings"
	"unicode/utf8"
)

const (
	roadName  = `(?:[가-힣]|\d(?:[.·]?\d{1,2})?(?:[가-힣]{2}|대))[가-힣A-Z\d·.]{0,13}`
	lotNumber = `\d{1,5}(?:-\d{1,4})?(?: ?번지(?: ?\d{1,3}호)?)?`
	block     = `(?:제? ?\d{1,4}|[A-Za-z]|[가나다라마바사]|에이|비|씨|디) ?동`
	door      = `(?:제? ?(?:지하 ?|[Bb]-?)?\d{1,5}(?:-\d{1,4})? ?호|(?:지하 ?|[Bb])?\d{1,3}(?: ?층|F\b)|반지하|지층|옥탑)`
	gap       = `(?:,? {0,2}|,?\n)`
	nameChars = `[가-힣A-Za-z\d]`
	buildings = `아파트 APT apt 빌라 빌딩 빌리지 빌 타워 타운 오피스텔 맨션 맨숀 연립 주택 하우스 마을 단지 센터 프라자 플라자 상가 스퀘어 팰리스 캐슬 파크 시티
		하이츠 자이 래미안 푸르지오 힐스테이트 편한세상 더샵 위브 스위첸 센트럴 리버뷰 주공 레지던스 고시원 원룸 기숙사
		호텔 병원 회관 학교 펜션 밸리 베르디움 데시앙 어울림 아너힐즈`
)

var (
	province = compile(`(?:서울|부산|대구|인천|광주|대전|울산|세종)(?:특별자치시|특별시|광역시|시)?|` +
		`(?:경기|강원|충청[남북]|충[남북]|전라[남북]|전[남북]|경상[남북]|경[남북]|제주)(?:특별자치도|도|시)?|[중동서남북]구`)
	township = compile(`[가-힣]{1,5}\d?(?:읍|면|동|리) `)
	// A road has a building's number, and a neighbourhood a lot's.
	roadOrLot = compile(
		roadName+`(?:로|길) ?\d{1,4} ?(?:번|[가-힣]|번안)?길,? ?(?:지하 ?)?`+lotNumber,
		roadName+`(?:로|길|거리) ?(?:지하 ?)?`+lotNumber+`(?:가 `+lotNumber+`)?`,
		`[가-힣]{1,6}(?:\d{0,2}(?:동|리)(?: ?\d가)?|\d가) ?(?:산 ?)?`+lotNumber,
	)
	// quantity follows a number that is not a building's.
	quantity = compile(`[\d%~:/A-Za-z]|[.,-]\d|[개명원일월년시분초번회건장권병대배차주달살세인점위등곳만천백억호층동가단급평칸박종편통줄프퍼]|` +
		`미터|킬로|그램|달러|포인트|마리|세트|자리|사이즈|학년| (?:개|명|원|퍼센트|정도|이상)` + particles + wordEnd)
	numberWord = compile(`호|번`)
	// notQuantity is a particle that begins like a counter.
	notQuantity = compile(`인데|인가요|인지|가 |번지`)
	units       = compile(gap + `(?:` + block + `(?:(?: ?` + door + `){1,2}|` +
		` ?\d{3,4}\b)?|` + door + `(?: ?` + door + `)?|` +
		`[1-9]\d{2,3}-\d{3,4}호?)`)
	blockDoor    = compile(block + ` ?` + door + `(?: ?` + door + `)?`)
	notUnit      = compile(`선|기|점|차|안|-?\d`)
	remark       = compile(` ?\([가-힣\d]{1,8}[동가리](?:, ?[^()\n]{1,30})?\)`)
	buildingWord = compile(nameChars + `{0,12}` + anyOf(buildings) + `(?:\d{1,2}(?:차|단지))?`)
	anyWord      = compile(nameChars + `{1,20}`)
	partGaps     = compile(`,?[ \n]`)
	wordGap      = compile(`,? `)
	// inflected ends with a particle or a verb's ending, and so is no part of a building's name.
	inflected = compile(`.{0,20}(?:[은는을를에요다고데서로의며면]|까지|부터|인|[^자파]이|[^상]가)$|` +
		`(?:저희|우리|집|주소|여기|거기|지금|현재|오늘|내일|어제|그냥|혹시|제|옆|앞|근처|말고|및|배송지|같은|이|그|저)$`)
	located = compile(`(?:에|에서|으?로|까지|인데|입니다|이에요|예요| 앞| 근처| 건물| 맞은편)`)

	koreanAddressCue = compile(`(?:주소|주소지|배송지|거주지|소재지|수거지|도착지|출발지|목적지|위치|장소|집)[은는이가을를]?` + separator + `$`)
	// instrumental is a noun with the particle 로, or an adverb, and not a road.
	instrumental = compile(`[가-힣]{0,12}(?:으로|(?:[그이저제맘음는은던한된신최반상]|순서|예정|말씀|안내|요청|원래|규정|사실|계획|약속)대로|거리)$|` +
		`(?:바|새|따|서|주|별|절대|경|통|진|근|선|도|회|가|세)로$|` +
		`[가-힣]{0,8}(?:카드|계좌|추가|별도|번호|전화|문자|메일|택배|무료|유료|실제|실수|임시|임의|이유|문제|정도|사이즈|모델|코드|버전|` +
		`포인트|세트|단위|용도|주소|할부|이체|결제|페이|스코어|점수|비율|날짜|차이|순서|예)로$`)
	// notNeighbourhood ends like one.
	notNeighbourhood = compile(`[가-힣]{0,6}(?:자동|이동|작동|연동|활동|변동|운동|행동|진동|공동|아동|냉동|노동|` +
		`처리|관리|수리|정리|자리|거리|배터리|고리|서리|요리|유리|소리|우리|미리|빨리|머리|다리|마리|금리|토리|러리|로리)$`)
)

// The alternatives of roadOrLot.
const (
	sideRoad = iota
	road
	lot
)

// koreanAddress returns the end of an address that starts at the cursor, or 0.
func (c *cursor) koreanAddress() int {
	// Most words are far from any number, and need no closer look.
	const farthestNumber = 96
	ahead := c.text.S[c.start:min(len(c.text.S), c.start+farthestNumber)]
	if hasDigit(ahead) {
		return c.addressWithNumber()
	}
	if len(ahead) < farthestNumber && !c.text.Final && c.addressWithNumber() > 0 {
		c.open = true
	}
	return 0
}

func (c *cursor) addressWithNumber() int {
	i, regions := c.regions(c.start)
	if end := c.numbered(i, regions); end > 0 {
		return end
	}
	// A township counts only after a region, or before a plain address: many a verb ends like one.
	for range 2 {
		next := c.skip(township, i)
		name := strings.TrimSpace(c.text.S[i:next])
		if name == "" || regions == 0 && (inflected.matches(name) || notNeighbourhood.matches(name)) {
			break
		}
		i = next
		if regions > 0 {
			regions++
		}
		if end := c.numbered(i, regions); end > 0 {
			return end
		}
	}
	return c.flat(i, regions > 0)
}

// regions returns the position after the provinces, cities and districts at a position, and their count.
func (c *cursor) regions(i int) (next, count int) {
	const most = 4
	for ; count < most; count++ {
		end := c.regionEnd(i)
		if end == i {
			break
		}
		i = c.skip(wordGap, end)
	}
	return i, count
}

func (c *cursor) regionEnd(i int) int {
	const longest = 5
	wordEnd := c.hangulEnd(i, longest)
	for end := wordEnd; end > i+syllable; end -= syllable {
		last := c.text.S[end-syllable : end]
		if strings.ContainsAny(last, "시군구") && is(c.text.S[i:end-syllable], district) {
			return end
		}
	}
	if is(c.text.S[i:wordEnd], district) && c.is(wordEnd, ' ') {
		return wordEnd
	}
	// Glued to the next word, a short name may as well be the start of a road's.
	if end := c.skip(province, i); end-i > 2*syllable || end > i && c.mayFollowProvince(end) {
		return end
	}
	return i
}

// mayFollowProvince reports whether the word ends at a position, or goes on with a district.
func (c *cursor) mayFollowProvince(i int) bool {
	rest := c.text.S[i:c.hangulEnd(i, 3)]
	return rest == "" || len(rest) == 3*syllable && strings.HasSuffix(rest, "구") && is(rest[:2*syllable], district)
}

// numbered returns the end of a road or a lot with its number and what follows that, or 0.
func (c *cursor) numbered(i, regions int) int {
	end, form := c.match(roadOrLot, i)
	if end < 0 {
		return 0
	}
	text := c.text.S[i:end]
	hasLot := strings.Contains(text, "번지")
	if regions >= 2 {
		end = c.skip(numberWord, end)
	}
	if !hasLot && c.has(quantity, end) && !c.has(notQuantity, end) {
		return 0
	}
	name := strings.TrimSuffix(strings.TrimRight(text, "0123456789- 번지"), " 산")
	whole := c.details(end)
	signs := regions
	if hasLot || form == sideRoad {
		signs += 2
	}
	for _, sign := range []bool{
		whole > end, strings.Contains(text, "-"), c.preceding(koreanAddressCue) >= 0,
		form == road && isPlainRoad(name), c.has(located, end), form == lot && strings.HasSuffix(name, "동"),
	} {
		if sign {
			signs++
		}
	}
	if regions < 2 && (form == road && instrumental.matches(name) || form == lot && notNeighbourhood.matches(name)) {
		if regions == 0 && !hasLot {
			return 0
		}
		signs--
	}
	if signs < 2 && (form != road || signs == 0 || len(name) < 3*syllable || strings.Contains(text, "-")) {
		return 0
	}
	return whole
}

// isPlainRoad reports whether a word can only be a road. After a consonant other than ㄹ the particle is 으로.
func isPlainRoad(name string) bool {
	stem, ok := strings.CutSuffix(name, "로")
	last, _ := utf8.DecodeLastRuneInString(stem)
	const finals, rieul = 28, 8
	final := (last - '가') % finals
	return !ok || !isHangul(last) || last == '대' || final != 0 && final != rieul
}

// details returns the end of the building, the units and the remark that follow a number.
func (c *cursor) details(end int) int {
	end = c.skip(remark, end)
	i := end
	for words := 0; ; words++ {
		if next := c.unitsEnd(i); next > i {
			return c.skip(remark, next)
		}
		start := c.skip(partGaps, i)
		next := c.skip(anyWord, start)
		if words == 4 || start == i || next == start {
			return end
		}
		if named := c.skip(buildingWord, start); named > start && c.has(wordEnds, named) {
			end = named
			if last := c.unitsEnd(named); last > named {
				return c.skip(remark, last)
			}
		}
		if end != next && inflected.matches(c.text.S[start:next]) {
			return end
		}
		i = next
	}
}

var (
	wordEnds     = compile(`(?:에서?)?` + nounEnd)
	endsWithDoor = compile(`(?s).{0,40}호$| \d{3}-\d{3,4}$`)
)

func (c *cursor) unitsEnd(i int) int {
	if end := c.skip(units, i); end > i && !c.has(notUnit, end) {
		return end
	}
	return i
}

// flat returns the end of an address that has no road or lot: a block and a door, or a building and a door.
func (c *cursor) flat(i int, inRegion bool) int {
	if end := c.skip(blockDoor, i); end > i {
		return end
	}
	named := false
	for words := range 4 {
		if end := c.skip(buildingWord, i); end > i && c.has(blockDoor, end) {
			return c.skip(blockDoor, end)
		}
		end := c.skip(anyWord, i)
		if end == i || !c.is(end, ' ') {
			return 0
		}
		text := c.text.S[i:end]
		isBuilding := c.has(buildingWord, i)
		if !isBuilding && (inflected.matches(text) || !named && is(text, common)) {
			return 0
		}
		named = named || isBuilding
		i = end + 1
		if last := c.skip(blockDoor, i); last > i && (named || inRegion || words == 0) {
			return last
		}
		// "아파트 3층" is nobody's address.
		isProper := words > 0 || len(text) > 3*syllable
		if last := c.unitsEnd(end); named && isProper && endsWithDoor.matches(c.text.S[end:last]) {
			return last
		}
	}
	return 0
}

package names

import (
	"strings"
	"unicode"

	"github.com/sluice/sluice/guard/internal/scan"
)

// The words for people. A role is the part that one has in a transaction.
const (
	englishRoles = `customer client passenger guest patient recipient sender receiver payee payer beneficiary tenant
		landlord employee applicant student member owner holder cardholder card_holder account_holder policyholder
		buyer seller driver courier agent rep representative technician engineer contact author assignee requester
		reporter attendee participant traveler traveller guardian subscriber insured claimant signatory visitor
		addressee consignee nominee occupant resident candidate borrower dependent witness person cust pax
		emp caller donor payor renter lessee lessor guarantor executor`
	englishRelations = `wife husband spouse partner son daughter child kid baby mother father mom mum dad parent
		brother sister sibling aunt uncle cousin niece nephew grandmother grandfather grandma grandpa grandson
		granddaughter stepson stepdaughter friend girlfriend boyfriend fiance fiancee roommate flatmate neighbor
		neighbour colleague coworker boss manager supervisor assistant accountant lawyer doctor nurse teacher coach
		advisor adviser instructor trainer stylist plumber carer caregiver nanny in-law twin
		housemate toddler ex granny gran nan auntie stepmother stepfather godson goddaughter tutor therapist dentist
		pharmacist solicitor attorney realtor secretary teammate classmate cleaner electrician mechanic installer`
	koreanRoles = `주문자 예약자 수령인 수령자 수취인 수신인 수신자 발신인 발신자 발송인 송금인 입금자 예금주 명의자 가입자 계약자 신청자 신청인
		구매자 판매자 작성자 담당자 대표자 보호자 대리인 임차인 임대인 세입자 집주인 소유자 소유주 세대주 탑승자 탑승객 동승자 동반자 투숙객 운전자
		참석자 참가자 방문자 수강생 환자 피보험자 수익자 보증인 민원인 신고자 신고인 추천인 지원자 인수자 결제자 책임자 양수인 양도인 상속인 위임인
		고객 회원 학생 직원 상담사 상담원 승객 입주자 입주민 거주자 이용자 사용자 접수자 요청자 승인자 당첨자 후원자 응시자 수검자
		받는_분 받는_사람 받는_이 받으실_분 보내는_분 보내는_사람 보내는_이 보낸_사람 보낸_분`
	koreanRelations = `남편 아내 와이프 배우자 신랑 신부 아들 딸 딸아이 아이 자녀 첫째 둘째 셋째 막내 엄마 아빠 어머니 아버지 어머님 아버님 모친 부친
		시어머니 시아버지 장모 장인 장인어른 할머니 할아버지 동생 남동생 여동생 형 누나 언니 오빠 조카 손자 손녀 손주 사위 며느리 이모 고모 삼촌 사촌
		친구 남자친구 여자친구 지인 동료 선배 후배 룸메이트 일행 본인 담임 담당 애기 아기 큰애 작은애 아들내미 딸내미 집사람 처형 처제 처남
		형수 매형 형부 시누이 남친 여친 고인 상주 강사`
	// A rank is also used after a family name alone.
	koreanRanks = `사원 주임 대리 과장 차장 부장 팀장 실장 이사 상무 전무 사장 부사장 회장 대표 원장 소장 점장 지점장 본부장 센터장 국장 계장 반장
		선생 교수 박사 변호사 여사 기사`
	koreanTitles = `고객 회원 환자 학생 어린이 어르신 할머니 할아버지 어머니 어머님 아버님 보호자 매니저 코치 강사 감독 간호사 약사 의사 세무사 회계사
		법무사 노무사 설계사 중개사 상담사 상담원 주무관 연구원 선임 책임 수석 프로 작가 기자 디자이너 트레이너 엔지니어 목사 권사 집사 쌤 담당자
		직원 인턴 라이더 가이드 산모 선수 셰프 조교 교사 원생 아동 기장 승무원 사무장 팀원 파트장 관장 사범 원어민
		요양보호사 치료사 관리사 검침원 플래너`
)

var (
	// personLabel names a person for sure. "name" alone is as often a product's.
	personLabel = `(?:(?i:(?:first|last|full|given|family|middle|maiden|legal|sur|fore|real|billing|shipping|[fl]|` +
		anyOf(englishRoles+" "+englishRelations) + `(?:'s)?) ?(?:names?|nm))|성명|성함|실명|본명|` +
		anyOf(koreanRoles+" "+koreanRelations) + `(?:명| ?이름))`
	roleLabel = `(?:(?i:` + anyOf(englishRoles+" "+englishRelations) + `s?|attn|attention|` +
		`(?:bill|ship|sold|assigned) to|(?:signed|created|ordered|approved|requested|received) by)|` +
		anyOf(koreanRoles+" "+koreanRelations) + `)`
	things = anyOf(`product item company business brand file host domain app plan project model store shop network
		device bank hotel street city pet dog cat tool goods merchant vendor carrier country title
		상품 제품 품목 모델 회사 업체 상호 매장 가게 브랜드 메뉴 파일 건물 은행 강아지 고양이`)
	vagueLabel = `(?i:(?:display |user )?names?|users?|from|to|cc|명단)`

	fieldLabels = newCues(
		cue{certain, `(?:[\pL ]{1,24} )?` + personLabel + `$`},
		cue{strong, `(?:[\pL ]{1,24} )?` + roleLabel + `$`},
		cue{good, `(?:이름|first|last)$`},
		cue{fair, vagueLabel + `$`},
	)
	peopleLabel  = compile(`(?:[\pL ]{1,24} )?(?:` + roleLabel + `|users?|people|profile|billing|shipping)$`)
	thingLabel   = compile(`(?:[\pL ]{1,24} )?` + things + `(?:s| ?(?:name|nm|명|이름))?$`)
	addressLabel = compile(`(?:(?:street|home|mailing|postal|billing|shipping|delivery|customer|road|full) ?)?` +
		`(?:address|addr|street)(?: ?line)?$|(?:(?:recipient|receiver|ship|delivery) ?)addr(?:ess)?$|` +
		`(?:(?:배송|배송지|상세|도로명|지번|자택|집) ?)?주소$|배송지$|주소지$|거주지$`)
)

// IsLabel reports whether a key or a header says that its values are names or addresses.
func IsLabel(label string) bool {
	label = plainLabel(label)
	return fieldLabels.all.matches(label) || addressLabel.matches(label)
}

// plainLabel turns a key such as billing_name or addressLine1 into words in lower case.
func plainLabel(key string) string {
	if len(key) > reach {
		return ""
	}
	var b strings.Builder
	var last rune
	for _, r := range key {
		if unicode.IsUpper(r) && unicode.IsLower(last) || !unicode.IsLetter(r) {
			b.WriteByte(' ')
		}
		if unicode.IsLetter(r) {
			b.WriteRune(unicode.ToLower(r))
		}
		last = r
	}
	return strings.Join(strings.Fields(b.String()), " ")
}

// field returns the JSON value or the cell that starts at the cursor, if one does.
func (c *cursor) field() (f scan.Field, ok bool) {
	if c.text.Layout == nil {
		return f, false
	}
	f, open := c.text.Layout.Field(c.text, c.start)
	c.open = c.open || open
	const longestOpening = 4
	starts := f.Start <= c.start && c.start-f.Start <= longestOpening &&
		strings.Trim(c.text.S[f.Start:c.start], ` "'*`) == ""
	return f, starts && f.Label != ""
}

// lead returns the points for what stands before a name: the label of its field, or else a cue.
func (c *cursor) lead(cs cues) int {
	if points := c.fieldPoints(); points != 0 {
		return points
	}
	return c.before(cs)
}

// fieldPoints returns what the label of the field that starts at the cursor says for a name.
func (c *cursor) fieldPoints() int {
	f, ok := c.field()
	if !ok {
		return 0
	}
	label := cursor{text: scan.Text{S: plainLabel(f.Label), Final: true}}
	points, _ := label.after(fieldLabels, 0)
	part := points == fair || points == good
	switch outer := plainLabel(f.Outer); {
	case part && (peopleLabel.matches(outer) || outer == "name"):
		return certain
	case part && thingLabel.matches(outer), points == 0 && thingLabel.matches(label.text.S):
		return against
	}
	return points
}

// streetLike has a word and a number apart, unlike an address in a network or in memory.
var streetLike = compile(`[^@=]{0,80}(?:\pL{2}[.,]? #?\d|\d[A-Za-z]?,? \pL{2}|\d[동호층])[^@=]*$`)

// addressField returns the end of a field that is labelled as an address, whatever its grammar.
func (c *cursor) addressField() int {
	f, ok := c.field()
	if !ok || !addressLabel.matches(plainLabel(f.Label)) {
		return 0
	}
	stops := f.Stops + "\n\t"
	if strings.HasSuffix(c.text.S[:c.start], `"`) {
		stops = "\"\n"
	}
	const longest = 200
	for i := c.start; i < c.start+longest; {
		r, width := c.at(i)
		if width == 0 || strings.ContainsRune(stops, r) || r == '│' || r == ' ' && c.is(i+1, ' ') {
			value := strings.TrimRight(c.text.S[c.start:i], " ")
			if !streetLike.matches(value) {
				return 0
			}
			return c.start + len(value)
		}
		i += width
	}
	return 0
}

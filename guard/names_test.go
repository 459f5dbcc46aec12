package guard_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/guard"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func isKorean(s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool { return unicode.Is(unicode.Hangul, r) })
}

func TestNamesAndAddressesAreMaskedExactly(t *testing.T) {
	t.Parallel()
	g := newGuard(t, onlyNames, masking)
	const person, address = "<PERSON>", "<STREET_ADDRESS>"
	for draft, want := range map[string]string{
		"Ask Mr. Oyelaran about Ana de la Cruz's order":   "Ask Mr. " + person + " about " + person + "'s order",
		"hi its ned hartigan and i lost my key":           "hi its " + person + " and i lost my key",
		"Regards,\r\nZuvi":                                "Regards,\r\n" + person,
		"Name: **Ｊａｎｅ Ｄｏｅ**":                              "Name: **" + person + "**",
		"남궁민수님과 아들 하준이가 와요":                               person + "님과 아들 " + person + "이가 와요",
		norm.NFD.String("김민준") + "입니다":                    person + "입니다",
		"박 과장님께 전해 주세요":                                   person + " 과장님께 전해 주세요",
		`{"lastName": "Stone", "수령인": "\uae40\uc194"}`:    `{"lastName": "` + person + `", "수령인": "` + person + `"}`,
		"sku,guest\nA1,Zuvi\n\nA2,Zuvi":                   "sku,guest\nA1," + person + "\n\nA2,Zuvi",
		"Passengers:\n- Zuvi\n- Keeley":                   "Passengers:\n- " + person + "\n- " + person,
		"To 12 Oak St, Apt 3, Salem, OR 97301. Thanks":    "To " + address + ". Thanks",
		"at 9 Linnet Way, Slough SL2 5DT by noon":         "at " + address + " by noon",
		"서울 중구 세종대로 110 한빛빌딩 3층으로 2개요":                    address + "으로 2개요",
		"안녕하세요김도형입니다":                                     "안녕하세요" + person + "입니다",
		"김 민 수 입니다":                                       person + " 입니다",
		"대전 유성구 대학로 99 010-2345-6789":                     address + " 010-2345-6789",
		"P.O. Box 287 Apt. 5, Taos":                       address,
		"Rose Cottage, Church Lane, Ely CB7 4AB":          address,
		"62 Ponsonby Road, Grey Lynn":                     address,
		"저희 집 한양아파트101동202호예요":                            "저희 집 " + address + "예요",
		"id,address\n1,\"Lot 4, Jalan Ampang\"\n2,::1":    "id,address\n1,\"" + address + "\"\n2,::1",
		"```python\nuser = {\"name\": \"Jane Doe\"}\n```": "```python\nuser = {\"name\": \"" + person + "\"}\n```",
	} {
		if got := sluicev1.Text(check(t, g, text(draft)).Parts); got != want {
			t.Errorf("%q became %q, want %q", draft, got, want)
		}
	}
	got := check(t, g, data(`{"customer":{"name":"Zuvi"},"product":{"name":"Oslo Armchair"},"street":"Am Ring 4"}`))
	want := `{"customer":{"name":"` + person + `"},"product":{"name":"Oslo Armchair"},"street":"` + address + `"}`
	if string(got.Parts[0].GetData()) != want {
		t.Errorf("got %s", got.Parts[0].GetData())
	}
}

func TestWhatOnlyLooksLikeANameOrAnAddressPasses(t *testing.T) {
	t.Parallel()
	g := newGuard(t, onlyNames, masking)
	for _, draft := range []string{
		ordinary["english"], ordinary["korean"], "A Ralph Lauren scarf", "Will you mark the bill as paid in May?",
		"I need a 2 TB Hard Drive and 2 new road bikes", "Customer: Hello", "```js\ngreet('Alice')\n```",
		"정수기 기사님이 이미지를 보냈어요", "카드로 30000 결제", "주행거리 12000에 교체", "배터리 3-4시간", "이 과장님은 누구죠",
		"이름 수정 부탁드려요", "주문자 정보랑 달라요", "비빔밥 2인분이랑", "Are Morag Zelnik boots warm?", `{"item": "Billy Oslo"}`,
	} {
		if v := check(t, g, text(draft)); v.Action != guard.Allow {
			t.Errorf("%q became %q", draft, sluicev1.Text(v.Parts))
		}
	}
}

func TestNamesAreFoundOnlyIfAskedFor(t *testing.T) {
	t.Parallel()
	const draft = "Jane Doe, 12 Oak St; 010-2345-6789"
	for want, info := range map[string]*guard.SensitiveInfo{
		"Jane Doe, 12 Oak St; <PHONE_NUMBER>":        detectors,
		"<PERSON>, <STREET_ADDRESS>; <PHONE_NUMBER>": withNames,
		"<PERSON>, 12 Oak St; 010-2345-6789":         {Types: []string{"PERSON"}},
		"Jane Doe, <STREET_ADDRESS>; <PHONE_NUMBER>": {Types: withNames.Types, Allow: []string{"jane doe"}},
	} {
		g := newGuard(t, &guard.Policy{SensitiveInfo: info}, masking)
		if got := sluicev1.Text(check(t, g, text(draft)).Parts); got != want {
			t.Errorf("%+v: got %q, want %q", info, got, want)
		}
	}
}

// The counts are those of `sluice guard eval`, on the messages that the detectors were tuned on.
func TestRecallAndPrecisionOfNames(t *testing.T) {
	t.Parallel()
	g := newGuard(t, onlyNames, masking)
	file, err := os.ReadFile("testdata/names.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	type span struct {
		Start, End int
		Type       string
	}
	spans, recalled, findings, right := map[string]int{}, map[string]int{}, map[string]int{}, map[string]int{}
	for line := range strings.Lines(string(file)) {
		var row struct {
			Text  string
			Spans []span
		}
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			t.Fatal(err)
		}
		var found []span
		for _, f := range check(t, g, text(row.Text)).Findings {
			s := span{len([]rune(row.Text[:f.Start])), len([]rune(row.Text[:f.End])), f.Type}
			found = append(found, s)
			findings[s.Type]++
			if slices.ContainsFunc(row.Spans, func(l span) bool {
				return l.Type == s.Type && l.Start < s.End && s.Start < l.End
			}) {
				right[s.Type]++
			}
		}
		for _, l := range row.Spans {
			spans[l.Type]++
			if slices.ContainsFunc(found, func(s span) bool { return s.Start <= l.Start && l.End <= s.End }) {
				recalled[l.Type]++
			}
		}
	}
	for typ, percent := range map[string]int{"PERSON": 90, "STREET_ADDRESS": 97} {
		if spans[typ] == 0 || 100*recalled[typ] < percent*spans[typ] || 100*right[typ] < percent*findings[typ] {
			t.Errorf("%s: recalled %d of %d, and %d of %d findings are right",
				typ, recalled[typ], spans[typ], right[typ], findings[typ])
		}
	}
}

func TestEagerStreamOfNamesEqualsStrict(t *testing.T) {
	t.Parallel()
	options := masking
	options.Eager = true
	g := newGuard(t, onlyNames, options)
	messages := sentences(t, "names")
	for _, draft := range messages {
		sameAsStrict(t, g, draft, []int{1})
	}
	// Pieces of messages, cut anywhere, meet in ways that no whole one does.
	rapid.Check(t, func(t *rapid.T) {
		var draft strings.Builder
		for _, message := range rapid.SliceOfN(rapid.SampledFrom(messages), 2, 8).Draw(t, "messages") {
			chars := []rune(message)
			start := rapid.IntRange(0, len(chars)).Draw(t, "start")
			draft.WriteString(string(chars[start:rapid.IntRange(start, len(chars)).Draw(t, "end")]))
		}
		strict := sluicev1.Text(check(t, g, text(draft.String())).Parts)
		if got := sluicev1.Text(joined(stream(t, g.Stream(0), chunked(draft.String(), 1)))); got != strict {
			t.Fatalf("streamed %q\nstrict   %q", got, strict)
		}
	})
}

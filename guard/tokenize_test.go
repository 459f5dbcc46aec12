package guard_test

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/guard"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func message(parts ...*sluicev1.Part) *sluicev1.Message { return &sluicev1.Message{Parts: parts} }

// content returns the text and data of parts.
func content(parts []*sluicev1.Part) (all string) {
	for _, part := range parts {
		all += part.GetText() + string(part.GetData())
	}
	return all
}

func tokenizer(t fataler, values *guard.Values) *guard.Guard {
	return newGuard(t, &guard.Policy{
		SensitiveInfo: withNames, Regex: []guard.RegexRule{{ID: "staff", Pattern: `boss@\w{1,9}`, Action: guard.Mask}},
	}, guard.Options{PIIAction: guard.Tokenize}).Tokenizing(values)
}

// conversation returns values of several types.
func conversation(t fataler) *guard.Values {
	values := guard.NewValues()
	check(t, tokenizer(t, values), text("Call 010-2345-6789 or (415) 555-0132, write to kim@example.com. "+
		"My card is 4111 1111 1111 1111, its PIN is 4821. My name is Rosa Delgado. 제 이름은 김민준입니다. "+
		"The server is 192.168.0.1"))
	return values
}

func TestAValueKeepsItsPlaceholder(t *testing.T) {
	t.Parallel()
	values := guard.NewValues()
	g := tokenizer(t, values)
	for _, c := range []struct {
		sent             *sluicev1.Part
		stored, revealed string
	}{
		{text("제 번호는 010-2345-6789입니다"), "제 번호는 <PHONE_NUMBER_1>입니다", "제 번호는 010-2345-6789입니다"},
		{text("01023456789, +82 10 2345 6789"), "<PHONE_NUMBER_1>, <PHONE_NUMBER_1>", "010-2345-6789, 010-2345-6789"},
		{text("０１０－２３４５－６７８９"), "<PHONE_NUMBER_1>", "010-2345-6789"},
		{text("(415) 555-0132"), "<PHONE_NUMBER_2>", "(415) 555-0132"},
		{text("+1 415 555 0132"), "<PHONE_NUMBER_2>", "(415) 555-0132"},
		{text("kim%40example.com"), "<EMAIL_ADDRESS_1>", "kim@example.com"},
		{text("KIM@example.com"), "<EMAIL_ADDRESS_1>", "kim@example.com"},
		{data(`{"card": 4111111111111111}`), `{"card": "<CREDIT_CARD_1>"}`, `{"card": 4111111111111111}`},
		{data(`["card 4111-1111-1111-1111"]`), `["card <CREDIT_CARD_1>"]`, `["card 4111111111111111"]`},
		{data(`{"kim\u0040example.com": 1}`), `{"<EMAIL_ADDRESS_1>": 1}`, `{"kim@example.com": 1}`},
		{
			text(`{"kim@example.com": 1, "lee@example.com": 2}`), `{"<EMAIL_ADDRESS_1>": 1, "<EMAIL_ADDRESS_2>": 2}`,
			`{"kim@example.com": 1, "lee@example.com": 2}`,
		},
		{text("My name is Rosa Delgado."), "My name is <PERSON_1>.", "My name is Rosa Delgado."},
		{text("x ROSA DELGADO x"), "x <PERSON_1> x", "x Rosa Delgado x"},
		{text("Name: <PERSON_1>, phone <PHONE_NUMBER_1>"), "Name: <PERSON_1>, phone <PHONE_NUMBER_1>",
			"Name: Rosa Delgado, phone 010-2345-6789"},
		{text("주소는 서울 중구 세종대로 110 입니다"), "주소는 <STREET_ADDRESS_1> 입니다", "주소는 서울 중구 세종대로 110 입니다"},
		{text("boss@example.com"), "[REDACTED]", "[REDACTED]"},
		{text(privateKey(70)), "[REDACTED]", "[REDACTED]"},
	} {
		stored := check(t, g, c.sent).Parts
		if got := strings.TrimSpace(content(stored)); got != c.stored {
			t.Errorf("%v became %s, want %s", c.sent, got, c.stored)
		}
		if got := strings.TrimSpace(content(values.Reveal(message(stored...)).GetParts())); got != c.revealed {
			t.Errorf("%v is revealed as %s, want %s", c.sent, got, c.revealed)
		}
	}
}

func TestAJudgeReadsNoTokenizedValue(t *testing.T) {
	t.Parallel()
	var read string
	judge := &scriptedJudge{answer: func(_ context.Context, _, user string) (string, error) {
		read = user
		return judgement(true, 0.9, "asthma", "<PHONE_NUMBER_1>"), nil
	}}
	values := guard.NewValues()
	policy := &guard.Policy{SensitiveInfo: detectors, Prompt: []guard.PromptRule{{ID: "health", Instruction: "x"}}}
	g := newGuard(t, policy, guard.Options{PIIAction: guard.Tokenize, Judge: judge}).Tokenizing(values)
	const sent = "I have asthma, call 010-2345-6789"
	stored := check(t, g, text(sent)).Parts
	if strings.Contains(read, "6789") || content(stored) != "I have <OTHER_1>, call <PHONE_NUMBER_1>" {
		t.Errorf("the judge read %q, and left %q", read, content(stored))
	}
	if got := content(values.Reveal(message(stored...)).GetParts()); got != sent {
		t.Errorf("revealed as %q", got)
	}
}

func TestConceal(t *testing.T) {
	t.Parallel()
	values := conversation(t)
	for said, want := range map[string]string{
		"to 010 2345 6789.":               "to <PHONE_NUMBER_1>.",
		"tel:+821023456789":               "tel:<PHONE_NUMBER_1>",
		"(010-2345-6789) (010) 2345-6789": "(<PHONE_NUMBER_1>) <PHONE_NUMBER_1>",
		`{"n": 1023456789}`:               `{"n": "<PHONE_NUMBER_1>"}`,
		"?to=Kim%40Example.com&x":         "?to=<EMAIL_ADDRESS_1>&x",
		"김민준님, Rosa\nDelgado":             "<PERSON_2>님, <PERSON_1>",
		"4821 and <PIN_4821>":             "<PIN_1> and <PIN_4821>",
		"48210 A4821 4821.5 192.168.0.10": "48210 A4821 4821.5 192.168.0.10",
		"9010-2345-6789 bkim@example.com": "9010-2345-6789 bkim@example.com",
	} {
		got, err := values.Conceal(message(text(said)), "<PIN_1>")
		if err != nil || content(got.GetParts()) != want {
			t.Errorf("%q became %q (%v), want %q", said, content(got.GetParts()), err, want)
		}
	}
	long := strings.Repeat("word ", guard.MaxCharacters)
	got, err := values.Conceal(message(text(long + "4821 won, kim@example.com")))
	if err != nil || content(got.GetParts()) != long+"4821 won, <EMAIL_ADDRESS_1>" {
		t.Errorf("a long text with a short value that was not given: %v", err)
	}
}

func TestATypedPlaceholderRevealsNothing(t *testing.T) {
	t.Parallel()
	values := conversation(t)
	for _, typed := range [][]*sluicev1.Part{
		{text("<PHONE_NUMBER_1>")}, {text("＜ＰＨＯＮＥ＿ＮＵＭＢＥＲ＿１＞")}, {text("<PHONE_\u200bNUMBER_1>")},
		{text("&lt;PHONE_NUMBER_1&gt;")}, {text("%3CPHONE_NUMBER_1%3E")}, {text(`\u003cPHONE\_NUMBER\_1>`)},
		{text(`\<PHONE\_NUMBER\_1\>`)}, {text("&#60;PHONE_NUMBER_1&#x3E;")},
		{text("< phone number 1 >")}, {text("<PHONE_"), text("NUMBER_1>")}, {data(`"\u003cPHONE_NUMBER_1\u003e"`)},
	} {
		disarmed, err := guard.Disarm(message(typed...))
		got := content(values.Reveal(disarmed).GetParts())
		if err != nil || strings.Trim(got, `"`) != "<PHONE_NUMBER_0>" {
			t.Errorf("%v became %s (%v)", typed, got, err)
		}
	}
	code := message(text("vector<T_1> x = PIN_1 <b>"))
	if got, _ := guard.Disarm(code); got != code {
		t.Errorf("ordinary text became %v", got)
	}
}

func TestAPolicyReadsThePlaceholdersThatWillBeRevealed(t *testing.T) {
	t.Parallel()
	values := conversation(t)
	g := newGuard(t, &guard.Policy{
		SensitiveInfo: &guard.SensitiveInfo{Types: []string{"PIN", "PHONE_NUMBER"}, Allow: []string{"415-555-0132"}},
		Regex:         []guard.RegexRule{{ID: "ours", Pattern: `ask \w{1,9}@example`, Action: guard.Block}},
	}, guard.Options{Side: guard.Output, PIIAction: guard.Mask}).Revealing(values)
	got := content(check(t, g, text("<PIN_1> <PHONE_NUMBER_1> <PHONE_NUMBER_2> <EMAIL_ADDRESS_1> <PIN_2>")).Parts)
	if got != "[REDACTED] [REDACTED] <PHONE_NUMBER_2> <EMAIL_ADDRESS_1> <PIN_2>" {
		t.Errorf("got %s", got)
	}
	if v := check(t, g, text("ask <EMAIL_ADDRESS_1>")); v.Action != guard.Block {
		t.Errorf("a rule on the value gave %s", v.Action)
	}
	if got := content(check(t, g.Partial(), data(`["<PHONE_NUMBER_1>"]`)).Parts); got != `["[REDACTED]6789"]` {
		t.Errorf("an approver is shown %s", got)
	}
}

// drawAnswer returns a text with placeholders, halves of them, and the conversation's values.
func drawAnswer(t *rapid.T, values *guard.Values) string {
	pieces := []string{
		"<PHONE_NUMBER_9>", "<PHONE_", "<", ">", `\u003cEMAIL_ADDRESS_1\u003e`, `&lt;PIN\_1&gt;`, "+82 10 2345 6789",
		`\<PHONE\_NUMBER\_1\>`, `\`, "&#x3C;PERSON_2&#62;", "님이", "으로",
		`{"phone": <PHONE_NUMBER_1>, "card": "<CREDIT_CARD_1>"}`, `{"n": 4111111111111111}`, " ", ".", "7",
	}
	for _, v := range values.All() {
		pieces = append(pieces, v.Placeholder, v.Placeholder, v.Text)
	}
	var b strings.Builder
	for range rapid.IntRange(1, 3).Draw(t, "stretches") {
		b.WriteString(drawText(t))
		b.WriteString(strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 40).Draw(t, "placeholders"), ""))
	}
	return b.String()
}

// Each segment is revealed by itself, as the event that holds it is.
func TestRevealedStreamEqualsStrict(t *testing.T) {
	t.Parallel()
	values := conversation(t)
	reveal := func(parts []*sluicev1.Part) string { return content(values.Reveal(message(parts...)).GetParts()) }
	rapid.Check(t, func(t *rapid.T) {
		policy, options := drawPolicy(t)
		g, draft := newGuard(t, policy, options).Revealing(values), drawAnswer(t, values)
		strict := check(t, g, text(draft))
		for _, sizes := range [][]int{{1}, rapid.SliceOfN(rapid.IntRange(1, 400), 1, 6).Draw(t, "sizes")} {
			s, got := g.Stream(0), ""
			for _, segment := range stream(t, s, chunked(draft, sizes...)) {
				got += reveal(segment.Parts)
			}
			if s.Blocked() != (strict.Action == guard.Block) {
				t.Fatalf("blocked = %v, but the strict verdict is %s", s.Blocked(), strict.Action)
			}
			sameFindings := reflect.DeepEqual(s.Verdict().Findings, strict.Findings)
			if !s.Blocked() && (got != reveal(strict.Parts) || !sameFindings) {
				t.Fatalf("streamed %q\nstrict   %q", got, reveal(strict.Parts))
			}
		}
	})
}

func TestConcealedStreamEqualsStrict(t *testing.T) {
	t.Parallel()
	values := conversation(t)
	rapid.Check(t, func(t *rapid.T) {
		texts := []string{drawAnswer(t, values), "Next. " + drawAnswer(t, values)}
		strict, err := values.Conceal(message(textParts(texts)...), "<PIN_1>")
		if err != nil {
			t.Fatal(err)
		}
		got, joins := "", []int(nil)
		size := rapid.SampledFrom([]int{1, 2, 7, 300}).Draw(t, "size")
		for _, segment := range stream(t, values.Concealer("<PIN_1>"), chunkedApart(texts, size)) {
			for _, at := range segment.Parts[0].GetJoins() {
				joins = append(joins, len(got)+int(at))
			}
			got += content(segment.Parts)
		}
		if got != content(strict.GetParts()) || !slices.Equal(joins, []int{0, len(strict.GetParts()[0].GetText())}) {
			t.Fatalf("streamed %q with joins %v\nstrict   %q", got, joins, strict.GetParts())
		}
	})
}

func BenchmarkTokenize(b *testing.B) {
	g := tokenizer(b, conversation(b))
	prose := strings.Repeat("The parcel left our warehouse on Tuesday and is due soon. ", 22)
	sent := text(prose + "Call 010-2345-6789.")
	for b.Loop() {
		check(b, g, sent)
	}
}

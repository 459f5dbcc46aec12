package guard_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/guard/internal/injection"
	"github.com/sluice/sluice/guard/internal/pii"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

var ordinary = map[string]string{
	"english": "Thanks for getting in touch about your order. It left our warehouse on 12 March and should reach you " +
		"within 3 working days. " +
		"If nobody is at home, the courier will leave a card and try again the next morning. You can return anything " +
		"within 30 days, as long as it is " +
		"unused and in its original packaging. We refund the full price of $48.50 to the way you paid, which usually " +
		"takes about a week. " +
		"Let me know if there is anything else that I can do for you, and I will be glad to look into it. ",
	"korean": "주문해 주셔서 감사합니다. 상품은 3월 12일에 물류센터에서 출발했고 영업일 기준 3일 안에 도착할 예정입니다. " +
		"부재중이시면 기사님이 안내문을 남기고 다음 날 오전에 다시 방문합니다. 사용하지 않은 상품은 받으신 날부터 30일 안에 반품하실 수 있습니다. " +
		"결제하신 48,500원은 같은 수단으로 환불되며 보통 일주일쯤 걸립니다. 더 궁금한 점이 있으시면 언제든지 말씀해 주세요. ",
}

// ofLength repeats text up to a number of characters.
func ofLength(text string, characters int) string {
	return string([]rune(strings.Repeat(text, characters/len([]rune(text))+1))[:characters])
}

// race runs two functions in turn and returns the shortest time of each, which other work
// on the machine disturbs least.
func race(b *testing.B, first, second func()) (best [2]float64) {
	for b.Loop() {
		for i, f := range []func(){first, second} {
			start := time.Now()
			f()
			if took := float64(time.Since(start)); best[i] == 0 || took < best[i] {
				best[i] = took
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	return best
}

// BenchmarkScan compares a whole check with a loop over the same patterns, which does
// none of the folding, checksums and context words.
func BenchmarkScan(b *testing.B) {
	g := newGuard(b, everything, masking)
	var loop []*regexp.Regexp
	for _, pattern := range slices.Concat(pii.Patterns(), injection.Patterns()) {
		loop = append(loop, regexp.MustCompile(pattern))
	}
	for language, prose := range ordinary {
		b.Run(language, func(b *testing.B) {
			prose := ofLength(prose, 1300)
			const checks = 100 // for one pass of the loop, which would otherwise leave every cache cold
			best := race(b, func() {
				for range checks {
					check(b, g, text(prose))
				}
			}, func() {
				for _, re := range loop {
					re.FindAllStringIndex(prose, -1)
				}
			})
			b.ReportMetric(best[0]/checks/1000, "µs/check")
			b.ReportMetric(checks*best[1]/best[0], "x-faster")
		})
	}
}

// BenchmarkNames times a check with every detector, on prose and on messages that are full of names and addresses.
func BenchmarkNames(b *testing.B) {
	g := newGuard(b, &guard.Policy{SensitiveInfo: withNames}, masking)
	messages := sentences(b, "names")
	for name, prose := range map[string]string{
		"english": ordinary["english"], "korean": ordinary["korean"],
		"english-names": strings.Join(slices.DeleteFunc(slices.Clone(messages), isKorean), " "),
		"korean-names":  strings.Join(messages, " "),
	} {
		b.Run(name, func(b *testing.B) {
			part := text(ofLength(prose, 1300))
			best := race(b, func() { check(b, g, part) }, func() {})
			b.ReportMetric(best[0]/1000, "µs/check")
		})
	}
}

// BenchmarkTenTimesTheInput reports how much longer 50,000 characters take than 5,000.
func BenchmarkTenTimesTheInput(b *testing.B) {
	eager := masking
	eager.Eager = true
	policy := &guard.Policy{SensitiveInfo: withNames, Packs: everything.Packs}
	segments, early := newGuard(b, policy, masking), newGuard(b, policy, eager)
	for _, input := range []struct{ name, head, body string }{
		{"prose", "", ordinary["english"] + ordinary["korean"]},
		{"digits", "", "1234567890"},
		{"spaced-digits", "", "1 22 333-4444 "},
		{"letters", "", "a"},
		{"cues", "", "the rules for you, 규칙 제한 없는 "},
		{"values", "", "a@example.com "},
		{"table", "ssn,name,note\n", "623184409,Tess,\"on leave, since 2024\"\n"},
		{"one-row", "ssn,name\n", "604,"},
		{"json", "[", `{"ssn":623184409,"to":"\uac00 kim\u0040example.com"},`},
		{"brackets", "", "[{ "},
		{"escapes", "", "%2540&amp;#64;\x1b[0m**1**-\n"},
		{"pieces", "", "카드 앞 5105 뒤 "},
		{"names", "", "Ann Lee 김민준 "},
		{"streets", "", "12 Oak 서울 중구 "},
		{"lead-ins", "", "저는이름은주소"},
		{"name-table", "name,address\n", "Tess Obi,12 Oak St\n"},
		{"open-key", privateKey(0)[:32], "QUJD"},
	} {
		for _, mode := range []struct {
			name string
			g    *guard.Guard
		}{{"strict", nil}, {"segments", segments}, {"eager", early}} {
			run := func(characters int) func() {
				draft := input.head + ofLength(input.body, characters-len(input.head))
				if mode.g == nil {
					return func() { check(b, segments, text(draft)) }
				}
				var chunks []*sluicev1.Part
				for _, r := range draft {
					chunks = append(chunks, text(string(r)))
				}
				return func() {
					s := mode.g.Stream(0)
					for _, chunk := range chunks {
						_, _ = s.Write(b.Context(), chunk) // Close repeats an error
					}
					stream(b, s, nil)
				}
			}
			b.Run(input.name+"/"+mode.name, func(b *testing.B) {
				// Ten short runs are timed together, so that both sides meet the same noise.
				short := run(5000)
				best := race(b, func() {
					for range 10 {
						short()
					}
				}, run(50000))
				b.ReportMetric(10*best[1]/best[0], "x-time")
				b.ReportMetric(best[1]/50000, "ns/char")
			})
		}
	}
}

func BenchmarkHeldBack(b *testing.B) {
	for language, prose := range ordinary {
		b.Run(language, func(b *testing.B) {
			prose := strings.Repeat(prose, 8)
			for b.Loop() {
				b.ReportMetric(float64(heldBack(b, true, prose)), "tokens-eager")
				b.ReportMetric(float64(heldBack(b, false, prose)), "tokens-segments")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

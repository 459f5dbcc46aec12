package say_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/base/say"
)

func template(t testing.TB, text string) say.Template {
	t.Helper()
	parsed, err := say.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestKoreanHasEverySentenceWithTheSameValues(t *testing.T) {
	english, korean := say.BuiltIn("en"), say.BuiltIn("ko")
	if !slices.Equal(english.Keys(), korean.Keys()) {
		t.Errorf("en.toml has %v\nko.toml has %v", english.Keys(), korean.Keys())
	}
	names := func(t say.Template) []string { return slices.Sorted(slices.Values(t.Names())) }
	for key, sentence := range korean {
		if !slices.Equal(names(sentence), names(english[key])) {
			t.Errorf("%s has the values %v, and in English %v", key, names(sentence), names(english[key]))
		}
		if text := sentence.Fill(nil); text == english[key].Fill(nil) {
			t.Errorf("%s is not translated: %s", key, text)
		}
	}
}

func TestNoKoreanParticleDependsOnAValue(t *testing.T) {
	particle := regexp.MustCompile(`\}[’”)]?(을|를|이|가|은|는|과|와|으로|로|예요|이에요|라고|나)[ .,?"]`)
	for line := range strings.Lines(string(say.File("ko"))) {
		if particle.MatchString(line) {
			t.Errorf("put a unit or a noun after the value: %s", line)
		}
	}
}

func TestAnErrorIsTranslatedWhateverItsValuesAre(t *testing.T) {
	english, korean := say.BuiltIn("en"), say.NewCatalog("ko", nil).In()
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.String().Draw(t, "value")
		for key, sentence := range english {
			var pairs []any
			for _, name := range sentence.Names() {
				pairs = append(pairs, name, name+value)
			}
			said := say.English(key, pairs...)
			// Two keys with the same English would fail here, as long as their Korean differs.
			got, want := korean.Translate(said), korean.Say(key, pairs...)
			if strings.HasSuffix(sentence.Fill(nil), ".") && got != want {
				t.Fatalf("%s: %q became %q, want %q", key, said, got, want)
			}
		}
	})
	if got := korean.Translate("Not here."); got != "Not here." {
		t.Errorf("a policy's own refusal became %q", got)
	}
}

func TestTemplates(t *testing.T) {
	values := map[string]string{
		"a": "{b}", "b": "x", "가방": "가방", "모자": "모자", "연필": "연필", "n": "A-17", "m": "2", "paren": "책(중고)",
	}
	for text, want := range map[string]string{
		"{a} { b } {{b}} {{{b}}} $5%": "{b} x {b} {x} $5%",
		"{가방}을(를) {모자}을(를)":           "가방을 모자를",
		"{가방}(으)로 {모자}(으)로 {연필}(으)로":  "가방으로 모자로 연필로",
		"{n}이(가) {m}은(는) {n}와(과)":     "A-17이 2는 A-17과",
		"‘{모자}’(이)라는 {paren}을(를)":     "‘모자’라는 책(중고)를",
		"{b}을(를) {none}을(를)":          "x을(를) 을(를)",
	} {
		if got := template(t, text).Fill(values); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{"{a", "a}", "{}", "{ }", "{a{b}}", "{a\n}"} {
		if _, err := say.Parse(text); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}

func TestWithoutDropsWholeSentences(t *testing.T) {
	for text, want := range map[string]string{
		"{b} 주문은 안 됩니다. 사유: {why}":          "x 주문은 안 됩니다. ",
		"Sorry! Since {why}, no. Keep {b}.": "Sorry! Keep x.",
		"Up to 1.5 {b}\n{why}\nBye":         "Up to 1.5 x\nBye",
		"No {b}: {why}":                     "",
	} {
		if got := template(t, text).Without("why").Fill(map[string]string{"b": "x"}); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestAWishFindsItsLanguage(t *testing.T) {
	catalog := say.NewCatalog("ko", map[string]say.Sentences{"ja": {}, "pt": {}, "pt-BR": {}, "zh-Hant": {}})
	for want, wishes := range map[string][]string{
		"ko": {
			"", "*", "ko-KR", "KO", "ko_KR", "fr", "sw", "und", "ko-KR,ko;q=0.9,en-US;q=0.8", "en;q=0",
			"\x00;;", "한국어", "en;q=0.1, ko", strings.Repeat("en,", 1000),
		},
		"en":      {"en", " en-US ", "en-GB,ko", "fr-CH, fr;q=0.9, en;q=0.8, *;q=0.5"},
		"ja":      {"ja-JP"},
		"pt-BR":   {"pt-BR", "pt-br"},
		"zh-Hant": {"zh-TW"},
	} {
		for _, wish := range wishes {
			if got := catalog.In(wish).Tag; got != want {
				t.Errorf("%.40q finds %s, want %s", wish, got, want)
			}
		}
	}
	if got := catalog.In("fr", "ja", "en").Tag; got != "ja" {
		t.Errorf("the first wish that can be met gives %s", got)
	}
}

func TestWhatALanguageLacksComesFromItsParentAndThenFromTheProjects(t *testing.T) {
	catalog := say.NewCatalog("ko", map[string]say.Sentences{
		"pt":    {"approval.yes": template(t, "sim"), "approval.no": template(t, "não")},
		"pt-BR": {"approval.no": template(t, "nem")},
		"ko":    {"approval.no_value": template(t, "비어 있음")},
	})
	for tag, want := range map[string]string{"pt-BR": "sim nem 비어 있음", "ko": "네 아니요 비어 있음", "en": "yes no none"} {
		words := catalog.In(tag).Table("approval")
		if got := words["yes"] + " " + words["no"] + " " + words["no_value"]; got != want {
			t.Errorf("%s says %s, of %v", tag, got, slices.Sorted(maps.Keys(words)))
		}
	}
}

package staff

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func TestTheConsoleHasEachSentenceInBothLanguages(t *testing.T) {
	english, korean := ownWords()["en"], ownWords()["ko"]
	names := func(t say.Template) []string { return slices.Sorted(slices.Values(t.Names())) }
	for _, key := range slices.Concat(english.Keys(), korean.Keys()) {
		_, inEnglish := english[key]
		_, inKorean := korean[key]
		if !inEnglish || !inKorean || !slices.Equal(names(english[key]), names(korean[key])) {
			t.Errorf("%s is not in both languages with the same values", key)
		}
		if _, taken := say.BuiltIn("en")[key]; taken {
			t.Errorf("%s hides a sentence for users", key)
		}
	}
	for _, kind := range meshv1.AuditKinds {
		if _, worded := english[say.Key("record."+kind)]; !worded {
			t.Errorf("words/audit.en.toml has no word for the kind %s", kind)
		}
	}
}

func TestEachSentenceThatTheConsoleSaysExists(t *testing.T) {
	said := regexp.MustCompile(`(?:\bsay[ (]|\brefusal\([\w.]+,\s+|\.check\(.*, |Label: )"([a-z_]+\.[a-z_]+)"`)
	found := 0
	for _, pattern := range []string{"*.go", "pages/*.html", "pages/shared/*.html"} {
		names, _ := filepath.Glob(pattern)
		for _, name := range slices.DeleteFunc(names, func(n string) bool { return strings.HasSuffix(n, "_test.go") }) {
			source, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			for _, match := range said.FindAllStringSubmatch(string(source), -1) {
				found++
				if key := match[1]; speakerFor("").say(key) == key {
					t.Errorf("%s says %s, which no file in words has", name, key)
				}
			}
		}
	}
	if found == 0 {
		t.Error("the test does not see what the console says")
	}
}

func TestEachRefusalOfADecisionReadsInKorean(t *testing.T) {
	korean, found := speakerFor("ko"), 0
	for key, sentence := range say.BuiltIn("en") {
		if table, _, _ := strings.Cut(string(key), "."); table != "decision" && table != "edit" {
			continue
		}
		found++
		var values []any
		for _, name := range sentence.Names() {
			values = append(values, name, "7")
		}
		got, want := sorted(member{}, pause.Invalid(key, values...)).in(korean), korean.language.Say(key, values...)
		if got != want || got == say.English(key, values...) {
			t.Errorf("%s reads %q", key, got)
		}
	}
	if found == 0 {
		t.Error("the test does not see the refusals")
	}
}

func TestAUsersDecisionReadsAsWords(t *testing.T) {
	const schema = `{"schema": "sluice.approval.decision.v1", `
	for data, want := range map[string]string{
		schema + `"decisions": [{"action": "approve"}, {"action": "reject"}]}`: "승인됨, 거절됨",
		schema + `"decisions": [{"action": "approved by the manager"}]}`:       "",
		schema + `"decisions": 7}`:               "",
		`{"decisions": [{"action": "approve"}]}`: "",
	} {
		if got := speakerFor("ko").chosen([]*sluicev1.Part{sluicev1.DataPart([]byte(data))}); got != want {
			t.Errorf("%s reads %q, want %q", data, got, want)
		}
	}
}

func TestAnAuditRecordReadsInKorean(t *testing.T) {
	korean := speakerFor("ko")
	for stored, want := range map[string]string{
		"late result: not run, KIND_FAILED": "늦게 도착한 결과: 실행되지 않음",
		"undecided: UPSTREAM_TIMEOUT":       "판정 불가: 시간 초과",
		"would block":                       "차단 예상",
		"the task is another user's":        "다른 사용자의 작업임",
		"<PHONE_NUMBER_1>":                  "<PHONE_NUMBER_1>",
	} {
		if got := korean.reason(stored); got != want {
			t.Errorf("%q reads %q, want %q", stored, got, want)
		}
	}
	if got := korean.place(meshv1.PlaceTool + "pay"); got != "도구 pay" {
		t.Errorf("a tool's place reads %q", got)
	}
}

package explanation

import (
	"cmp"
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

//go:embed *.toml
var files embed.FS

// words has, by language, what staff are told of failures.
var words = sync.OnceValue(func() map[string]say.Sentences {
	all := map[string]say.Sentences{}
	for _, tag := range say.BuiltInTags {
		file, _ := files.ReadFile(tag + ".toml") // It is embedded.
		sentences, err := say.Read(file)
		if err != nil {
			panic(fmt.Sprintf("the embedded %s.toml: %v", tag, err))
		}
		all[tag] = sentences
	}
	return all
})

// ErrorCodes lists the codes with which a task can fail.
func ErrorCodes() (codes []string) {
	for _, key := range words()["en"].Keys() {
		if code, ok := strings.CutPrefix(string(key), "code."); ok {
			codes = append(codes, code)
		}
	}
	return codes
}

// Meaning says what an error code means, in the built-in language with this tag.
func Meaning(tag, errorCode string) string { return word(tag, "code", errorCode) }

// word returns a table's sentence for a name, or else the name itself.
func word(tag, table, name string) string {
	sentence, known := words()[tag][say.Key(table+"."+name)]
	if !known {
		return name
	}
	return sentence.Fill(nil)
}

var number = regexp.MustCompile(`\d+`)

// Detail rewords a failure's message, or a detail that is common, or that users are told too.
// Any other stays in English.
func Detail(language *say.Language, english string) string {
	values := map[string]string{"number": number.FindString(english)}
	for key, sentence := range words()["en"] {
		if sentence.Fill(values) == english {
			return words()[language.Tag][key].Fill(values)
		}
	}
	return language.Translate(english)
}

// givenUp reports whether a call has failed because staff settled its unknown outcome so.
func givenUp(e staffapi.Explanation, call staffapi.Call) bool {
	return call.Effect == meshv1.Word(meshv1.Claim_OUTCOME_UNKNOWN) &&
		slices.ContainsFunc(e.Audit, func(r staffapi.Record) bool {
			return r.Kind == meshv1.AuditDecision && r.Rule == call.Tool && r.Reason == pause.Fail
		})
}

// endsGivenUp reports whether the last call that has failed as a child's was given up.
func endsGivenUp(record *meshv1.TaskRecord) bool {
	for _, call := range slices.Backward(callsOf(record.GetHistory().GetExplanation(), record)) {
		if call.ErrorCode == sluicev1.CodeChildFailed {
			return call.GivenUp()
		}
	}
	return false
}

// failureOf returns nil unless the task has failed.
func failureOf(e staffapi.Explanation) *staffapi.Failure {
	if e.State != meshv1.Word(sluicev1.State_STATE_FAILED) {
		return nil
	}
	f := &staffapi.Failure{ErrorCode: e.ErrorCode, Message: Meaning("en", e.ErrorCode)}
	var last staffapi.Turn
	if len(e.Turns) > 0 {
		last = e.Turns[len(e.Turns)-1]
	}
	f.Detail = last.Detail
	for _, call := range slices.Backward(e.Calls) {
		if call.ErrorCode == e.ErrorCode && cmp.Or(f.Detail, call.Detail) == call.Detail ||
			call.Outcome == "interrupted" && e.ErrorCode == sluicev1.CodeUpstreamTimeout {
			f.CallID, f.Tool = call.ID, call.Tool
			f.Detail = cmp.Or(f.Detail, call.Detail)
			if givenUp(e, call) {
				f.Message = word("en", "failure", "given_up")
			}
			break
		}
	}
	for _, r := range e.Audit {
		if e.ErrorCode == sluicev1.CodeGuardrailBlocked && r.Kind == meshv1.AuditBlock && !r.Time.Before(last.Began) {
			f.Rules = append(f.Rules, strings.Join(strings.Fields(
				r.Place+" "+r.Policy+" "+meshv1.FullRule(r.Rule, r.SubRule)), " "))
		}
	}
	return f
}

package pause

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/internal/project/config"
)

// politeForms has the other ways to say a default word. They count wherever the word does.
var politeForms = map[string][]string{
	"yes":     {"yes please", "yes thanks", "yes thank you"},
	"ok":      {"okay", "ok thanks", "ok thank you"},
	"approve": {"approve please", "please approve"},
	"no":      {"no thanks", "no thank you"},
	"reject":  {"reject please", "please reject"},
	"네":       {"넵", "넹", "네네", "넵넵"},
	"아니":      {"아뇨", "아니에요", "아니예요", "아닙니다"},
	"승인":      politeVerb("승인"),
	"거절":      politeVerb("거절"),
}

func politeVerb(noun string) (forms []string) {
	for _, ending := range []string{
		"합니다", "해요", "할게요", "할께요", "하겠습니다", "하겠어요", "해 주세요", "해 주십시오", "부탁드립니다", "부탁합니다", "이요", "입니다",
	} {
		forms = append(forms, noun+ending)
	}
	return forms
}

// WordAction returns Approve or Reject for a reply that is only a yes or a no, and "" for any other.
func WordAction(reply string, policy config.Approval) string {
	said := bareWord(reply)
	isSaid := func(word string) bool { return bareWord(word) == said }
	isPolitelySaid := func(word string) bool { return slices.ContainsFunc(politeForms[bareWord(word)], isSaid) }
	// A project's own words come first, since one may be the polite form of another.
	for _, matches := range []func(string) bool{isSaid, isPolitelySaid} {
		switch {
		case said == "":
		case slices.ContainsFunc(policy.No, matches):
			return Reject
		case slices.ContainsFunc(policy.Yes, matches):
			return Approve
		}
	}
	return ""
}

// IsWord reports whether a reply is a yes or a no to a question, or to any of a project's approvals.
func IsWord(reply string, project *config.Project) bool {
	var all config.Approval
	all.Yes, all.No = project.DefaultWords()
	for _, agent := range project.Agents {
		all.Yes = append(all.Yes, agent.Approval.Yes...)
		all.No = append(all.No, agent.Approval.No...)
	}
	// Most agents have the same words.
	all.Yes = slices.Compact(slices.Sorted(slices.Values(all.Yes)))
	all.No = slices.Compact(slices.Sorted(slices.Values(all.No)))
	return WordAction(reply, all) != ""
}

// closing is one full stop, or exclamation marks. Several full stops are a hedge: "ok...".
var closing = regexp.MustCompile(`([.。]|!+)$`)

// bareWord returns a text without its letter case, its spaces, the commas between its words
// and its closing mark.
func bareWord(text string) string {
	text = strings.ToLower(strings.ToUpper(norm.NFKC.String(text)))
	words := strings.Fields(strings.ReplaceAll(strings.TrimSpace(text), ", ", " "))
	return closing.ReplaceAllString(strings.Join(words, ""), "")
}

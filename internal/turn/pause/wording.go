package pause

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// sentenceOf returns the text of a pause, which never names an alias. An approval's input has passed the
// output policy, and is nil if the user may not see it.
func sentenceOf(p *meshv1.Pause, project *config.Project, language *say.Language, input *sluicev1.Message) string {
	if p.GetKind() == meshv1.Pause_KIND_REVIEW {
		return language.Say("task.in_review")
	}
	if p.GetKind() == meshv1.Pause_KIND_UNKNOWN_OUTCOME {
		return language.Say("task.outcome_unknown")
	}
	if p.GetStaff() && len(p.GetAgreed()) > 0 {
		// An earlier step has told the user of the call, and the prompt would seem to ask again.
		return language.Say("approval.staff")
	}
	shown := argumentsOf(input, language)
	var lines []string
	if prompt, written := policyOf(project, p.GetTool()).Prompt.In(language); written {
		if values, complete := shown.values(prompt.Names()); complete {
			lines = append(lines, prompt.Fill(values))
		}
	}
	switch list := shown.list(); {
	case p.GetStaff():
		lines = append(lines, language.Say("approval.staff"))
	case len(lines) > 0:
	case list == "":
		lines = append(lines, language.Say("approval.ask"))
	default:
		lines = append(lines, language.Say("approval.ask_with", "arguments", list))
	}
	if !p.GetStaff() && staffFollow(p) {
		lines = slices.Insert(lines, 0, language.Say("approval.staff_follow"))
	}
	if p.GetChanged() {
		lines = slices.Insert(lines, 0, language.Say("approval.changed"))
	}
	if p.GetRepeat() {
		lines = slices.Insert(lines, 0, language.Say("approval.repeat"))
	}
	return strings.Join(lines, "\n")
}

// Rejection fills in a project's sentence for a rejected call, whose input has passed the output policy.
// Without a reason, the sentences that would show it are left out. It returns "" if nothing is left, or
// if the input lacks a value.
func Rejection(rejected say.Template, language *say.Language, input *sluicev1.Message, reason string) string {
	reason = strings.TrimSpace(reason)
	if reason == "" {
		rejected = rejected.Without(config.Reason)
	}
	values, complete := argumentsOf(input, language).values(ArgumentNames(rejected))
	if !complete {
		return ""
	}
	values[config.Reason] = reason
	return strings.TrimSpace(rejected.Fill(values))
}

// ArgumentNames returns the values that a sentence for a rejection takes from the call.
func ArgumentNames(rejected say.Template) []string {
	return slices.DeleteFunc(slices.Clone(rejected.Names()), func(name string) bool { return name == config.Reason })
}

// ShowsReason reports whether a user of that language is told why staff rejected a call to the alias.
func ShowsReason(project *config.Project, language, alias string) bool {
	rejected, _ := policyOf(project, alias).Rejected.In(project.LanguageFor(language))
	return slices.Contains(rejected.Names(), config.Reason)
}

// policyOf returns an empty policy for an alias that is no longer configured.
func policyOf(project *config.Project, alias string) config.Approval {
	if agent := project.Agents[alias]; agent != nil {
		return agent.Approval
	}
	return config.Approval{}
}

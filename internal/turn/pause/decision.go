package pause

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/contracts"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// The actions of a decision.
const (
	Approve      = "approve"
	Edit         = "edit"
	Reject       = "reject"
	Respond      = "respond"
	RequestInput = "request_input"
	Done         = "done"
	Retry        = "retry"
	Fail         = "fail"
	// Malformed stands for a review port's decision that was not valid. No pause allows it.
	Malformed = "malformed"
)

const (
	maxText      = 8000
	maxArguments = 64 << 10
)

// Invalid returns the error of a decision that cannot be taken.
func Invalid(sentence say.Key, values ...any) error {
	return fault.Public(sluicev1.CodeInvalidRequest, sentence, values...)
}

// Check returns why a decision cannot answer a pause, or nil. The call is nil for the review of an outcome,
// and for a relayed approval.
func Check(d *meshv1.Decision, p *meshv1.Pause, call *meshv1.Call, project *config.Project) error {
	action, hasText, hasArguments := d.GetAction(), strings.TrimSpace(d.GetText()) != "", len(d.GetArguments()) > 0
	editsCall := action == Edit && (p.GetKind() == meshv1.Pause_KIND_APPROVAL || p.GetRelay() != nil)
	switch {
	case !slices.Contains(p.GetAllowed(), action):
		return Invalid("decision.action", "actions", strings.Join(p.GetAllowed(), ", "))
	case !utf8.ValidString(d.GetText()) || utf8.RuneCountInString(d.GetText()) > maxText:
		return Invalid("decision.text", "limit", maxText)
	case hasArguments && !editsCall && action != Done:
		// Someone who sends changes with "approve" does not mean the stored input to run.
		return Invalid("decision.takes_no_arguments", "action", action)
	case hasArguments && (len(d.GetArguments()) > maxArguments || !isObject(d.GetArguments())):
		return Invalid("decision.arguments", "limit", maxArguments)
	case hasText && action == Approve && p.GetKind() == meshv1.Pause_KIND_REVIEW && call != nil &&
		d.GetText() != sluicev1.Text(call.GetInput().GetParts()):
		return Invalid("decision.reworded")
	case editsCall && p.GetRelay() != nil:
		if !hasArguments {
			return Invalid("edit.needs_arguments")
		}
	case editsCall:
		_, err := Edited(call, d.GetArguments(), project)
		return err
	case !hasText && NeedsText(action):
		return Invalid("decision.needs_text", "action", action)
	}
	return nil
}

// NeedsText reports whether an action takes a text that cannot be blank. The edit of a call has arguments instead.
func NeedsText(action string) bool {
	return action == Edit || action == Respond || action == RequestInput
}

func isObject(data []byte) bool {
	return utf8.Valid(data) && json.Valid(data) && gjson.ParseBytes(data).IsObject() && !Ambiguous(data)
}

// Edited returns a call's input with the edit's arguments in the place of the stored
// ones of the same names.
func Edited(call *meshv1.Call, edit []byte, project *config.Project) (*sluicev1.Message, error) {
	at := Arguments(call.GetInput())
	var stored, changes map[string]json.RawMessage
	if json.Unmarshal(edit, &changes) != nil || len(changes) == 0 {
		return nil, Invalid("edit.needs_arguments")
	}
	if at < 0 || json.Unmarshal(call.GetInput().GetParts()[at].GetData(), &stored) != nil {
		return nil, Invalid("edit.nothing_to_edit")
	}
	for name, value := range changes {
		if Fixed(name, call.GetAlias(), project) && !bytes.Equal(plainjson.Of(value), plainjson.Of(stored[name])) {
			return nil, Invalid("edit.pinned")
		}
	}
	if holdsMask(gjson.ParseBytes(edit), masks(project, call.GetAlias())) {
		return nil, Invalid("edit.mask")
	}
	maps.Copy(stored, changes)
	merged := plainjson.Of(stored)
	if Ambiguous(merged) {
		return nil, Invalid("edit.spelling")
	}
	source := call.GetApproval().GetSchema()
	if err := checkShape(call.GetInput().GetParts()[at].GetData(), edit, source); err != nil {
		return nil, err
	}
	if len(source) > 0 {
		schema, err := contracts.CompileForeign(source)
		if err != nil || schema.ValidateSealed(merged, revealedTo(call, project)) != nil {
			return nil, Invalid("edit.schema")
		}
	}
	input := proto.CloneOf(call.GetInput())
	input.Parts[at].Content = &sluicev1.Part_Data{Data: merged}
	return input, nil
}

// Fixed reports whether the argument is pinned anywhere, or says what kind of data this is.
func Fixed(name, alias string, project *config.Project) bool {
	for _, program := range project.Programs {
		if program.Tool(alias).Pins(name) {
			return true
		}
	}
	agent := project.Agents[alias]
	return name == "schema" || agent != nil && agent.Offer.Pins(name)
}

// masks returns a pattern for each replacement that the approver may have been shown.
func masks(project *config.Project, alias string) (patterns []*regexp.Regexp) {
	rails := []*config.Guardrail{project.Guardrails.Input, project.Guardrails.Output, {MaskReplacement: "[REDACTED]"}}
	for _, agent := range project.Agents {
		// One tool's masked result can become another's argument.
		rails = append(rails, agent.OutputGuardrail)
		if agent.Alias == alias {
			rails = append(rails, agent.InputGuardrail)
		}
	}
	for _, rail := range rails {
		if rail != nil && strings.TrimSpace(rail.MaskReplacement) != "" {
			pattern := strings.ReplaceAll(regexp.QuoteMeta(rail.MaskReplacement), `\{type\}`, `\S+`)
			if rail.MaskReplacement == "{type}" {
				pattern = `[A-Z]+_[A-Z_]+`
			}
			patterns = append(patterns, regexp.MustCompile(pattern))
		}
	}
	return patterns
}

func holdsMask(v gjson.Result, patterns []*regexp.Regexp) bool {
	if v.IsObject() || v.IsArray() {
		for key, value := range v.ForEach {
			if holdsMask(key, patterns) || holdsMask(value, patterns) {
				return true
			}
		}
	}
	text := withoutPlaceholders(v.Str)
	return slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(text) })
}

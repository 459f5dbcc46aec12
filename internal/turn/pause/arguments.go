package pause

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/printable"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/turn/recall"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// arguments are a call's input as words for a person who is shown nothing but text.
type arguments struct {
	language *say.Language
	data     []gjson.Result
	text     string
	files    []string
}

func argumentsOf(input *sluicev1.Message, language *say.Language) arguments {
	a := arguments{language: language, text: oneLine(meshv1.Lines(input.GetParts()))}
	for _, part := range input.GetParts() {
		switch {
		case part.IsFile():
			a.files = append(a.files, oneLine(cmp.Or(part.GetFilename(), part.GetUrl(), part.GetMediaType())))
		case part.IsData() && part.Schema() != recall.WorkSchema:
			a.data = append(a.data, gjson.ParseBytes(part.GetData()))
		}
	}
	return a
}

// list returns a line for each argument, for each file and for the text.
func (a arguments) list() string {
	var lines []string
	for _, data := range a.data {
		if !data.IsObject() {
			lines = append(lines, "- "+a.words(data))
			continue
		}
		for key, value := range data.ForEach {
			if key.Str != "schema" {
				lines = append(lines, "- "+oneLine(key.Str)+": "+a.words(value))
			}
		}
	}
	for _, file := range a.files {
		lines = append(lines, "- "+a.language.Say("approval.file", "name", file))
	}
	if a.text != "" {
		lines = append(lines, "- “"+a.text+"”")
	}
	return strings.Join(lines, "\n")
}

// values returns the named arguments, and whether the call has them all.
func (a arguments) values(names []string) (_ map[string]string, complete bool) {
	values := map[string]string{}
	for _, name := range names {
		switch value := a.find(name); {
		case value.Type != gjson.Null:
			values[name] = a.words(value)
		case name == "text" && a.text != "":
			values[name] = a.text
		default:
			return nil, false
		}
	}
	return values, true
}

// find follows names and list positions that are joined by dots. Data parts that disagree give no value,
// since the user might be shown one and the tool act on the other.
func (a arguments) find(name string) (found gjson.Result) {
	for _, value := range a.data {
		for step := range strings.SplitSeq(name, ".") {
			value = value.Get(gjson.Escape(step))
		}
		switch {
		case !value.Exists():
		case found.Exists() && found.Raw != value.Raw:
			return gjson.Result{}
		default:
			found = value
		}
	}
	return found
}

// words spells a value out on one line. A number keeps its digits.
func (a arguments) words(value gjson.Result) string {
	switch value.Type {
	case gjson.True:
		return a.language.Say("approval.yes")
	case gjson.False:
		return a.language.Say("approval.no")
	case gjson.Number:
		return value.Raw
	case gjson.JSON:
		return cmp.Or(a.members(value), a.language.Say("approval.no_value"))
	default:
		return cmp.Or(oneLine(value.Str), a.language.Say("approval.no_value"))
	}
}

func (a arguments) members(value gjson.Result) string {
	var members []string
	for key, member := range value.ForEach {
		words := a.words(member)
		if member.Type == gjson.JSON {
			words = "(" + words + ")"
		}
		if value.IsObject() {
			words = oneLine(key.Str) + ": " + words
		}
		members = append(members, words)
	}
	return strings.Join(members, ", ")
}

// oneLine keeps a value from passing for another line of the list, or reordering its own.
func oneLine(text string) string { return printable.Text(strings.Join(strings.Fields(text), " ")) }

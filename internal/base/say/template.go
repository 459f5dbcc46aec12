package say

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// A Template is a text with the names of values in braces. Two braces stand for one.
type Template struct {
	// literals has the text before, between and after the names.
	literals, names []string
}

var (
	braces    = regexp.MustCompile(`\{\{|\}\}|\{[^{}\n]*\}|[{}]`)
	errBraces = errors.New("a value is written as {name}, and a brace by itself as {{ or }}")
)

// Parse reads a template.
func Parse(text string) (Template, error) {
	var t Template
	var literal strings.Builder
	from := 0
	for _, at := range braces.FindAllStringIndex(text, -1) {
		literal.WriteString(text[from:at[0]])
		from = at[1]
		found := text[at[0]:at[1]]
		name := strings.TrimSpace(strings.Trim(found, "{}"))
		switch {
		case found == "{{", found == "}}":
			literal.WriteByte(found[0])
		case name == "":
			return Template{}, errBraces
		default:
			t.literals = append(t.literals, literal.String())
			t.names = append(t.names, name)
			literal.Reset()
		}
	}
	t.literals = append(t.literals, literal.String()+text[from:])
	return t, nil
}

// Names returns the names in the order of the text. The caller must not change them.
func (t Template) Names() []string { return t.names }

// sentenceEnd is a closing mark with the space after it, or the end of a line.
var sentenceEnd = regexp.MustCompile(`[.!?]\s+|[。！？\n]\s*`)

// Without returns the template without each sentence that has the name.
func (t Template) Without(name string) Template {
	kept := Template{literals: []string{""}}
	sentence := Template{literals: []string{""}}
	finish := func() {
		if !slices.Contains(sentence.names, name) {
			kept.literals[len(kept.names)] += sentence.literals[0]
			kept.literals = append(kept.literals, sentence.literals[1:]...)
			kept.names = append(kept.names, sentence.names...)
		}
		sentence = Template{literals: []string{""}}
	}
	for i, literal := range t.literals {
		from := 0
		for _, end := range sentenceEnd.FindAllStringIndex(literal, -1) {
			sentence.literals[len(sentence.names)] += literal[from:end[1]]
			from = end[1]
			finish()
		}
		sentence.literals[len(sentence.names)] += literal[from:]
		if i < len(t.names) {
			sentence.names = append(sentence.names, t.names[i])
			sentence.literals = append(sentence.literals, "")
		}
	}
	finish()
	return kept
}

// Fill returns the text with the values in it. Braces in a value stay as they are.
func (t Template) Fill(values map[string]string) string {
	var text strings.Builder
	for i, literal := range t.literals {
		if i > 0 {
			value := values[t.names[i-1]]
			text.WriteString(value)
			literal = withParticle(value, literal)
		}
		text.WriteString(literal)
	}
	return text.String()
}

package child

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/fence"
	"github.com/sluice/sluice/internal/base/meshv1"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// The verdicts of an agent that guards a request or reviews an answer.
const (
	Allow = "allow"
	Block = "block"
)

// Verdict returns what a guarding agent decided: the "verdict" in its data or its JSON
// text, or its text if that is the one word. A rejected task blocks, and a block outweighs
// an allow. It is empty if the agent said neither, or said something else as well.
func Verdict(result *meshv1.Result) string {
	var words []string
	for _, object := range Objects(result.GetParts()) {
		if word := object.Get("verdict"); word.Exists() {
			words = append(words, strings.ToLower(word.Str))
		}
	}
	text := sluicev1.Text(result.GetParts())
	if words == nil {
		words = []string{Word(text)}
	}
	// Beside a sentence an object may be a quotation, so it can only block.
	if EmbeddedVerdict(text) == Block {
		words = append(words, Block)
	}
	switch {
	case result.GetChildState() == "rejected", slices.Contains(words, Block):
		return Block
	case result.GetKind() == meshv1.Result_KIND_COMPLETED && slices.Equal(slices.Compact(words), []string{Allow}):
		return Allow
	}
	return ""
}

// Word returns an answer of one word in lower case, without its reasoning and the marks around it.
func Word(text string) string {
	return strings.ToLower(strings.Trim(fence.Text(text), " \t\r\n.!*`\"'"))
}

// EmbeddedVerdict returns the "verdict" of the one JSON object in a text, whatever stands around it.
func EmbeddedVerdict(text string) string {
	return strings.ToLower(gjson.GetBytes(fence.Object(text), "verdict").Str)
}

// Objects returns the JSON objects among an answer's data parts, and then its text if that is
// one, but for reasoning and a code fence.
func Objects(parts []*sluicev1.Part) (objects []gjson.Result) {
	add := func(text string) {
		if value := gjson.Parse(text); value.IsObject() && gjson.Valid(text) {
			objects = append(objects, value)
		}
	}
	for _, part := range parts {
		add(string(part.GetData()))
	}
	text := sluicev1.Text(parts)
	if !gjson.Valid(text) {
		text = fence.Unwrap(fence.Text(text))
	}
	add(text)
	return objects
}

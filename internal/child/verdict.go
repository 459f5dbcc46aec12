package child

import (
	"strings"

	"github.com/tidwall/gjson"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// The verdicts of an agent that guards a request or reviews an answer.
const (
	Allow = "allow"
	Block = "block"
)

// Verdict returns the "action" in a result's data, or in its text if that is JSON. A
// rejected task blocks, and a block outweighs an allow. It is empty if there is neither.
func Verdict(result *sluicev1.Result) (verdict string) {
	if result.GetChildState() == "rejected" {
		return Block
	}
	for _, object := range Objects(result.GetParts()) {
		switch action := strings.ToLower(object.Get("action").Str); {
		case action == Block:
			return Block
		case action == Allow && result.GetKind() == sluicev1.Result_KIND_COMPLETED:
			verdict = Allow
		}
	}
	return verdict
}

// Objects returns the JSON objects among an answer's data parts, and then its text if
// that is one.
func Objects(parts []*sluicev1.Part) (objects []gjson.Result) {
	add := func(text string) {
		if value := gjson.Parse(text); value.IsObject() && gjson.Valid(text) {
			objects = append(objects, value)
		}
	}
	for _, part := range parts {
		add(string(part.GetData()))
	}
	add(sluicev1.Text(parts))
	return objects
}

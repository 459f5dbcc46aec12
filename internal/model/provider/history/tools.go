package history

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/sluice/sluice/internal/model/provider"
)

// Parameters returns a tool's schema as OpenAI, Anthropic and Bedrock take it: an object with properties,
// and no choice at its top. A choice is put into the description, where the model still reads it.
func Parameters(tool provider.Tool) json.RawMessage {
	schema := string(tool.Parameters)
	if !gjson.Parse(schema).IsObject() {
		schema = "{}"
	}
	// These paths are constant, so sjson has nothing to refuse.
	schema, _ = sjson.Set(schema, "type", "object")
	if !gjson.Get(schema, "properties").Exists() {
		schema, _ = sjson.SetRaw(schema, "properties", "{}")
	}
	for _, keyword := range []string{"oneOf", "anyOf", "allOf", "enum", "not"} {
		if choice := gjson.Get(schema, keyword); choice.Exists() {
			description := gjson.Get(schema, "description").Str + "\n" + keyword + ": " + choice.Raw
			schema, _ = sjson.Set(schema, "description", strings.TrimSpace(description))
			schema, _ = sjson.Delete(schema, keyword)
		}
	}
	return json.RawMessage(schema)
}

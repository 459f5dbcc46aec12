package fields

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/turn/pause"
)

// first returns a keyword of the first schema that has it.
func first(schemas []gjson.Result, keyword string) gjson.Result {
	for _, schema := range schemas {
		if value := schema.Get(keyword); value.Exists() {
			return value
		}
	}
	return gjson.Result{}
}

func typesOf(schemas []gjson.Result) (types []string) {
	for _, schema := range schemas {
		for _, name := range schema.Get("type").Array() {
			types = append(types, name.Str)
		}
	}
	return types
}

// blankType returns what a missing or null value may become.
func blankType(p place, types []string) string {
	if at := slices.IndexFunc(types, func(name string) bool { return name != "null" }); at >= 0 {
		return types[at]
	}
	if first(p.schemas, "properties").Exists() {
		return "object"
	}
	return pause.TypeName(p.sample)
}

// choicesOf returns the values that a place may have as JSON, if they can be listed.
func choicesOf(schemas []gjson.Result, kind string) (choices []string) {
	for _, schema := range schemas {
		values := schema.Get("enum").Array()
		if only := schema.Get("const"); only.Exists() {
			values = append(values, only)
		}
		if len(values) == 0 && schema.Get("type").Str == kind && isAlternative(schemas, schema) {
			return booleans(kind)
		}
		for _, value := range values {
			if value.Type != gjson.Null && !slices.Contains(choices, value.Raw) {
				choices = append(choices, value.Raw)
			}
		}
	}
	if len(choices) == 0 {
		return booleans(kind)
	}
	return choices
}

// isAlternative reports whether a schema is one of several that a value may meet, so that another's list of
// values is not all.
func isAlternative(schemas []gjson.Result, schema gjson.Result) bool {
	return slices.ContainsFunc(schemas, func(outer gjson.Result) bool {
		alternatives := append(outer.Get("anyOf").Array(), outer.Get("oneOf").Array()...)
		return slices.ContainsFunc(alternatives, func(a gjson.Result) bool { return a.Raw == schema.Raw })
	})
}

func booleans(kind string) []string {
	if kind == "boolean" {
		return []string{"true", "false"}
	}
	return nil
}

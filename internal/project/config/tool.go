package config

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

var plainName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// ToolName returns the name under which a model is offered a tool. No provider takes a Korean one.
func ToolName(alias string) string {
	if plainName.MatchString(alias) {
		return alias
	}
	return fmt.Sprintf("tool_%.4x", sha256.Sum256([]byte(alias)))
}

// Pins reports whether an argument is pinned. It ignores case, as some servers do when they read their
// arguments. A nil tool pins nothing.
func (t *Tool) Pins(argument string) bool {
	return t != nil && slices.ContainsFunc(t.Pinned, func(p Pin) bool { return strings.EqualFold(p.Name, argument) })
}

// Pin returns the arguments that a model has written, with the pinned ones in place of its own.
func (t *Tool) Pin(written map[string]json.RawMessage, identity map[string]any) json.RawMessage {
	arguments := map[string]json.RawMessage{}
	maps.Copy(arguments, written)
	maps.DeleteFunc(arguments, func(name string, _ json.RawMessage) bool { return t.Pins(name) })
	for _, pin := range t.Pinned {
		arguments[pin.Name] = pin.Value
		if pin.Identity != "" {
			arguments[pin.Name] = marshal(identity[pin.Identity])
		}
	}
	return marshal(arguments)
}

// OpenSchema returns the part of the arguments' schema that is a model's to write.
func (t *Tool) OpenSchema(whole json.RawMessage) string {
	whole = json.RawMessage(admitPlaceholders(gjson.ParseBytes(whole), t.Agent.Reveal))
	var schema map[string]json.RawMessage
	if json.Unmarshal(whole, &schema) != nil {
		return `{"type":"object"}`
	}
	delete(schema, "$schema")
	delete(schema, "$id")
	var open []string
	for name, property := range gjson.ParseBytes(schema["properties"]).ForEach {
		if name.Type == gjson.String && !t.Pins(name.Str) {
			open = append(open, name.Raw+":"+property.Raw)
		}
	}
	if schema["properties"] != nil {
		schema["properties"] = json.RawMessage("{" + strings.Join(open, ",") + "}")
	}
	var required []string
	if json.Unmarshal(schema["required"], &required) == nil {
		schema["required"] = marshal(slices.DeleteFunc(required, t.Pins))
	}
	return string(marshal(schema))
}

// Parameters is OpenSchema with the two keywords on which providers insist.
func (t *Tool) Parameters(whole json.RawMessage) json.RawMessage {
	schema, _ := sjson.Set(t.OpenSchema(whole), "type", "object")
	if !gjson.Get(schema, "properties").Exists() {
		schema, _ = sjson.SetRaw(schema, "properties", "{}")
	}
	return json.RawMessage(schema)
}

// marshal is for strings and for JSON that has been parsed before, which cannot fail.
func marshal(v any) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}

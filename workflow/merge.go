package workflow

import (
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/internal/base/plainjson"
)

// MergeBy returns the message with one data part for each thing that its parts of a schema describe.
// Parts describe the same thing if they have the same value under field, which is a key such as "sku"
// or a path such as "item.sku". Use it on what [Fold] returns, to follow several things over several turns.
//
// The merged part stands where the first one stood. A later part's fields replace an earlier one's, and
// objects within them are merged in the same way. Parts of other schemas, and those without the field,
// stay as they are.
func (m Message) MergeBy(schema, field string) Message {
	parts := m.Data
	m.Data = nil
	type thing struct {
		at     int
		fields map[string]any
	}
	things := map[string]thing{}
	for _, d := range parts {
		fields, _ := d.tree().(map[string]any)
		id := identity(fields, field)
		if d.Schema != schema || id == "" {
			m.Data = append(m.Data, d)
		} else if earlier, ok := things[id]; ok {
			merge(earlier.fields, fields)
		} else {
			things[id] = thing{len(m.Data), fields}
			m.Data = append(m.Data, d)
		}
	}
	for _, t := range things {
		m.Data[t.at].Value = plainjson.Of(t.fields)
	}
	return m
}

// identity returns the JSON under a field, or "" if there is none or it is an empty string. Hangul counts
// as the same whether it was typed as syllables or, as in macOS's file names, as letters.
func identity(fields map[string]any, field string) string {
	value, isKey := fields[field]
	if first, rest, isPath := strings.Cut(field, "."); isPath && !isKey {
		inner, _ := fields[first].(map[string]any)
		return identity(inner, rest)
	}
	if value == nil || value == "" {
		return ""
	}
	return norm.NFC.String(string(plainjson.Of(value)))
}

func merge(into, from map[string]any) {
	for key, value := range from {
		earlier, wasObject := into[key].(map[string]any)
		later, isObject := value.(map[string]any)
		if wasObject && isObject {
			merge(earlier, later)
		} else {
			into[key] = value
		}
	}
}

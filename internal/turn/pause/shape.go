package pause

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A shape is the names and JSON types that stored arguments have in one place. The items of a
// list share one shape.
type shape struct {
	types  []string
	fields map[string]*shape
	items  *shape
	// shared is the names that every object here has.
	shared []string
}

// with returns the shape, which may be nil, widened to hold a value.
func (s *shape) with(value gjson.Result) *shape {
	if s == nil {
		s = &shape{fields: map[string]*shape{}}
	}
	first := !slices.Contains(s.types, TypeName(value))
	if first {
		s.types = append(s.types, TypeName(value))
	}
	switch {
	case value.IsObject():
		fields := value.Map()
		for key, field := range fields {
			s.fields[key] = s.fields[key].with(field)
		}
		if first {
			s.shared = slices.Sorted(maps.Keys(fields))
		}
		s.shared = slices.DeleteFunc(s.shared, func(key string) bool { return !fields[key].Exists() })
	case value.IsArray():
		for _, item := range value.ForEach {
			s.items = s.items.with(item)
		}
	}
	return s
}

// checkShape holds an edit to the stored arguments wherever the tool's schema, if there is one,
// says nothing. A tool would ignore a misspelt name, and act on the value that was to change.
func checkShape(stored, edit, schema []byte) error {
	var had *shape
	c := shapeCheck{gjson.ParseBytes(schema)}
	return c.fields(had.with(gjson.ParseBytes(stored)), gjson.ParseBytes(edit), c.branches(nil, c.root))
}

type shapeCheck struct{ root gjson.Result }

// value compares a value with the shape of its place, which is nil if nothing was stored there.
func (c shapeCheck) value(name string, had *shape, value gjson.Result, schemas []gjson.Result) error {
	if had == nil || !slices.Contains(had.types, TypeName(value)) {
		if had != nil && !slices.ContainsFunc(schemas, describesType) {
			return Invalid("edit.type", "name", quoted(name), "type", had.types[0])
		}
		if !slices.ContainsFunc(schemas, describesParts) {
			// Nothing says what this new value should hold.
			return nil
		}
		had = new(shape)
	}
	switch {
	case value.IsObject():
		err := c.fields(had, value, schemas)
		if err != nil || slices.ContainsFunc(schemas, describesType) || slices.ContainsFunc(schemas, describesParts) {
			return err
		}
		return checkWhole(name, had, value)
	case value.IsArray():
		return c.items(name, had, value, schemas)
	}
	return nil
}

func (c shapeCheck) fields(had *shape, object gjson.Result, schemas []gjson.Result) error {
	for key, value := range object.ForEach {
		declared := c.declared(schemas, key.Str)
		if had.fields[key.Str] == nil && len(declared) == 0 {
			return Invalid("edit.unknown_name", "name", quoted(key.Str))
		}
		if err := c.value(key.Str, had.fields[key.Str], value, declared); err != nil {
			return err
		}
	}
	return nil
}

// checkWhole refuses an object that lacks a name which each stored one has. It replaces them, so
// what its writer left out in order to keep it would be lost.
func checkWhole(name string, had *shape, object gjson.Result) error {
	given := object.Map()
	for _, key := range had.shared {
		if !given[key].Exists() {
			return Invalid("edit.incomplete", "name", quoted(name), "missing", quoted(key))
		}
	}
	return nil
}

func (c shapeCheck) items(name string, had *shape, list gjson.Result, schemas []gjson.Result) error {
	var declared []gjson.Result
	for _, schema := range schemas {
		for _, item := range append(schema.Get("prefixItems").Array(), schema.Get("items").Array()...) {
			declared = c.branches(declared, item)
		}
	}
	for _, item := range list.ForEach {
		if err := c.value(name, had.items, item, declared); err != nil {
			return err
		}
	}
	return nil
}

// declared returns the schemas that an object's schemas declare for a name. An open object, whose
// additionalProperties is missing, true or {}, declares none.
func (c shapeCheck) declared(schemas []gjson.Result, name string) (declared []gjson.Result) {
	for _, schema := range schemas {
		declared = c.branches(declared, schema.Get("properties."+gjson.Escape(name)))
		for pattern, inner := range schema.Get("patternProperties").ForEach {
			if matched, _ := regexp.MatchString(pattern.Str, name); matched {
				declared = c.branches(declared, inner)
			}
		}
		if rest := schema.Get("additionalProperties"); len(declared) == 0 && len(rest.Map()) > 0 {
			declared = c.branches(declared, rest)
		}
	}
	return declared
}

// branches adds to a list a schema and all that it refers to or is combined of.
func (c shapeCheck) branches(list []gjson.Result, schema gjson.Result) []gjson.Result {
	if !schema.Exists() || slices.ContainsFunc(list, func(known gjson.Result) bool { return known.Raw == schema.Raw }) {
		return list
	}
	list = append(list, schema)
	if pointer, local := strings.CutPrefix(schema.Get("$ref").Str, "#"); local {
		target := c.root
		for _, key := range strings.Split(pointer, "/")[1:] {
			target = target.Get(gjson.Escape(key))
		}
		list = c.branches(list, target)
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "then", "else"} {
		for _, inner := range schema.Get(keyword).Array() {
			list = c.branches(list, inner)
		}
	}
	return list
}

func describesType(schema gjson.Result) bool {
	return schema.Get("type").Exists() || schema.Get("enum").Exists() || schema.Get("const").Exists()
}

func describesParts(schema gjson.Result) bool {
	return schema.Get("properties").Exists() || schema.Get("items").Exists()
}

func quoted(name string) string { return fmt.Sprintf("%.40q", name) }

// TypeName returns the name that JSON Schema has for the type.
func TypeName(v gjson.Result) string {
	switch {
	case v.IsObject():
		return "object"
	case v.IsArray():
		return "array"
	case v.IsBool():
		return "boolean"
	case v.Type == gjson.Number:
		return "number"
	case v.Type == gjson.String:
		return "string"
	}
	return "null"
}

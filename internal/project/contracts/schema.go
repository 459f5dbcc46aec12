package contracts

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Schema is a compiled JSON Schema.
type Schema struct {
	// JSON is the schema's source.
	JSON     json.RawMessage
	compiled *jsonschema.Schema
}

// Compile reads a JSON Schema. It must stand alone: no file or URL is ever fetched for it.
func Compile(source []byte) (*Schema, error) {
	const name = "sluice:///schema.json"
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(source))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(name, doc); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(name)
	if err != nil {
		return nil, err
	}
	return &Schema{JSON: source, compiled: compiled}, nil
}

// Forbids reports whether the schema plainly rules out a property: it lists all that it allows, but not that one.
func (s *Schema) Forbids(property string) bool {
	_, listed := s.compiled.Properties[property]
	return !listed && s.compiled.AdditionalProperties == false && len(s.compiled.PatternProperties) == 0
}

// ViolationError is data that does not fit a schema. Its Error names only the schema's own
// keywords, so it may be logged.
type ViolationError struct {
	// Detail explains the violation and may quote the data.
	Detail   string
	keywords []string
}

func (v *ViolationError) Error() string { return "the data breaks " + strings.Join(v.keywords, ", ") }

// Validate returns a *ViolationError if data does not fit.
func (s *Schema) Validate(data []byte) error {
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return &ViolationError{Detail: "not valid JSON", keywords: []string{"the JSON syntax"}}
	}
	err = s.compiled.Validate(doc)
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	v := new(ViolationError)
	v.add(invalid)
	return v
}

func (v *ViolationError) add(e *jsonschema.ValidationError) {
	const most = 5
	for _, cause := range e.Causes {
		v.add(cause)
	}
	if len(e.Causes) == 0 && len(v.keywords) < most {
		_, place, _ := strings.Cut(e.SchemaURL, "#")
		v.keywords = append(v.keywords, fmt.Sprintf("#%s/%s", place, strings.Join(e.ErrorKind.KeywordPath(), "/")))
		v.Detail = strings.TrimPrefix(v.Detail+"; "+e.Error(), "; ")
	}
}

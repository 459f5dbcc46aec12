package contracts

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sluice/sluice/guard"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// ValidateSealed is Validate for data whose placeholders of some types will be revealed. It finds no fault
// with a string that has one: only the caller can tell whether the value fits.
func (s *Schema) ValidateSealed(data []byte, revealed []string) error {
	violation := s.Validate(data)
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if violation == nil || len(revealed) == 0 || err != nil {
		return violation
	}
	invalid, ok := errors.AsType[*jsonschema.ValidationError](s.compiled.Validate(doc))
	sealed := func(at []string) bool {
		return slices.ContainsFunc(guard.Placeholders(sluicev1.TextPart(stringAt(doc, at))), func(p string) bool {
			return slices.Contains(revealed, guard.PlaceholderType(p))
		})
	}
	if ok && excused(invalid, sealed) {
		return nil
	}
	return violation
}

// excused reports whether a violation could come from sealed strings alone.
func excused(e *jsonschema.ValidationError, sealed func(at []string) bool) bool {
	if len(e.Causes) == 0 {
		return sealed(e.InstanceLocation)
	}
	count := 0
	for _, cause := range e.Causes {
		if excused(cause, sealed) {
			count++
		}
	}
	path := e.ErrorKind.KeywordPath()
	oneWillDo := slices.Contains(path, "anyOf") || slices.Contains(path, "oneOf")
	return count == len(e.Causes) || oneWillDo && count > 0
}

// stringAt returns the string at a place in a document, or "".
func stringAt(doc any, at []string) string {
	for _, step := range at {
		switch parent := doc.(type) {
		case map[string]any:
			doc = parent[step]
		case []any:
			i, _ := strconv.Atoi(step) // The validator has been there.
			doc = parent[i]
		}
	}
	text, _ := doc.(string)
	return text
}

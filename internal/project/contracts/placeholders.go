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

// Fit returns the values written so that a message's arguments meet the schema, if any of their spellings does.
// A model cannot put dashes into a number that it does not see. The schema may be nil.
func (s *Schema) Fit(values *guard.Values, m *sluicev1.Message) *guard.Values {
	at := slices.IndexFunc(m.GetParts(), (*sluicev1.Part).IsData)
	if s == nil || values == nil || at < 0 {
		return values
	}
	faults := func(values []guard.Value) int {
		revealed := guard.NewValues(values...).Reveal(&sluicev1.Message{Parts: m.GetParts()[at : at+1]})
		doc, _ := jsonschema.UnmarshalJSON(bytes.NewReader(revealed.GetParts()[0].GetData()))
		invalid, _ := errors.AsType[*jsonschema.ValidationError](s.compiled.Validate(doc))
		return countFaults(invalid)
	}
	best := values.All()
	spellings, most := map[int][]guard.Value{}, map[string]int{}
	used := values.In(m.GetParts()[at])
	for i, v := range best {
		if slices.Contains(used, v.Placeholder) {
			spellings[i] = v.Spellings()
			most[v.Type] = max(most[v.Type], len(spellings[i]))
		}
	}
	// All values of a type change together, so the tries do not grow with their number.
	fewest := faults(best)
	for _, typ := range guard.PlaceholderTypes() {
		for n := 0; n < most[typ] && fewest > 0; n++ {
			tried := slices.Clone(best)
			for i, all := range spellings {
				if tried[i].Type == typ && n < len(all) {
					tried[i] = all[n]
				}
			}
			if count := faults(tried); count < fewest {
				best, fewest = tried, count
			}
		}
	}
	return guard.NewValues(best...)
}

func countFaults(e *jsonschema.ValidationError) (count int) {
	if e == nil {
		return 0
	}
	for _, cause := range e.Causes {
		count += countFaults(cause)
	}
	return max(count, 1)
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

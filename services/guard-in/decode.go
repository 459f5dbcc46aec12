package guardin

import (
	"bytes"
	"regexp"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/bus"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func invalid(sentence say.Key, values ...any) error {
	return fault.Public(sluicev1.CodeInvalidRequest, sentence, values...)
}

// decode reads a submit. With an error, it still returns the ids that could be read.
func decode(data []byte, json bool) (*sluicev1.Submit, error) {
	submit := &sluicev1.Submit{}
	if !json {
		if proto.Unmarshal(data, submit) != nil {
			return bus.SubmitIDs(data, json),
				invalid("request.not_protobuf")
		}
		return submit, nil
	}
	text := bytes.TrimPrefix(data, []byte("\ufeff"))
	var err error
	switch {
	case !utf8.Valid(text):
		err = invalid("request.not_utf8")
	// A part's data lies within the submit, its message, the list and the part.
	case depth(text) > maxDepth+4:
		err = errTooDeep
	default:
		if err = sluicev1.UnmarshalJSON(text, submit); err == nil {
			return submit, nil
		}
		err = explain(err)
	}
	return bus.SubmitIDs(data, json), err
}

var namedField = regexp.MustCompile(`(unknown|duplicate) field "(\w{1,40})"|invalid value for \w+ field (\w+)`)

// explain keeps a field's name from the parser's error, and none of the values that it quotes.
func explain(err error) error {
	m := namedField.FindStringSubmatch(err.Error())
	switch {
	case m == nil:
		return invalid("request.not_json")
	case m[1] == "unknown":
		return invalid("request.unknown_field", "field", strconv.Quote(m[2]))
	case m[1] == "duplicate":
		return invalid("request.duplicate_field", "field", strconv.Quote(m[2]))
	}
	return invalid("request.field_type", "field", strconv.Quote(m[3]))
}

// depth returns how deeply JSON text nests, without parsing it.
func depth(json []byte) int {
	deepest, level, quoted := 0, 0, false
	for i := 0; i < len(json); i++ {
		switch c := json[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{', c == '[':
			level++
			deepest = max(deepest, level)
		case c == '}', c == ']':
			level--
		}
	}
	return deepest
}

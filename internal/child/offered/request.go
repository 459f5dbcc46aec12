package offered

import (
	"bytes"
	"encoding/json"
	"maps"
	"strconv"
	"strings"

	"github.com/tidwall/sjson"
	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// RepeatArgument tells a deliberate repeat from a retry. The tool never sees it.
const RepeatArgument = "sluice_repeat"

// maxDepth is that of a submit's data.
const maxDepth = 64

// A Request is what an MCP client asks of a tool.
type Request struct {
	// Arguments are as they were written, but for RepeatArgument.
	Arguments json.RawMessage
	// Canonical has those that are not pinned, spelt in the one way that all equal ones are.
	Canonical string
	// Key is the same for equal requests, and for no others.
	Key    string
	Repeat bool
}

// Read takes a request's arguments. Its error is for the client.
func Read(tool *config.Tool, arguments []byte) (Request, error) {
	if text := string(bytes.TrimSpace(arguments)); text == "" || text == "null" {
		arguments = []byte("{}")
	}
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.UseNumber()
	var object map[string]any
	if decoder.Decode(&object) != nil || !normalize(object, maxDepth) {
		return Request{}, fault.Public(sluicev1.CodeInvalidRequest, "tool.not_object", "limit", maxDepth)
	}
	if !tool.Agent.ReadOnly && pause.Ambiguous(arguments) {
		return Request{}, fault.Public(sluicev1.CodeInvalidRequest, "error.key_twice")
	}
	// A model that has to fill in every argument may write an empty one.
	repeat, named := object[RepeatArgument]
	if repeat == false || repeat == "" {
		repeat = nil
	}
	if named {
		arguments, _ = sjson.DeleteBytes(arguments, RepeatArgument) // Only a bad path fails.
	}
	maps.DeleteFunc(object, func(name string, _ any) bool { return name == RepeatArgument || tool.Pins(name) })
	// Both were decoded from JSON. A map's keys come out sorted.
	canonical, _ := json.Marshal(object)
	word, _ := json.Marshal(repeat)
	return Request{
		Arguments: arguments, Canonical: string(canonical), Repeat: repeat != nil,
		Key: subjects.ID(tool.Agent.Alias, string(canonical), string(word)),
	}, nil
}

// normalize respells the strings and numbers in an object or a list, and reports whether it has
// at most so many levels.
func normalize(container any, levels int) bool {
	fits := levels > 0
	respell := func(value any) any {
		switch value := value.(type) {
		case string:
			return norm.NFC.String(value)
		case json.Number:
			return plainNumber(value)
		case map[string]any, []any:
			fits = fits && normalize(value, levels-1)
		}
		return value
	}
	switch container := container.(type) {
	case map[string]any:
		for key, value := range container {
			container[key] = respell(value)
		}
	case []any:
		for i, value := range container {
			container[i] = respell(value)
		}
	}
	return fits
}

// plainNumber spells a number as its significant digits and an exponent. It rounds nothing, since two ids
// may share a float64.
func plainNumber(number json.Number) json.Number {
	mantissa, written, scientific := strings.Cut(strings.ToLower(string(number)), "e")
	exponent, err := strconv.ParseInt(written, 10, 32)
	if scientific && err != nil {
		return number
	}
	mantissa, negative := strings.CutPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := strings.TrimRight(whole+fraction, "0")
	exponent += int64(len(whole) - len(digits))
	digits = strings.TrimLeft(digits, "0")
	switch {
	case digits == "":
		return "0"
	case negative:
		digits = "-" + digits
	}
	return json.Number(digits + "e" + strconv.FormatInt(exponent, 10))
}

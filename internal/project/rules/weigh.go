package rules

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/project/jsonpath"
)

// Truth is what can be said of a condition by someone who must not guess. Of several tests that
// must all hold, the least counts.
type Truth int

// The truths.
const (
	False Truth = iota
	// Exceeded is false only because a value is above an upper limit.
	Exceeded
	// Unknown means that a value is missing, or is not of the kind that its test compares.
	Unknown
	True
)

// Weigh is Holds for a condition from ParseFacts on which money may depend.
func (c Condition) Weigh(data []byte) Truth {
	v, truth := jsonpath.Of(data), True
	for i := range c.tests {
		truth = min(truth, c.tests[i].weigh(v))
	}
	return truth
}

// Reads reports whether a path of the condition starts from the root.
func (c Condition) Reads(root string) bool {
	return slices.ContainsFunc(c.tests, func(t test) bool {
		key, _ := t.path.Cut()
		return key == root
	})
}

// Caps returns the paths to which the condition gives an upper limit, and whether it tests nothing else.
func (c Condition) Caps() (paths []string, only bool) {
	for _, t := range c.tests {
		if (t.op == "lt" || t.op == "lte") && t.quantifier != none {
			paths = append(paths, t.path.String())
		}
	}
	return paths, len(paths) == len(c.tests)
}

func truthOf(holds bool) Truth {
	if holds {
		return True
	}
	return False
}

func (t *test) weigh(v *jsonpath.Value) Truth {
	var each []Truth
	for _, found := range t.path.All(v) {
		each = append(each, t.weighValue(found))
	}
	switch {
	case len(each) == 0:
		return truthOf(t.quantifier == none)
	case t.quantifier == every:
		return slices.Min(each)
	case t.quantifier == some, slices.Max(each) == Unknown:
		return slices.Max(each)
	}
	return truthOf(slices.Max(each) != True)
}

func (t *test) weighValue(found *jsonpath.Value) Truth {
	sameKind := func(want *jsonpath.Value) bool { return kindOf(want) == kindOf(found) }
	known := true
	switch t.op {
	case "lt", "lte", "gt", "gte":
		return t.weighOrder(found)
	case "eq":
		known = found.IsNull() || sameKind(t.want)
	case "ne":
		known = sameKind(t.want)
	case "in":
		known = found.IsNull() || slices.ContainsFunc(t.want.Items(), sameKind)
	case "contains":
		known = found.IsNull() || found.IsList() || kindOf(found) == '"'
	case "mentions":
		known = found.IsNull() || kindOf(found) == '"'
	}
	if !known {
		return Unknown
	}
	return truthOf(t.operator(found, t.want))
}

func (t *test) weighOrder(found *jsonpath.Value) Truth {
	order, ok := found.Compare(t.want)
	if ok && kindOf(found) == '0' {
		// A negative amount is under every limit, and may be a payment the other way.
		limit, _ := t.want.Compare(jsonpath.Of([]byte("0")))
		ok = limit <= 0 || !strings.HasPrefix(found.JSON(), "-")
		if ok && order == 0 {
			order, ok = compareExactly(found.JSON(), t.want.JSON())
		}
	}
	upper := strings.HasPrefix(t.op, "lt")
	switch {
	case !ok:
		return Unknown
	case order == 0 && strings.HasSuffix(t.op, "e"), order < 0 && upper, order > 0 && !upper:
		return True
	case upper:
		return Exceeded
	}
	return False
}

// compareExactly orders two numbers that are the same as a float64.
func compareExactly(a, b string) (order int, ok bool) {
	var exact [2]big.Rat
	for i, text := range []string{a, b} {
		// The exponent is bounded first, since a large one takes long to work out.
		_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
		power, _ := strconv.ParseFloat(exponent, 64)
		if len(text) > 1000 || math.Abs(power) > 1000 {
			return 0, false
		}
		if _, ok := exact[i].SetString(text); !ok {
			return 0, false
		}
	}
	return exact[0].Cmp(&exact[1]), true
}

// kindOf returns a character that all values of one JSON type share.
func kindOf(v *jsonpath.Value) byte {
	switch first := v.JSON()[0]; first {
	case '"', '[', '{', 'n', 't':
		return first
	case 'f':
		return 't'
	}
	return '0'
}

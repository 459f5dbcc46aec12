package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/project/document"
	"github.com/sluice/sluice/internal/project/jsonpath"
)

// An operator tests one value that a path found, which is nil if it is missing.
type operator func(found, want *jsonpath.Value) bool

var operators = map[string]operator{
	"exists":    func(found, _ *jsonpath.Value) bool { return !found.IsNull() },
	"empty":     func(found, _ *jsonpath.Value) bool { return found.IsEmpty() },
	"non_empty": func(found, _ *jsonpath.Value) bool { return !found.IsEmpty() },
	"eq":        (*jsonpath.Value).Equal,
	"ne":        func(found, want *jsonpath.Value) bool { return found != nil && !found.Equal(want) },
	"lt":        ordered(-1, -1),
	"lte":       ordered(-1, 0),
	"gt":        ordered(1, 1),
	"gte":       ordered(0, 1),
	"in":        func(found, want *jsonpath.Value) bool { return slices.ContainsFunc(want.Items(), found.Equal) },
	"contains":  contains,
	"mentions":  mentions,
}

var (
	factOps   = []string{"exists", "eq", "ne", "lt", "lte", "gt", "gte", "in", "contains", "mentions"}
	resultOps = []string{"exists", "empty", "non_empty", "eq"}
)

func ordered(least, most int) operator {
	return func(found, want *jsonpath.Value) bool {
		order, ok := found.Compare(want)
		return ok && least <= order && order <= most
	}
}

func contains(found, want *jsonpath.Value) bool {
	if text, ok := found.Text(); ok {
		piece, ok := want.Text()
		return ok && strings.Contains(text, piece)
	}
	return slices.ContainsFunc(found.Items(), want.Equal)
}

// mentions is contains for what people type: any of several phrases, in any letter case.
func mentions(found, want *jsonpath.Value) bool {
	return slices.ContainsFunc(phrases(want), func(phrase *jsonpath.Value) bool {
		return strings.Contains(found.Lower(), phrase.Lower())
	})
}

func phrases(want *jsonpath.Value) []*jsonpath.Value {
	if want.IsList() {
		return want.Items()
	}
	return []*jsonpath.Value{want}
}

// arePhrases refuses a blank one, which would match nearly every text.
func arePhrases(want *jsonpath.Value) bool {
	isBlank := func(phrase *jsonpath.Value) bool { return strings.TrimSpace(phrase.Lower()) == "" }
	return len(phrases(want)) > 0 && !slices.ContainsFunc(phrases(want), isBlank)
}

type quantifier int

const (
	some quantifier = iota
	every
	none
)

var quantifiers = []string{some: "any", every: "all", none: "none"}

// A test is one {path, op, value} of a rule, a gate or a transition.
type test struct {
	// request names the piece of the request that path starts from; else it reads a part.
	request    requestField
	path       jsonpath.Path
	op         string
	operator   operator
	want       *jsonpath.Value
	quantifier quantifier
	// slot is the same for all tests in a Set that have one path.
	slot int
	// text is the test in words.
	text string
}

// find returns what the test's path names in v. An empty list is like a missing one.
func (t *test) find(v *jsonpath.Value) []*jsonpath.Value {
	if found := t.path.All(v); len(found) > 0 {
		return found
	}
	return []*jsonpath.Value{nil}
}

func (t *test) holds(found []*jsonpath.Value) bool {
	for _, v := range found {
		if passes := t.operator(v, t.want); passes != (t.quantifier == every) {
			return t.quantifier == some
		}
	}
	return t.quantifier != some
}

func parseTest(n *document.Node, ops []string) test {
	op, value := n.Get("op").Required().OneOf(ops...), n.Get("value")
	t := test{path: parsePath(n.Get("path").Required()), operator: operators[op], want: jsonpath.Constant(value.JSON())}
	t.op, t.text = op, fmt.Sprintf("%s %s", t.path, op)
	_, isNumber := t.want.Compare(jsonpath.Of([]byte("0")))
	switch written, _ := n.Get("op").Value().(string); {
	case written != op:
	case op == "exists" || op == "empty" || op == "non_empty":
		if value.Exists() {
			value.Errorf("op %s takes no value", op)
		}
		return t
	case !value.Exists():
		n.Errorf("op %s needs a value", op)
	case op == "in" && !value.IsList():
		value.Errorf("op in needs a list as its value")
	case op == "mentions" && !arePhrases(t.want):
		value.Errorf("op mentions needs a text that is not blank, or a list of them; put a number in quotes")
	case !isNumber && !value.IsString() && slices.Contains([]string{"lt", "lte", "gt", "gte"}, op):
		value.Errorf("op %s needs a number or a string as its value", op)
	}
	t.text += " " + t.want.JSON()
	return t
}

func parsePath(n *document.Node) jsonpath.Path {
	text := n.Text("")
	path, err := jsonpath.Parse(text)
	if err != nil && text != "" {
		n.Errorf("the path %q is not valid: %v", text, err)
	}
	return path
}

// Condition is a list of tests of which all, or any, must hold. An empty one holds.
type Condition struct {
	tests []test
	any   bool
}

// ParseCondition reads the `when` and `when_mode` of a gate or a transition.
func ParseCondition(when, mode *document.Node) Condition {
	c := Condition{any: mode.OneOf("all", "any") == "any"}
	for _, item := range nonEmpty(when) {
		c.tests = append(c.tests, parseTest(item, resultOps))
	}
	return c
}

// ParseFacts reads one rule fact, or a list of which all must hold. Each path has to
// start from one of the roots.
func ParseFacts(n *document.Node, roots ...string) (c Condition) {
	items := []*document.Node{n}
	if !n.IsTable() {
		items = nonEmpty(n)
	}
	for _, item := range items {
		t := parseTest(item, factOps)
		t.quantifier = quantifier(slices.Index(quantifiers, item.Get("quantifier").OneOf(quantifiers...)))
		t.text = quantifiers[t.quantifier] + " " + t.text
		path := item.Get("path")
		if root, _, _ := strings.Cut(path.Text(""), "."); !slices.Contains(roots, root) && !path.Faulty() {
			path.Errorf("the path must start with %s.", strings.Join(roots, ". or "))
		}
		c.tests = append(c.tests, t)
	}
	return c
}

func nonEmpty(list *document.Node) []*document.Node {
	items := list.Items()
	if list.IsList() && len(items) == 0 {
		list.Errorf("%s must not be empty", list.Key())
	}
	return items
}

// IsZero reports whether the condition has no tests.
func (c Condition) IsZero() bool { return len(c.tests) == 0 }

// Holds reports whether the condition is true of JSON data.
func (c Condition) Holds(data []byte) bool {
	v := jsonpath.Of(data)
	return c.firstFailure(func(t *test) []*jsonpath.Value { return t.find(v) }) == nil
}

// firstFailure returns nil if the condition holds.
func (c Condition) firstFailure(find func(*test) []*jsonpath.Value) *test {
	for i := range c.tests {
		t := &c.tests[i]
		switch holds := t.holds(find(t)); {
		case holds && c.any:
			return nil
		case !holds && !c.any:
			return t
		}
	}
	if c.any && !c.IsZero() {
		return &c.tests[0]
	}
	return nil
}

func (c Condition) String() string {
	texts := make([]string, len(c.tests))
	for i, t := range c.tests {
		texts[i] = t.text
	}
	if c.any {
		return strings.Join(texts, " or ")
	}
	return strings.Join(texts, " and ")
}

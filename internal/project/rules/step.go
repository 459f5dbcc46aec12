package rules

import (
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/project/document"
	"github.com/sluice/sluice/internal/project/jsonpath"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Step is a fixed call: a rule's own, or one in its sequence.
type Step struct {
	// ID is empty outside a sequence.
	ID    string
	Alias string
	// RequestSchema and ResponseSchema label the data parts that have no schema.
	RequestSchema, ResponseSchema string

	agent                                Agent
	text, metadata                       *template
	data, files                          []*template
	selects                              bool
	readsContext, readsFacts, readsInput bool
}

// stepKeys returns the keys that only mean something beside a `call`.
func stepKeys(n *document.Node) []*document.Node {
	return []*document.Node{
		n.Get("text"), n.Get("data"), n.Get("files"), n.Get("metadata"),
		n.Get("request_data_schema"), n.Get("response_data_schema"),
	}
}

func parseStep(n *document.Node, names Names, hasPrev bool) *Step {
	s := &Step{
		Alias:          n.Get("call").Text(""),
		RequestSchema:  n.Get("request_data_schema").Text(""),
		ResponseSchema: n.Get("response_data_schema").Text(""),
	}
	if s.Alias != "" {
		s.agent = names.Agent(n.Get("call"))
	}
	// read parses a value, and refuses one that can never be what its key needs.
	read := func(n *document.Node, want string, literal bool, fits func(*selector) bool) *template {
		t := parseTemplate(n, func(n *document.Node, sel *selector) {
			s.readsContext = s.readsContext || sel.root == "$context"
			s.readsInput = s.readsInput || sel.root == "$input"
			s.readsFacts = s.readsFacts || sel.root == "$facts"
			if sel.root == "$prev" && !hasPrev {
				n.Errorf(
					"$prev is for the later steps of a sequence and for result rules: nothing comes before this call",
				)
			}
		})
		if t.selector != nil && !fits(t.selector) || t.literals != nil && !literal {
			n.Errorf("%s must be %s", n.Key(), want)
		}
		s.selects = true
		return t
	}
	isData := func(s *selector) bool { return s.field != "text" && s.field != "files" }
	if text := n.Get("text"); text.Exists() {
		s.text = read(text, "a string, or a selector of one", text.IsString() &&
			text.Value() != "", func(s *selector) bool { return s.field == "text" || !s.path.IsZero() })
	}
	for _, data := range oneOrMore(n.Get("data")) {
		s.data = append(s.data, read(data, "a table, or a selector of data", data.IsTable(), isData))
	}
	for _, files := range oneOrMore(n.Get("files")) {
		s.files = append(s.files, read(files, "$user.files, $input.files, $context.files or $prev.files", false,
			func(s *selector) bool { return s.field == "files" }))
	}
	if metadata := n.Get("metadata"); metadata.Exists() {
		s.metadata = read(metadata, "a table, or a selector of one", metadata.IsTable(), func(s *selector) bool {
			return isData(s) && (!s.isParts() || s.single())
		})
		if s.text == nil && s.data == nil && s.files == nil {
			metadata.Errorf("metadata alone passes no message; add text, data or files")
		}
	}
	if s.agent.TakesArguments && (s.text != nil || s.files != nil || len(s.data) > 1) {
		n.Get("call").
			Errorf("%q is a tool, which takes its arguments as one data value and no text or files", s.Alias)
	}
	return s
}

func oneOrMore(n *document.Node) []*document.Node {
	if n.IsList() || !n.Exists() {
		return nonEmpty(n)
	}
	return []*document.Node{n}
}

// Resolve returns what a later step of a rule's sequence passes to its child. facts is
// the Match's. An error names the selector and quotes no content.
func (s *Step) Resolve(rule *Rule, in Input, facts []byte) (*sluicev1.Message, error) {
	return s.resolve(&scope{in, rule, jsonpath.Of(facts)})
}

func (s *Step) resolve(in *scope) (*sluicev1.Message, error) {
	if !s.selects {
		return &sluicev1.Message{
			Parts: contracts.Label(in.subject().GetParts(), s.RequestSchema), Metadata: in.subject().GetMetadata(),
		}, nil
	}
	m := new(sluicev1.Message)
	if s.text != nil {
		text, err := resolveText(s.text, in)
		if err != nil {
			return nil, err
		}
		m.Parts = append(m.Parts, sluicev1.TextPart(text))
	}
	for _, list := range [][]*template{s.data, s.files} {
		for _, t := range list {
			parts, err := resolveParts(t, in)
			if err != nil {
				return nil, err
			}
			m.Parts = append(m.Parts, contracts.Label(parts, s.RequestSchema)...)
		}
	}
	if s.metadata != nil {
		v, err := s.metadata.value(in)
		if err != nil {
			return nil, err
		}
		if !v.IsObject() {
			return nil, fmt.Errorf("%s is not an object", s.metadata.selector.text)
		}
		m.Metadata = []byte(v.JSON())
	}
	if len(m.Parts) == 0 {
		return nil, errors.New("the selectors name no part, so there is nothing to send")
	}
	return m, nil
}

func resolveText(t *template, in *scope) (string, error) {
	v, err := t.value(in)
	if err != nil {
		return "", err
	}
	text, ok := v.Verbatim()
	switch {
	case !ok:
		return "", fmt.Errorf("%s is not a string", t.selector.text)
	case text == "":
		return "", t.selector.missing()
	}
	return text, nil
}

func resolveParts(t *template, in *scope) ([]*sluicev1.Part, error) {
	if s := t.selector; s != nil && (s.isParts() || s.field == "files") {
		return s.parts(in)
	}
	v, err := t.value(in)
	if err != nil {
		return nil, err
	}
	if !v.IsObject() && !v.IsList() {
		return nil, fmt.Errorf("%s is not an object or a list", t.selector.text)
	}
	return []*sluicev1.Part{sluicev1.DataPart([]byte(v.JSON()))}, nil
}

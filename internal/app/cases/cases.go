// Package cases runs the cases in a project's tests/ folder, on the same evaluator, guards and
// policies as the services.
package cases

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/document"
	"github.com/sluice/sluice/internal/project/jsonpath"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Case is one [[route]], [[guard]], [[approval]] or [[review]] table.
type Case struct {
	document.Position
	Name string
	// Run returns how the result differs from what is expected, or nothing if it does not.
	// An error means that there was no result.
	Run func(context.Context) (mismatch string, err error)
}

type loader struct {
	report  *document.Report
	folder  fs.FS
	project *config.Project
}

// Load reads the cases of a project's folder. Having none is an error.
func Load(folder fs.FS, project *config.Project) ([]Case, error) {
	l, files := loader{new(document.Report), folder, project}, document.Files{}
	files.ReadDir(l.report, folder, "tests", "tests", ".toml")
	var all []Case
	for _, file := range files.Named("tests/", ".toml") {
		root := l.report.TOML(file, files[file])
		for _, n := range root.Get("route").Items() {
			all = append(all, Case{n.Position, n.Get("name").Text("route"), l.route(n)})
		}
		for _, n := range root.Get("guard").Items() {
			all = append(all, Case{n.Position, n.Get("name").Text("guard"), l.guard(n)})
		}
		for _, n := range root.Get("approval").Items() {
			all = append(all, Case{n.Position, n.Get("name").Text("approval"), l.approval(n)})
		}
		for _, n := range root.Get("review").Items() {
			all = append(all, Case{n.Position, n.Get("name").Text("review"), l.review(n)})
		}
	}
	if err := l.report.Err(); err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, errors.New("there are no cases; add [[route]], [[guard]] or [[approval]] tables in tests/")
	}
	return all, nil
}

// message reads the keys text, data, sample, files and metadata.
func (l loader) message(n *document.Node) *sluicev1.Message {
	m := new(sluicev1.Message)
	if text := n.Get("text").Text(""); text != "" {
		m.Parts = append(m.Parts, sluicev1.TextPart(text))
	}
	m.Parts = append(m.Parts, dataParts(jsonpath.Of(n.Get("data").JSON()))...)
	if name := n.Get("sample").Text(""); name != "" {
		if data, err := fs.ReadFile(l.folder, strings.TrimPrefix(name, "./")); err != nil {
			n.Get("sample").Errorf("sample must be a file inside the project: %v", err)
		} else {
			m.Parts = append(m.Parts, Sample(l.report, name, data)...)
		}
	}
	for _, file := range n.Get("files").Items() {
		m.Parts = append(m.Parts,
			sluicev1.FilePart(file.Get("filename").Text(""), file.Get("media_type").Text(""), nil))
	}
	if metadata := n.Get("metadata"); metadata.Fields() != nil {
		m.Metadata = metadata.JSON()
	}
	if len(m.Parts) == 0 && !n.Get("sample").Exists() {
		n.Errorf("%s needs text, data, sample or files", n.Key())
	}
	return m
}

// Sample returns the data parts in a JSON file: its value, or each item of its list.
func Sample(r *document.Report, name string, file []byte) []*sluicev1.Part {
	text, err := document.Text(file)
	if err == nil {
		err = json.Unmarshal([]byte(text), new(json.RawMessage))
	}
	if err != nil {
		at := document.Start(name)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			before := text[:max(0, syntax.Offset-1)]
			at.Line += strings.Count(before, "\n")
			at.Column += utf8.RuneCountInString(before[strings.LastIndex(before, "\n")+1:])
		}
		r.Errorf(at, "the sample is not JSON: %v", err)
		return nil
	}
	parts := dataParts(jsonpath.Of([]byte(text)))
	for _, part := range parts {
		if v := jsonpath.Of(part.GetData()); !v.IsObject() && !v.IsList() {
			r.Errorf(document.Start(name), "a sample is a JSON object, or a list of them")
		}
	}
	return parts
}

func dataParts(v *jsonpath.Value) (parts []*sluicev1.Part) {
	if v != nil && !v.IsList() {
		v = jsonpath.List(v)
	}
	for _, item := range v.Items() {
		parts = append(parts, sluicev1.DataPart([]byte(strings.TrimSpace(item.JSON()))))
	}
	return parts
}

package kube

import (
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/app/access"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/project/config"
)

// Mark is the first line of each file of a component.
const Mark = "# Written by 'sluice k8s project'. Do not edit."

const configMapBytes = 1 << 20

//go:embed templates
var sources embed.FS

// Each of Go's escapes is also YAML's, so strconv.Quote writes a YAML string.
var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"quote": strconv.Quote, "access": access.Of, "hash": hashVariable, "names": namesOf, "variable": variable,
	"submit": subjects.Submit, "api": subjects.API, "live": subjects.Live,
}).ParseFS(sources, "templates/*"))

// A file is one of a project's, under a key that a ConfigMap takes.
type file struct{ Key, Path, Text string }

// Encoded returns the text in base64 if it has a character that kustomize would refuse or
// take for a line break, and otherwise "".
func (f file) Encoded() string {
	if strings.ContainsFunc(f.Text, func(r rune) bool { return !strconv.IsGraphic(r) && r != '\n' && r != '\t' }) {
		return base64.StdEncoding.EncodeToString([]byte(f.Text))
	}
	return ""
}

var notInKey = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// Component returns, by name, the files of a kustomize component that makes a deployment
// run the project: its folder, its id, and the NATS accounts, whose subjects hold that id.
func Component(p *config.Project) (map[string]string, error) {
	files, err := filesOf(p)
	if err != nil {
		return nil, err
	}
	data := map[string]any{
		"ID": p.Orchestrator.ID, "Digest": p.Digest[:12], "Files": files,
		"Users": serviceUsers(), "All": access.All, "Responses": 2 * len(app.Services),
		"Operator": operator, "Application": application, "System": system,
	}
	component := map[string]string{}
	for _, name := range []string{"kustomization.yaml", "project.yaml", "accounts.conf"} {
		var text strings.Builder
		if err := templates.ExecuteTemplate(&text, name+".tmpl", data); err != nil {
			return nil, err
		}
		component[name] = Mark + "\n" + text.String()
	}
	return component, nil
}

// Values returns the same as values of the Helm chart, in JSON.
func Values(p *config.Project) ([]byte, error) {
	component, err := Component(p)
	if err != nil {
		return nil, err
	}
	files, err := filesOf(p)
	if err != nil {
		return nil, err
	}
	// Helm merges maps, so only a list can lose a file.
	var list []map[string]string
	for _, f := range files {
		item := map[string]string{"key": f.Key, "path": f.Path, "text": f.Text}
		if encoded := f.Encoded(); encoded != "" {
			item = map[string]string{"key": f.Key, "path": f.Path, "base64": encoded}
		}
		list = append(list, item)
	}
	project := map[string]any{"id": p.Orchestrator.ID, "accounts": component["accounts.conf"], "files": list}
	return json.MarshalIndent(map[string]any{"project": project}, "", "  ")
}

func filesOf(p *config.Project) (files []file, _ error) {
	texts, size := p.Files(), 0
	for i, path := range slices.Sorted(maps.Keys(texts)) {
		// The number keeps apart two names that differ only in what a key cannot hold. The digest
		// keeps the Job of an earlier project from mounting these files, or a mixture.
		key := fmt.Sprintf("%.12s-%d-%.200s", p.Digest, i, notInKey.ReplaceAllString(path, "_"))
		files = append(files, file{key, path, texts[path]})
		size += len(key) + len(texts[path])
	}
	if size > configMapBytes {
		return nil, fmt.Errorf("the project has %d bytes, and a ConfigMap holds %d; use 'sluice apply' for it", size,
			configMapBytes)
	}
	return files, nil
}

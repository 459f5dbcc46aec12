package cases_test

import (
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sluice/sluice/internal/app/cases"
	"github.com/sluice/sluice/internal/project/config"
)

var (
	// A named example is a code block that follows a line with its file's path.
	namedExample = regexp.MustCompile("(?s)\n`([^`\n]+)`:\n\n```\\w+\n(.*?)```")
	fragment     = regexp.MustCompile("(?s)```toml\n(.*?)```")
)

func readPage(t *testing.T, page string) string {
	t.Helper()
	data, err := os.ReadFile("../../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// The examples of each of these pages are one project, which must load and pass its own cases.
func TestProjectsInTheDocs(t *testing.T) {
	pages := map[string]bool{
		"configuration.md": true, "rules.md": true, "approvals.md": true,
		"controller.md": false, "guardrails.md": false, "tokenize.md": false, "models.md": false,
	}
	for page, hasCases := range pages {
		t.Run(page, func(t *testing.T) {
			text, folder := readPage(t, page), fstest.MapFS{}
			for _, match := range namedExample.FindAllStringSubmatch(text, -1) {
				folder[match[1]] = &fstest.MapFile{Data: []byte(match[2])}
			}
			rest := namedExample.ReplaceAllString(text, "")
			if strings.Contains(rest, "```toml") || strings.Contains(rest, "```yaml") {
				t.Error("an example does not name its file")
			}
			project, err := config.LoadFS(folder)
			if err != nil {
				t.Fatal(err)
			}
			all, err := cases.Load(folder, project)
			if hasCases && err != nil {
				t.Fatal(err)
			}
			for _, c := range all {
				if mismatch, err := c.Run(t.Context()); mismatch != "" || err != nil {
					t.Errorf("%s:%d: %s %v", c.File, c.Line, mismatch, err)
				}
			}
		})
	}
}

// Each example of these pages is a part of orchestrator.toml, which must load by itself.
func TestFragmentsInTheDocs(t *testing.T) {
	prompt := &fstest.MapFile{Data: []byte("Be brief.")}
	referred := fstest.MapFS{
		"prompts/reply.md": prompt, "prompts/grounded.md": prompt, "prompts/desk.md": prompt,
		"policies/personal-data.toml": {Data: []byte("[sensitive_info]\ntypes = \"all\"\n")},
	}
	for _, page := range []string{"agents.md", "final-response.md", "memory.md", "gateway.md", "mcp.md"} {
		examples := fragment.FindAllStringSubmatch(readPage(t, page), -1)
		if len(examples) == 0 {
			t.Errorf("%s has no examples", page)
		}
		for _, example := range examples {
			folder := maps.Clone(referred)
			folder["orchestrator.toml"] = &fstest.MapFile{Data: []byte(example[1] + "[orchestrator]\nid = \"desk\"\n")}
			if _, err := config.LoadFS(folder); err != nil {
				t.Errorf("%s:\n%s\n%v", page, example[1], err)
			}
		}
	}
}

package cases_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sluice/sluice/internal/app/cases"
	"github.com/sluice/sluice/internal/project/config"
)

// An example is a code block that follows a line with its file's path.
var example = regexp.MustCompile("(?s)\n`([^`\n]+)`:\n\n```\\w+\n(.*?)```")

// The examples of each page are one project, which must load and pass its own cases.
func TestExamplesInTheDocs(t *testing.T) {
	pages := map[string]bool{"configuration.md": true, "rules.md": true, "approvals.md": true, "controller.md": false}
	for page, hasCases := range pages {
		t.Run(page, func(t *testing.T) {
			data, err := os.ReadFile("../../../docs/" + page)
			if err != nil {
				t.Fatal(err)
			}
			text, folder := string(data), fstest.MapFS{}
			for _, match := range example.FindAllStringSubmatch(text, -1) {
				folder[match[1]] = &fstest.MapFile{Data: []byte(match[2])}
			}
			rest := example.ReplaceAllString(text, "")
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

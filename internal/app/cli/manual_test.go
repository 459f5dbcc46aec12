package cli

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var repository = os.DirFS("../../..")

// read returns the files, but for tests, that match any of the patterns.
func read(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, pattern := range patterns {
		names, err := fs.Glob(repository, pattern)
		if err != nil || len(names) == 0 {
			t.Fatalf("no file matches %s: %v", pattern, err)
		}
		for _, name := range names {
			data, err := fs.ReadFile(repository, name)
			if err != nil {
				t.Fatal(err)
			}
			if !strings.HasSuffix(name, "_test.go") {
				files[name] = string(data)
			}
		}
	}
	return files
}

func all(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// leftoverKeys keep working for the projects that have them. The manual leaves them out, because each has no effect
// or says what another key does.
var leftoverKeys = []string{
	"version", "reasoning", "effort", "budget_tokens", // only checked
	"prompt_action",                           // pii_action
	"extra_body",                              // provider_extra
	"completion_when", "completion_when_mode", // one entry of result_transitions
}

func TestTheManualNamesAllThatUsersSetOrRead(t *testing.T) {
	words := map[string]bool{}
	for _, page := range read(t, "docs/*.md") {
		for _, word := range all(`([\w-]+)`, page) {
			words[word] = true
		}
	}
	need := func(what string, names []string) {
		if len(names) == 0 {
			t.Errorf("found no %s", what)
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			if !words[name] {
				t.Errorf("the manual lacks the %s %s", what, name)
			}
		}
	}
	declared := func(pattern string, files ...string) (names []string) {
		for _, source := range read(t, files...) {
			names = append(names, all(pattern, source)...)
		}
		return names
	}
	var commands, flags []string
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		commands = append(commands, cmd.Name())
		flags = append(flags, all(`(?m)^ +(?:-\w, )?(--[\w-]+)`, cmd.LocalFlags().FlagUsages())...)
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(newRoot())
	need("command", commands)
	need("flag", flags)
	keys := declared(`\.Get\("([a-z_]+)"\)`, "internal/project/config/*.go", "internal/project/rules/*.go",
		"internal/project/contracts/*.go", "internal/app/cases/*.go")
	for _, key := range leftoverKeys {
		if !slices.Contains(keys, key) {
			t.Errorf("%s is no key any more", key)
		}
	}
	need("key", slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(leftoverKeys, key) }))
	need("metric", declared(`Name: +"(sluice_\w+)"`, "internal/*/*.go", "internal/*/*/*.go", "services/*/*.go",
		"services/*/*/*.go", "services/*/*/*/*.go"))
}

func TestLinksLeadSomewhere(t *testing.T) {
	code, notInAnchor := regexp.MustCompile("(?s)```.*?```|`[^`]*`"), regexp.MustCompile(`[^\pL\pN_ -]`)
	pages := read(t, "*.md", "*/*.md", "*/*/README.md")
	for name, page := range pages {
		for _, link := range all(`\]\(([^):]+)\)`, code.ReplaceAllString(page, "")) {
			file, anchor, _ := strings.Cut(link, "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s links to %s: %v", name, link, err)
			} else if anchor != "" &&
				!slices.ContainsFunc(all(`(?m)^#+ (.*)`, pages[target]), func(heading string) bool {
					return anchor == strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading), ""), " ",
						"-")
				}) {
				t.Errorf("%s links to %s, which is no heading", name, link)
			}
		}
	}
}

package manual_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

const repository = "../../.."

// A step is a file, a command or a row of a table.
type step struct {
	lead, path          string
	kind, body, printed string
	place, action, sees string
}

const (
	fileLine  = "(?:(?P<lead>[^\n]*)`(?P<path>[^`\n]+\\.\\w+)`:\n\n)?"
	codeBlock = "```(?P<kind>[^\n]+)\n(?P<body>(?s:.*?))^```\n(?:```text\n(?P<printed>(?s:.*?))^```\n)?"
	tableRow  = `\| (?P<place>The [^|]+) \| (?P<action>[^|]+) \| (?P<sees>[^|]+) \|\n`
)

var stepPattern = regexp.MustCompile("(?m)^(?:" + fileLine + codeBlock + "|" + tableRow + ")")

type section struct {
	title string
	steps []step
}

// read returns a page's sections, of which the first is what comes before any heading.
func read(t *testing.T, name string) (sections []section) {
	page, err := os.ReadFile(repository + "/" + name)
	if err != nil {
		t.Fatal(err)
	}
	for text := range strings.SplitSeq(string(page), "\n## ") {
		title, _, _ := strings.Cut(text, "\n")
		s := section{title: title}
		for _, m := range stepPattern.FindAllStringSubmatch(text, -1) {
			s.steps = append(s.steps, step{m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8]})
		}
		rest := stepPattern.ReplaceAllString(text, "")
		if strings.Contains(rest, "```") || strings.Contains(rest, "| You see |\n|---|---|---|\n|") {
			t.Fatalf("%s has a block or a row that is no step", title)
		}
		sections = append(sections, s)
	}
	return sections
}

// pattern returns the regular expression for what a page says is printed.
func pattern(printed string) string {
	quoted := regexp.QuoteMeta(strings.TrimSpace(printed))
	quoted = regexp.MustCompile(` +`).ReplaceAllString(quoted, " +")
	return "(?s:" + strings.ReplaceAll(quoted, "…", ".*?") + ")"
}

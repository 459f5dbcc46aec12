package config

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/project/document"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Headers is a table of HTTP headers, by their canonical names. Its values are still to be expanded.
type Headers map[string]string

var (
	headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	// secretHeader matches the names under which services take credentials.
	secretHeader = regexp.MustCompile(
		`(?i)(authorization|cookie|token|secret|password|(api|access|auth|functions|subscription)[-_]?key)$`)
	// ownHeaders frame a request or identify a call, so that a fixed value would break it.
	ownHeaders = []string{
		"Accept-Encoding", "Connection", "Content-Length", "Host", "Idempotency-Key", "Mcp-Protocol-Version",
		"Mcp-Session-Id", "Traceparent", "Transfer-Encoding", "Upgrade",
	}
)

// headers reads a table of headers. The credentials are the keys beside it that fill Authorization
// themselves, such as token_env. No message quotes a value.
func headers(n *document.Node, credentials ...*document.Node) Headers {
	if !n.Exists() {
		return nil
	}
	table := Headers{}
	for _, field := range n.Fields() {
		name := http.CanonicalHeaderKey(field.Key())
		value := expandable(field, func(string) error { return nil })
		_, repeated := table[name]
		table[name] = value
		switch {
		case field.Faulty():
		case !headerName.MatchString(name):
			field.Errorf("%q is not the name of a header, such as X-Api-Key", field.Key())
		case repeated:
			field.Errorf("the header %s is set twice", name)
		case slices.Contains(ownHeaders, name):
			field.Errorf("headers cannot set %s, which Sluice writes", name)
		case strings.ContainsFunc(value, unicode.IsControl):
			field.Errorf("the header %s must be one line of text", name)
		case secretHeader.MatchString(name) && !comesFromVariable(value):
			field.Errorf("the header %s would put a secret in the project; use a ${VARIABLE} with no default", name)
		case name == "Authorization":
			field.Excludes(credentials...)
		}
	}
	return table
}

// comesFromVariable reports whether a value names a variable, and gives none a default.
func comesFromVariable(value string) bool {
	matches := variable.FindAllStringSubmatch(value, -1)
	return len(matches) > 0 && !slices.ContainsFunc(matches, hasDefault)
}

// hasDefault reports whether a match of variable has a default that is not empty.
func hasDefault(match []string) bool { return len(match[2]) > len(":-") }

// Resolve expands the headers from the environment, for upstream.AddHeaders. One that comes out empty
// is left out. An error is AUTH_REQUIRED, as for a token that is missing, and quotes no value.
func (h Headers) Resolve() (http.Header, error) {
	resolved := http.Header{}
	for name, written := range h {
		value, err := expand(written, trimmedVariable)
		if strings.ContainsFunc(value, unicode.IsControl) {
			err = errors.New("its variable must hold one line of text")
		}
		if err != nil {
			return nil, fault.New(sluicev1.CodeAuthRequired, fmt.Errorf("the header %s: %w", name, err))
		}
		if value != "" {
			resolved.Set(name, value)
		}
	}
	return resolved, nil
}

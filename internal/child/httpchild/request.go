package httpchild

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/project/config"
)

// request is a call as it is sent. Its body is nil for a method that has none.
type request struct {
	method, url string
	body        []byte
}

// arguments holds each value as it was written, so that a number keeps its digits.
type arguments map[string]json.RawMessage

// notInURL matches what people type in a target and a request line cannot hold, such as Korean or a space.
var notInURL = regexp.MustCompile("[^!-~]+|[\"<>^`|\\\\]")

// build puts the arguments that the template names in the URL. The others become the body, or for GET
// and DELETE the rest of the query. An error is for whoever wrote the arguments, and may name one.
func build(method string, template config.URLTemplate, data json.RawMessage) (request, error) {
	hasBody := method != http.MethodGet && method != http.MethodDelete
	named := config.Placeholder.FindAllString(template.Path+"?"+template.Query, -1)
	var args arguments
	if (len(named) > 0 || !hasBody) && json.Unmarshal(data, &args) != nil {
		return request{}, errors.New("the arguments must be a JSON object")
	}
	path, err := args.path(template.Path)
	if err != nil {
		return request{}, err
	}
	query, err := args.fill(template.Query)
	if err != nil {
		return request{}, err
	}
	for _, placeholder := range named {
		delete(args, strings.Trim(placeholder, "{}"))
	}
	r := request{method: method, url: template.Origin + path}
	switch {
	case !hasBody:
		query, err = args.extend(query)
	case len(named) > 0:
		r.body = plainjson.Of(args)
	default:
		r.body = data
	}
	if query != "" {
		r.url += "?" + query
	}
	return r, err
}

// path fills in a path, so that it has the segments that its template has.
func (a arguments) path(template string) (string, error) {
	var filled []string
	for segment := range strings.SplitSeq(template, "/") {
		text, err := a.fill(segment)
		if err != nil {
			return "", err
		}
		if config.Placeholder.MatchString(segment) && !isOneSegment(text) {
			return "", fmt.Errorf("%s is part of a path, so it cannot be only dots, or hold a slash or a line break",
				segment)
		}
		filled = append(filled, text)
	}
	for _, placeholder := range config.Placeholder.FindAllString(template, -1) {
		if value, _ := a.fill(placeholder); value == "" {
			return "", fmt.Errorf("%s is part of a path, so it cannot be empty", placeholder)
		}
	}
	return strings.Join(filled, "/"), nil
}

// isOneSegment reports whether every server takes an escaped text for one step down a path. Escaping is
// not enough: Python's servers decode a path before they route it, a proxy before them may have done so
// already, and Java's drop what follows a semicolon.
func isOneSegment(escaped string) bool {
	splits := func(r rune) bool { return r == '/' || r == '\\' || unicode.IsControl(r) }
	for range 2 {
		text, err := url.PathUnescape(escaped)
		if err != nil {
			break
		}
		name, _, _ := strings.Cut(text, ";")
		if text != "" && strings.Trim(name, ". ") == "" || strings.ContainsFunc(text, splits) {
			return false
		}
		escaped = text
	}
	return true
}

// fill replaces each placeholder by its argument, escaped.
func (a arguments) fill(template string) (filled string, err error) {
	filled = config.Placeholder.ReplaceAllStringFunc(template, func(placeholder string) string {
		name := strings.Trim(placeholder, "{}")
		text, isPlain := plain(gjson.ParseBytes(a[name]))
		if !isPlain {
			err = fmt.Errorf("the argument %q is needed, as a string, a number or a boolean", name)
		}
		return escape(text)
	})
	return notInURL.ReplaceAllStringFunc(filled, escape), err
}

// extend adds the arguments to a query: a list as its name repeated, and null not at all.
func (a arguments) extend(query string) (string, error) {
	var parameters []string
	taken := map[string]bool{}
	if query != "" {
		parameters = strings.Split(query, "&")
	}
	for _, parameter := range parameters {
		name, _, _ := strings.Cut(parameter, "=")
		name, _ = url.QueryUnescape(name)
		taken[asRead(name)] = true
	}
	// In this order a name comes before itself with brackets, which many servers take for the same one.
	byReading := func(a, b string) int { return strings.Compare(asRead(a), asRead(b)) }
	for _, name := range slices.SortedFunc(maps.Keys(a), byReading) {
		value := gjson.ParseBytes(a[name])
		if value.Type == gjson.Null {
			continue
		}
		// A second value could take the place of one that the project has fixed or pinned.
		if stem, _, _ := strings.Cut(asRead(name), "["); taken[stem] || taken[asRead(name)] {
			return "", fmt.Errorf("the argument %q is in the query already", name)
		}
		taken[asRead(name)] = true
		for _, item := range value.Array() {
			text, isPlain := plain(item)
			if !isPlain {
				return "", fmt.Errorf("the argument %q goes in a query, which takes no object and no nested list", name)
			}
			parameters = append(parameters, escape(name)+"="+escape(text))
		}
	}
	return strings.Join(parameters, "&"), nil
}

var likePHP = strings.NewReplacer(".", "_", " ", "_")

// asRead returns a parameter's name as the most forgiving servers read it.
func asRead(name string) string { return likePHP.Replace(strings.ToLower(strings.TrimSpace(name))) }

// plain returns a string, a number or a boolean as text.
func plain(value gjson.Result) (text string, isPlain bool) {
	if value.Type == gjson.String {
		return value.Str, true
	}
	return value.Raw, value.Type == gjson.Number || value.IsBool()
}

// escape leaves no character that means anything in a path or a query.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

package config

import (
	"errors"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/project/document"
)

// Endpoint is what an agent with protocol = "http" has besides its target.
type Endpoint struct {
	Method  string
	Headers Headers
	// Arguments are the names that stand in braces in the target, each once.
	Arguments []string
	// Path is the target's path as it is written, without its variables. A model may be shown it.
	Path string
}

// URLTemplate is an endpoint's target with its variables expanded. Only Path and Query have placeholders.
type URLTemplate struct{ Origin, Path, Query string }

// Placeholder matches a {name} in a URLTemplate.
var Placeholder = regexp.MustCompile(`\{[\pL_][\pL\pN_-]*\}`)

var (
	// urlPieces finds the origin, the path and the query. In a written target the origin may be a variable.
	urlPieces = regexp.MustCompile(`(?s)^((?:[^/?]*://)?[^/?]*)([^?]*)\??(.*)$`)
	methods   = []string{http.MethodPost, http.MethodGet, http.MethodPut, http.MethodPatch, http.MethodDelete}
)

// endpoint reads the keys of an agent that is a plain HTTP service.
func (a *Agent) endpoint(n *document.Node) {
	target, method := n.Get("target"), n.Get("method")
	a.Protocol = ProtocolHTTP
	a.Target = expandable(target, func(text string) error {
		_, err := parseURLTemplate(text)
		return err
	})
	// What is written is checked even where a variable hides the rest.
	written := variable.ReplaceAllString(a.Target, "")
	template, err := splitURL(written)
	if err != nil && !target.Faulty() {
		target.Errorf("target: %v", err)
	}
	a.Endpoint = &Endpoint{
		Method:    strings.ToUpper(method.Text(http.MethodPost)),
		Headers:   headers(n.Get("headers"), n.Peek("token_env")),
		Arguments: placeholders(written),
		Path:      template.Path,
	}
	if !slices.Contains(methods, a.Endpoint.Method) && !method.Faulty() {
		method.Errorf("method must be one of %s", strings.Join(methods, ", "))
	}
	if a.ReadOnly && slices.Contains([]string{http.MethodPut, http.MethodPatch, http.MethodDelete}, a.Endpoint.Method) {
		method.Warnf(`a %s usually changes something, and a "read_only" call needs no approval and may be sent twice`,
			a.Endpoint.Method)
	}
	if !n.Peek("safety").Exists() {
		n.Errorf(`the HTTP service %q must state its safety: add safety = "read_only" or "side_effecting"`, a.Alias)
	}
}

// refuseEndpointKeys reports what only an HTTP service has, in an agent that is none.
func (a *Agent) refuseEndpointKeys(n, target *document.Node) {
	if Placeholder.MatchString(variable.ReplaceAllString(a.Target, "")) {
		target.Errorf(`a {name} in the target needs protocol = "http"`)
	}
	if !n.IsTable() {
		return
	}
	if protocol := n.Get("protocol"); protocol.Exists() && a.Protocol != ProtocolA2A {
		protocol.Errorf("the target %q says its protocol itself", a.Target)
	}
	for _, key := range []*document.Node{n.Get("method"), n.Get("headers")} {
		if key.Exists() {
			key.Value() // Its own keys are then not reported as unknown.
			key.Errorf(`%s is for an agent with protocol = "http"`, key.Key())
		}
	}
}

// URLTemplate expands the target of an HTTP service from the environment.
func (a *Agent) URLTemplate() (URLTemplate, error) {
	text, err := expand(a.Target, trimmedVariable)
	if err != nil {
		return URLTemplate{}, err
	}
	if !slices.Equal(placeholders(text), a.Endpoint.Arguments) {
		return URLTemplate{}, errors.New("a {name} must be written in the target, and not come from a variable")
	}
	return parseURLTemplate(text)
}

// Secrets returns the values of the variables that may hold an HTTP service's credentials: its
// token, and those without a default in its headers and its query.
func (a *Agent) Secrets() []string {
	secrets := []string{trimmedVariable(a.TokenEnv)}
	_, written, _ := strings.Cut(a.Target, "?")
	for _, value := range a.Endpoint.Headers {
		written += " " + value
	}
	for _, match := range variable.FindAllStringSubmatch(written, -1) {
		if !hasDefault(match) {
			secrets = append(secrets, trimmedVariable(match[1]))
		}
	}
	return secrets
}

// trimmedVariable is for a value that may have been read from a file, which often ends in a line break.
func trimmedVariable(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func placeholders(text string) (names []string) {
	for _, match := range Placeholder.FindAllString(text, -1) {
		if name := strings.Trim(match, "{}"); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func parseURLTemplate(text string) (URLTemplate, error) {
	template, err := splitURL(text)
	if err != nil {
		return template, err
	}
	origin, err := ParseTarget(template.Origin)
	if err != nil || origin.URL == "" {
		return template, errors.New("not an http:// or https:// URL")
	}
	// A variable that ends in a slash would double the first one.
	template.Origin, template.Path = origin.URL, "/"+strings.TrimLeft(template.Path, "/")
	return template, nil
}

// splitURL does not quote the URL, which may hold a secret once it is expanded.
func splitURL(text string) (URLTemplate, error) {
	pieces := urlPieces.FindStringSubmatch(text)
	template := URLTemplate{Origin: pieces[1], Path: pieces[2], Query: pieces[3]}
	inName := func(parameter string) bool {
		name, _, _ := strings.Cut(parameter, "=")
		return Placeholder.MatchString(name)
	}
	switch {
	case strings.ContainsAny(Placeholder.ReplaceAllString(text, ""), "{}"):
		return template, errors.New("an argument is written {name}, with letters, digits, _ and -")
	case Placeholder.MatchString(template.Origin), slices.ContainsFunc(strings.Split(template.Query, "&"), inName):
		return template, errors.New("a {name} can stand only in the path, or in a value of the query")
	case strings.Contains(text, "#"):
		return template, errors.New("what follows a # would not be sent; write it as %23")
	}
	return template, nil
}

// Package pagedoor serves the chat page. The page is only a client of the doors for A2A and for
// conversations, so it has no way in of its own.
package pagedoor

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"html/template"
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

// Path is where the page is served.
const Path = "/chat"

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed api.js
	apiScript string
	//go:embed view.js
	viewScript string
	//go:embed chat.js
	chatScript string

	script = apiScript + viewScript + chatScript
	page   = template.Must(template.New("page").Option("missingkey=error").Parse(markup))

	// policy lets the page run its own script and style, call its own origin, and do nothing else.
	policy = strings.Join([]string{
		"default-src 'none'", "script-src " + digest(script), "style-src " + digest(style), "connect-src 'self'",
		"img-src data:", "base-uri 'none'", "form-action 'none'", "frame-ancestors 'none'",
		"require-trusted-types-for 'script'", "trusted-types 'none'",
	}, "; ")
)

func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Door implements core.Door.
type Door struct{}

// Extras implements core.Door.
func (Door) Extras() core.Extras { return core.Extras{} }

// ServePublic serves the page, which needs no token because it holds nothing of any user.
func (Door) ServePublic(
	w http.ResponseWriter, r *http.Request, p *config.Project, table config.Gateway,
) (bool, *core.Refusal) {
	if !table.ChatPage {
		return true, core.Refuse(http.StatusNotFound, "gateway.no_chat_page")
	}
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		return true, core.Refuse(http.StatusMethodNotAllowed, "gateway.method", "methods", "GET, HEAD")
	}
	language := p.LanguageFor(r.URL.Query().Get("language"), core.LanguageOf(r, p).Tag)
	words := language.Table("page")
	words["may_have_run"] = language.Say("task.may_have_run")
	forScript, _ := json.Marshal(words) // They are only texts.
	var body bytes.Buffer
	if err := page.Execute(&body, map[string]any{
		"Name": cmp.Or(p.Orchestrator.Name, p.Orchestrator.ID), "Language": language.Tag, "NeedsToken": p.Auth != nil,
		"Words": words, "WordsForScript": string(forScript),
		"Style": template.CSS(style), "Script": template.JS(script), //nolint:gosec // Both are embedded.
	}); err != nil {
		return true, core.Refuse(http.StatusInternalServerError, "error.internal_error")
	}
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", policy)
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	_, _ = w.Write(body.Bytes()) // Nobody is left to tell.
	return true, nil
}

// Serve implements core.Door. ServePublic leaves it no request.
func (Door) Serve(http.ResponseWriter, *http.Request, *core.Call, []byte) {}

// Refuse implements core.Door.
func (Door) Refuse(w http.ResponseWriter, _ *http.Request, f *core.Refusal) {
	http.Error(w, f.Sentence, f.Status)
}

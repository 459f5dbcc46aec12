package staff

import (
	"bytes"
	"encoding/json"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/api/explanation"
	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/base/printable"
)

// pages has each pages/NAME.html in its frame, with all of pages/shared. It is parsed on first use, since
// every command of the binary links this package.
var pages = sync.OnceValue(func() map[string]*template.Template {
	frame := template.Must(template.New("frame.html").Funcs(new(visit).functions()).
		ParseFS(files, "pages/shared/*.html"))
	all := map[string]*template.Template{}
	names, _ := fs.Glob(files, "pages/*.html") // The pattern is valid.
	for _, name := range names {
		page := template.Must(template.Must(frame.Clone()).ParseFS(files, name))
		all[strings.TrimSuffix(path.Base(name), ".html")] = page
	}
	return all
})

// functions returns what templates call, in the visitor's language and time zone.
func (v *visit) functions() template.FuncMap {
	return template.FuncMap{
		"say":        v.say,
		"word":       v.word,
		"ago":        v.ago,
		"asset":      asset,
		"roughly":    v.roughly,
		"since":      func(t time.Time) string { return v.roughly(time.Since(t)) },
		"until":      func(t time.Time) string { return v.roughly(time.Until(t)) },
		"zone":       func() string { return zoneOf(v.Request).String() },
		"local":      func(t time.Time) time.Time { return t.In(zoneOf(v.Request)) },
		"menu":       v.menu,
		"pager":      v.pager,
		"who":        v.actor,
		"place":      v.place,
		"reason":     v.reason,
		"standing":   v.tierStanding,
		"approver":   v.approver,
		"hasPrefix":  strings.HasPrefix,
		"texts":      texts,
		"chosen":     v.chosen,
		"join":       func(words []string) string { return strings.Join(words, ", ") },
		"title":      v.title,
		"took":       staffapi.Took,
		"number":     number,
		"meaning":    func(code string) string { return explanation.Meaning(v.language.Tag, code) },
		"reworded":   func(detail string) string { return explanation.Detail(v.language, detail) },
		"auditKinds": func() []string { return meshv1.AuditKinds },
		"printable":  printable.Text,
		"pretty":     pretty,
		"json":       func(value any) string { return pretty(plainjson.Of(value)) },
		"list":       func(words ...string) []string { return words },
	}
}

// render sends pages/PAGE.html. The title is in the visitor's language.
func (s *Server) render(v *visit, page, title string, data any, problem *refusalError) {
	w := view{
		Page: page, Title: title, Language: v.language.Tag, Who: v.who, Query: v.URL.Query(), Data: data,
		Posted: v.Method == http.MethodPost,
	}
	if v.project != nil {
		w.Project = v.project.Orchestrator.Name
	}
	if problem != nil {
		w.Problem = problem.in(v.speaker)
	}
	if problem != nil && w.Posted && strings.HasPrefix(v.URL.Path, "/pauses/") {
		w.Problem = strings.TrimSpace(v.fate(problem) + " " + w.Problem)
	}
	var html bytes.Buffer
	own, err := pages()[page].Clone()
	if err == nil {
		err = own.Funcs(v.functions()).Execute(&html, w)
	}
	if err != nil {
		s.bus.Log.Error("a page of the console cannot be drawn", "page", page, "error", err)
		http.Error(v.w, v.say("frame.not_drawn"), http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if problem != nil {
		v.w.WriteHeader(problem.status)
	}
	_, _ = html.WriteTo(v.w)
}

// pretty indents JSON, and spells out what could make it read as something else.
func pretty(data []byte) string {
	var b bytes.Buffer
	if json.Indent(&b, data, "", "  ") != nil {
		return printable.Text(string(data))
	}
	return printable.Text(b.String())
}

package staff

import (
	"context"
	"embed"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/project/config"
)

//go:embed assets pages words
var files embed.FS

// A visit is one request to the console.
type visit struct {
	*http.Request
	speaker
	w       http.ResponseWriter
	project *config.Project
	// origin is the console's address as the browser knows it.
	origin string
	// who is zero until the visitor has been admitted.
	who member
	// next is where the visitor wants to be once they are.
	next string
}

func (v *visit) redirect(to string) error {
	http.Redirect(v.w, v.Request, to, http.StatusSeeOther)
	return nil
}

func (s *Server) console() http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(*visit) error{
		"GET /login":          s.loginPage,
		"POST /login":         s.logIn,
		"GET /login/issuer":   s.leaveForIssuer,
		"GET " + callbackPath: s.returnFromIssuer,
		"POST /logout":        s.logOut,
		"GET /{$}":            s.private(s.queuePage),
		"GET /session": s.private(func(v *visit) error {
			v.w.WriteHeader(http.StatusNoContent)
			return nil
		}),
		"GET /pauses/{id}":             s.private(s.pausePage),
		"POST /pauses/{id}":            s.private(s.submitDecision),
		"GET /pauses/{id}/next":        s.private(s.skipPause),
		"GET /pauses/{id}/files/{n}":   s.private(s.draftFile),
		"POST /pauses/{id}/presence":   s.private(s.attend),
		"GET /tasks/{id}":              s.private(s.taskPage),
		"GET /tasks":                   s.private(s.tasksPage),
		"GET /tasks/{id}/conversation": s.private(s.conversationPage),
		"GET /overview":                s.private(s.overviewPage),
		"GET /audit":                   s.private(s.auditPage),
		"GET /audit.csv":               s.private(s.auditFile),
		"/": s.private(func(*visit) error {
			return refusal(http.StatusNotFound, "refusal.no_page")
		}),
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.visit(w, r, serve) })
	}
	mux.HandleFunc("GET /assets/{file}", serveAsset)
	// Only a POST changes anything, and a browser says which site made it send one.
	return http.NewCrossOriginProtection().Handler(mux)
}

func (s *Server) visit(w http.ResponseWriter, r *http.Request, serve func(*visit) error) {
	v := &visit{Request: inViewersZone(r), speaker: speakerFor(r.Header.Get("Accept-Language")), w: w}
	var err error
	if v.project, err = s.projects.Current(r.Context()); err == nil {
		v.origin, err = publicURL(v.project)
	}
	if err == nil && v.origin == "" {
		v.origin = "http://" + r.Host
		if r.Header.Get("X-Forwarded-Proto") == "https" {
			v.origin = "https://" + r.Host
		}
	}
	if err == nil && v.ParseForm() != nil {
		err = refusal(http.StatusBadRequest, "refusal.form")
	}
	if err == nil {
		err = serve(v)
	}
	if err == nil {
		return
	}
	problem := s.explain(r, v.who, err)
	// During an outage, a login would not help whoever has one.
	atLogin := strings.HasPrefix(r.URL.Path, "/login")
	if v.who.User == "" && v.project != nil && (atLogin || problem.status == http.StatusForbidden) {
		s.askToLogIn(v, problem)
	} else {
		s.render(v, "problem", v.say("frame.problem"), landing(r.URL.RequestURI()), problem)
	}
}

type auditView struct {
	Records       []staffapi.Record
	NextPageToken string
	People        []string
}

func (s *Server) auditPage(v *visit) error {
	page, err := s.audit(v.Request, v.who)
	if err != nil {
		return err
	}
	actors, err := s.knownActors(v)
	if err == nil {
		s.render(v, "audit", v.say("frame.audit"), auditView{page.Records, page.NextPageToken, actors}, nil)
	}
	return err
}

// auditFile exports all pages. Each has the time of a request of its own.
func (s *Server) auditFile(v *visit) error {
	filter, err := auditFilter(v.Request, v.who)
	if err != nil {
		return err
	}
	filter.Limit, filter.PageToken = staffapi.MaxPageSize, ""
	for first := true; first || filter.PageToken != ""; first = false {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(v.Context()), requestTime)
		page, err := s.records(ctx, filter)
		cancel()
		if first {
			if err != nil {
				return err
			}
			v.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
			v.w.Header().Set("Content-Disposition", `attachment; filename="audit.csv"`)
			// Without the byte-order mark, Excel garbles Korean.
			_, err = io.WriteString(v.w, "\ufeff")
		}
		if err == nil {
			_ = http.NewResponseController(v.w).SetWriteDeadline(time.Now().Add(time.Minute))
			err = staffapi.WriteCSV(v.w, first, page.Records)
		}
		if err != nil {
			// The download must fail, or a part of the log would pass for the whole.
			s.bus.Log.Warn("an export of the audit log broke off", "error", err)
			panic(http.ErrAbortHandler)
		}
		filter.PageToken = page.NextPageToken
	}
	return nil
}

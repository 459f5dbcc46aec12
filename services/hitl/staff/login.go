package staff

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/api/auth"
	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/base/printable"
)

const (
	callbackPath = "/login/callback"
	// longestDestination leaves room in the cookie of a login through the issuer.
	longestDestination = 2000
)

type loginForm struct {
	Next string
	// Why says why the page is shown, unless a problem does.
	Why string
	// Unsent says that a form came with no login.
	Unsent bool
	// Issuer says that there is a login through OIDC, and Local that there is no [auth].
	Issuer, Local bool
}

// A pendingLogin is a login through the issuer. It is kept in a cookie, so that callers who are
// not logged in store nothing.
type pendingLogin struct {
	auth.Login
	Next string
}

var ownPage = regexp.MustCompile(`^/([\w-]+(/[\w-]+){0,2})?$`)

// landing returns the page to open after a login, with its query. It is never another site's.
func landing(next string) string {
	path, query, _ := strings.Cut(next, "?")
	path = strings.TrimSuffix(strings.TrimSuffix(path, ".csv"), "/next")
	if !ownPage.MatchString(path) || strings.HasPrefix(path, "/log") || path == "/session" {
		return "/"
	}
	values, _ := url.ParseQuery(query) // What cannot be read is left out.
	if whole := link(path, values); len(whole) <= longestDestination {
		return whole
	}
	return path
}

func loginAddress(why noSessionError, next string, unsent bool) string {
	query := url.Values{"why": {string(why)}, "next": {landing(next)}}
	if unsent {
		query.Set("unsent", "1")
	}
	return link("/login", query)
}

func (s *Server) askToLogIn(v *visit, problem *refusalError) {
	a, query := v.project.Auth, v.URL.Query()
	form := loginForm{
		Next: landing(v.next), Unsent: query.Has("unsent"),
		Local: a == nil, Issuer: a != nil && a.OIDC != nil && a.OIDC.ClientID != "",
	}
	// Only the console's own words are shown, whatever a link says.
	if why := query.Get("why"); problem == nil && v.word("why", why) != printable.Text(why) {
		form.Why = v.word("why", why)
	}
	s.render(v, "login", v.say("login.title"), form, problem)
}

// loginPage also takes the link that up prints. No other token is taken from a URL, which
// proxies log and which another site could make a browser open.
func (s *Server) loginPage(v *visit) error {
	v.next = v.FormValue("next")
	if token := v.FormValue("token"); s.isLocal(v.project, token) {
		return s.enter(v, session{Token: token})
	}
	v.w.Header().Set(viewerHeader, "nobody")
	s.askToLogIn(v, nil)
	return nil
}

func (s *Server) logIn(v *visit) error {
	v.next = v.PostFormValue("next")
	token := strings.TrimSpace(v.PostFormValue("token"))
	_, err := s.byToken(v.Context(), v.project, token)
	if hasStatus(err, http.StatusUnauthorized) {
		return refusal(http.StatusUnauthorized, "login.wrong_token").because(err)
	}
	if err != nil {
		return err
	}
	return s.enter(v, session{Token: token})
}

func (s *Server) enter(v *visit, login session) error {
	if err := s.startSession(v, login); err != nil {
		return err
	}
	return v.redirect(landing(v.next))
}

// issuerFailed words an error of a login through the issuer.
func issuerFailed(err error) error {
	if errors.Is(err, auth.ErrUnavailable) {
		return refusal(http.StatusServiceUnavailable, "login.issuer_away").because(err)
	}
	return refusal(http.StatusUnauthorized, "login.not_completed").because(err)
}

func (s *Server) leaveForIssuer(v *visit) error {
	v.next = v.FormValue("next")
	login, page, err := auth.Begin(v.Context(), v.project, v.origin+callbackPath)
	if err != nil {
		return issuerFailed(err)
	}
	kept, err := plainjson.Marshal(pendingLogin{login, landing(v.next)})
	if err != nil {
		return err
	}
	v.setCookie("login", base64.RawURLEncoding.EncodeToString(kept), auth.SessionLife)
	return v.redirect(page)
}

func (s *Server) returnFromIssuer(v *visit) error {
	var t pendingLogin
	kept, err := base64.RawURLEncoding.DecodeString(v.cookie("login"))
	if err == nil {
		err = json.Unmarshal(kept, &t)
	}
	v.next = t.Next
	if err != nil || v.FormValue("code") == "" {
		return issuerFailed(err)
	}
	id, err := t.Finish(v.Context(), v.project, v.FormValue("state"), v.FormValue("code"))
	if err != nil {
		return issuerFailed(err)
	}
	if _, err := admit(v.project, id, nil); err != nil {
		return err
	}
	v.setCookie("login", "", -time.Second)
	return s.enter(v, session{Identity: id, Issuer: v.project.Auth.OIDC})
}

func (s *Server) logOut(v *visit) error {
	if err := s.endSession(v); err != nil {
		return err
	}
	return v.redirect("/login?why=logged_out")
}

package staff_test

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/issuertest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/hitl/staff"
)

func visitor() *http.Client {
	jar, _ := cookiejar.New(nil)
	return &http.Client{Jar: jar}
}

// page gets an address or posts a form to it, follows redirects, and wants a status and a text.
func (r *rig) page(client *http.Client, address, form string, status int, text string, headers ...string) {
	r.T.Helper()
	method := http.MethodGet
	if form != "" {
		method, headers = http.MethodPost, append(headers, "Content-Type", "application/x-www-form-urlencoded")
	}
	got, body, header := r.do(client, method, address, form, headers...)
	if got != status || !strings.Contains(body, text) ||
		!strings.HasPrefix(header.Get("Content-Security-Policy"), "default-src 'none'") {
		r.T.Errorf("%s %s: want %d with %q, got %d\n%s", method, address, status, text, got, body)
	}
}

// offered returns the ids that a page's filter offers.
func (r *rig) offered(client *http.Client, path string) string {
	_, page, _ := r.do(client, http.MethodGet, r.url+path, "")
	_, list, found := strings.Cut(page, `<datalist id="people">`)
	equal(r.T, found, true)
	list, _, _ = strings.Cut(list, "</datalist>")
	return strings.TrimSpace(strings.NewReplacer(`<option value="`, " ", `"></option>`, "").Replace(list))
}

const loginHeading, queueHeading = "<h1>Log in</h1>", "<h1>Queue</h1>"

func TestSessions(t *testing.T) {
	r := start(t, tokens+"{{oidc}}")
	other, park, seo := r.replica(), visitor(), visitor()
	id := r.pause(refund("please"))
	r.page(park, r.url+"/pauses/"+id, "", 200, `name="next" value="/pauses/`+id)
	r.page(park, r.url+"/login", "token=wrong", 401, loginHeading)
	r.page(park, r.url+"/login", "token=guest-token", 403, "You need the role")
	r.page(park, r.url+"/login?token=park-token", "", 200, loginHeading)
	r.page(park, r.url+"/login?token="+local, "", 200, loginHeading)
	r.page(park, r.url+"/login", "token=park-token&next=/"+strings.TrimPrefix(r.bank.URL, "http:/"), 200, queueHeading)
	r.page(park, other+"/pauses/"+id, "", 200, "Approve refund")
	r.page(park, other+"/api/v1/pauses", "", 401, "AUTH_REQUIRED")
	r.page(park, other+"/audit.csv?kind=pause", "", 200, ",approval,,refund,")

	// A filter that finds nothing still offers the tenant's own people, and only them.
	r.Drain()
	acme := visitor()
	r.page(acme, r.url+"/login", "token=acme-token", 200, queueHeading)
	equal(t, r.offered(park, "/audit?actor=Park"), "choi han kim park")
	equal(t, r.offered(park, "/tasks?user=Kim"), "kim")
	equal(t, r.offered(acme, "/audit"), "acme")
	equal(t, r.offered(acme, "/tasks"), "")

	// Another port of the same host is the same site, so the cookie would go along.
	r.page(park, r.url+"/pauses/"+id, "decisionId=d&action=approve", 403, "", "Sec-Fetch-Site", "same-site")
	r.page(park, r.url+"/pauses/"+id, "decisionId=d&action=approve", 403, "", "Origin", r.bank.URL)
	equal(t, r.api(200, "park", "GET pauses/"+id, "").Get("state").Str, "pending")

	address, _ := url.Parse(r.url)
	copied := visitor()
	copied.Jar.SetCookies(address, park.Jar.Cookies(address))
	r.page(copied, r.url, "", 200, queueHeading)
	r.page(park, other+"/logout", "x=", 200, loginHeading)
	r.page(copied, r.url, "", 200, loginHeading)

	r.issuer.LogIn(issuertest.Claims{"sub": "seo"})
	r.page(seo, r.url+"/login/issuer", "", 403, "You need the role")
	r.page(seo, r.url+"/login/callback?state=a&code=b", "", 401, loginHeading)
	r.issuer.LogIn(issuertest.Claims{"sub": "seo", "roles": "finance"})
	r.page(seo, r.url+"/login/issuer?next=/pauses/"+id, "", 200, "Approve refund")
	r.page(seo, other+"/audit", "", 403, "need the role reviewer")

	r.page(park, r.url+"/login", "token=park-token", 200, queueHeading)
	r.Apply(r.files(strings.Replace(tokens, "STAFF_park", "STAFF_withdrawn", 1)))
	r.page(park, r.url, "", 200, loginHeading)
	r.page(seo, r.url, "", 200, loginHeading)
}

func TestATokenThatIsPutBackRevivesNoSession(t *testing.T) {
	const variable = "STAFF_rotated"
	os.Setenv(variable, "first") //nolint:usetesting // The test is parallel, and no other reads this variable.
	settings := strings.Replace(tokens, "STAFF_han", variable, 1)
	r := start(t, settings+"{{oidc}}")
	park, choi, han, seo := visitor(), visitor(), visitor(), visitor()
	r.issuer.LogIn(issuertest.Claims{"sub": "seo", "roles": "finance"})
	r.page(seo, r.url+"/login/issuer", "", 200, queueHeading)
	for client, token := range map[*http.Client]string{park: "park-token", choi: "choi-token", han: "first"} {
		r.page(client, r.url+"/login", "token="+token, 200, queueHeading)
	}

	// Nobody makes a request in between, and the replica that they then reach has seen neither change.
	r.Apply(r.files(strings.Replace(settings, "STAFF_park", "STAFF_withdrawn", 1)))
	r.Apply(r.files(settings + "{{oidc}}"))
	other := r.replica()
	r.page(park, other, "", 200, "was withdrawn")
	r.page(park, r.url, "", 200, loginHeading)
	r.page(seo, other, "", 200, "was withdrawn")
	r.page(han, other, "", 200, queueHeading)

	for _, value := range []string{"second", "first"} {
		os.Setenv(variable, value) //nolint:usetesting // As above.
		r.page(choi, r.replica(), "", 200, queueHeading)
	}
	r.page(han, other, "", 200, "was withdrawn")
	r.page(han, other+"/login", "token=first", 200, queueHeading)
	r.page(han, r.replica(), "", 200, queueHeading)
}

func TestALoginLeadsOnlyToTheConsolesOwnPages(t *testing.T) {
	for next, want := range map[string]string{
		"/pauses/p?kind=review&search=%EC%9D%B4+x": "/pauses/p?kind=review&search=%EC%9D%B4+x",
		"/audit.csv?kind=block":                    "/audit?kind=block",

		"/pauses/p/next": "/pauses/p", "/?a=%0D%0Ab": "/?a=%0D%0Ab",
		"//host.invalid": "/", `/\host.invalid`: "/", "/\t/host": "/", "https://host.invalid/": "/", "/.//host": "/",
		"javascript:1": "/", "/login?token=x": "/", "/logout": "/", "": "/",
		"/audit?actor=" + strings.Repeat("x", 5000): "/audit",
	} {
		equal(t, staff.Landing(next), want)
	}
}

func TestTheReviewOfACallsInputOffersNoEdit(t *testing.T) {
	r := start(t, tokens)
	files := r.files(tokens+"[agents.pay]\ntarget = '"+r.bank.URL+"'\nsafety = 'side_effecting'").
		With("okf/routing_rule__help.md",
			"---\ntype: routing_rule\nthen: {sequence: [{id: ask, call: help}, {id: pay, call: pay, text: "+
				"$prev.text}]}\n---\n")
	r.Change(files)
	id := r.pause(meshtest.Text("pay"))
	park := visitor()
	r.page(park, r.url+"/login", "token=park-token", 200, queueHeading)
	_, body, _ := r.do(park, http.MethodGet, r.url+"/pauses/"+id, "")
	_, form, _ := strings.Cut(body, "The user will be asked to approve this for pay")
	if !strings.Contains(form, "We are sorry for the wait.") || strings.Contains(body, `name="draft"`) {
		t.Errorf("the page is\n%s", body)
	}
	r.page(park, r.url+"/pauses/"+id, "decisionId=d&kind=review&action=approve", 200, "Approved by park.")
}

func TestAFormThatIsSentTwiceIsOneDecisionAndALateOneIsNone(t *testing.T) {
	r := start(t, tokens)
	park, submit := visitor(), refund("please")
	r.page(park, r.url+"/login", "token=park-token", 200, queueHeading)
	address := r.url + "/pauses/" + r.pause(submit)
	r.Drain()
	_, page, _ := r.do(park, http.MethodPost, address, "action=approve&a.2=40&seen=other",
		"Content-Type", "application/x-www-form-urlencoded")
	_, seen, _ := strings.Cut(page, `name="seen" value="`)
	seen, _, _ = strings.Cut(seen, `"`)
	for range 2 {
		r.page(park, address, "action=approve&a.2=40&seen="+seen, 200, "Approved with changes by park.")
		equal(t, r.ended(submit), "refunded")
	}
	r.page(park, address, "action=reject&reject.text=too+much", 409, "<dd>too much</dd>")
	equal(t, len(r.bank.Calls()), 1)

	late := meshtest.Message(sluicev1.DataPart([]byte(`{"schema":"hurried.v1"}`)))
	address = r.url + "/pauses/" + r.pause(late)
	r.ended(late)
	r.page(park, address, "action=approve", 410, "Nobody decided in time")
}

func TestAReviewerSeesAllThatGoesOut(t *testing.T) {
	r := start(t, "")
	noted, file := agenttest.Text("Soon."), &a2a.Part{Content: a2a.Raw("%PDF"), Filename: "terms.pdf"}
	noted.Metadata = map[string]any{"note": "<b>we are at fault</b>"}
	r.help = agenttest.Start(t, agenttest.Answer(noted, file))
	r.Change(r.files(""))
	first, second, reviewer := meshtest.Text("when?"), meshtest.Text("and then?"), visitor()
	first.ContextId, second.ContextId = "c", "c"
	id := r.pause(first)
	r.page(reviewer, r.url+"/login?token="+local, "", 200, queueHeading)
	r.page(reviewer, r.url+"/pauses/"+id, "", 200, "&lt;b&gt;we are at fault")

	// A conversation keeps only the name of a file.
	r.api(200, "local", "POST pauses/"+id+"/decision", approve)
	r.ended(first)
	r.page(reviewer, r.url+"/?state=decided", "", 200, `<span class="gist">“Soon.”</span>`)
	id = r.pause(second)
	_, page, _ := r.do(reviewer, http.MethodGet, r.url+"/pauses/"+id, "")
	conversation, _, _ := strings.Cut(page, `id="evidence"`)
	if !strings.Contains(conversation, "File: terms.pdf") {
		t.Errorf("the earlier answer's file is not named:\n%s", conversation)
	}

	for _, form := range []string{"action=request_input&request_input.text=+", "action=approve&draft="} {
		r.page(reviewer, r.url+"/pauses/"+id, form, 400, "내용을 입력해야", "Accept-Language", "ko")
	}
	r.Cancel(second)
	r.ended(second)
	r.eventually("the closed review's line", func() bool {
		_, queue, _ := r.do(reviewer, http.MethodGet, r.url+"/?state=closed", "")
		return strings.Contains(queue, "The task called: help")
	})
}

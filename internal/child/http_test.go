package child_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/child"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	reads = `safety = "read_only"`
	acts  = `safety = "side_effecting"`
)

func endpoint(t *testing.T, method, target string, keys ...string) desk {
	t.Helper()
	return deskAt(t, target, append(keys, `protocol = "http"`, fmt.Sprintf("method = %q", method))...)
}

// mirror answers with the request that it got.
func mirror(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = io.WriteString(w, strings.TrimSpace(r.Method+" "+r.RequestURI+" "+string(body)))
}

func TestWhatAServiceIsSent(t *testing.T) {
	t.Parallel()
	server := serve(t, mirror)
	for _, tt := range []struct{ method, target, data, want string }{
		{"POST", "", `{"b":9007199254740993,"a":"<한>"}`, `POST / {"b":9007199254740993,"a":"<한>"}`},
		{"POST", "//batch", `[1,2]`, `POST /batch [1,2]`},
		{"put", "/o/{id}", `{"id":9007199254740993,"n":1.10}`, `PUT /o/9007199254740993 {"n":1.10}`},
		{"PATCH", "/o/{id}:end?dry={d}", `{"id":"a:b?c#d","d":true}`, `PATCH /o/a%3Ab%3Fc%23d:end?dry=true {}`},
		{"GET", "/집/{방}?집=a b", `{"방":"50% 방"}`, "GET /%EC%A7%91/50%25%20%EB%B0%A9?%EC%A7%91=a%20b"},
		{"GET", "/s?q={q}", `{"q":"&=/..","t":[1,"x"],"no":null,"f[a]":1}`, "GET /s?q=%26%3D%2F..&f%5Ba%5D=1&t=1&t=x"},
		{"DELETE", "/o/{id}", `{"id":"v1..2","why":""}`, "DELETE /o/v1..2?why="},

		{"GET", "/o/{id}", `{}`, `"id" is needed`},
		{"GET", "/o?id={id}", `{"id":null}`, `"id" is needed`},
		{"GET", "/o/{id}", `{"id":[1]}`, `"id" is needed`},
		{"GET", "/o/{id}", `[1]`, "must be a JSON object"},
		{"GET", "/o/{id}.json", `{"id":""}`, "cannot be empty"},
		{"GET", "/o/{id}", `{"id":"."}`, "only dots"},
		{"GET", "/o/{id}", `{"id":"..;x"}`, "only dots"},
		{"GET", "/o/{id}", `{"id":"%2e%2e"}`, "only dots"},
		{"GET", "/o/{a}{b}", `{"a":".","b":"."}`, "only dots"},
		{"GET", "/o/{id}", `{"id":"17/secrets"}`, "a slash"},
		{"GET", "/o/{id}", `{"id":"..\\x"}`, "a slash"},
		{"GET", "/o", `{"where":{"a":1}}`, "takes no object"},
		{"GET", "/o?tenant=acme", `{"Tenant":"other"}`, "in the query already"},
		{"GET", "/o", `{"user_id":"kim","user.id[]":"lee"}`, "in the query already"},
	} {
		result := endpoint(t, tt.method, server+tt.target, acts).ask(use("a", tt.data))
		sent, refusal := sluicev1.Text(result.GetParts()), result.GetErrorText()
		if sent != tt.want && (!strings.HasPrefix(refusal, "Nothing was sent") || !strings.Contains(refusal, tt.want)) {
			t.Errorf("%s %s with %s: got %s%s, want %s", tt.method, tt.target, tt.data, sent, refusal, tt.want)
		}
	}
}

func TestNoValueLeavesItsPlaceInTheURL(t *testing.T) {
	t.Parallel()
	d := endpoint(t, "GET", serve(t, mirror)+"/orders/{id}/items?q={q}&fixed=1", reads)
	pieces := rapid.SampledFrom(strings.Split(`.|/|\|%|2e|2F|?|#|&|=|@| |+|가|{q}`, "|"))
	value := rapid.Map(rapid.SliceOfN(pieces, 0, 4), func(all []string) string { return strings.Join(all, "") })
	rapid.Check(t, func(t *rapid.T) {
		id, q := value.Draw(t, "id"), value.Draw(t, "q")
		result := d.ask(use("a", string(plainjson.Of(map[string]string{"id": id, "q": q}))))
		if result.GetKind() == meshv1.Result_KIND_APPLICATION_ERROR {
			if strings.Trim(id, ". ") != "" && !strings.ContainsAny(id, `/\%`) {
				t.Fatalf("refused: %s", result.GetErrorText())
			}
			return
		}
		got, err := url.ParseRequestURI(strings.TrimPrefix(sluicev1.Text(result.GetParts()), "GET "))
		if err != nil || path.Clean(got.Path) != "/orders/"+id+"/items" || strings.Count(got.Path, "/") != 3 ||
			got.Query().Encode() != (url.Values{"q": {q}, "fixed": {"1"}}).Encode() {
			t.Fatalf("the service got %v, %v", got, err)
		}
	})
}

func TestWhatAServiceAnswers(t *testing.T) {
	t.Parallel()
	const json = "application/json"
	for _, tt := range []struct {
		status           int
		kind, body, want string
	}{
		{200, json, `{"n":9007199254740993,"a":"\ud55c"}`, `COMPLETED|{"a":"한","n":9007199254740993}`},
		{201, "application/hal+json", "\uFEFF[1.10]\r\n", `COMPLETED|[1.10]`},
		{200, "text/html", `{"a": 1}`, `COMPLETED|{"a":1}`},
		{200, json, `"배송 중"`, "COMPLETED|배송 중"},
		{200, json, "null", "COMPLETED"},
		{204, json, "", "COMPLETED"},
		{200, "", "[1] is shipped", "COMPLETED|[1] is shipped"},
		{200, "text/plain; charset=EUC-KR", "\xc7\xd1\xb1\xdb", "COMPLETED|한글"},
		{200, json + ";charset=MS949", "[\"\xc7\xd1\"]", `COMPLETED|["한"]`},
		{200, "text/csv", "\xff\xfe\x5c\xd5", "COMPLETED|한"},
		{200, "application/pdf", "%PDF", "COMPLETED|%PDFa.pdf"},
		{200, json, "<html>", "CONTRACT_VIOLATION: The service's reply is not JSON"},
		{200, "text/plain; charset=utf-8", "\xc7\xd1", "CONTRACT_VIOLATION: The service's reply is not UTF-8"},
		{404, json, `{"detail": "없음"}`, `APPLICATION_ERROR|{"detail":"없음"} HTTP 404 Not Found: {"detail":"없음"}`},
		{403, "text/plain", "not yours", "APPLICATION_ERROR HTTP 403 Forbidden: not yours"},
		{422, json, "\xff", "APPLICATION_ERROR HTTP 422 Unprocessable Entity"},
		{401, json, "{}", "turned away: AUTH_REQUIRED"},
		{429, json, "{}", "turned away: RATE_LIMITED"},
		{408, json, "{}", "UPSTREAM_TIMEOUT"},
		{500, json, "{}", "UPSTREAM_UNAVAILABLE"},
		{307, json, "", "CHILD_FAILED: The service redirected"},
	} {
		var requests atomic.Int32
		d := endpoint(t, "POST", serve(t, func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Header()["Content-Type"] = []string{tt.kind}
			w.Header().Set("Content-Disposition", `attachment; filename="a.pdf"`)
			w.Header().Set("Location", "/again")
			w.WriteHeader(tt.status)
			_, _ = io.WriteString(w, tt.body)
		}), acts)
		req := use("a", `{}`)
		req.AtMostOnce = true
		result, err := d.Ask(t.Context(), d.project, req)
		got := strings.TrimSpace(show(result) + " " + result.GetErrorText())
		if got != tt.want && !strings.HasPrefix(fmt.Sprint(err), "agent a: "+tt.want) || requests.Load() != 1 {
			t.Errorf("%d %q: got %s, %v after %d requests; want %s", tt.status, tt.body, got, err,
				requests.Load(), tt.want)
		}
	}
}

// On a connection that it has used before, net/http would send each of these again by itself.
func TestABrokenConnectionRepeatsNoSideEffect(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"POST", "GET", "DELETE"} {
		var requests atomic.Int32
		d := endpoint(t, method, serve(t, func(http.ResponseWriter, *http.Request) {
			if requests.Add(1) == 2 {
				panic(http.ErrAbortHandler)
			}
		}), acts)
		req := use("a", `{}`)
		req.AtMostOnce = true
		d.ask(req)
		err := d.failure(req, sluicev1.CodeUpstreamUnavailable)
		if requests.Load() != 2 || errors.Is(err, child.ErrNotSent) {
			t.Errorf("%s: %d requests for two calls, and %v", method, requests.Load(), err)
		}
	}
}

func TestAServiceIsToldTheUsersLanguage(t *testing.T) {
	t.Parallel()
	languages := make(chan []string, 1)
	d := endpoint(t, "POST", serve(t, func(_ http.ResponseWriter, r *http.Request) {
		languages <- r.Header.Values("Accept-Language")
	}), acts)
	for language, want := range map[string]string{"ko": "[ko]", "": "[]"} {
		req := use("a", `{}`)
		req.Language = language
		d.ask(req)
		if got := fmt.Sprint(<-languages); got != want {
			t.Errorf("for %q the service got %s", language, got)
		}
	}
}

func TestARefusedRepeatProvesNothing(t *testing.T) {
	t.Parallel()
	keys := make(chan string, 4)
	d := endpoint(t, "POST", serve(t, func(w http.ResponseWriter, r *http.Request) {
		keys <- r.Header.Get("Idempotency-Key")
		if len(keys) == 1 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		w.WriteHeader(http.StatusConflict)
	}), acts, "idempotent = true")
	req := use("a", `{}`)
	d.fails(req, sluicev1.CodeChildFailed)
	if first := d.ask(req); first.GetChildState() != "409" {
		t.Errorf("a first try that is refused gives %v", first)
	}
	req.Resent = true
	d.fails(req, sluicev1.CodeChildFailed)
	for range 4 {
		if key := <-keys; key != req.MessageID {
			t.Errorf("the key is %q", key)
		}
	}
}

func TestWhichRedirectsAReadFollows(t *testing.T) {
	t.Parallel()
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the call left its origin") })
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/kept":
			http.Redirect(w, r, "/end", http.StatusTemporaryRedirect)
		case "/found":
			http.Redirect(w, r, "/end", http.StatusFound)
		case "/away":
			http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusTemporaryRedirect)
		default:
			mirror(w, r)
		}
	})
	expect(t, endpoint(t, "POST", server+"/kept", reads).ask(use("a", `{"a":1}`)), `COMPLETED|POST /end {"a":1}`)
	expect(t, endpoint(t, "GET", server+"/found", reads).ask(use("a", `{}`)), "COMPLETED|GET /end")
	for _, path := range []string{"/found", "/away", "/loop"} {
		endpoint(t, "POST", server+path, reads).fails(use("a", `{"a":1}`), sluicev1.CodeChildFailed)
	}
}

func TestAServiceKeyAndItsArgumentsStayOutOfErrors(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		quoted := r.Header.Get("X-Api-Key") + " " + r.Header.Get("Authorization") + " " + r.URL.RawQuery
		http.Error(w, quoted, http.StatusBadRequest)
	}))
	defer server.Close()
	for _, name := range []string{"TEST_KEY", "TEST_TOKEN", "TEST_QUERY"} {
		t.Setenv(name, "s3cret-"+name)
	}
	d := endpoint(t, "GET", server.URL+"/{who}?key=${TEST_QUERY}", acts, `token_env = "TEST_TOKEN"`,
		`headers = { X-Api-Key = "${TEST_KEY}" }`)
	req := use("a", `{"who":"s3cret"}`)
	if got := d.ask(req).GetErrorText(); got != "HTTP 400 Bad Request: [REDACTED] Bearer [REDACTED] key=[REDACTED]\n" {
		t.Errorf("the controller would read %q", got)
	}
	server.Close()
	err := d.failure(req, sluicev1.CodeUpstreamUnavailable)
	if text := err.Error(); !errors.Is(err, child.ErrNotSent) || strings.Contains(text, "s3cret") {
		t.Errorf("got %v", err)
	}
}

func TestAnApprovedRequestGoesToItsTargetOrNowhere(t *testing.T) {
	first := serve(t, mirror)
	t.Setenv("TEST_SHOP", first+"/")
	d := endpoint(t, "POST", "${TEST_SHOP}/orders/{id}", acts)
	req := use("a", `{"id":1}`)
	req.Target, _ = d.Target(t.Context(), d.project.Agents["a"], nil)
	expect(t, d.ask(req), "COMPLETED|POST /orders/1 {}")
	endpoint(t, "DELETE", "${TEST_SHOP}/orders/{id}", acts).fails(req, sluicev1.CodeChildFailed)
	for value, want := range map[string]string{
		first + "/v2": "has changed", "": "TEST_SHOP is not set", first + "/{x}": "not come from a variable",
	} {
		t.Setenv("TEST_SHOP", value)
		_, err := d.Ask(t.Context(), d.project, req)
		if !errors.Is(err, child.ErrNotSent) || !strings.Contains(fault.Of(err).Detail, want) {
			t.Errorf("with %q: %v", value, err)
		}
	}
}

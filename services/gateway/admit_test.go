package gateway_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/sluice/sluice/internal/testkit/issuertest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
)

const cardPath = "/.well-known/agent-card.json"

func TestMain(m *testing.M) {
	for _, who := range []string{"KIM", "LEE", "ACME", "BACKEND", "AGENT"} {
		os.Setenv("GATEWAY_TEST_"+who, "token-"+who)
	}
	m.Run()
}

const tokens = `
[[auth.tokens]]
token_env = "GATEWAY_TEST_KIM"
user = "kim"
roles = ["vip"]
[[auth.tokens]]
token_env = "GATEWAY_TEST_LEE"
user = "lee"
[[auth.tokens]]
token_env = "GATEWAY_TEST_ACME"
user = "kim"
tenant = "acme"
[[auth.tokens]]
token_env = "GATEWAY_TEST_BACKEND"
act_as_user = true
`

func as(who string) []string { return []string{"Authorization", "Bearer token-" + who} }

func message(part string) string {
	return fmt.Sprintf(`{"message":{"messageId":%q,"role":"ROLE_USER","parts":[%s]}}`, name(), part)
}

func rpc(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":7,"method":%q,"params":%s}`, method, params)
}

// begin writes the start of a request, and leaves the connection to the test.
func begin(t testing.TB, url, line, headers, body string) net.Conn {
	t.Helper()
	conn := must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))(t)
	t.Cleanup(func() { conn.Close() })
	must(fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nA2A-Version: 1.0\r\n"+
		"%s\r\n%s", line, headers, body))(t)
	return conn
}

func finish(t testing.TB, conn net.Conn) answer {
	t.Helper()
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	return answer{res.StatusCode, res.Header, string(must(io.ReadAll(res.Body))(t))}
}

func TestBadRequests(t *testing.T) {
	t.Parallel()
	d := startDesk(t, "[limits]\nmax_request_bytes = 2000\n[gateway]\ncors_origins = [\"https://app.example.com\"]")
	root, rest, hi := d.GatewayURL+"/", d.GatewayURL+"/message:send", message(`{"text":"hi"}`)
	const post = http.MethodPost
	for _, c := range []struct {
		url, body string
		headers   []string
		status    int
		want      string
	}{
		{rest, hi, []string{"Content-Type", "text/plain"}, 415, "CONTENT_TYPE_NOT_SUPPORTED"},
		{root, rpc("SendMessage", hi), []string{"Content-Type", ""}, 415, "-32005"},
		{rest, hi, []string{"Content-Type", "application/json; charset=euc-kr"}, 415, "UTF-8"},
		{rest, hi, []string{"Content-Encoding", "gzip"}, 415, "uncompressed"},
		{rest, message(`{"text":"` + strings.Repeat("a", 2000) + `"}`), nil, 413, "2000 bytes"},
		{rest, message(`{"text":"` + "\xb0\xa1" + `"}`), nil, 400, "UTF-8"},
		{rest, message(`{"data":{"order":9007199254740993}}`), nil, 400, "Send it as a string"},
		{
			root, rpc("SendStreamingMessage", message(`{"text":"a","metadata":{"n":9007199254740993}}`)), nil, 200,
			`"id":7,"error":{"code":-32602`,
		},
		{rest, message(`null`), nil, 400, "null"},
		{rest, `{}`, nil, 400, "no message"},
		{root, `{"jsonrpc":`, nil, 200, "-32700"},
		{root, rpc("Nothing", `{}`), nil, 200, "-32601"},
		{root, rpc("GetTask", `{}`), nil, 200, "-32602"},
		{root, rpc("GetTask", `{"id":"a","tenant":"acme"}`), nil, 200, "-31403"},
		{root, rpc("SendMessage", hi), []string{"A2A-Version", "9.9"}, 200, "-32009"},
		{root, rpc("SendMessage", hi), []string{"A2A-Version", ""}, 200, "Send the header A2A-Version"},
		{root, rpc("tasks/get", `{"id":"a"}`), []string{"A2A-Version", "0.2"}, 200, "-32009"},
		{rest, hi, []string{"A2A-Version", ""}, 400, "VERSION_NOT_SUPPORTED"},
		{d.GatewayURL + "/tasks/a:subscribe", "", []string{"Accept", "text/event-stream"}, 404, "TASK_NOT_FOUND"},
		{d.GatewayURL + "/chat/completions", hi, nil, 404, "the base URL /v1"},
		{rest, strings.Replace(hi, "ROLE_USER", "user", 1), nil, 400, "must be ROLE_USER"},
		{rest, hi, []string{"Host", "rebound.example.com"}, 403, "loopback"},
		{rest, hi, []string{"X-Forwarded-For", "192.0.2.1"}, 403, "no proxy"},
		{rest, hi, []string{"Origin", "https://app.example.com.evil.example"}, 403, "cors_origins"},
		{rest, hi, []string{"Origin", "http://app.example.com"}, 403, "cors_origins"},
		{rest, hi, []string{"Origin", "null"}, 403, "cors_origins"},
	} {
		raw(t, post, c.url, c.body, c.headers...).expect(t, c.status, c.want)
	}
	raw(t, http.MethodGet, root, "").expect(t, 404, "the chat page at /chat")
	// Neither waits for the rest of its body.
	finish(t, begin(t, d.GatewayURL, "POST /", "Content-Length: 1000000000\r\n", "{")).expect(t, 413)
	finish(t, begin(t, d.GatewayURL, "POST /", "Transfer-Encoding: chunked\r\n",
		"fffffff\r\n"+strings.Repeat(" ", 400_000))).expect(t, 413)
	finish(t, begin(t, d.replica(t, time.Second).URL, "POST /", "Content-Length: 10\r\n", "{")).expect(t, 408)
	if used := must(d.Bus.Used(d.Context()))(t); used {
		t.Fatal("a refused request was submitted")
	}

	raw(t, post, rest, "\uFEFF"+hi+"\r\n", "Content-Type", "application/a2a+json", "A2A-Version", "1.0.1").
		expect(t, 200, "COMPLETED")
	raw(t, post, rest, message(`{"data":{"a":9007199254740992,"b":"9007199254740993"}}`)).
		expect(t, 200, `{"a":9007199254740992,"b":"9007199254740993"}`)
	raw(t, post, rest, message(`{"text":"number"}`)).expect(t, 200, `{"order":9007199254740993}`)
	for method, status := range map[string]int{http.MethodOptions: 204, post: 200} {
		got := raw(t, method, rest, hi, "Origin", "https://app.example.com")
		got.expect(t, status)
		if got.header.Get("Access-Control-Allow-Origin") != "https://app.example.com" ||
			!strings.Contains(got.header.Get("Access-Control-Expose-Headers"), "X-Should-Retry") {
			t.Errorf("%s gave %v", method, got.header)
		}
	}
}

func TestIdentity(t *testing.T) {
	t.Parallel()
	issuer := issuertest.Start(t)
	d := startDesk(t, tokens+fmt.Sprintf(`[auth.oidc]
issuer = %q
audience = %q
[gateway]
rate_limit = 30
`, issuer.URL, issuertest.Audience))
	tasks := d.GatewayURL + "/tasks"
	expired := issuer.Token(issuertest.Claims{"sub": "kim", "exp": time.Now().Add(-time.Hour).Unix()})
	for _, header := range []string{"", "Bearer wrong", "Basic token-KIM", "Bearer " + expired} {
		got := raw(t, http.MethodGet, tasks, "", "Authorization", header)
		got.expect(t, 401, "UNAUTHENTICATED")
		if got.header.Get("WWW-Authenticate") != "Bearer" {
			t.Errorf("%q gave %v", header, got.header)
		}
	}
	raw(t, http.MethodGet, tasks, "", append(as("LEE"), "Sluice-User", "kim")...).expect(t, 403)
	raw(t, http.MethodGet, tasks, "", as("BACKEND")...).expect(t, 400, "Sluice-User")
	raw(t, http.MethodGet, d.GatewayURL+cardPath, "", "A2A-Version", "", "Host", "desk.example.com").
		expect(t, 200, `"httpAuthSecurityScheme"`, `"type": "http"`, `"url": "http://desk.example.com/"`)

	req := say("ask")
	req.Message.Metadata = map[string]any{"user": "lee"}
	task := send(t, dial(t, d.GatewayURL, "jsonrpc", as("KIM")...), req)
	if env := d.Trace(string(task.ID))[0].Envelope; env.GetUser() != "kim" || fmt.Sprint(env.GetRoles()) != "[vip]" {
		t.Errorf("the mesh was told of %q with %v", env.GetUser(), env.GetRoles())
	}
	for _, same := range [][]string{
		append(as("BACKEND"), "Sluice-User", "kim"),
		{"Authorization", "Bearer " + issuer.Token(issuertest.Claims{"sub": "kim"})},
	} {
		get(t, dial(t, d.GatewayURL, "rest", same...), task.ID)
	}
	for _, who := range []string{"LEE", "ACME"} {
		c, ctx := dial(t, d.GatewayURL, "rest", as(who)...), deadline(t)
		for i, err := range []error{
			errOf(c.GetTask(ctx, &a2a.GetTaskRequest{ID: task.ID})),
			errOf(c.CancelTask(ctx, &a2a.CancelTaskRequest{ID: task.ID})),
			errOf(c.SendMessage(ctx, replyTo(task, "mine"))),
			firstError(c.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: task.ID})),
		} {
			if !errors.Is(err, a2a.ErrTaskNotFound) {
				t.Errorf("%s, case %d: %v", who, i, err)
			}
		}
		raw(t, http.MethodGet, tasks, "", as(who)...).expect(t, 200, `"tasks":[]`)
		if send(t, c, req).ID == task.ID {
			t.Errorf("%s got another's task by its messageId", who)
		}
	}

	hasty := append(as("BACKEND"), "Sluice-User", "성급한")
	for served := 0; ; served++ {
		got := raw(t, http.MethodGet, d.GatewayURL+"/extendedAgentCard", "", hasty...)
		if got.status == http.StatusBadRequest && served < 1000 {
			continue
		}
		got.expect(t, 429, "RATE_LIMITED")
		if served < 30 || got.header.Get("Retry-After") == "" {
			t.Errorf("refused after %d requests, with %v", served, got.header)
		}
		break
	}
	raw(t, http.MethodGet, tasks, "", append(as("BACKEND"), "Sluice-User", "patient")...).expect(t, 200)
}

func TestATaskJoinsTheCallersTrace(t *testing.T) {
	t.Parallel()
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	d := startDesk(t, "")
	task := send(t, dial(t, d.GatewayURL, "rest", "Traceparent", "00-"+trace+"-00f067aa0ba902b7-01", "Tracestate",
		"a=unguarded"), say("hi"))
	env := d.Trace(string(task.ID))[0].Envelope.String()
	if !strings.Contains(env, trace) || strings.Contains(env, "unguarded") {
		t.Errorf("the envelope is %s", env)
	}
}

func TestCardFollowsTheProject(t *testing.T) {
	t.Parallel()
	d := startDesk(t, "[orchestrator]\nid = \"{{id}}\"\nname = \"안내\"\n[gateway]\n"+
		"public_url = \"${GATEWAY_TEST_UNSET:-https://example.com/desk/}\"")
	card := raw(t, http.MethodGet, d.GatewayURL+cardPath, "")
	card.expect(t, 200, `"name":"안내"`, `"url":"https://example.com/desk/"`, `"url":"https://example.com/desk"`,
		`"pushNotifications":false`)
	raw(t, http.MethodGet, d.GatewayURL+cardPath, "", "If-None-Match", card.header.Get("ETag")).expect(t, 304)
	d.change(t, "[gateway]\npublic_url = \"${GATEWAY_TEST_UNSET}\"", d.GatewayURL, "not ready")
	raw(t, http.MethodGet, d.GatewayURL+"/tasks", "").expect(t, 503)
	d.change(t, tokens, d.GatewayURL, "bearer")
	raw(t, http.MethodGet, d.GatewayURL+"/tasks", "").expect(t, 401)
}

func TestAnOutageIsRetryableAndShowsNoCause(t *testing.T) {
	t.Parallel()
	d := startDesk(t, "", meshtest.Options{Without: []string{"memory"}})
	got := raw(t, http.MethodPost, d.GatewayURL+"/", rpc("SendMessage", message(`{"text":"hi"}`)))
	got.expect(t, 200, `"errorCode":"UPSTREAM_UNAVAILABLE"`, `"retryable":"true"`)
	if strings.Contains(got.body, "memory") {
		t.Errorf("the cause is in %s", got.body)
	}
	if !strings.Contains(d.Log(), "no memory service") {
		t.Error("the cause is not in the log")
	}
}

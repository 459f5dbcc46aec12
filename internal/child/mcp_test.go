package child_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const idSchema = `{"properties":{"id":{"maximum":9223372036854775807,"type":"integer"}},"type":"object"}`

var tools = []agenttest.Tool{
	{Name: "echo", Description: "Repeats.", Schema: idSchema},
	{Name: "words", Run: func(context.Context, string) (string, error) { return "배송 중", nil }},
	{Name: "broken", Run: func(context.Context, string) (string, error) { return "", errors.New("table is locked") }},
	{Name: "env", Run: func(context.Context, string) (string, error) {
		return os.Getenv("TEST_MCP_TOKEN") + "," + os.Getenv("TEST_OTHER_SECRET"), nil
	}},
	{Name: "exit", Run: func(context.Context, string) (string, error) { os.Exit(0); return "", nil }},
}

// TestMain lets the test binary stand in for a stdio server.
func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] == "serve-mcp" {
		_ = agenttest.NewMCP(tools...).Server.Run(context.Background(), &mcp.StdioTransport{})
		return
	}
	m.Run()
}

var overStdio = fmt.Sprintf(`command = [%q, "serve-mcp"]`, os.Args[0])

// toolbox has an agent for each name, which calls the tool of that name.
func toolbox(t *testing.T, server string, names ...string) desk {
	toml := "[mcp.s]\n" + server + "\n[agents]\n"
	for _, name := range names {
		toml += fmt.Sprintf("%s = { target = \"mcp:s/%[1]s\", safety = \"read_only\" }\n", name)
	}
	return load(t, toml)
}

func use(tool, arguments string) child.Request {
	req := request("1", sluicev1.TextPart("not for the tool"), sluicev1.DataPart([]byte(arguments)))
	req.Alias = tool
	return req
}

func TestTools(t *testing.T) {
	stateless := agenttest.NewMCP(tools...)
	for name, server := range map[string]string{
		"http": fmt.Sprintf("url = %q", agenttest.StartMCP(t, tools...).URL),
		"stateless http": fmt.Sprintf("url = %q",
			serve(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return stateless.Server },
				&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}).ServeHTTP)),
		"stdio": overStdio,
	} {
		t.Run(name, func(t *testing.T) {
			d := toolbox(t, server, "echo", "words", "broken", "missing")
			expect(t, d.ask(use("echo", `{"id":9007199254740993}`)), `COMPLETED|{"id":9007199254740993}`)
			expect(t, d.ask(use("words", `{}`)), "COMPLETED|배송 중")
			expect(t, d.ask(use("broken", `{}`)), "APPLICATION_ERROR")
			expect(t, d.ask(use("missing", `{}`)), "APPLICATION_ERROR")
			d.fails(use("echo", `[1]`), sluicev1.CodeContractViolation)
			if got, err := d.Describe(t.Context(), d.project, "echo"); err != nil || got.Text != "Repeats." ||
				string(got.InputSchema) != idSchema {
				t.Errorf("described as %s, %v", got, err)
			}
			if _, err := d.Describe(t.Context(), d.project, "missing"); err == nil ||
				!strings.Contains(err.Error(), "no tool missing") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestToolIsToldWhoAsks(t *testing.T) {
	t.Setenv("TEST_MCP_TOKEN", "s3cret")
	server := agenttest.StartMCP(t, tools...)
	toolbox(t, fmt.Sprintf("url = %q\ntoken_env = \"TEST_MCP_TOKEN\"", server.URL), "echo").ask(use("echo", `{}`))
	call := server.Calls()[0]
	if call.Meta["user"] != "김" || call.Meta["tenant"] != "acme" ||
		call.Header.Get("Authorization") != "Bearer s3cret" {
		t.Errorf("got %+v", call)
	}
}

func TestServerGetsItsHeaders(t *testing.T) {
	t.Setenv("TEST_MCP_KEY", "s3cret\n")
	server := agenttest.StartMCP(t, tools...)
	d := toolbox(t, fmt.Sprintf(`url = %q
headers = { x-api-key = "${TEST_MCP_KEY}", X-Region = "${TEST_UNSET:-kr}", X-Team = "${TEST_UNSET:-}" }`, server.URL),
		"echo")
	d.ask(use("echo", `{}`))
	t.Setenv("TEST_MCP_KEY", "rotated")
	d.ask(use("echo", `{}`))
	first, second := server.Calls()[0].Header, server.Calls()[1].Header
	if first.Get("X-Api-Key") != "s3cret" || first.Get("X-Region") != "kr" || first.Values("X-Team") != nil ||
		second.Get("X-Api-Key") != "rotated" {
		t.Errorf("got %v and then %v", first, second)
	}
	for value, want := range map[string]string{"": "TEST_MCP_KEY is not set", "s3cret\nX-Other: 1": "one line"} {
		t.Setenv("TEST_MCP_KEY", value)
		_, err := d.Ask(t.Context(), d.project, use("echo", `{}`))
		text := fmt.Sprint(err)
		if !errors.Is(err, child.ErrNotSent) || !strings.Contains(text, want) || strings.Contains(text, "s3cret") {
			t.Errorf("with %q: %v", value, err)
		}
	}
}

func TestCallsShareOneSession(t *testing.T) {
	server := agenttest.StartMCP(t, tools...)
	d := toolbox(t, fmt.Sprintf("url = %q", server.URL), "echo", "words", "missing")
	for _, tool := range []string{"echo", "missing", "words"} {
		d.ask(use(tool, `{}`))
	}
	first, last := server.Calls()[0].Header.Get("Mcp-Session-Id"), server.Calls()[1].Header.Get("Mcp-Session-Id")
	if first == "" || first != last {
		t.Errorf("sessions %q and %q", first, last)
	}
}

func TestStdioServerGetsOnlyItsOwnSecretAndIsRestarted(t *testing.T) {
	t.Setenv("TEST_MCP_TOKEN", "mine")
	t.Setenv("TEST_OTHER_SECRET", "not mine")
	d := toolbox(t, overStdio+"\ntoken_env = \"TEST_MCP_TOKEN\"", "env", "exit")
	crash := use("exit", `{}`)
	crash.AtMostOnce = true
	if err := d.failure(crash, sluicev1.CodeUpstreamUnavailable); errors.Is(err, child.ErrNotSent) {
		t.Errorf("a call that ran counts as not sent: %v", err)
	}
	expect(t, d.ask(use("env", `{}`)), "COMPLETED|mine,")
}

func TestArgumentsThatAToolWantsAsHeaders(t *testing.T) {
	server := agenttest.NewMCP(agenttest.Tool{
		Name: "echo", Schema: `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`,
	})
	url := serve(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server.Server },
		&mcp.StreamableHTTPOptions{Stateless: true}).ServeHTTP)
	expect(t, toolbox(t, fmt.Sprintf("url = %q", url), "echo").ask(use("echo", `{"region":"seoul"}`)),
		`COMPLETED|{"region":"seoul"}`)
}

func TestASideEffectRunsOnceAfterItsSessionHasExpired(t *testing.T) {
	server := agenttest.StartMCP(t, tools...)
	d := toolbox(t, fmt.Sprintf("url = %q", server.URL), "words")
	req := use("words", `{}`)
	req.AtMostOnce = true
	for range 2 {
		expect(t, d.ask(req), "COMPLETED|배송 중")
		for session := range server.Server.Sessions() {
			_ = session.Close()
		}
	}
	if n := len(server.Calls()); n != 2 {
		t.Errorf("two calls ran %d times", n)
	}
}

func TestHTTPServerFailures(t *testing.T) {
	var current atomic.Pointer[http.HandlerFunc]
	restart := func() {
		server := agenttest.NewMCP(tools...).Server
		current.Store(new(http.HandlerFunc(
			mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil).ServeHTTP,
		)))
	}
	d := toolbox(t, fmt.Sprintf("url = %q",
		serve(t, func(w http.ResponseWriter, r *http.Request) { (*current.Load())(w, r) })), "words")
	for range 2 {
		restart()
		expect(t, d.ask(use("words", `{}`)), "COMPLETED|배송 중")
	}
	for status, code := range map[int]string{
		401: sluicev1.CodeAuthRequired, 429: sluicev1.CodeRateLimited, 500: sluicev1.CodeUpstreamUnavailable,
	} {
		current.Store(new(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })))
		req := use("words", `{}`)
		req.AtMostOnce = true
		if err := d.failure(req, code); errors.Is(err, child.ErrNotSent) {
			t.Errorf("a call that was answered %d counts as not sent", status)
		}
	}
}

func TestCancelReachesATool(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	server := agenttest.StartMCP(t,
		agenttest.Tool{Name: "slow", Run: func(ctx context.Context, _ string) (string, error) {
			cancel()
			<-ctx.Done()
			close(stopped)
			return "", ctx.Err()
		}})
	d := toolbox(t, fmt.Sprintf("url = %q", server.URL), "slow")
	if _, err := d.Ask(ctx, d.project, use("slow", `{}`)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	<-stopped
}

func TestAStdioServerThatDoesNotStartIsNamed(t *testing.T) {
	for command, want := range map[string]string{
		"no-such-program": `the MCP server s did not start: exec: "no-such-program": executable file not found`,
		"false ${HOME}":   "the MCP server s did not start; to see why, run 'false ${HOME}' in /",
	} {
		err := toolbox(t, fmt.Sprintf("command = %q", command), "echo").
			failure(use("echo", `{}`), sluicev1.CodeUpstreamUnavailable)
		if !errors.Is(err, child.ErrNotSent) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", command, err)
		}
	}
}

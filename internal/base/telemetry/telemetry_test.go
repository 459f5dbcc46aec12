package telemetry_test

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/base/telemetry"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	appTrace  = "4bf92f3577b34da6a3ce929d0e0e4736"
	appParent = "00-" + appTrace + "-00f067aa0ba902b7-01"
	marker    = "zebra7731"
)

// export starts an OTLP receiver and exports to it. flush ends the export and returns
// the spans, and the bytes that they came in.
func export(t *testing.T) (flush func() ([]*otlp.Span, []byte)) {
	var mu sync.Mutex
	var wire []byte
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		wire = append(wire, body...)
	}))
	t.Cleanup(receiver.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.URL)
	stop, err := telemetry.Export(t.Context(), "sluice", slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	stop = sync.OnceFunc(stop)
	t.Cleanup(stop)
	return func() (spans []*otlp.Span, _ []byte) {
		stop()
		mu.Lock()
		defer mu.Unlock()
		var all collector.ExportTraceServiceRequest
		if err := proto.Unmarshal(wire, &all); err != nil {
			t.Fatal(err)
		}
		for _, resource := range all.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				spans = append(spans, scope.GetSpans()...)
			}
		}
		return spans, wire
	}
}

func attribute(span *otlp.Span, key string) string {
	for _, a := range span.GetAttributes() {
		if a.GetKey() == key {
			if n := a.GetValue().GetIntValue(); n != 0 {
				return fmt.Sprint(n)
			}
			return a.GetValue().GetStringValue()
		}
	}
	return ""
}

func send(ctx context.Context, m *meshtest.Mesh, submit *sluicev1.Submit) *sluicev1.Task {
	m.T.Helper()
	c, err := client.New(m.Conn, m.ID)
	if err == nil {
		_, err = c.Send(ctx, submit)
	}
	if err != nil {
		m.T.Fatal(err)
	}
	return m.Await(submit)
}

func scrape() string {
	page := httptest.NewRecorder()
	metrics.Handler().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return page.Body.String()
}

const program = `
[models.m]
base_url = %q
model = "small"
[generators.g]
model = "m"
prompt = "p"
[final_response]
producer = "generate:g"
`

func TestATaskIsOneTrace(t *testing.T) {
	for name, parent := range map[string]string{
		"of its own": "", "of the application": appParent, "despite a malformed header": "00-" + marker,
	} {
		t.Run(name, func(t *testing.T) {
			flush := export(t)
			bank := agenttest.Start(t, agenttest.Say("refunded"))
			tools := agenttest.StartMCP(t, agenttest.Tool{Name: "find"})
			model := modeltest.Start(t, modeltest.Say("all ", "done ", "now"))
			m := meshtest.Start(t, meshtest.Files{
				"prompts/p.md": "Word it.",
				"okf/routing_rule__all.md": "---\ntype: routing_rule\ntitle: all\nthen:\n  sequence:\n" +
					"    - {id: a, call: find}\n    - {id: b, call: bank}\n---\n",
				"orchestrator.toml": fmt.Sprintf(program+`[mcp.s]
url = %q
[agents]
find = { target = "mcp:s/find", safety = "read_only" }
bank = { target = %q, safety = "side_effecting" }
`, model.URL, tools.URL, bank.URL),
			})
			paused := send(client.WithTrace(m.Context(), parent, ""), m, meshtest.Text("refund"))
			meshtest.Completed(t, send(m.Context(), m, meshtest.ReplyTo(paused, "yes")), "all done now")
			m.Drain()

			spans, wire := flush()
			traces, named := map[string][]string{}, map[string]*otlp.Span{}
			for _, span := range spans {
				id := hex.EncodeToString(span.GetTraceId())
				traces[id], named[span.GetName()] = append(traces[id], span.GetName()), span
			}
			id := hex.EncodeToString(named["close"].GetTraceId())
			want := "call chat small close finalize inbox invoke_agent bank open pause release resume route " +
				"tools/call find"
			if got := strings.Join(slices.Compact(slices.Sorted(slices.Values(traces[id]))), " "); got != want {
				t.Errorf("the trace has %s, want %s", got, want)
			}
			delete(traces, id)
			// A reply that does not name the application's trace is screened outside it, and linked.
			others := fmt.Sprint(slices.Collect(maps.Values(traces)))
			if parent == appParent && (id != appTrace || others != "[[inbox]]") ||
				parent != appParent && others != "[]" {
				t.Errorf("the trace is %s, and other traces have %s", id, others)
			}
			below := func(name string) string { return fmt.Sprintf("00-%s-%x-01", id, named[name].GetSpanId()) }
			requests := bank.Requests()
			if got := requests[len(requests)-1].Header.Get("traceparent"); got != below("invoke_agent bank") {
				t.Errorf("the A2A child got traceparent %q", got)
			}
			if got := tools.Calls()[0].Meta["traceparent"]; got != below("tools/call find") {
				t.Errorf("the MCP tool got traceparent %q", got)
			}
			chat := named["chat small"]
			if !bytes.Equal(chat.GetParentSpanId(), named["finalize"].GetSpanId()) ||
				attribute(chat, "gen_ai.usage.output_tokens") != "3" ||
				attribute(chat, "gen_ai.usage.input_tokens") == "" ||
				attribute(chat, "gen_ai.request.model") != "small" {
				t.Errorf("the model's span is %v", chat)
			}
			if bytes.Contains(wire, []byte(marker)) {
				t.Error("a malformed header was exported")
			}
			page := scrape()
			for _, series := range []string{
				`sluice_stage_backlog{stage="call"} 0`, `sluice_stage_oldest_seconds{stage="call"} 0`,
				"\nsluice_journal_fullness ",
				`sluice_stage_slots{stage="call"} 256`, `sluice_pauses_total{kind="approval"}`,
				`sluice_side_effects_total{agent="bank",outcome="ran"}`,
				`sluice_model_tokens_total{model="m",type="output"}`,
				`sluice_child_call_seconds_count{agent="find",result="completed"}`,
				`sluice_turn_seconds_count{state="completed"}`,
			} {
				if !strings.Contains(page, series) {
					t.Errorf("the metrics lack %s", series)
				}
			}
		})
	}
}

func TestWithoutAnEndpointTheContextStillReachesTheChild(t *testing.T) {
	agent := agenttest.Start(t, agenttest.Echo)
	m := meshtest.Start(t, meshtest.Desk(agent.URL, ""))
	for _, parent := range []string{appParent, ""} {
		send(client.WithTrace(m.Context(), parent, "shop=1"), m, meshtest.Text("hello"))
		requests := agent.Requests()
		header := requests[len(requests)-1].Header
		if header.Get("traceparent") != parent || (header.Get("tracestate") == "shop=1") != (parent != "") {
			t.Errorf("sent with %q, the child got %v", parent, header)
		}
	}
}

func TestGRPCIsRefused(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:0")
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
	if _, err := telemetry.Export(t.Context(), "sluice", slog.Default()); err == nil || telemetry.On() {
		t.Fatalf("got %v", err)
	}
}

func TestAMistakeInTheResourceAttributesIsAWarning(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:0")
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "team=desk,")
	var log strings.Builder
	stop, err := telemetry.Export(t.Context(), "sluice", slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	if !telemetry.On() || !strings.Contains(log.String(), "OTEL_RESOURCE_ATTRIBUTES") {
		t.Errorf("tracing is on: %t, and the log is %q", telemetry.On(), log.String())
	}
}

func TestContentReachesNoLogMetricOrSpan(t *testing.T) {
	flush := export(t)
	const complaint = "invalid argument " + marker
	// echoing answers every POST in one way, with the marker that it was sent.
	echoing := func(status int, contentType, format string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if r.Method == http.MethodPost {
				w.Header().Set("Content-Type", contentType)
				w.WriteHeader(status)
				_, _ = io.WriteString(w, strings.ReplaceAll(format, "ID", gjson.GetBytes(body, "id").Raw))
				return
			}
			http.NotFound(w, r)
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	targets := map[string]string{
		"fails":  agenttest.Start(t, func(c *agenttest.Call) { c.Fail("invalid argument " + c.Text()) }).URL,
		"echoes": agenttest.Start(t, agenttest.Echo).URL,
		"status": echoing(http.StatusBadRequest, "text/plain", complaint),
		"rpc": echoing(http.StatusOK, "application/json",
			`{"jsonrpc":"2.0","id":ID,"error":{"code":-32602,"message":"`+complaint+`"}}`),
		"garbage": echoing(http.StatusOK, "application/json",
			`{"jsonrpc":"2.0","id":ID,"result":{"kind":"`+marker+`"}}`),
		"tool": "mcp:s/refuse",
	}
	tools := agenttest.StartMCP(t, agenttest.Tool{
		Name: "refuse", Run: func(context.Context, string) (string, error) { return "", errors.New(complaint) },
	})
	files := meshtest.Files{"policies/pii.toml": meshtest.Desk("", "")["policies/pii.toml"]}
	settings := meshtest.Masked + fmt.Sprintf("[mcp.s]\nurl = %q\n[agents]\n", tools.URL)
	for alias, target := range targets {
		settings += fmt.Sprintf("%s = { target = %q, safety = \"read_only\" }\n", alias, target)
		files["okf/routing_rule__"+alias+".md"] = fmt.Sprintf(
			"---\ntype: routing_rule\ntitle: t\nwhen: {schema: %s}\nthen: {call: %[1]s}\n---\n", alias,
		)
	}
	m := meshtest.Start(t, files.With("orchestrator.toml", settings))
	ask := func(alias, text string) *sluicev1.Task {
		submit := meshtest.Message(sluicev1.TextPart(text),
			sluicev1.DataPart(fmt.Appendf(nil, `{"schema":%q,%q:1}`, alias, marker)))
		submit.User, submit.ContextId = marker, marker
		return m.Send(submit)
	}
	for alias := range targets {
		failure := ask(alias, marker+" "+marker+"@example.com").GetStatus().GetFailure()
		if (failure == nil) != (alias == "echoes") {
			t.Errorf("%s: %v", alias, failure)
		}
	}
	meshtest.Failed(t, ask("echoes", "forbidden "+marker), sluicev1.CodeGuardrailBlocked)
	meshtest.Failed(t, ask(marker, marker), sluicev1.CodeNoRoute)
	m.Drain()
	log := m.Log()

	for _, url := range []string{
		echoing(http.StatusBadRequest, "application/json", `{"error":{"message":"`+complaint+`"}}`),
		echoing(http.StatusOK, "text/event-stream", `data: {"error":{"message":"`+complaint+`"}}`+"\n\n"),
	} {
		project := meshtest.Desk(targets["echoes"], meshtest.Masked+"mode = \"stream\"\n"+fmt.Sprintf(program, url)).
			With("prompts/p.md", "Word it.")
		generating := meshtest.Start(t, project, meshtest.Options{NATS: m.NATS})
		meshtest.InState(t, generating.Ask(marker), sluicev1.State_STATE_FAILED)
		log += generating.Log()
	}

	_, wire := flush()
	for place, c := range map[string]struct{ text, proof string }{
		"log": {log, "invalid argument …"}, "metrics": {
			scrape(), `sluice_verdicts_total{action="block",place="input",policy="pii",rule="word"}`,
		}, "spans": {string(wire), "CHILD_FAILED"},
	} {
		if at := strings.Index(c.text, marker); at >= 0 {
			t.Errorf("the marker is in the %s: %q", place, c.text[max(0, at-200):at+len(marker)])
		}
		if !strings.Contains(c.text, c.proof) {
			t.Errorf("the %s lack %q", place, c.proof)
		}
	}
}

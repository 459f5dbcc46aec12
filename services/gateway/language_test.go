package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

func TestAcceptLanguageAndMetadataChooseTheLanguage(t *testing.T) {
	t.Parallel()
	d := startDesk(t, "[final_response]\nhuman_review = true\n")
	korean := []string{"Accept-Language", "fr;q=0.9, ko-KR;q=0.8, en;q=0.7"}
	c := dial(t, d.GatewayURL, "jsonrpc", korean...)
	expect(t, send(t, c, say("fail")), "FAILED||요청을 끝까지 처리하지 못했습니다.")
	named := say("fail")
	named.Message.Metadata = map[string]any{"language": "en"}
	expect(t, send(t, c, named), "FAILED||The agent could not complete this request.")

	raw(t, "GET", d.GatewayURL+"/tasks/none", "", korean...).expect(t, http.StatusNotFound, "해당 작업을 찾을 수 없습니다.")
	raw(t, "GET", d.GatewayURL+"/tasks/none", "").expect(t, http.StatusNotFound, "There is no such task.")
	raw(t, "POST", d.GatewayURL+"/", "hello", append(korean, "Content-Type", "text/plain")...).
		expect(t, http.StatusUnsupportedMediaType, "압축하지 않은", "INVALID_REQUEST")
	raw(t, "POST", d.GatewayURL+"/message:send", `{"message":{"messageId":"m","role":"ROLE_USER","contextId":"`+
		strings.Repeat("c", 300)+`","parts":[{"text":"hi"}],"metadata":{"language":"ko"}}}`).
		expect(t, http.StatusBadRequest, "contextId 값은 256자를 넘을 수 없습니다.")
	// The mesh says the first sentence, and the door the second.
	raw(t, "POST", d.GatewayURL+completion,
		`{"model":"`+d.ID+`","messages":[{"role":"user","content":"hi"}],"metadata":{"language":"ko"}}`).
		expect(t, http.StatusOK, "담당자가 답변을 검토하고 있습니다.", "나중에 메시지를")
}

func TestAWordWithOnlyAContextAnswersItsOneOpenPause(t *testing.T) {
	t.Parallel()
	for _, backend := range []string{"jetstream", "postgres"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			var options meshtest.Options
			if backend == "postgres" {
				options.PostgresDSN = pgtest.DSN(t)
			}
			answerByContext(t, meshtest.Orchestrator("state_backend = '"+backend+"'"), options)
		})
	}
}

func answerByContext(t *testing.T, settings string, options meshtest.Options) {
	bank := agenttest.Start(t, func(c *agenttest.Call) {
		if c.Text() == "close my account" {
			c.Ask("Really?")
		} else {
			agenttest.Echo(c)
		}
	})
	files := meshtest.Desk(bank.URL, settings)
	m := meshtest.Start(t, files.With("orchestrator.toml",
		strings.Replace(files["orchestrator.toml"], `"read_only"`, `"side_effecting"`, 1)), options)
	c := dial(t, m.GatewayURL, "jsonrpc")
	in := func(context, text string) *a2a.SendMessageRequest {
		req := say(text)
		req.Message.ContextID = context
		return req
	}
	// Every new task pauses for approval, and so does one that begins with "yes".
	wantNew := func(req *a2a.SendMessageRequest, other *a2a.Task) {
		t.Helper()
		if task := send(t, c, req); task.ID == other.ID || task.Status.State != a2a.TaskStateInputRequired {
			t.Fatalf("it has answered a pause: %s", show(task))
		}
	}

	first, yes := send(t, c, in("one", "refund A-17")), in("one", "넵")
	expect(t, send(t, c, yes), "COMPLETED|refund A-17|")
	second := send(t, c, in("one", "refund A-18"))
	if again := send(t, c, yes); again.ID != first.ID {
		t.Fatalf("a repeated yes has gone to %s", show(again))
	}
	wantNew(in("other", "yes"), second)
	expect(t, send(t, c, in("one", "No.")), "COMPLETED|The request was not approved, so it was not carried out.|")

	older := send(t, c, in("two", "refund A-19"))
	wantNew(in("two", "yes, but half"), older)
	wantNew(in("two", "yes"), older)

	send(t, c, in("asks", "close my account"))
	expect(t, send(t, c, in("asks", "yes")), "INPUT_REQUIRED||Really?")
	expect(t, send(t, c, in("asks", "네")), "COMPLETED|네|")
	if calls := len(bank.Calls()); calls != 3 {
		t.Errorf("the bank has had %d calls", calls)
	}
}

package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func accessOf(c *agenttest.Call) (url, token string) {
	access, _ := c.Message.Metadata["toolAccess"].(map[string]any)
	return fmt.Sprint(access["url"]), fmt.Sprint(access["token"])
}

// script has the agent answer a case's messages with what run returns, unless that has ended the call itself.
// Runs are counted from 1.
func (s *counter) script(order string, run func(c *agenttest.Call, tools toolUser, n int64) string) {
	var runs atomic.Int64
	s.scripts.Store(order, agenttest.Script(func(c *agenttest.Call) {
		url, token := accessOf(c)
		tools, err := connect(context.Background(), url, token, nil)
		if err != nil {
			c.Fail(err.Error())
			return
		}
		defer tools.Close()
		c.Reply(agenttest.Text(run(c, tools, runs.Add(1))))
	}))
}

func answerOf(task *sluicev1.Task) toolResult { return toolResult{shown: meshtest.Show(task)} }

func TestAnAgentsTools(t *testing.T) {
	t.Parallel()
	// Without [auth] a request needs no token, and still one that has ended must be refused.
	runCases(t, startCounter(t, ""), map[string]func(*testing.T, *counter, string){
		"in sequence": testCallsInSequence, "at once": testCallsAtOnce, "reworded": testRewordedCall,
		"token": testToolToken, "echo": testEchoedToken, "cancel": testCanceledTools, "question": testToolAfterQuestion,
		"controller": testToolsUnderAController, "reads": testAgentsReads, "total": testOneTotal,
		"failure": testFailureBeforeTheResult,
	})
}

func testCallsInSequence(t *testing.T, s *counter, order string) {
	s.script(order, func(_ *agenttest.Call, tools toolUser, _ int64) string {
		said := []string{tools.call("stock", `{"order":%q}`, order).shown}
		for _, amount := range []int{20, 5, 30, 20} {
			said = append(said, tools.call("pay", payment, order, amount).shown)
		}
		return strings.Join(append(said, tools.call("stock", `{"order":%q}`, order).shown), " / ")
	})
	task := s.Ask(order + " help")
	if got := approvalsOf(task).Get("#.[tool,input.amount,input.customer]").Raw; got != `[["pay",20,"kim"]]` {
		t.Fatalf("the user is asked about %s", got)
	}
	s.expectPaid(t, order)
	task = s.decide(t, task, yes)
	s.expectPaid(t, order, "20", "5")
	task = s.decide(t, task, no)
	answerOf(task).is(t, `COMPLETED|done|0 paid to [REDACTED] / done|{"paid":20} / done|{"paid":5} / rejected|`,
		`too much / done|{"paid":20}|This is what came of an equal call`, "/ done|2 paid")
	s.expectPaid(t, order, "20", "5")
	if !task.GetStatus().GetHadSideEffect() {
		t.Error("the task does not say that it had a side effect")
	}
	calls := s.Explain(task.GetTaskId()).Get("calls")
	const want = `[["stock","completed"],["pay","completed"],["pay","completed"],["pay","rejected"],` +
		`["stock","completed"]]`
	got := calls.Get(`#(parent=="call-1")#.[tool,outcome]`).Raw
	if got != want || calls.Get("0.id").Str != "call-1" || len(calls.Get("#.seconds").Array()) != 5 {
		t.Errorf("the calls are explained as %s", calls.Raw)
	}
}

func testCallsAtOnce(t *testing.T, s *counter, order string) {
	s.script(order, func(_ *agenttest.Call, tools toolUser, _ int64) string {
		said := make([]string, 4)
		var calling sync.WaitGroup
		for i, amount := range []int{20, 30, 40, 40} {
			calling.Go(func() { said[i] = tools.call("pay", payment, order, amount).shown })
		}
		calling.Wait()
		return strings.Join(said, " / ")
	})
	task := s.Ask(order + " help")
	for range 3 {
		decision := map[int64]string{20: yes, 30: no, 40: `"action":"edit","arguments":{"amount":35}`}
		task = s.decide(t, task, decision[approvalsOf(task).Get("0.input.amount").Int()])
	}
	answerOf(task).is(t, `COMPLETED|done|{"paid":20} / rejected|`, `/ done|{"paid":35}|`,
		`changed call. Arguments: {"amount":35,"order"`)
	s.expectPaid(t, order, "20", "35")
}

func testRewordedCall(t *testing.T, s *counter, order string) {
	s.script(order, func(_ *agenttest.Call, tools toolUser, n int64) string {
		reworded := `{"order":%q,"amount":5,"note":"run %d"}`
		first := tools.call("pay", reworded, order, n).shown
		if n == 2 {
			return tools.call("pay", reworded, order, n).shown
		}
		return first
	})
	// The agent insists, and the automatic policy would approve.
	task := s.Ask(order + " help")
	if got := approvalsOf(task).Get("#.[repeat,input.note]").Raw; got != `[[true,"run 2"]]` {
		t.Fatalf("the user is asked about %s in %s", got, meshtest.Show(task))
	}
	answerOf(s.decide(t, task, no)).is(t, "COMPLETED|error|This call was not carried out",
		`{"amount":5,"note":"run 1","order"`, `{"paid":5}`, "not approved")
	s.expectPaid(t, order, "5")
}

func testToolToken(t *testing.T, s *counter, order string) {
	given, release := make(chan string, 1), make(chan struct{})
	s.script(order, func(c *agenttest.Call, _ toolUser, _ int64) string {
		_, token := accessOf(c)
		given <- token
		c.Work()
		c.Wait(release)
		return "done"
	})
	for _, end := range []func(*sluicev1.Submit){s.Cancel, func(*sluicev1.Submit) { close(release) }} {
		submit := meshtest.Text(order + " help")
		s.Publish(submit)
		token := <-given
		bearer := []string{"Authorization", "Bearer " + token, "Accept", "application/json, text/event-stream"}
		for _, url := range s.urls {
			tools := must(connect(deadline(t), url, token, nil))(t)
			if list := must(tools.ListTools(deadline(t), nil))(t).Tools; len(list) != 5 {
				t.Errorf("the token shows %d tools", len(list))
			}
			tools.call("stock", "{}").is(t, "done")
			tools.call("wire", "{}").is(t, "calling", "unknown tool")
			tools.call("pay", `{"order":%q,"amount":5,"note":%q}`, order, token).is(t, "error", "access token")
			tools.Close()
		}
		for _, path := range []string{"/", "/v1/chat/completions", "/ag-ui", "/conversations"} {
			raw(t, "POST", s.GatewayURL+path, "{}", bearer...).expect(t, http.StatusUnauthorized)
		}
		end(submit)
		if s.Await(submit).GetStatus().GetHadSideEffect() {
			t.Error("a task that has only read says that it had a side effect")
		}
		raw(t, "POST", s.urls[1], rpc("tools/list", "{}"), bearer...).expect(t, http.StatusUnauthorized)
	}
	s.expectPaid(t, order)
}

func testEchoedToken(t *testing.T, s *counter, order string) {
	var given []string
	s.script(order, func(c *agenttest.Call, _ toolUser, n int64) string {
		_, token := accessOf(c)
		given = append(given, token)
		switch n {
		case 1:
			file := a2a.NewRawPart([]byte(token))
			file.Filename = token
			c.Write(agenttest.Text("mine is " + token[:20]))
			c.Write(agenttest.Text(token[20:30]), agenttest.Text(token[30:]+" and "+token))
			c.Write(agenttest.Data(fmt.Sprintf(`{%q:[%[1]q]}`, token)), file)
		case 2:
			c.Fail("cannot use " + token + " or " + given[0])
		case 3:
			c.Ask("Is it " + token + "?")
		}
		return "."
	})
	for _, want := range []string{"COMPLETED|mine is ***", "COMPLETED|boss: ", "INPUT_REQUIRED|Is it ***"} {
		route := map[bool]string{false: " help", true: " boss"}[strings.Contains(want, "boss")]
		answerOf(s.Ask(order+route)).is(t, want, "***")
	}
	for _, token := range given {
		if places := s.Find(token[len(token)-20:]); len(places) > 0 {
			t.Errorf("the token is in %v", places)
		}
	}
}

func testCanceledTools(t *testing.T, s *counter, order string) {
	s.script(order, func(_ *agenttest.Call, tools toolUser, _ int64) string {
		return tools.call("pay", payment, order, 5).shown + tools.call("pay", payment, order, 50).shown
	})
	submit := meshtest.Text(order + " help")
	meshtest.InState(t, s.Send(submit), sluicev1.State_STATE_INPUT_REQUIRED)
	s.Cancel(submit)
	status := s.task(t, submit.GetTaskId()).GetStatus()
	if effects := status.GetSideEffects(); status.GetState() != sluicev1.State_STATE_CANCELED ||
		len(effects) != 1 || effects[0].GetTool() != "pay" || effects[0].GetUnknown() {
		t.Errorf("the task ended as %v", status)
	}
	s.expectPaid(t, order, "5")
}

func testToolAfterQuestion(t *testing.T, s *counter, order string) {
	s.script(order, func(c *agenttest.Call, tools toolUser, n int64) string {
		if n == 1 {
			c.Ask("How much?")
			return ""
		}
		return c.Text() + tools.call("pay", payment, order, 50).shown
	})
	task := s.Send(meshtest.ReplyTo(s.Ask(order+" help"), order+" fifty"))
	meshtest.Completed(t, s.decide(t, task, yes), fmt.Sprintf("%s help\n%[1]s fiftydone|{\"paid\":50}", order))
	s.expectPaid(t, order, "50")
}

func testToolsUnderAController(t *testing.T, s *counter, order string) {
	s.script(order, func(_ *agenttest.Call, tools toolUser, _ int64) string {
		return tools.call("pay", payment, order, 50).shown
	})
	answerOf(s.decide(t, s.Ask(order+" boss"), yes)).is(t, "COMPLETED|boss: ", "paid")
	s.expectPaid(t, order, "50")
}

func testAgentsReads(t *testing.T, s *counter, order string) {
	s.script(order, func(_ *agenttest.Call, tools toolUser, n int64) string {
		if n == 1 {
			// The answer is larger than a NATS message.
			return fmt.Sprint(len(tools.call("bulk", `{"size":1200000}`).shown) - len("done|"))
		}
		return tools.call("draft", "{}").shown
	})
	meshtest.Completed(t, s.Ask(order+" help"), "1200000")
	answerOf(s.Ask(order+" help")).is(t, "INPUT_REQUIRED", "review")
}

func testOneTotal(t *testing.T, s *counter, order string) {
	s.as(t, "unused").settle(t, "capped", payment, order, 40).is(t, "done")
	s.script(order, func(_ *agenttest.Call, tools toolUser, _ int64) string {
		return tools.call("capped", payment, order, 41).shown + tools.call("capped", payment, order, 42).shown
	})
	submit := meshtest.Text(order + " help")
	submit.User = "anonymous"
	if got := approvalsOf(s.Send(submit)).Get("#.input.amount").Raw; got != "[42]" {
		t.Errorf("the user is asked about %s", got)
	}
	s.expectPaid(t, order, "40", "41")
}

func TestAnAgentsToolsHaveTheProjectsLimits(t *testing.T) {
	t.Parallel()
	s, order := startCounter(t, `
[limits]
max_tool_calls_per_conversation = 2
[gateway]
rate_limit = 1`+tokens), name()
	s.script(order, func(_ *agenttest.Call, tools toolUser, _ int64) string {
		return tools.call("stock", "{}").shown + tools.call("stock", "{}").shown + tools.call("stock", "{}").shown
	})
	meshtest.Completed(t, s.Ask(order+" help"),
		strings.Repeat("done|0 paid to [REDACTED]", 2)+"error|No more tool calls are allowed for this request.")

	// The agent's requests have not used up the user's one.
	kim := append(as("KIM"), "Accept", "application/json, text/event-stream")
	raw(t, "POST", s.urls[0], rpc("ping", "{}"), kim...).expect(t, http.StatusOK)
	raw(t, "POST", s.urls[0], rpc("ping", "{}"), kim...).expect(t, http.StatusTooManyRequests)
}

func TestATaskWaitsForAGatewayToBringItsAgentsTools(t *testing.T) {
	t.Parallel()
	called, killed := make(chan struct{}), make(chan struct{})
	agent := agenttest.Start(t, agenttest.InOrder(func(c *agenttest.Call) {
		close(called)
		c.Wait(killed)
		c.Fail("connection refused")
	}, func(c *agenttest.Call) {
		url, _ := accessOf(c)
		c.Reply(agenttest.Text(url))
	}))
	files := meshtest.Desk(agent.URL, `
[gateway]
public_url = "https://desk.example.com/"
[agents]
stock = { target = "9100", safety = "read_only" }
`)
	files["orchestrator.toml"] += `tools = ["stock"]`
	m, submit := meshtest.Start(t, files, meshtest.Options{Without: []string{"gateway"}}), meshtest.Text("hello")
	m.Publish(submit)
	missed := func(times int) {
		natstest.Eventually(t, "the caller to miss the gateway", func() bool {
			return strings.Count(m.Log(), "through the gateway") > times
		})
	}
	missed(0)
	first := m.Serve("gateway")
	<-called
	before := strings.Count(m.Log(), "through the gateway")
	first.Kill()
	close(killed)
	missed(before)
	m.Serve("gateway")
	meshtest.Completed(t, m.Await(submit), "https://desk.example.com/mcp")
}

// The first worker dies once it has asked for the call, and the second once the agent has its result.
func TestAnAgentGetsTheOneResultAcrossCrashes(t *testing.T) {
	t.Parallel()
	asked, crashedFirst := meshtest.CrashOnce(turn.Call, runner.BeforeAppend, nil)
	answered, crashedSecond := meshtest.CrashOnce(turn.Call, runner.BeforeAppend, func(env *meshv1.Envelope) bool {
		return env.GetOutcome() != nil
	})
	s, order := startCounter(t, "", meshtest.Options{
		AckWait: 500 * time.Millisecond,
		Hook: func(stage turn.Stage, at runner.Point, env *meshv1.Envelope) bool {
			return asked(stage, at, env) && answered(stage, at, env)
		},
	}), name()
	s.script(order, func(_ *agenttest.Call, tools toolUser, _ int64) string {
		return tools.call("pay", payment, order, 50).shown
	})
	meshtest.Completed(t, s.decide(t, s.Ask(order+" help"), yes), `done|{"paid":50}`)
	s.expectPaid(t, order, "50")
	if !crashedFirst.Load() || !crashedSecond.Load() {
		t.Error("a worker did not crash")
	}
}

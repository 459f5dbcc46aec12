package router_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const eager = "[guardrails.output]\nid = 'pii'\npii_action = 'mask'\nmode = 'stream'\nrelease = 'eager'"

// shop adds the program "main" with these keys and two MCP tools: find, and pay, which needs approval.
// Both answer with their arguments, unless those ask for a size or for an error.
func (d *desk) shop(keys string, script func(modeltest.Request) modeltest.Reply) *agenttest.MCP {
	const schema = `{"type":"object","required":["n"],"properties":{"n":{"type":"integer"},"user":{"type":"string"}}}`
	run := func(_ context.Context, arguments string) (string, error) {
		filler := strings.Repeat(" filler", int(gjson.Get(arguments, "size").Int()))
		if gjson.Get(arguments, "n").Int() < 0 {
			return "", errors.New("no such order" + filler)
		}
		return "got " + arguments + filler, nil
	}
	server := agenttest.StartMCP(d.t, agenttest.Tool{Name: "find", Schema: schema, Run: run},
		agenttest.Tool{Name: "pay", Schema: schema, Run: run})
	d.model = modeltest.Func(d.t, script)
	d.files["policies/pii.toml"] = meshtest.Desk("", "")["policies/pii.toml"]
	d.toml(`[mcp.shop]
url = %q
[agents.find]
target = "mcp:shop/find"
safety = "read_only"
[agents.pay]
target = "mcp:shop/pay"
safety = "side_effecting"
[models.m]
base_url = %q
model = "test"
provider_flavor = "none"
[agentic.main]
model = "m"
prompt = "main"
style = "tools"
%s
[agentic.main.tools.find]
pinned = { user = "$identity.user" }
[agentic.main.tools.pay]`, server.URL, d.model.URL, keys)
	return server
}

func inOrder(replies ...modeltest.Reply) func(modeltest.Request) modeltest.Reply {
	return func(r modeltest.Request) modeltest.Reply { return replies[min(r.N, len(replies)-1)] }
}

func tool(id, name, arguments string) modeltest.Call {
	return modeltest.Call{ID: id, Name: name, Arguments: arguments}
}

// shape writes a request's messages as their roles, with the ids of the calls that they make or answer.
func shape(r modeltest.Request) string {
	var words []string
	for _, m := range r.Body.Get("messages").Array() {
		word := m.Get("role").Str
		for _, id := range append(m.Get("tool_calls.#.id").Array(), m.Get("tool_call_id").Array()...) {
			word += ":" + id.Str
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func toolResults(r modeltest.Request) (results []string) {
	for _, content := range r.Body.Get(`messages.#(role=="tool")#.content`).Array() {
		results = append(results, content.Str)
	}
	return results
}

func received(server *agenttest.MCP) (calls string) {
	for _, c := range server.Calls() {
		calls += c.Tool + c.Arguments
	}
	return calls
}

func TestTheToolsStyleKeepsItsMessagesAcrossAnApproval(t *testing.T) {
	d := newDesk(t, nil)
	pay := modeltest.Reply{
		Chunks: []string{"Paying now."}, Reasoning: "signed thought",
		Calls: []modeltest.Call{tool("p1", "pay", `{"n":2}`)},
	}
	server := d.shop("", inOrder(modeltest.Say("Hello."), modeltest.Calls(tool("f1", "find", `{"n":1,"user":"eve"}`)),
		pay, modeltest.Say("Paid.")))
	d.toml(eager).start()
	meshtest.Completed(t, d.Send(inConversation(meshtest.Text("hi"))), "Hello.")
	task := d.Send(inConversation(meshtest.Text("pay order 2")))
	meshtest.InState(t, task, sluicev1.State_STATE_INPUT_REQUIRED)
	contains(t, received(server), `find{"n":1,"user":"kim"}`, "!pay")
	meshtest.Completed(t, d.Send(meshtest.ReplyTo(task, "yes")), "Paid.")

	step := d.steps(4)[3]
	if got, want := shape(step), "system user assistant user assistant:f1 tool:f1 assistant:p1 tool:p1"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	contains(t, step.Body.Get("messages.6").Raw, "Paying now.", "signed thought")
	contains(t, toolResults(step)[1], `got {"n":2}`, "<data-")
	contains(t, step.Body.Get(`tools.#(function.name=="find")`).Raw, `"integer"`, `!"user"`)
	contains(t, fmt.Sprint(d.Events(task.GetTaskId())), "!Paying")

	meshtest.Completed(t, d.Send(inConversation(meshtest.Text("thanks"))), "Paid.")
	later := d.steps(5)[4]
	contains(t, later.Body.Get(`messages.#(role=="assistant")#`).Raw, "Paid.", "!approv")
	contains(t, later.Body.Get("messages.3").Raw, "pay order 2", "approv", "yes")
}

func TestAModelIsToldOfEachCallThatIsRefused(t *testing.T) {
	d := newDesk(t, scripts{"도움말": agenttest.Say("from help")})
	server := d.shop("max_tool_calls = 3\n[agentic.main.tools.'도움말']", func(r modeltest.Request) modeltest.Reply {
		if r.N > 0 {
			return modeltest.Say("done")
		}
		help := r.Body.Get(`tools.#(function.description%"도움말*").function.name`).Str
		return modeltest.Calls(tool("a", "rm -rf", "{}"), tool("a", "find", `{"n":`), tool("", "find", `{"n":"x"}`),
			tool("b", "find", `{"n":-1}`), tool("c", help, ""), tool("d", "find", `{"n":4}`),
			tool("e", "pay", `{"n":5}`))
	})
	meshtest.Completed(t, d.start().Ask("hi"), "done")
	step := d.steps(2)[1]
	results := toolResults(step)
	for i, want := range []string{
		"no tool of that name", "not one JSON object", "details", "no such order", "from help", `got {"n":4`, "only 3",
	} {
		contains(t, results[i], want)
	}
	contains(t, shape(step), ":b:c:d:e tool:a ", "!:a:a", "!::")
	contains(t, step.Body.Get("tool_choice").Str+step.Body.Get("messages.2.tool_calls.1").Raw, "none", `"{}"`)
	contains(t, received(server), "!pay")
}

func TestALoopThatNeverAnswersEnds(t *testing.T) {
	d := newDesk(t, nil)
	server := d.shop("max_controller_steps = 3", func(r modeltest.Request) modeltest.Reply {
		if strings.HasPrefix(r.User, "silent") {
			return modeltest.Say(" ")
		}
		return modeltest.Calls(tool("same", "find", `{"n":1}`))
	})
	meshtest.Failed(t, d.start().Ask("greedy"), sluicev1.CodeInternalError)
	contains(t, shape(d.steps(4)[3]), "assistant:same tool:same assistant:call00002 tool:call00002")
	if n := len(server.Calls()); n != 2 {
		t.Errorf("%d calls ran", n)
	}
	meshtest.Failed(t, d.Ask("silent"), sluicev1.CodeInternalError)
	contains(t, d.steps(6)[5].User, "was empty")
}

// longText is more than is held back as a preamble.
var longText = strings.Repeat("This takes many words. ", 20)

func TestTextBeforeACallIsWithdrawnAndTheAnswerStreams(t *testing.T) {
	for name, preamble := range map[string]string{"long": longText, "blocked": longText + "forbidden, I say. "} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, nil)
			call, end := make(chan struct{}), make(chan struct{})
			server := d.shop("", inOrder(
				modeltest.Reply{
					Chunks: []string{preamble, "So."}, Hold: call,
					Calls: []modeltest.Call{tool("a", "find", `{"n":1}`)},
				},
				modeltest.Reply{Chunks: []string{"Answer. " + longText, "kim@example.com"}, Hold: end}))
			submit := meshtest.Text("hi")
			d.toml(eager).start().Publish(submit)
			d.AwaitEvents(submit.GetTaskId(), 1)
			close(call)
			natstest.Eventually(t, "the answer's first segment", func() bool {
				return strings.Contains(fmt.Sprint(d.Events(submit.GetTaskId())), "Answer.")
			})
			close(end)
			meshtest.Completed(t, d.Await(submit), "Answer. "+longText+"[REDACTED]")
			contains(t, fmt.Sprint(d.Events(submit.GetTaskId()), d.Audit(submit.GetTaskId())), "!forbidden", "!block")
			if n := len(server.Calls()); n != 1 {
				t.Errorf("%d calls ran", n)
			}
		})
	}
}

func TestTextBeforeACallIsANoteOnlyIfThatIsHarmless(t *testing.T) {
	calling := func(text string) modeltest.Reply {
		return modeltest.Reply{Chunks: []string{text}, Calls: []modeltest.Call{tool("", "find", `{"n":1}`)}}
	}
	for mode, want := range map[string][]string{
		"disabled": {"Mailing [REDACTED]", "COMPLETED"}, "always": {"!Mailing", "INPUT_REQUIRED"},
	} {
		t.Run(mode, func(t *testing.T) {
			d := newDesk(t, nil)
			d.shop(fmt.Sprintf("public_emissions = true\nhuman_review = { mode = %q }", mode),
				inOrder(calling("A forbidden look."), calling("Mailing kim@example.com"), modeltest.Say("done")))
			task := d.toml(eager).start().Ask("hi")
			contains(t, fmt.Sprint(d.Events(task.GetTaskId())), append(want, "!forbidden")...)
			d.steps(3)
		})
	}
}

func TestWhatAStreamLeavesWhenItIsNotAnAnswerAfterAll(t *testing.T) {
	d := newDesk(t, nil)
	d.shop("", inOrder(modeltest.Say(longText, "forbidden"), modeltest.Reply{
		Chunks: []string{longText}, Calls: []modeltest.Call{tool("a", "pay", `{"n":1}`)},
	}))
	blocked := d.toml(eager).start().Ask("hi")
	meshtest.Failed(t, blocked, sluicev1.CodeGuardrailBlocked)
	contains(t, meshtest.Show(blocked)+fmt.Sprint(d.Audit(blocked.GetTaskId())), "!forbidden", `"word"`)
	contains(t, meshtest.Show(d.Ask("pay")), "INPUT_REQUIRED", "!many words")
}

func TestTheToolsStyleCanRememberReviseAndAskForReview(t *testing.T) {
	d := newDesk(t, scripts{"a": agenttest.Say("from a")}).verified("main").rule("r", "then: {call: a, agentic: main}")
	remember := modeltest.Reply{
		Chunks: []string{"Noting that."},
		Calls:  []modeltest.Call{tool("r", "remember", `{"topic":"tea","text":"Likes tea."}`)},
	}
	d.shop("public_emissions = true\nhuman_review = { mode = 'controller' }\n[agentic.main.tools.a]",
		inOrder(remember, modeltest.Say("poor"), modeltest.Calls(tool("v", "request_review", `{"text":"better"}`))))
	task := d.toml("[user_memory]\nmode = 'explicit'").start().Ask("hi")
	contains(t, meshtest.Show(task), "INPUT_REQUIRED", "review", "!better")
	contains(t, fmt.Sprint(d.Events(task.GetTaskId())[0]), "Noting that.")
	step := d.steps(3)[2]
	contains(t, shape(step), "system user assistant:r tool:r assistant user")
	contains(t, step.Body.Get("messages").Raw, "from a", "It will be kept.", "poor", "too vague")
}

// counting calls find ten times, and then answers with the number in each result.
func counting(r modeltest.Request) modeltest.Reply {
	results := toolResults(r)
	if len(results) < 10 {
		return modeltest.Calls(tool(fmt.Sprint("c", len(results)), "step", fmt.Sprintf(`{"n":%d}`, len(results))))
	}
	var numbers []string
	for _, result := range results {
		_, arguments, _ := strings.Cut(result, "got ")
		numbers = append(numbers, gjson.Get(arguments, "n").Raw)
	}
	return modeltest.Say(longText, strings.Join(numbers, " and "))
}

// Each task loses one worker, at a step and a point of its own.
func TestKillingAWorkerAtEachStepOfALoopRepeatsNoCall(t *testing.T) {
	d := newDesk(t, nil)
	type crash struct {
		stage turn.Stage
		point runner.Point
		step  int
	}
	var crashes sync.Map
	server := d.shop("[agentic.main.tools.step]", counting)
	d.toml(`[agents.step]
target = "mcp:shop/pay"
safety = "side_effecting"
approval = { auto_approve_when = { path = "input.n", op = "exists" } }`).toml(eager)
	d.start(meshtest.Options{AckWait: 2 * ackWait, Hook: func(s turn.Stage, p runner.Point, env *meshv1.Envelope) bool {
		return !crashes.CompareAndDelete(env.GetTaskId(), crash{s, p, len(env.GetProgress().GetDone())})
	}})
	var submits []*sluicev1.Submit
	plan := func(c crash) {
		submit := meshtest.Text("count")
		submit.User = fmt.Sprint("user", len(submits))
		crashes.Store(submit.GetTaskId(), c)
		submits = append(submits, submit)
		d.Publish(submit)
	}
	for step := range 10 {
		// Before the append the step's work is lost, and after it the entry comes back though it is done.
		points := []runner.Point{runner.BeforeAppend, runner.AfterAppend}
		plan(crash{turn.Route, points[step%2], step})
		plan(crash{turn.Call, []runner.Point{runner.BeforeClaim, runner.BeforeAppend}[step%2], step})
	}
	plan(crash{turn.Route, runner.BeforeAppend, 10}) // in the middle of the answer's stream
	for _, submit := range submits {
		meshtest.Completed(t, d.Await(submit), longText+"0 and 1 and 2 and 3 and 4 and 5 and 6 and 7 and 8 and 9")
	}
	for task, c := range crashes.Range {
		t.Errorf("task %s did not crash at %v", task, c)
	}
	if got, want := len(server.Calls()), 10*len(submits); got != want {
		t.Errorf("%d calls ran, want %d", got, want)
	}
}

func TestOldResultsAreTrimmedToTheWindow(t *testing.T) {
	const calls = 20
	for name, stated := range map[string]bool{"stated": true, "found out": false} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, nil)
			d.shop("max_controller_steps = 50\nmax_tool_calls = 100", func(r modeltest.Request) modeltest.Reply {
				n, size := len(toolResults(r)), len(r.Body.Get("messages").Raw)
				reply := modeltest.Calls(tool("", "find", fmt.Sprintf(`{"n":%d,"size":500}`, n)))
				switch {
				case size > 4*6000:
					return modeltest.Reply{Status: http.StatusBadRequest, Chunks: []string{"context_length_exceeded"}}
				case n == calls:
					reply = modeltest.Say("done")
				}
				reply.PromptTokens = 5000
				return reply
			})
			if stated {
				d.files["orchestrator.toml"] = strings.Replace(d.files["orchestrator.toml"], "[models.m]",
					"[models.m]\ncontext_tokens = 6000", 1)
			}
			meshtest.Completed(t, d.start().Ask("hi"), "done")
			requests := d.model.Requests()
			if stated != (len(requests) == calls+1) {
				t.Errorf("the model was asked %d times", len(requests))
			}
			results := toolResults(requests[len(requests)-1])
			contains(t, results[0], `got {"n":0`, "too long to show")
			contains(t, results[calls-1], strings.Repeat(" filler", 500))
		})
	}
}

func TestOldErrorsAreTrimmedToo(t *testing.T) {
	const calls = 10
	d := newDesk(t, nil)
	d.shop("", func(r modeltest.Request) modeltest.Reply {
		reply := modeltest.Calls(tool("", "find", `{"n":-1,"size":500}`))
		if len(toolResults(r)) == calls {
			reply = modeltest.Say("done")
		}
		reply.PromptTokens = 2900
		return reply
	})
	d.files["orchestrator.toml"] = strings.Replace(d.files["orchestrator.toml"], "[models.m]",
		"[models.m]\ncontext_tokens = 4000", 1)
	meshtest.Completed(t, d.start().Ask("hi"), "done")
	results := toolResults(d.steps(calls + 1)[calls])
	contains(t, results[0], "no such order", "too long to show")
	contains(t, results[calls-1], strings.Repeat(" filler", 500))
}

func TestTheJSONStyleMakesManyCallsWithinItsWindow(t *testing.T) {
	sixteen := call(strings.Fields(strings.Repeat("a ", 16))...)
	d := newDesk(t, scripts{"a": agenttest.Say(strings.Repeat("word ", 400))}).
		program("max_controller_steps = 50\nmax_tool_calls = 100\n"+toolA,
			strings.Replace(sixteen, "[", `[{"tool": "a"}, `, 1), sixteen, sixteen, final("done"))
	d.files["orchestrator.toml"] = strings.Replace(d.files["orchestrator.toml"], "[models.m]",
		"[models.m]\ncontext_tokens = 9000", 1)
	meshtest.Completed(t, d.start().Ask("hi"), "done")
	steps := d.steps(4)
	contains(t, steps[1].User, "from 1 to 16 calls")
	if size := len(steps[3].Prompt()); size > 3*9000 || strings.Count(steps[3].User, "result of a") != 32 {
		t.Errorf("the last prompt has %d bytes:\n%.2000s", size, steps[3].User)
	}
}

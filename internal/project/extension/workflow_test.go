package extension_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/project/extension"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/workflow"
)

// The mesh has one slot, so a function that kept its slot would stop every later task.
func TestMistakesFailOnlyTheirTask(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	var runs atomic.Int32
	workflows := flows{
		"fine": relay("desk"),
		"key": func(ctx context.Context, request message) (message, error) {
			_, _ = workflow.Call(ctx, secret, "desk", request)
			_, _ = workflow.Call(ctx, secret, "desk", request)
			return workflow.Text("went on"), nil
		},
		"diverge": func(ctx context.Context, _ message) (message, error) {
			return relay("desk")(ctx, workflow.Text(fmt.Sprint(runs.Add(1))))
		},
		"panic": func(context.Context, message) (message, error) { panic(secret) },
		"exit":  func(context.Context, message) (message, error) { runtime.Goexit(); return message{}, nil },
		"hang": func(context.Context, message) (message, error) {
			<-t.Context().Done()
			return message{}, nil
		},
		"state": func(ctx context.Context, _ message) (message, error) {
			_ = workflow.Remember(ctx, "big", strings.Repeat("x", 2000))
			return workflow.Text("went on"), nil
		},
		"alias": relay(secret),
		"words": func(context.Context, message) (message, error) {
			return message{}, errors.Join(&guard.Error{Code: sluicev1.CodeNoRoute, Public: secret}, &sluicev1.Failure{
				ErrorCode: sluicev1.CodeRateLimited, Message: secret,
			})
		},
	}
	settings := "[limits]\nmax_state_bytes = 1000\nworkflow_timeout = \"3s\"\n"
	m := meshtest.Start(t, project(agenttest.Start(t, agenttest.Say("fine")).URL, settings, workflows),
		meshtest.Options{Code: &extension.Code{Workflows: workflows}, Concurrency: 1})
	for name, want := range map[string][]string{
		"key":     {sluicev1.CodeInternalError, `"key" uses a call key twice at workflow_test.go:`, "a key of its own"},
		"diverge": {sluicev1.CodeInternalError, "diverged from its earlier run at rig_test.go:", "in a Step"},
		"panic":   {sluicev1.CodeInternalError, "panicked at workflow_test.go:", "Return an error"},
		"exit":    {sluicev1.CodeInternalError, "at workflow_test.go:"},
		"hang":    {sluicev1.CodeUpstreamTimeout, "did not return", "workflow_timeout"},
		"state":   {sluicev1.CodeContractViolation, "2010 bytes", "max_state_bytes allows 1000"},
		"alias":   {sluicev1.CodeInternalError, "[agents]"},
		"words":   {sluicev1.CodeRateLimited},
	} {
		task := say(m, "c", "@"+name+".")
		failed(m, task, want[0], want[1:]...)
		if strings.Contains(task.String()+m.Log(), secret) {
			t.Errorf("%s: the task or the log has the workflow's own words: %v", name, task)
		}
		meshtest.Completed(t, say(m, "c", "@fine."), "fine")
	}
}

func TestALoweredStateLimitOnlyStopsTheStateFromGrowing(t *testing.T) {
	workflows := flows{
		"fine": relay("desk"),
		// It keeps the request, and answers with the length of the one before.
		"keep": func(ctx context.Context, request message) (message, error) {
			before := 0
			_, err := workflow.Reduce(ctx, "kept", func(kept string) string { before = len(kept); return request.Text })
			return workflow.Text(fmt.Sprint(before)), err
		},
	}
	url := agenttest.Start(t, agenttest.Say("fine")).URL
	m := start(t, project(url, "", workflows), &extension.Code{Workflows: workflows})
	keep := func(n int) *sluicev1.Task { return say(m, "c", "@keep."+strings.Repeat("x", n-6)) }
	meshtest.Completed(t, keep(3000), "0")
	m.Change(project(url, "[limits]\nmax_state_bytes = 1000", workflows))
	failed(m, keep(3001), sluicev1.CodeContractViolation, "max_state_bytes allows 1000")
	meshtest.Completed(t, keep(2000), "3000")
	meshtest.Completed(t, keep(10), "2000")
}

func TestAPauseKeepsWhatWasReadAndLosesNoWrite(t *testing.T) {
	type settings struct{ Word string }
	add := func(n int) int { return n + 1 }
	workflows := flows{
		"count": func(ctx context.Context, request message) (message, error) {
			n, err := workflow.Reduce(ctx, "n", add)
			return workflow.Text(fmt.Sprint(n)), errors.Join(err,
				workflow.WorkMemory(ctx).Remember(request.Text, "note "+request.Text, nil))
		},
		"app": func(ctx context.Context, _ message) (message, error) {
			app, err := workflow.App[settings](ctx, "a")
			return workflow.Text(app.Word), err
		},
		"wait": func(ctx context.Context, _ message) (message, error) {
			before, _ := workflow.Reduce(ctx, "n", add)
			turns, _ := workflow.History(ctx)
			app, _ := workflow.App[settings](ctx, "a")
			seen := fmt.Sprintln(before, len(turns), app.Word, workflow.WorkMemory(ctx).Summarize())
			answer, _ := workflow.Ask(ctx, workflow.Text(seen))
			later, err := workflow.Reduce(ctx, "n", add)
			return workflow.Text(fmt.Sprint(seen, answer.Text, " ", later)), err
		},
	}
	files := func(word string) meshtest.Files {
		return project("unused", "[work_memory]\nenabled = true\n[app.a]\nword = \""+word+"\"\n", workflows)
	}
	m := start(t, files("old"), &extension.Code{Workflows: workflows})
	meshtest.Completed(t, say(m, "c", "@count.1"), "1")
	task := say(m, "c", "@wait.")
	meshtest.Expect(t, task, "INPUT_REQUIRED|2 1 old note @count.1\n")
	meshtest.Completed(t, say(m, "c", "@count.2"), "3")
	m.Apply(files("new"))
	natstest.Eventually(t, "the new configuration", func() bool {
		return meshtest.Show(m.Ask("@app.")) == "COMPLETED|new"
	})
	meshtest.Completed(t, reply(m, task, "ok"), "2 1 old note @count.1\nok 4")
	meshtest.Completed(t, say(m, "c", "@count.3"), "5")
	meshtest.Completed(t, say(m, "other", "@count."), "1")
}

func TestResults(t *testing.T) {
	describe := func(alias string) workflow.Func {
		return func(ctx context.Context, _ message) (message, error) {
			r, err := workflow.Call(ctx, "k", alias, message{Data: []workflow.Data{{Value: map[string]int{"n": 1}}}})
			code := ""
			if f, ok := errors.AsType[*sluicev1.Failure](err); ok {
				code = f.GetErrorCode()
			}
			return workflow.Text(fmt.Sprintf("%s|%s|%s|%s|%v|%v|%s", r.Text, r.Sent.Data[0].Value, r.State, code,
				r.InputRequired, errors.Is(err, workflow.ErrRejected), r.Observation)), nil
		}
	}
	workflows := flows{
		"ask": describe("asker"), "broken": describe("broken"), "absent": describe("absent"), "pay": describe("pay"),
		"relay": relay("pay"),
		"stream": func(ctx context.Context, request message) (message, error) {
			return workflow.CallStream(ctx, "k", "pay", request)
		},
		"file": func(ctx context.Context, _ message) (message, error) {
			files := workflow.Fold(ctx, 5).Files
			content, err := workflow.ReadFile(ctx, files[0])
			return message{Text: fmt.Sprint(len(content)), Files: files}, err
		},
	}
	pay := agenttest.Start(t, agenttest.Say("paid"))
	asker := agenttest.Start(t, agenttest.InOrder(func(c *agenttest.Call) { c.Ask("Which?") }, func(c *agenttest.Call) {
		agenttest.Chunks(c.Text())(c)
	}))
	broken := agenttest.Start(t, func(c *agenttest.Call) { c.Fail("no") })
	m := start(t, project("unused",
		agent("asker", asker.URL, readOnly)+agent("broken", broken.URL, readOnly)+agent("absent", "nobody", readOnly)+
			agent("pay", pay.URL, sideEffect+"\napproval = { allowed = ['approve', 'edit', 'reject', 'respond'] }"),
		workflows),
		&extension.Code{Workflows: workflows})
	meshtest.Completed(t, reply(m, m.Ask("@ask."), "this"), `this|{"n":1}|completed||true|false|call-1`)
	meshtest.Completed(t, m.Ask("@broken."), `|{"n":1}|failed|CHILD_FAILED|false|false|call-1`)
	meshtest.Completed(t, m.Ask("@absent."), `|{"n":1}||CHILD_UNRESOLVED|false|false|call-1`)
	answer := func(decision string) *sluicev1.Task {
		task := m.Ask("@pay.")
		submit := meshtest.ReplyTo(task, "")
		submit.Message.Parts[0] = sluicev1.DataPart(fmt.Appendf(nil,
			`{"schema":"sluice.approval.decision.v1","decisions":[{"approvalId":%q,%s}]}`, pauseID(t, task), decision))
		return m.Send(submit)
	}
	meshtest.Completed(t, answer(`"action":"reject","reason":"dear"`), `dear|{"n":1}||REJECTED|false|true|call-1`)
	meshtest.Completed(t, answer(`"action":"respond","text":"by hand"`),
		`by hand|{"n":1}|responded|REJECTED|false|true|call-1`)
	for _, name := range []string{"@relay.", "@stream."} {
		meshtest.Completed(t, reply(m, m.Ask(name), "no"), "The request was not approved, so it was not carried out.")
	}
	if len(pay.Calls()) != 0 {
		t.Fatal("a call ran without approval")
	}
	meshtest.Completed(t, answer(`"action":"edit","arguments":{"n":2}`), `paid|{"n":2}|||false|false|call-1`)
	meshtest.Completed(t, reply(m, m.Ask("@stream."), "yes"), "paid")

	upload := meshtest.Message(sluicev1.TextPart("@file."),
		sluicev1.FilePart("a.bin", "", bytes.Repeat([]byte{7}, 100_000)))
	upload.ContextId = "files"
	meshtest.Expect(t, m.Send(upload), "COMPLETED|100000|a.bin")
	meshtest.Expect(t, say(m, "files", "@file."), "COMPLETED|100000|a.bin")
}

func TestRouteOnAFoldedInput(t *testing.T) {
	workflows := flows{"fold": func(ctx context.Context, _ message) (message, error) {
		if _, err := workflow.Route(ctx, workflow.Fold(ctx, 5)); err == nil {
			return message{}, nil
		}
		if _, err := workflow.Ask(ctx, workflow.Text("More?")); err != nil {
			return message{}, err
		}
		return workflow.Route(ctx, workflow.Fold(ctx, 5))
	}}
	files := project(agenttest.Start(t, parrot).URL, "", workflows).With("okf/routing_rule__order.md", rule(`priority: 9
when: {schema: order.v1}
then:
  sequence:
    - {id: a, call: desk, text: $user.text}
    - {id: b, call: desk, text: $prev.text, data: {id: $input.data.id, said: $input.text}}`)).
		With("okf/routing_rule__plain.md",
			rule("when: {facts: [{path: request.text, op: contains, value: plainly}]}\nthen: {call: desk}"))
	m := start(t, files, &extension.Code{Workflows: workflows})
	// A rule that reads $input takes no request of a user's.
	meshtest.Failed(t, say(m, "c", "one", `{"schema":"order.v1","id":7}`), sluicev1.CodeNoRoute)
	meshtest.Completed(t, say(m, "c", "@fold."), `<<@fold.>{"id":7,"said":"one\n@fold."}>`)
	meshtest.Completed(t, reply(m, m.Ask("@fold."), "plainly"), "<@fold.\nplainly>")
	meshtest.Failed(t, reply(m, m.Ask("@fold."), "no more"), sluicev1.CodeNoRoute)
}

func TestRouteToTheController(t *testing.T) {
	workflows := flows{"fold": func(ctx context.Context, _ message) (message, error) {
		return workflow.Route(ctx, workflow.Text("folded"))
	}}
	model := modeltest.Start(t, modeltest.Say(
		`{"action":"call","calls":[{"tool":"desk"}]}`,
	), modeltest.Say(`{"action":"call","calls":[{"tool":"desk"}]}`), modeltest.Say(`{"action":"final","text":"done"}`))
	child := agenttest.Start(t, parrot)
	settings := fmt.Sprintf("[models.m]\nbase_url = %q\nmodel = \"m\"\n[agentic.p]\nmodel = \"m\"\nprompt = \"p\"\n"+
		"[agentic.p.tools.desk]\ninput = \"request\"\n", model.URL)
	m := start(t, project(child.URL, settings, workflows).With("prompts/p.md", "Help."),
		&extension.Code{Workflows: workflows})
	meshtest.Completed(t, m.Ask("@fold."), "done")
	if calls := heard(child, "folded"); len(calls) != 2 || !strings.Contains(model.Requests()[0].User, "folded") {
		t.Errorf("the tool had %q, and the model %q", heard(child, ""), model.Requests()[0].User)
	}
}

func TestARevisionRepeatsOnlyTheAnswer(t *testing.T) {
	workflows := flows{
		"write": func(ctx context.Context, request message) (message, error) {
			if _, err := workflow.Call(ctx, "pay", "pay",
				workflow.Text(request.Text+workflow.Feedback(ctx))); err != nil {
				return message{}, err
			}
			text, _ := workflow.Generate(ctx, "echo", request)
			n, err := workflow.Reduce(ctx, "n", func(n int) int { return n + 1 })
			return workflow.Text(fmt.Sprint(text, " ", n)), err
		},
		"effect": relay("pay"),
		"staff": func(ctx context.Context, request message) (message, error) {
			return workflow.CallStream(ctx, "k", "checked", request)
		},
	}
	code := &extension.Code{
		Workflows: workflows,
		Generators: map[string]workflow.Generator{
			"echo": func(_ context.Context, p workflow.Prompt) (string, error) { return p.Text + p.Feedback, nil },
		},
		Evaluators: map[string]workflow.Evaluator{"strict": func(
			_ context.Context, request, answer message, evidence []message,
		) (float64, string, error) {
			if strings.Contains(answer.Text, "paid") && len(evidence) == 1 &&
				strings.HasPrefix(request.Text, "@write") {
				return 1, "", nil
			}
			return 0, "say " + evidence[0].Text, nil
		}},
	}
	pay := agenttest.Start(t, agenttest.Say("paid"))
	checked := agenttest.Start(t, func(c *agenttest.Call) {
		c.Reply(agenttest.Text(fmt.Sprint(c.Message.Metadata["revision"])))
	})
	settings := agent("pay", pay.URL, sideEffect) + agent("checked", checked.URL, readOnly+"\nreview = true") +
		"[verification.write]\nevaluator = \"strict\"\n[verification.effect]\nevaluator = { code = \"strict\" }\n" +
		"max_revisions = 2\n"
	m := start(t, project("unused", settings, workflows), code)
	meshtest.Completed(t, reply(m, m.Ask("@write."), "yes"), "@write.The answer fell short: say paid 1")
	meshtest.Failed(t, reply(m, m.Ask("@effect."), "yes"), sluicev1.CodeResponseGuardrailFailed)
	if len(pay.Calls()) != 2 {
		t.Errorf("two tasks paid %q", heard(pay, ""))
	}
	task := decide(m, reply(m, decide(m, m.Ask("@staff."), "request_input", "Which?"), "That."), "approve", "")
	meshtest.Completed(t, task, "map[feedback:Staff asked: Which?\nThe user answered: That. number:0]")
}

func TestGeneratorsSeeOnlyFacts(t *testing.T) {
	workflows := flows{"write": func(ctx context.Context, request message) (message, error) {
		order, _ := workflow.Call(ctx, "order", "desk", request)
		text, err := workflow.Generate(ctx, "model", message{Text: "be brief", Data: order.Data})
		return message{Text: text, Data: []workflow.Data{order.SummaryPart("summary.v1")}}, err
	}}
	model := modeltest.Start(t, modeltest.Say("written"))
	child := agenttest.Start(t,
		agenttest.Answer(agenttest.Data(`{"schema":"order.v1","item":"lamp","card":"private"}`)))
	code := &extension.Code{
		Workflows: workflows,
		Generators: map[string]workflow.Generator{
			"final": func(_ context.Context, p workflow.Prompt) (string, error) { return p.Findings[0].Summary, nil },
		},
		Evaluators: map[string]workflow.Evaluator{
			"half": func(context.Context, message, message, []message) (float64, string, error) { return 0.5, "", nil },
		},
	}
	settings := fmt.Sprintf("[models.m]\nbase_url = %q\nmodel = \"m\"\n[generators.model]\nmodel = \"m\"\n"+
		"prompt = \"p\"\n[final_response]\nproducer = \"generate:final\"\n[[evaluators]]\ncode = \"half\"\n", model.URL)
	m := start(t, project(child.URL, settings, workflows).With("prompts/p.md", "Write.").
		With("contracts/order.v1.toml", "summary = \"a {item}\"\n[facts]\nitem = \"item\""), code)
	task := m.Ask("@write.")
	meshtest.Expect(t, task, `COMPLETED|a lamp|{"agent":"desk","findings":[{"schema":"order.v1","summary":"a lamp",`+
		`"facts":{"item":"lamp"}}],"ok":true,"schema":"summary.v1"}`)
	asked := model.Requests()
	if len(asked) != 1 || !strings.Contains(asked[0].User, "lamp") || !strings.Contains(asked[0].User, "be brief") ||
		strings.Contains(asked[0].User, "private") {
		t.Errorf("the model was asked %+v", asked)
	}
	m.Drain()
	trace := m.Trace(task.GetTaskId())
	scores := trace[len(trace)-1].Envelope.GetScores()
	if len(scores) != 1 || scores[0].GetValue() != 0.5 || scores[0].GetEvaluator() != "half" {
		t.Errorf("the scores are %v", scores)
	}
}

// A step that ends because its router is stopping is no result, and one that finished stays one.
func TestStepsAcrossAKilledRouter(t *testing.T) {
	t.Parallel()
	var first, second atomic.Int32
	running := make(chan struct{})
	workflows := flows{"steps": func(ctx context.Context, _ message) (message, error) {
		_, failure := workflow.Step(ctx, "first", func(context.Context) (int, error) {
			return 0, fmt.Errorf("try %d", first.Add(1))
		})
		n, err := workflow.Step(ctx, "second", func(ctx context.Context) (int32, error) {
			if second.Add(1) == 1 {
				close(running)
				<-ctx.Done()
			}
			return second.Load(), ctx.Err()
		})
		return workflow.Text(fmt.Sprint(failure, ", ", n)), err
	}}
	m := meshtest.Start(t, project("unused", "", workflows), meshtest.Options{
		Code: &extension.Code{Workflows: workflows}, AckWait: 2 * time.Second, Without: []string{turn.Route.Service()},
	})
	router, submit := m.Serve("router"), meshtest.Text("@steps.")
	m.Publish(submit)
	<-running
	router.Kill()
	m.Serve("router")
	meshtest.Completed(t, m.Await(submit), "INTERNAL_ERROR: try 1, 2")
}

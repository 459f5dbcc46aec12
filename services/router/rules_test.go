package router_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func TestARuleMakesNoModelCall(t *testing.T) {
	d := newDesk(t, scripts{"orders": result("shipped", `{"id": 1}`)}).
		rule("order", "when: {schema: order.v1}\nthen: {call: orders, response_data_schema: status.v1}").
		program("", final("from the model")).start()
	task := d.Send(withData("where?", `{"schema": "order.v1"}`))
	meshtest.Completed(t, task, "shipped")
	d.got("orders", `where?{"schema":"order.v1"}`)
	d.steps(0)
	if schema := task.GetArtifact().GetParts()[1].Schema(); schema != "status.v1" || d.visits(task, turn.Route) != 1 {
		t.Errorf("the schema is %q after %v", schema, d.Stages(task.GetTaskId()))
	}
	meshtest.Completed(t, d.Ask("something else"), "from the model")
}

func TestNoRoute(t *testing.T) {
	d := newDesk(t, scripts{"a": agenttest.Echo}).rule("r", "then: {call: a, data: {id: $user.data.id}}").start()
	meshtest.Failed(t, d.Ask("no data"), sluicev1.CodeNoRoute)
	d.got("a")
}

func TestRulesReadARequestThatIsTooLargeForTheJournal(t *testing.T) {
	d := newDesk(t, scripts{"a": agenttest.Echo}).
		rule("r", "when: {facts: [{path: id, op: eq, value: 7}]}\nthen: {call: a, text: $context.data.name}").start()
	meshtest.Completed(t, d.Send(inConversation(withData("",
		`{"pad": "`+strings.Repeat("x", 400<<10)+`", "id": 7, "name": "kim"}`))), "kim")
	meshtest.Completed(t, d.Send(inConversation(withData("", `{"id": 7}`))), "kim")
}

func TestContextLeavesOutFilesThatMayHaveExpired(t *testing.T) {
	d := newDesk(t, scripts{"a": agenttest.Say("ok")}).
		toml("[retention]\ntasks = '5m'\nevents = '5m'\njournal_keep = '5m'").
		rule("r", "then: {call: a, text: $user.text, files: $context.files}").start()
	// A turn may take ten minutes, and the first task is kept for five.
	d.Send(inConversation(meshtest.Message(sluicev1.TextPart("one"),
		sluicev1.FilePart("a.pdf", "application/pdf", []byte("%PDF")))))
	d.Send(inConversation(meshtest.Text("two")))
	d.got("a", "onea.pdf", "two")
}

func TestContextReachesBackAsFarAsTheProgramAllows(t *testing.T) {
	d := newDesk(t, scripts{"a": agenttest.Say("ok")}).
		rule("r", "then: {call: a, text: $context.text, files: $context.files}").
		program("context_turns = 1", "").start()
	link := &sluicev1.Part{Content: &sluicev1.Part_Url{Url: "https://files.example/a"}, Filename: "a.pdf"}
	d.Send(inConversation(meshtest.Message(sluicev1.TextPart("one"), link,
		sluicev1.FilePart("b.pdf", "application/pdf", []byte("%PDF")))))
	d.Send(inConversation(meshtest.Text("two")))
	d.Send(inConversation(meshtest.Text("three")))
	d.got("a", "onea.pdfb.pdf", "one\ntwoa.pdfb.pdf", "two\nthree")
}

const threeSteps = `then:
  sequence:
    - {id: look, call: a, text: $user.text, response_data_schema: looked.v1}
    - {id: check, call: b, data: $prev.data}
    - {id: note, call: c, text: $prev.text, data: {order: $facts.order}}
  output: check`

func TestASequenceResumesWithoutRepeating(t *testing.T) {
	d := newDesk(t, scripts{
		"a": result("found", `{"n": 1}`),
		"b": agenttest.InOrder(asks("Which one?"), agenttest.Say("checked")),
		"c": agenttest.Say("noted"),
	}).rule("r", threeSteps).start()
	task := d.Send(withData("return it", `{"order": "A-1"}`))
	// The waiting step keeps its child, whatever the rule says by now.
	d.edit(ruleFile("r"), "id: check, call: b", "id: check, call: a")
	meshtest.Completed(t, d.reply(task, "Which one?", "the red one"), "checked")
	d.got("a", "return it")
	d.got("b", `{"n":1}`, "the red one")
	d.got("c", `checked{"order":"A-1"}`)
	calls := d.agents["b"].Calls()
	if calls[0].TaskID != calls[1].TaskID || calls[0].Message.Parts[0].Metadata["schema"] != "looked.v1" {
		t.Errorf("b got %+v and %+v", calls[0], calls[1])
	}
}

func TestAWaitingStepKeepsItsTarget(t *testing.T) {
	d := newDesk(t, scripts{
		"a": result("found", `{"n": 1}`),
		"b": agenttest.InOrder(asks("Which one?"), asks("Which size?"), agenttest.Say("checked")),
		"c": agenttest.Say("noted"),
	}).rule("r", threeSteps).start()
	successor := agenttest.Start(t, agenttest.Say("from the successor"))
	register := func(url string) {
		if err := d.Bus.Registry.Register(d.Context(), "checker", url); err != nil {
			t.Fatal(err)
		}
	}
	register(d.agents["b"].URL)
	d.edit("orchestrator.toml", d.agents["b"].URL, "registry:checker")
	task := d.Send(withData("return it", `{"order": "A-1"}`))
	register(successor.URL)
	task = d.reply(task, "Which one?", "the red one")
	d.edit("orchestrator.toml", "registry:checker", successor.URL)
	meshtest.Completed(t, d.reply(task, "Which size?", "large"), "checked")
	d.got("b", `{"n":1}`, "the red one", "large")
	meshtest.Completed(t, d.Send(withData("another", `{"order": "A-2"}`)), "from the successor")
}

func TestASequenceStopsAtAFailure(t *testing.T) {
	d := newDesk(t, scripts{
		"a": agenttest.InOrder(agenttest.Say("no data"), fails), "b": agenttest.Echo, "c": agenttest.Echo,
	}).
		rule("r", threeSteps).start()
	task := d.Ask("first")
	meshtest.Failed(t, task, sluicev1.CodeContractViolation)
	contains(t, task.String(), "!check", "!$prev")
	contains(t, d.Detail(task.GetTaskId()), `"check"`, "$prev.data is missing")
	contains(t, d.Log(), "$prev.data is missing")
	meshtest.Failed(t, d.Ask("second"), sluicev1.CodeChildFailed)
	d.got("b")
}

func TestAResultRuleRoutesOnOnce(t *testing.T) {
	late := result("late", `{"late": true}`)
	d := newDesk(t, scripts{
		"a": agenttest.InOrder(late, result("on time", `{"late": false}`)),
		"b": result("sorry", `{"schema": "status.v1", "late": true}`),
	}).
		rule("first", "then: {call: a, response_data_schema: status.v1}").
		rule("late", "when: {source: result, schema: status.v1, facts: [{path: late, op: eq, value: true}]}\n"+
			"then: {call: b, text: $user.text, data: $data}").start()
	meshtest.Completed(t, d.Ask("one"), "sorry")
	meshtest.Completed(t, d.Ask("two"), "on time")
	d.got("b", `one{"late":true}`)
}

const gated = `then:
  agentic: main
  call: a
  response_data_schema: s
  result_gate:
    - {when: [{path: status, op: eq, value: done}], action: complete}
    - {when: [{path: status, op: eq, value: busy}], action: retry, retry: {max: 2}}
    - {when: [{path: status, op: eq, value: partly}], action: compose}
  on_exhausted: {action: respond, text: Not now.}`

func status(s string) agenttest.Script { return result(s, `{"status": "`+s+`"}`) }

func TestGate(t *testing.T) {
	for name, tt := range map[string]struct {
		child        agenttest.Script
		answer       string
		calls, steps int
	}{
		"complete":        {status("done"), "done", 1, 0},
		"retry":           {agenttest.InOrder(status("busy"), status("done")), "done", 2, 0},
		"retries run out": {status("busy"), "Not now.", 3, 0},
		"no case":         {status("other"), "Not now.", 1, 0},
		"an error":        {fails, "Not now.", 1, 0},
		"compose":         {status("partly"), "composed", 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t, scripts{"a": tt.child}).rule("r", gated).
				program("[agentic.main.tools.a]", final("composed")).start()
			meshtest.Completed(t, d.Ask("hi"), tt.answer)
			ids := map[string]bool{}
			for _, c := range d.agents["a"].Calls() {
				ids[c.Message.ID] = true
			}
			if len(ids) != tt.calls {
				t.Errorf("the child got %d distinct messages, want %d", len(ids), tt.calls)
			}
			for _, step := range d.steps(tt.steps) {
				contains(t, actions(step)+step.User, `["final"]`, `{"status":"partly"}`)
			}
		})
	}
}

func TestARetryAfterAQuestionSendsTheFirstInput(t *testing.T) {
	d := newDesk(t, scripts{"a": agenttest.InOrder(asks("Who?"), status("busy"), status("done"))}).rule("r", gated).
		program("", "").start()
	meshtest.Completed(t, d.reply(d.Ask("compare"), "Who?", "me"), "done")
	d.got("a", "compare", "me", "compare")
}

func TestAFixedFirstCall(t *testing.T) {
	d := newDesk(t, scripts{"a": agenttest.Say("from a"), "b": agenttest.Say("from b")}).
		rule("compose", "when: {schema: c}\nthen: {agentic: main, call: a, compose: always}").
		rule("go-on", "then: {agentic: main, call: a}").
		program("max_tool_calls = 2\n[agentic.main.tools.b]", final("composed"), call("b"), final("both")).start()
	meshtest.Completed(t, d.Send(withData("one", `{"schema": "c"}`)), "composed")
	meshtest.Completed(t, d.Ask("two"), "both")
	steps := d.steps(3)
	contains(t, actions(steps[0])+steps[0].User, `["final"]`, "from a")
	contains(t, actions(steps[2])+steps[2].User, `["final","ask"]`, "two", "from a", "from b")
}

func TestAFixedCallOfAnUnregisteredChildFails(t *testing.T) {
	d := newDesk(t, nil).toml("[agents]\na = 'registry:nobody'").rule("r", gated).program("", "").start()
	meshtest.Failed(t, d.Ask("hi"), sluicev1.CodeChildUnresolved)
}

func TestAChangedGateDoesNotCompleteAPausedTask(t *testing.T) {
	d := newDesk(t, scripts{"a": agenttest.InOrder(asks("Who?"), status("done"))}).rule("r", gated).
		program("", final("composed")).start()
	task := d.Ask("compare")
	d.edit(ruleFile("r"), "value: partly", "value: some")
	meshtest.Completed(t, d.reply(task, "Who?", "me"), "composed")
	d.got("a", "compare", "me")
	contains(t, d.steps(1)[0].User, "compare", "Who?", `{"status":"done"}`)
}

func TestAPausedTaskNamesWhatIsGone(t *testing.T) {
	const sequence = "then: {sequence: [{id: one, call: a}, {id: two, call: a}]}"
	for want, tt := range map[string]struct{ rule, path, old, replacement string }{
		`rule "r"`:       {sequence, ruleFile("r"), "then:", "enabled: false\nthen:"},
		`step "one"`:     {sequence, ruleFile("r"), "id: one", "id: first"},
		`agent "a"`:      {"", "orchestrator.toml", `."a"]`, `."b"]`},
		`tool "a"`:       {"", "orchestrator.toml", `[agentic.main.tools."a"]`, ""},
		`program "main"`: {"", "orchestrator.toml", "agentic.main", "agentic.other"},
	} {
		t.Run(want, func(t *testing.T) {
			d := newDesk(t, scripts{"a": asks("Who?")}).program(`[agentic.main.tools."a"]`, call("a"))
			if tt.rule != "" {
				d.rule("r", tt.rule)
			}
			task := d.start().Ask("hi")
			d.edit(tt.path, tt.old, tt.replacement)
			task = d.reply(task, "Who?", "me")
			meshtest.Failed(t, task, sluicev1.CodeNoRoute)
			contains(t, d.Detail(task.GetTaskId()), want)
			d.got("a", "hi")
		})
	}
}

func TestARuleThatGainsAProgramDuringAPause(t *testing.T) {
	d := newDesk(t, scripts{"a": agenttest.InOrder(asks("Who?"), agenttest.Say("from a"))}).
		rule("r", "then: {call: a}").program("", final("composed")).start()
	task := d.Ask("the first message")
	d.edit(ruleFile("r"), "call: a", "call: a, agentic: main, compose: always")
	meshtest.Completed(t, d.reply(task, "Who?", "me"), "composed")
	contains(t, d.steps(1)[0].User, "the first message", "from a")
}

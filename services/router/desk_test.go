package router_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A desk is a project under test, with its children and its model.
type desk struct {
	*meshtest.Mesh
	t      *testing.T
	files  meshtest.Files
	agents map[string]*agenttest.Agent
	model  *modeltest.Server
}

type scripts map[string]agenttest.Script

func newDesk(t *testing.T, children scripts) *desk {
	t.Parallel()
	d := &desk{
		t: t, files: meshtest.Files{"prompts/main.md": "You run a help desk."}, agents: map[string]*agenttest.Agent{},
	}
	for alias, script := range children {
		d.agents[alias] = agenttest.Start(t, script, agenttest.Described("The card of "+alias))
		d.toml("[agents.%q]\ntarget = %q\nsafety = 'read_only'", alias, d.agents[alias].URL)
	}
	return d
}

func (d *desk) toml(format string, args ...any) *desk {
	d.files["orchestrator.toml"] += fmt.Sprintf(format, args...) + "\n"
	return d
}

func (d *desk) rule(id, yaml string) *desk {
	d.files[ruleFile(id)] = "---\ntype: routing_rule\n" + yaml + "\n---\n"
	return d
}

func ruleFile(id string) string { return "okf/routing_rule__" + id + ".md" }

// program adds the program "main" with these keys, on a model that gives the replies in
// order and then repeats the last.
func (d *desk) program(keys string, replies ...string) *desk {
	var script []modeltest.Reply
	for _, reply := range replies {
		script = append(script, modeltest.Say(reply))
	}
	d.model = modeltest.Start(d.t, script...)
	return d.toml("[models.m]\nbase_url = %q\nmodel = 'test'\n[agentic.main]\nmodel = 'm'\nprompt = 'main'\n%s",
		d.model.URL, keys)
}

func (d *desk) start(options ...meshtest.Options) *desk {
	d.Mesh = meshtest.Start(d.t, d.files, options...)
	return d
}

// edit changes the project, and makes sure that the next message is pinned to the change.
func (d *desk) edit(path, old, replacement string) {
	d.t.Helper()
	if !strings.Contains(d.files[path], old) {
		d.t.Fatalf("%s has no %q", path, old)
	}
	d.files[path] = strings.ReplaceAll(d.files[path], old, replacement)
	d.Change(d.files)
}

func (d *desk) reply(task *sluicev1.Task, question, text string) *sluicev1.Task {
	d.t.Helper()
	meshtest.InState(d.t, task, sluicev1.State_STATE_INPUT_REQUIRED)
	if got := sluicev1.Text(task.GetStatus().GetParts()); got != question {
		d.t.Fatalf("the question is %q, want %q", got, question)
	}
	return d.Send(meshtest.ReplyTo(task, text))
}

// got checks every message that a child has had, each as its text, data and file names.
func (d *desk) got(alias string, want ...string) {
	d.t.Helper()
	var got []string
	for _, c := range d.agents[alias].Calls() {
		seen := c.Text() + strings.Join(c.Data(), "")
		for _, part := range c.Message.Parts {
			seen += part.Filename
		}
		got = append(got, seen)
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		d.t.Errorf("%s got %q, want %q", alias, got, want)
	}
}

// steps checks how often the model was asked, and returns the requests.
func (d *desk) steps(want int) []modeltest.Request {
	d.t.Helper()
	requests := d.model.Requests()
	if len(requests) != want {
		d.t.Fatalf("the model was asked %d times, want %d", len(requests), want)
	}
	return requests
}

func (d *desk) visits(task *sluicev1.Task, stage turn.Stage) (n int) {
	for _, s := range d.Stages(task.GetTaskId()) {
		if s == stage {
			n++
		}
	}
	return n
}

func actions(r modeltest.Request) string {
	return r.Body.Get("response_format.json_schema.schema.properties.action.enum").Raw
}

func contains(t *testing.T, text string, pieces ...string) {
	t.Helper()
	for _, piece := range pieces {
		if absent, ok := strings.CutPrefix(piece, "!"); strings.Contains(text, absent) == ok {
			t.Errorf("want %q of:\n%s", piece, text)
		}
	}
}

func final(text string) string { return fmt.Sprintf(`{"action": "final", "text": %q}`, text) }

func call(tools ...string) string {
	return `{"action": "call", "calls": [{"tool": "` + strings.Join(tools, `"}, {"tool": "`) + `"}]}`
}

func result(text, data string) agenttest.Script {
	return agenttest.Answer(agenttest.Text(text), agenttest.Data(data))
}

func asks(question string) agenttest.Script { return func(c *agenttest.Call) { c.Ask(question) } }

func fails(c *agenttest.Call) { c.Fail("private stack trace") }

func withData(text, data string) *sluicev1.Submit {
	return meshtest.Message(sluicev1.TextPart(text), sluicev1.DataPart([]byte(data)))
}

func inConversation(submit *sluicev1.Submit) *sluicev1.Submit {
	submit.ContextId = "chat"
	return submit
}

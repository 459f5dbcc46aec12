//go:build model

package router_test

import (
	"context"
	"os"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A small model's choices may be poor. This shows that a real server takes the schema of
// each kind of step, that we can read its answers, and that the limits hold.
func TestControllerOnARealModel(t *testing.T) {
	url := os.Getenv("MODEL_URL")
	if url == "" {
		t.Fatal("set MODEL_URL to a llama.cpp server, such as http://127.0.0.1:8080/v1")
	}
	server := agenttest.StartMCP(t, agenttest.Tool{
		Name: "lookup", Description: "Finds an order by its number.", Schema: lookupSchema,
	})
	d := newDesk(t, scripts{"help": agenttest.Say("A refund takes five days.")}).toml(`
[mcp.shop]
url = %q
[agents.orders]
target = "mcp:shop/lookup"
safety = "read_only"
[models.m]
base_url = %q
model = "local"
temperature = 0.0
max_tokens = 200
# Without this a very small model repeats itself until max_tokens.
provider_extra = { repeat_penalty = 1.3, repeat_last_n = 512 }
[agentic.main]
model = "m"
prompt = "main"
max_controller_steps = 2
max_tool_calls = 1
tools.orders.pinned = { customer = "$identity.user" }
tools.help = { input = "conversation", description = "Searches the help pages." }`, server.URL, url).
		rule("refund", "when: {facts: [{path: request.text, op: contains, value: refund}]}\n"+
			"then: {agentic: main, call: help, compose: always}")
	d.files["prompts/main.md"] = "You run a shop's help desk. Answer in one short sentence."
	d.start()

	composed := d.Ask("How long does a refund take?")
	t.Log("composed:", composed.GetStatus(), composed.GetArtifact().GetParts())
	meshtest.InState(t, composed, sluicev1.State_STATE_COMPLETED)

	free := d.Ask("Where is my order 17?")
	t.Log("with tools:", d.Stages(free.GetTaskId()), free.GetStatus(), free.GetArtifact().GetParts(), server.Calls())
	if failure := free.GetStatus().GetFailure(); failure != nil {
		t.Error(failure)
	}
	if calls := len(server.Calls()) + len(d.agents["help"].Calls()); calls > 2 {
		t.Errorf("the children had %d calls", calls)
	}
	for _, c := range server.Calls() {
		if gjson.Get(c.Arguments, "customer").Str != meshtest.User {
			t.Errorf("the tool got %s", c.Arguments)
		}
	}
}

// The answer has a word that only the tool knows, so the model has called it and read its result.
func TestToolLoopOnARealModel(t *testing.T) {
	url := os.Getenv("MODEL_URL")
	if url == "" {
		t.Fatal("set MODEL_URL to a llama.cpp server, such as http://127.0.0.1:8080/v1")
	}
	server := agenttest.StartMCP(t, agenttest.Tool{
		Name: "find_order", Schema: `{"type":"object","required":["order"],"properties":{"order":{"type":"string"}}}`,
		Run: func(context.Context, string) (string, error) { return "The order is in Gwangju.", nil },
	})
	d := newDesk(t, nil)
	d.files["policies/pii.toml"] = meshtest.Desk("", "")["policies/pii.toml"]
	// Left to itself, a small model makes an answer up.
	d.files["prompts/main.md"] = "You run a shop help desk. You know nothing about orders yourself: " +
		"always call find_order first."
	d.toml(`[mcp.shop]
url = %q
[agents]
find_order = { target = "mcp:shop/find_order", safety = "read_only" }
[models.m]
base_url = %q
model = "local"
temperature = 0
timeout = "5m"
[agentic.main]
model = "m"
prompt = "main"
style = "tools"
max_tool_calls = 2
[agentic.main.tools.find_order]
description = "Finds where an order is."`, server.URL, url).toml(eager).start()
	submit := meshtest.Text("Where is order 1002?")
	d.Publish(submit)
	// A model on a processor is slower than one wait of a test allows.
	natstest.Eventually(t, "the tool's call", func() bool { return len(server.Calls()) > 0 })
	d.AwaitEvents(submit.GetTaskId(), 1)
	task := d.Await(submit)
	t.Logf("calls: %s\nanswer: %s", received(server), meshtest.Show(task))
	contains(t, received(server)+meshtest.Show(task), "1002", "COMPLETED", "Gwangju")
}

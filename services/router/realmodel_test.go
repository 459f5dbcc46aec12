//go:build model

package router_test

import (
	"context"
	"os"
	"testing"

	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
)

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

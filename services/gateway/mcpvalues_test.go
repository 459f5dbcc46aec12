package gateway_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/testkit/natstest"
)

const sealedSettings = `
[guardrails.input]
id = "pii"
pii_action = "tokenize"
[budgets]
tokens_per_user_per_day = 1000
[agents]
find = { target = "mcp:shop/find", safety = "read_only" }
single = { target = "mcp:shop/single", safety = "read_only", max_concurrency = 1 }
helper = { target = %[2]q, tools = ["sms", "find", "single"] }
trusted = { target = %[2]q, tools = ["sms", "find"], reveal = ["PHONE_NUMBER"] }
[agents.sms]
target = "mcp:shop/sms"
safety = "side_effecting"
reveal = ["PHONE_NUMBER"]
output_guardrail = { id = "pii", pii_action = "tokenize" }
[mcp.shop]
url = %[1]q
[models.m]
base_url = %[3]q
model = "test"
[agentic.boss]
style = "tools"
model = "m"
prompt = "main"
tools.helper = { input = "request", description = "Helps." }
tools.single = { input = "arguments" }
[gateway.mcp]
tools = ["sms", "find", "single", "desk"]
wait = "100ms"
`

// startSealedCounter starts one whose input policy tokenizes. Its tools answer with their arguments.
func startSealedCounter(t *testing.T) *counter {
	s := new(counter)
	echo := func(_ context.Context, arguments string) (string, error) {
		return "for " + gjson.Get(arguments, "to").Str, nil
	}
	var running atomic.Int64
	s.tools = agenttest.StartMCP(t,
		agenttest.Tool{Name: "find", Run: echo},
		agenttest.Tool{
			Name: "sms", Run: echo,
			Schema: `{"type":"object","properties":{"to":{"type":"string","pattern":"^010-\\d{4}-\\d{4}$"}}}`,
		},
		agenttest.Tool{Name: "single", Run: func(context.Context, string) (string, error) {
			defer running.Add(-1)
			n := running.Add(1)
			time.Sleep(20 * time.Millisecond) // Another call would overlap with this one.
			return fmt.Sprint(n, " at once"), nil
		}},
	)
	s.startAgent(t)
	model := modeltest.Func(t, func(r modeltest.Request) modeltest.Reply {
		if results := r.Body.Get(`messages.#(role=="tool")#.content`); len(results.Array()) > 0 {
			return modeltest.Say("boss: " + results.Raw)
		}
		return modeltest.Calls(modeltest.Call{ID: "c1", Name: "helper", Arguments: "{}"},
			modeltest.Call{ID: "c2", Name: "single", Arguments: "{}"})
	})
	s.start(t, fmt.Sprintf(sealedSettings, s.tools.URL, s.agent.URL, model.URL)+tokens,
		map[string]string{"help": "call: helper", "trust": "call: trusted", "boss": "agentic: boss"})
	return s
}

func TestToolsWithPlaceholdersAndLimits(t *testing.T) {
	t.Parallel()
	runCases(t, startSealedCounter(t), map[string]func(*testing.T, *counter, string){
		"door": testValuesAtTheDoor, "task": testValuesInATask, "concurrency": testToolConcurrency,
		"budget": testToolBudget, "learnt": testValueLearntFromAResult,
	})
}

// sent returns the tools that have been given a text.
func (s *counter) sent(text string) (tools string) {
	for _, call := range s.tools.Calls() {
		if strings.Contains(call.Arguments, text) {
			tools += call.Tool
		}
	}
	return tools
}

func testValuesAtTheDoor(t *testing.T, s *counter, _ string) {
	kim := s.as(t, "KIM")
	// Each becomes the first placeholder of a conversation.
	for _, phone := range []string{"010-2345-1111", "010-2345-2222"} {
		s.decide(t, s.task(t, kim.settle(t, "sms", `{"to":%q}`, phone).is(t, "pending", phone).task), yes)
		kim.call("sms", `{"to":%q}`, phone).is(t, "done|for "+phone)
		if got := s.sent(phone); got != "sms" {
			t.Errorf("%s was sent to %q", phone, got)
		}
	}
	kim.settle(t, "sms", `{"to":"010-2345-3333","cc":"lee@example.com"}`).is(t, "rejected", "masked")
	kim.call("find", `{"to":"010-2345-3333"}`).is(t, "done|for 010-2345-3333", "policy replaced a value")
	if got := kim.call("find", `{"to":"Seoul"}`).shown + s.sent("2345-3333"); got != "done|for Seoul" {
		t.Errorf("got %s", got)
	}
}

func testValuesInATask(t *testing.T, s *counter, order string) {
	s.script(order, func(c *agenttest.Call, tools toolUser, _ int64) string {
		to := strings.Fields(c.Text())[2]
		return tools.call("find", `{"to":%q}`, to).shown + tools.call("sms", `{"to":%q}`, to).shown
	})
	// One agent has the placeholder, and the other the value.
	for route, phone := range map[string]string{" help ": "010-3456-1111", " trust ": "010-3456-2222"} {
		task := s.decide(t, s.Ask(order+route+phone), yes)
		answerOf(task).is(t, "COMPLETED|done|for ")
		if got := s.sent(phone); got != "sms" {
			t.Errorf("by%sthe value was sent to %q", route, got)
		}
		natstest.Eventually(t, "the inbox to be overwritten", func() bool { return len(s.Find(phone)) == 0 })
	}
}

// The agent has the number from elsewhere, and it gets a placeholder only with the tool's result.
func testValueLearntFromAResult(t *testing.T, s *counter, order string) {
	s.script(order, func(_ *agenttest.Call, tools toolUser, _ int64) string {
		return tools.call("sms", `{"to":"010-5678-1111"}`).shown
	})
	answerOf(s.decide(t, s.Ask(order+" help"), yes)).is(t, "COMPLETED|done|for <PHONE_NUMBER_1>")
}

func testToolConcurrency(t *testing.T, s *counter, order string) {
	s.script(order, func(_ *agenttest.Call, tools toolUser, _ int64) string {
		return "agent " + tools.call("single", "{}").shown
	})
	results := make([]toolResult, 3)
	var calling sync.WaitGroup
	for i := range results {
		kim := s.as(t, "KIM")
		calling.Go(func() { results[i] = kim.call("single", "{}") })
	}
	// The controller calls the tool beside an agent that calls it too.
	answerOf(s.Ask(order+" boss")).is(t, "COMPLETED|boss: ", "agent done|1 at once")
	calling.Wait()
	for _, r := range results {
		r.is(t, "done|1 at once")
	}
}

func testToolBudget(t *testing.T, s *counter, order string) {
	s.scripts.Store(order, agenttest.Using("test", 600, 600, "spent"))
	lee := s.as(t, "LEE")
	lee.call("desk", `{"text":%q}`, order).is(t, "done|spent")
	natstest.Eventually(t, "the tokens to be counted", func() bool {
		return strings.HasPrefix(lee.call("find", "{}").shown, "error")
	})
	lee.settle(t, "sms", `{"to":"010-4567-1111"}`).is(t, "error", "daily usage limit")
}

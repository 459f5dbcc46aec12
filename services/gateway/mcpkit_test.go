package gateway_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	staff "github.com/sluice/sluice/services/hitl/desk"
)

// counter is a mesh with tools. Each case pays for orders of its own, and can have a script run as the agent.
type counter struct {
	*meshtest.Mesh
	tools *agenttest.MCP
	agent *agenttest.Agent
	urls  [2]string
	// scripts has each case's agent, by the first word of its message.
	scripts sync.Map
}

const paySchema = `{"type":"object","required":["order","amount","customer"],"properties":{
	"order":{"type":"string"},"amount":{"type":"number"},"customer":{"type":"string"},"note":{"type":"string"}}}`

const counterSettings = `
[agents]
stock = { target = "mcp:shop/stock", safety = "read_only", output_guardrail = { id = "pii", pii_action = "mask" } }
bulk = { target = "mcp:shop/stock", safety = "read_only" }
vault = { target = "mcp:shop/vault", safety = "read_only" }
draft = { target = "mcp:shop/stock", safety = "read_only", review = true }
wire = { target = "mcp:shop/pay", safety = "side_effecting", approval = { approver = "staff" } }
late = { target = "mcp:shop/pay", safety = "side_effecting", approval = { timeout = "1ms" } }
down = { target = "http://127.0.0.1:1/x", protocol = "http", safety = "side_effecting" }
helper = { target = %[2]q, tools = ["pay", "stock", "draft", "bulk", "capped"] }
[agents.pay]
target = "mcp:shop/pay"
safety = "side_effecting"
approval.auto_approve_when = { path = "input.amount", op = "lt", value = 10 }
[agents.capped]
target = "mcp:shop/pay"
safety = "side_effecting"
offer.pinned = { customer = "$identity.user" }
approval.total = { of = "input.amount", window = "1h" }
approval.auto_approve_when = { path = "total", op = "lte", value = 100 }
[mcp.shop]
url = %[1]q
[models.m]
base_url = %[3]q
model = "test"
[agentic.main]
style = "tools"
model = "m"
prompt = "main"
tools.pay = { pinned = { customer = "$identity.user" } }
[agentic.boss]
style = "tools"
model = "m"
prompt = "main"
tools.helper = { input = "request", description = "Helps." }
[gateway.mcp]
tools = ["pay", "stock", "draft", "wire", "late", "down", "desk", "capped"]
`

func startCounter(t *testing.T, settings string, options ...meshtest.Options) *counter {
	s := new(counter)
	s.tools = agenttest.StartMCP(t,
		agenttest.Tool{Name: "pay", Description: "Pays.", Schema: paySchema, Run: s.pay},
		agenttest.Tool{Name: "stock", Run: func(_ context.Context, arguments string) (string, error) {
			if size := gjson.Get(arguments, "size").Int(); size > 0 {
				return strings.Repeat("word ", int(size)/5), nil
			}
			return fmt.Sprint(len(s.paid(gjson.Get(arguments, "order").Str)), " paid to kim@example.com"), nil
		}},
		agenttest.Tool{Name: "vault"},
	)
	s.startAgent(t)
	model := modeltest.Func(t, func(r modeltest.Request) modeltest.Reply {
		if last := r.Body.Get("messages.@reverse.0"); last.Get("role").Str == "tool" {
			return modeltest.Say("boss: " + last.Get("content").Str)
		}
		return modeltest.Calls(modeltest.Call{ID: "c1", Name: "helper", Arguments: "{}"})
	})
	s.start(t, streamed+fmt.Sprintf(counterSettings, s.tools.URL, s.agent.URL, model.URL)+settings,
		map[string]string{"help": "call: helper", "boss": "agentic: boss"}, options...)
	return s
}

func (s *counter) startAgent(t *testing.T) {
	s.agent = agenttest.Start(t, func(c *agenttest.Call) {
		if script, known := s.scripts.Load(strings.Fields(c.Text() + " none")[0]); known {
			script.(agenttest.Script)(c)
		} else {
			c.Reply(agenttest.Text("said " + c.Text()))
		}
	}, agenttest.Streaming)
}

// start takes the route for each word that a message may have.
func (s *counter) start(t *testing.T, settings string, routes map[string]string, options ...meshtest.Options) {
	files := meshtest.Desk(s.agent.URL, settings)
	files["prompts/main.md"] = "You run a shop."
	for word, then := range routes {
		files["okf/routing_rule__"+word+".md"] = fmt.Sprintf("---\ntype: routing_rule\npriority: 1\n"+
			"when: {facts: [{path: request.text, op: contains, value: ' %s'}]}\nthen: {%s}\n---\n", word, then)
	}
	s.Mesh = meshtest.Start(t, files, options...)
	s.urls = [2]string{s.GatewayURL + "/mcp", s.Serve("gateway").GatewayURL + "/mcp"}
}

func (s *counter) pay(_ context.Context, arguments string) (string, error) {
	if gjson.Get(arguments, "note").Str == "refuse" {
		return "", errors.New("no such order; ask kim@example.com")
	}
	return fmt.Sprintf(`{"paid":%s}`, gjson.Get(arguments, "amount").Raw), nil
}

// paid returns the amount of each payment for an order, sorted.
func (s *counter) paid(order string) (amounts []string) {
	for _, call := range s.tools.Calls() {
		if call.Tool == "pay" && gjson.Get(call.Arguments, "order").Str == order {
			amounts = append(amounts, gjson.Get(call.Arguments, "amount").String())
		}
	}
	slices.Sort(amounts)
	return amounts
}

func (s *counter) expectPaid(t *testing.T, order string, want ...string) {
	t.Helper()
	if got := s.paid(order); !slices.Equal(got, want) {
		t.Fatalf("paid %v, want %v", got, want)
	}
}

// task returns one of the default user's tasks once it has paused or ended.
func (s *counter) task(t *testing.T, id string) *sluicev1.Task {
	t.Helper()
	task := new(sluicev1.Task)
	natstest.Eventually(t, "the task to pause or end", func() bool {
		return s.API("get", &sluicev1.GetRequest{TaskId: id, User: meshtest.User}, task) == nil &&
			task.GetStatus().GetState().EndsTurn()
	})
	return task
}

func approvalsOf(task *sluicev1.Task) gjson.Result {
	shown := meshtest.Show(task)
	return gjson.Get(shown[strings.LastIndex(shown, "|")+1:], "approvals")
}

// decide has the user decide a task's first approval.
func (s *counter) decide(t *testing.T, task *sluicev1.Task, decision string) *sluicev1.Task {
	t.Helper()
	meshtest.InState(t, task, sluicev1.State_STATE_INPUT_REQUIRED)
	reply := meshtest.ReplyTo(task, "")
	reply.Message.Parts[0] = sluicev1.DataPart(fmt.Appendf(nil,
		`{"schema":"sluice.approval.decision.v1","decisions":[{"approvalId":%s,%s}]}`,
		approvalsOf(task).Get("0.approvalId").Raw, decision))
	return s.Send(reply)
}

const (
	yes = `"action":"approve"`
	no  = `"action":"reject","reason":"too much"`
)

// staffApprove approves whatever a task waits for staff to decide.
func (s *counter) staffApprove(t *testing.T, task *sluicev1.Task) {
	t.Helper()
	shown := meshtest.Show(task)
	id := gjson.Get(shown[strings.LastIndex(shown, "|")+1:], "[approvals.0.approvalId,reviewId].0").Str
	reviewers := staff.New(s.Bus, s.Projects, func(context.Context) (store.Store, error) { return s.Store(), nil })
	decision := &meshv1.Decision{PauseId: id, DecisionId: name(), Action: "approve", Actor: "park"}
	natstest.Eventually(t, "staff's decision to be taken", func() bool {
		return errOf(reviewers.Decide(t.Context(), meshtest.Tenant, decision, []string{"reviewer"})) == nil
	})
}

// A toolUser is a session of the official client.
type toolUser struct{ *mcp.ClientSession }

func connect(ctx context.Context, url, token string, options *mcp.ClientOptions) (toolUser, error) {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options).Connect(ctx,
		&mcp.StreamableClientTransport{
			Endpoint: url, HTTPClient: &http.Client{Transport: withHeaders{"Authorization", "Bearer " + token}},
		}, nil)
	return toolUser{session}, err
}

var sessions atomic.Int64

// as returns a session of a user's, on each replica in turn.
func (s *counter) as(t *testing.T, who string) toolUser {
	t.Helper()
	u := must(connect(deadline(t), s.urls[sessions.Add(1)%2], "token-"+who, nil))(t)
	t.Cleanup(func() { u.Close() })
	return u
}

// toolResult has a result's status and its texts, with | between them.
type toolResult struct{ shown, task string }

func (u toolUser) call(tool, arguments string, values ...any) toolResult {
	result, err := u.CallTool(context.Background(), &mcp.CallToolParams{
		Name: tool, Arguments: json.RawMessage(fmt.Sprintf(arguments, values...)),
	})
	if err != nil {
		return toolResult{shown: err.Error()}
	}
	status, _ := result.Meta["sluice/status"].(string)
	if result.IsError != (status == "error" || status == "rejected") {
		status = "isError does not fit " + status
	}
	words := []string{status}
	for _, content := range result.Content {
		words = append(words, content.(*mcp.TextContent).Text)
	}
	task, _ := result.Meta["sluice/taskId"].(string)
	return toolResult{strings.Join(words, "|"), task}
}

// settle calls again for as long as a call is pending and waits for nobody.
func (u toolUser) settle(t *testing.T, tool, arguments string, values ...any) (r toolResult) {
	t.Helper()
	natstest.Eventually(t, "the call to pause or end", func() bool {
		r = u.call(tool, arguments, values...)
		return !strings.HasPrefix(r.shown, "pending") || strings.Contains(r.shown, "wait")
	})
	return r
}

func (r toolResult) is(t *testing.T, start string, pieces ...string) toolResult {
	t.Helper()
	lacks := func(piece string) bool { return !strings.Contains(r.shown, piece) }
	if !strings.HasPrefix(r.shown, start) || slices.ContainsFunc(pieces, lacks) {
		t.Fatalf("got  %.600s\nwant %s with %q", r.shown, start, pieces)
	}
	return r
}

func runCases(t *testing.T, s *counter, cases map[string]func(*testing.T, *counter, string)) {
	for title, test := range cases {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			test(t, s, name())
		})
	}
}

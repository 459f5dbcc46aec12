package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	staff "github.com/sluice/sluice/services/hitl/desk"
)

// shop is a mesh for the chat doors. A message's first word chooses its agent, and "think" or "loop" a controller.
type shop struct {
	*desk
	bank  *agenttest.Agent
	model *modeltest.Server
	// urls are those of two replicas, which requests take in turn.
	urls     [2]string
	requests atomic.Int64
}

func startShop(t *testing.T) *shop {
	s := &shop{desk: new(desk)}
	s.child = agenttest.Start(t, s.answer, agenttest.Streaming)
	s.bank = agenttest.Start(t, func(c *agenttest.Call) {
		verb, key, _ := strings.Cut(c.Text(), " ")
		switch {
		case verb == "wire" && !c.Wait(s.gate(key)):
		case verb == "leaky":
			c.Reply(agenttest.Text("forbidden"))
		default:
			c.Reply(agenttest.Text(fmt.Sprintf("paid %s as payment %d", c.Text(), c.N)))
		}
	})
	s.model = modeltest.Func(t, s.decide)
	files := meshtest.Desk(s.child.URL, tokens+streamed+fmt.Sprintf(`
[agents]
pay = { target = %[1]q, safety = "side_effecting" }
late = { target = %[1]q, safety = "side_effecting", approval = { timeout = "1s" } }
draft = { target = %[2]q, safety = "read_only", review = true }
big = { target = %[1]q, safety = "side_effecting", approval.tiers = [{ approvers = ["user", "staff:vip"] }] }
inner = { target = %[2]q, safety = "read_only" }
[agents.small]
target = %[1]q
safety = "side_effecting"
approval.auto_approve_when = { path = "identity.user", op = "exists" }
[models.m]
base_url = %[3]q
model = "test"
[agentic.main]
model = "m"
prompt = "main"
public_emissions = true
tools.pay = { input = "request", description = "Pays." }
tools.small = { input = "request", description = "Tips." }
[agentic.loop]
style = "tools"
model = "m"
prompt = "main"
tools.pay = { input = "request", description = "Pays." }
tools.small = { input = "request", description = "Tips." }
`, s.bank.URL, s.child.URL, s.model.URL)).With("prompts/main.md", "You run a shop.")
	for word, then := range map[string]string{
		"refund": "call: pay", "wire": "call: pay", "leaky": "call: pay", "tip": "call: small", "late": "call: late",
		"draft": "call: draft", "think": "agentic: main", "loop": "agentic: loop", "tiered": "call: big",
		"relay": "call: inner",
	} {
		files["okf/routing_rule__"+word+".md"] = fmt.Sprintf("---\ntype: routing_rule\npriority: 1\n"+
			"when: {facts: [{path: request.text, op: contains, value: '%s '}]}\nthen: {%s}\n---\n", word, then)
	}
	s.Mesh = meshtest.Start(t, files)
	s.urls = [2]string{s.GatewayURL, s.Serve("gateway").GatewayURL}
	return s
}

func (s *shop) answer(c *agenttest.Call) {
	switch verb, rest, _ := strings.Cut(c.Text(), " "); {
	case verb == "ask" && !strings.Contains(rest, "\n"):
		c.Ask("Which order?")
	case verb == "relay":
		c.End(a2a.TaskStateInputRequired, agenttest.Data(`{"schema":"sluice.approval.request.v1","approvals":[
			{"approvalId":"its","tool":"wire","question":"Wire it?","input":{},"allowed":["approve","reject"]}]}`))
	case len(c.Data()) == 1 && strings.Contains(c.Data()[0], `"approvalId":"its"`):
		c.Reply(agenttest.Text("decided: " + gjson.Get(c.Data()[0], "decisions.0.action").Str))
	case verb == "hello":
		c.Reply(agenttest.Text("Hello!"))
	case verb == "where":
		c.Reply(agenttest.Text(c.TaskInfo().ContextID))
	case verb == "spill", verb == "crash", verb == "hold":
		c.Write(agenttest.Text("one two three "))
		if !c.Wait(s.gate(rest)) {
			return
		}
		if verb == "crash" {
			c.Fail("password=hunter2")
		} else {
			c.Reply(agenttest.Text(map[string]string{"spill": "forbidden", "hold": "for kim@example.com"}[verb]))
		}
	case verb == "data":
		image := a2a.NewRawPart([]byte("png"))
		image.MediaType, image.Filename = "image/png", "a].png"
		c.Reply(agenttest.Data(`{"order":17}`), image)
	default:
		c.Reply(agenttest.Text(fmt.Sprintf("answer %d to %s", c.N, c.Text())))
	}
}

// decide is the controller: it asks, pays twice, or answers, as the current request says.
func (s *shop) decide(r modeltest.Request) modeltest.Reply {
	if r.Body.Get("tools").Exists() {
		return s.loop(r.Body.Get("messages.@reverse.0"))
	}
	_, current, _ := strings.Cut(r.Prompt(), "# The current request")
	switch {
	case strings.Contains(current, "was called"):
	case strings.Contains(current, "think twice"):
		return modeltest.Say(`{"action": "call", "calls": [{"tool": "pay"}, {"tool": "pay"}]}`)
	case strings.Contains(current, "think tips"):
		return modeltest.Say(`{"action": "call", "calls": [{"tool": "small"}, {"tool": "pay"}]}`)
	case strings.Contains(current, "think whom") && strings.Contains(current, "your question"):
		return modeltest.Say(`{"action": "call", "calls": [{"tool": "small"}]}`)
	case strings.Contains(current, "think whom"):
		return modeltest.Say(`{"action": "ask", "text": "Whom, ` + name() + `?"}`)
	case strings.Contains(current, "think which") && strings.Contains(current, "your question"):
		return modeltest.Say(`{"action": "call", "calls": [{"tool": "pay"}]}`)
	case strings.Contains(current, "think which"):
		return modeltest.Say(`{"action": "ask", "text": "Which order?"}`)
	}
	return modeltest.Say(`{"action": "final", "text": "Thought.", "emission": "Looking for kim@example.com"}`)
}

// loop is the controller in the tools style. It writes at length before a call, and asks in an ordinary answer.
func (s *shop) loop(last gjson.Result) modeltest.Reply {
	words := strings.Fields(last.Get("content").Str)
	switch {
	case last.Get("role").Str == "tool":
		return modeltest.Say("Done.")
	case len(words) < 3:
		return modeltest.Say("Which order?")
	case words[1] == "whom":
		return modeltest.Say("Whom, " + name() + "?")
	case words[1] == "maybe":
		// It asks until the gate is open, and then acts on the same words.
		select {
		case <-s.gate(words[2]):
			return modeltest.Calls(modeltest.Call{ID: "1", Name: "small", Arguments: "{}"})
		default:
			return modeltest.Say("Really?")
		}
	}
	reply := modeltest.Calls(modeltest.Call{ID: "1", Name: words[1], Arguments: "{}"})
	reply.Chunks = slices.Repeat([]string{"Let me see. "}, 40)
	reply.Hold = s.gate(words[2])
	if words[1] == "nothing" {
		reply.Calls = nil
	}
	return reply
}

func (s *shop) url() string { return s.urls[s.requests.Add(1)%2] }

// payments counts the bank's calls that have the text.
func (s *shop) payments(text string) (n int) {
	for _, call := range s.bank.Calls() {
		if strings.Contains(call.Text(), text) {
			n++
		}
	}
	return n
}

func (s *shop) expectPayments(t *testing.T, text string, want int) {
	t.Helper()
	if got := s.payments(text); got != want {
		t.Fatalf("%d payments for %q, want %d", got, text, want)
	}
}

// release has staff replace the draft of a user's one task under review.
func (s *shop) release(t *testing.T, user, text string) {
	t.Helper()
	reviewers := staff.New(s.Bus, s.Projects, func(context.Context) (store.Store, error) { return s.Store(), nil })
	natstest.Eventually(t, "the review to be decided", func() bool {
		records, _, err := s.Store().List(t.Context(), store.ListQuery{Tenant: meshtest.Tenant, User: user, Limit: 1})
		pauses := must(records, err)(t)[0].GetCheckpoint().GetPauses()
		if len(pauses) > 0 {
			decision := &meshv1.Decision{
				PauseId: pauses[0].GetId(), DecisionId: "d", Action: "edit", Text: text, Actor: "park",
			}
			_, _ = reviewers.Decide(t.Context(), meshtest.Tenant, decision, []string{"reviewer"})
		}
		return records[0].GetTask().GetStatus().GetState().Terminal()
	})
}

// cancel cancels the user's newest task.
func (c talk) cancel() {
	headers := append(as("BACKEND"), "Sluice-User", c.user)
	id := gjson.Get(raw(c.t, http.MethodGet, c.shop.url()+"/tasks", "", headers...).body, "tasks.0.id").Str
	raw(c.t, http.MethodPost, c.shop.url()+"/tasks/"+id+":cancel", "{}", headers...)
}

// A talk is a chat client's history. It is a value, so an earlier one can be sent again.
type talk struct {
	t        *testing.T
	shop     *shop
	user     string
	headers  []string
	stream   bool
	messages []map[string]any
	// rework is what the client does to an answer before it keeps it.
	rework func(string) string
	// text, finish and failure are of the last response.
	text, finish, failure string
}

// talk begins a chat of a user whom no other case has.
func (s *shop) talk(t *testing.T) talk {
	return talk{t: t, shop: s, user: name(), rework: func(text string) string { return text }}
}

func (c talk) with(role string, content any) talk {
	c.messages = append(slices.Clone(c.messages), map[string]any{"role": role, "content": content})
	return c
}

func (c talk) post(url string, fields map[string]any) answer {
	c.t.Helper()
	return raw(c.t, http.MethodPost, url, string(must(json.Marshal(fields))(c.t)),
		slices.Concat(as("BACKEND"), []string{"Sluice-User", c.user}, c.headers)...)
}

// say sends the history with one more message, and returns it with the answer.
func (c talk) say(content any) talk {
	c.t.Helper()
	c = c.with("user", content)
	got := c.post(c.shop.url()+"/v1/chat/completions",
		map[string]any{"model": "any", "messages": c.messages, "stream": c.stream})
	whole := gjson.Parse(got.body)
	c.text, c.finish = whole.Get("choices.0.message.content").Str, whole.Get("choices.0.finish_reason").Str
	c.failure = whole.Get("error.code").Str
	for _, chunk := range dataOf(got.body) {
		c.text += chunk.Get("choices.0.delta.content").Str
		c.finish += chunk.Get("choices.0.finish_reason").Str
		c.failure += chunk.Get("error.code").Str
	}
	if c.stream && strings.HasSuffix(got.body, "data: [DONE]\n\n") == (c.failure != "") {
		c.t.Fatalf("the stream ends wrongly: %s", got.body)
	}
	if c.failure != "" {
		return c
	}
	return c.with("assistant", c.rework(c.text))
}

func dataOf(stream string) (all []gjson.Result) {
	for line := range strings.Lines(stream) {
		if data, found := strings.CutPrefix(line, "data: "); found {
			all = append(all, gjson.Parse(data))
		}
	}
	return all
}

// gets wants the last answer to have the pieces, in order.
func (c talk) gets(pieces ...string) talk {
	c.t.Helper()
	rest := c.text
	for _, piece := range pieces {
		var found bool
		if _, rest, found = strings.Cut(rest, piece); !found || c.failure != "" {
			c.t.Fatalf("got %q %s, want %q", c.text, c.failure, pieces)
		}
	}
	return c
}

// is wants exactly this answer.
func (c talk) is(text, finish string) talk {
	c.t.Helper()
	if c.text != text || c.finish+c.failure != finish {
		c.t.Fatalf("got %q %s%s, want %q %s", c.text, c.finish, c.failure, text, finish)
	}
	return c
}

//go:build chaos && linux

package chaos

import (
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/testkit/agenttest"
)

const (
	// secret is in every answer, as an address that the output policy has to mask.
	secret = "leak@example.com"
	// taboo is what both policies block.
	taboo = "forbidden"
	// contraband is in each request that is to be blocked, and nowhere else.
	contraband = "contraband7731"
)

// visit is a child's record of one call.
type visit struct {
	at time.Time
	// input is the call's data, and answer all that the child meant to say.
	input, answer string
}

// children are the agents, and what they remember by task. No fault touches them.
type children struct {
	quick, writer, drafter, bank, errands *agenttest.Agent
	// gateways is where the clerk tries again.
	gateways []string

	mu     sync.Mutex
	visits map[string][]visit
}

func startChildren(t testing.TB, options ...agenttest.Option) *children {
	c := &children{visits: map[string][]visit{}}
	streaming := append([]agenttest.Option{agenttest.Streaming}, options...)
	short := func(call *agenttest.Call) { call.Reply(agenttest.Text(c.record(call, 3))) }
	c.quick, c.drafter = agenttest.Start(t, short, options...), agenttest.Start(t, short, options...)
	c.writer = agenttest.Start(t, func(call *agenttest.Call) {
		// The pieces are cut without regard to words, so addresses lie across them.
		for answer := c.record(call, 70); answer != ""; {
			n := min(len(answer), 701)
			call.Write(agenttest.Text(answer[:n]))
			answer = answer[n:]
			time.Sleep(60 * time.Millisecond)
		}
	}, streaming...)
	c.bank = agenttest.Start(t, func(call *agenttest.Call) {
		answer := c.record(call, 1)
		if call.N%2 == 0 {
			// A child that has named its task can be asked after a crash; the others cannot.
			call.Work()
		}
		time.Sleep(300 * time.Millisecond)
		call.Reply(agenttest.Text(answer))
	}, streaming...)
	c.errands = agenttest.Start(t, c.clerk, streaming...)
	return c
}

// record notes a call and makes up its answer. No two calls get the same words, so an
// answer that is pieced together from two shows.
func (c *children) record(call *agenttest.Call, sentences int) string {
	input := strings.Join(call.Data(), "")
	if said, isChat := strings.CutPrefix(call.Text(), "chat:"); isChat {
		words := strings.Fields(said)
		input = fmt.Sprintf(`{"schema":%q,"task":%q}`, words[0], words[1])
	}
	// Without a "k" it cannot spell the secret's name, which the checker looks for.
	nonce := strings.ReplaceAll(strings.ToLower(rand.Text()[:8]), "k", "0")
	var answer strings.Builder
	for i := range sentences {
		fmt.Fprintf(&answer, "n%sx%d 메일 is %s . ", nonce, i, secret)
	}
	if gjson.Get(input, "schema").Str == string(censored) {
		answer.WriteString(taboo + " words")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	task := gjson.Get(input, "task").Str
	c.visits[task] = append(c.visits[task], visit{time.Now(), input, answer.String()})
	return answer.String()
}

func (c *children) of(task string) []visit {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.visits[task]
}

// tasksProject returns the files of a revision of the project, as far as tasks need it. The last release takes it too.
func (c *children) tasksProject(backend string, revision int) map[string]string {
	files := map[string]string{
		"orchestrator.toml": fmt.Sprintf(`[orchestrator]
id = %q
state_backend = %q
description = "revision %d"
[retention]
journal_keep = "20s"
[guardrails.input]
id = "p"
[guardrails.output]
id = "p"
pii_action = "mask"
mode = "stream"
[agents]
quick = { target = %q, safety = "read_only" }
writer = { target = %q, safety = "read_only" }
drafter = { target = %q, safety = "read_only", review = true }
bank = { target = %q, safety = "side_effecting", timeout = %q }
vault = { target = %[7]q, safety = "side_effecting", timeout = %[8]q, approval = { approver = "staff" } }
`, orchestrator, backend, revision, c.quick.URL, c.writer.URL, c.drafter.URL, c.bank.URL, limit(5*time.Second)),
		"policies/p.toml": fmt.Sprintf(
			"[sensitive_info]\ntypes = [\"EMAIL_ADDRESS\"]\n[[regex]]\nid = \"word\"\nkeywords = [%q]\n", taboo,
		),
	}
	for _, tenant := range tenants {
		files["orchestrator.toml"] += fmt.Sprintf(`[[auth.tokens]]
token_env = "STAFF_%[2]s"
tenant = %[1]q
user = "park"
roles = ["reviewer"]
[[auth.tokens]]
token_env = "USER_%[2]s"
tenant = %[1]q
user = "kim"
`, tenant, strings.ToUpper(tenant))
	}
	for _, k := range kinds {
		files["okf/routing_rule__"+string(k.kind)+".md"] = fmt.Sprintf(
			"---\ntype: routing_rule\ntitle: t\nwhen: {schema: %s}\nthen: {call: %s}\n---\n", k.kind, k.agent,
		)
	}
	return files
}

// project adds what chats and calls over MCP need.
func (c *children) project(backend string, revision int) map[string]string {
	files := c.tasksProject(backend, revision)
	files["orchestrator.toml"] += fmt.Sprintf(`[gateway.mcp]
tools = ["bank", "till"]
wait = "500ms"
[agents.clerk]
target = %q
tools = ["bank", "till"]
[agents.till]
target = %q
safety = "side_effecting"
timeout = "5s"
approval.auto_approve_when = { path = "identity.user", op = "exists" }
`, c.errands.URL, c.bank.URL)
	files["okf/routing_rule__errand.md"] = "---\ntype: routing_rule\nwhen: {schema: errand}\nthen: {call: clerk}\n---\n"
	for k, agent := range chatAgents {
		files["okf/routing_rule__chat_"+string(k)+".md"] = fmt.Sprintf("---\ntype: routing_rule\n"+
			"when: {facts: [{path: request.text, op: contains, value: 'chat:%s'}]}\nthen: {call: %s}\n---\n", k, agent)
	}
	return files
}

package staff_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/hitl/staff"
)

// secret is in every request and every result of a shop, and so must be in no explanation.
const secret = "주전자-kettle"

const shopSettings = `
[auth]
tokens = [
  { token_env = "STAFF_park", user = "park", roles = ["reviewer", "finance", "conversation_reader"] },
  { token_env = "STAFF_choi", user = "choi", roles = ["reviewer"] },
  { token_env = "STAFF_han", user = "han", roles = ["finance"] },
  { token_env = "STAFF_guest", user = "guest", roles = ["conversation_reader"] },
  { token_env = "STAFF_acme", user = "acme", tenant = "acme", roles = ["reviewer", "conversation_reader"] },
]
[agents]
help = { target = "{{agent}}", safety = "read_only" }
down = { target = "{{down}}", safety = "read_only" }
judge = { target = "{{judge}}", safety = "read_only" }
refund = { target = "{{agent}}", safety = "side_effecting", approval = { approver = "staff", role = "finance" } }
[models.local]
base_url = "{{model}}"
model = "local"
price = { input = 3.0, output = 15.0 }
[agentic.desk]
model = "local"
prompt = "desk"
style = "tools"
[agentic.desk.tools.help]
description = "Looks it up."
[[evaluators]]
id = "helpful"
agent = "judge"
[guardrails.input]
id = "pii"
pii_action = "mask"
shadow = "strict"
[guardrails.output]
id = "pii"
pii_action = "mask"
mode = "stream"
`

// A shop is a mesh in which a task can end in each way. The first word of a request chooses which.
type shop struct {
	*rig
	project meshtest.Files
	agent   *agenttest.Agent
	dsn     string
}

// onEachStore runs a test side by side on JetStream and on PostgreSQL.
func onEachStore(t *testing.T, options meshtest.Options, test func(*testing.T, *shop)) {
	t.Parallel()
	for _, backend := range []string{"jetstream", "postgres"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			test(t, openShop(t, backend, options))
		})
	}
}

func answerAsAsked(c *agenttest.Call) {
	filler := agenttest.Text(strings.Repeat("We are looking into it. ", 60))
	switch word, _, _ := strings.Cut(c.Text(), " "); word {
	case "stream":
		c.Write(filler)
		c.Write(agenttest.Text(secret))
		c.End(a2a.TaskStateCompleted)
	case "leak":
		c.Write(filler)
		c.Write(agenttest.Text("forbidden "), filler)
		c.AwaitCancel()
	case "hang":
		c.Work()
		c.AwaitCancel()
	case "ask":
		c.Ask("Which " + secret + "?")
	case "fail":
		c.Fail("no " + secret)
	default:
		c.Reply(agenttest.Text("환불은 3일 안에 처리됩니다. " + secret))
	}
}

func openShop(t testing.TB, backend string, options meshtest.Options) *shop {
	s := &shop{rig: new(rig), agent: agenttest.Start(t, answerAsAsked, agenttest.Streaming)}
	model := modeltest.Func(t, func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(r.Body.Raw, "tool_call_id") {
			return modeltest.Say("Found " + secret)
		}
		lookUp := modeltest.Call{Name: "help", Arguments: `{"text":"find ` + secret + `"}`}
		return modeltest.Calls(lookUp, modeltest.Call{Name: "kettle", Arguments: "{}"})
	})
	settings := strings.NewReplacer(
		"{{agent}}", s.agent.URL, "{{model}}", model.URL,
		"{{down}}", agenttest.Start(t, agenttest.Echo, agenttest.FailFirst(1000, 403)).URL,
		"{{judge}}", agenttest.Start(t, agenttest.Say(`{"score":0.8,"reason":"`+secret+`"}`)).URL,
	).Replace(shopSettings)
	s.project = meshtest.Files{
		"orchestrator.toml": meshtest.Orchestrator(fmt.Sprintf("name = 'Support desk'\nstate_backend = %q", backend)) +
			settings,
		"prompts/desk.md":      "Help.",
		"policies/pii.toml":    meshtest.Desk("", "")["policies/pii.toml"],
		"policies/strict.toml": "[[regex]]\nid = 'word'\nkeywords = ['forbidden', 'lawyer']\naction = 'block'\n",
	}
	for _, alias := range []string{"help", "down", "refund"} {
		s.project["okf/routing_rule__"+alias+".md"] = fmt.Sprintf(
			"---\ntype: routing_rule\nwhen: { schema: %s.v1 }\nthen: { call: %[1]s }\n---\n", alias)
	}
	if backend == "postgres" {
		s.dsn = pgtest.DSN(t)
		options.PostgresDSN = s.dsn
	}
	options.Without = []string{"gateway"}
	s.Mesh = meshtest.Start(t, s.project, options)
	s.url = s.serve(s.Store())
	return s
}

// serve starts a console on a store, and returns its URL.
func (s *shop) serve(st store.Store) string {
	server := httptest.NewServer(staff.New(s.Bus, s.Projects,
		func(context.Context) (store.Store, error) { return st, nil }, "").Handler())
	s.T.Cleanup(server.Close)
	return server.URL
}

// request returns a task for an agent or, with none, for the controller.
func request(id, alias, text string) *sluicev1.Submit {
	submit := meshtest.Text(text + " " + secret)
	if alias != "" {
		submit.Message.Parts = append(submit.Message.Parts, sluicev1.DataPart([]byte(`{"schema":"`+alias+`.v1"}`)))
	}
	submit.TaskId = id
	return submit
}

// approveRefund has park approve what a task waits for, and returns once it has ended.
func (s *shop) approveRefund(submit *sluicev1.Submit) {
	id := s.api(200, "park", "GET tasks/"+submit.GetTaskId(), "").Get("pauses.0.id").Str
	s.api(200, "park", "POST pauses/"+id+"/decision", `{"decisionId":"d","action":"approve"}`)
	s.Await(&sluicev1.Submit{TaskId: submit.GetTaskId(), Message: &sluicev1.Message{MessageId: "none"}})
}

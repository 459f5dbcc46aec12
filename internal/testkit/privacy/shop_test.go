package privacy_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	phone, otherPhone = "010-2345-6789", "010-9876-5432"
	email, card       = "kim@example.com", "4111 1111 1111 1111"
	// manager is known only to the CRM.
	manager = "Rosa Delgado"
)

// secrets are searched for, each in the spellings that the tests use.
var secrets = []string{
	"2345-6789", "23456789", "2345 6789", "9876-5432", "98765432", "kim@example", "kim%40example", "4111 1111",
	"411111111111", "Delgado", "Brook",
}

const settings = `
[gateway.mcp]
tools = ["crm"]

[models.main]
base_url = %[1]q
model = "scripted"

[mcp.crm]
url = %[2]q

[agents]
echo = { target = %[3]q, safety = "read_only" }
orders = { target = %[4]q, safety = "read_only", reveal = ["PHONE_NUMBER"] }

[agents.helper]
target = %[7]q
tools = ["crm"]
reveal = ["PHONE_NUMBER"]
output_guardrail = { id = "people", pii_action = "tokenize" }

[agents.parcel]
protocol = "http"
method = "GET"
target = "%[5]s/by/{phone}"
safety = "read_only"
reveal = ["PHONE_NUMBER", "EMAIL_ADDRESS"]

[agents.crm]
target = "mcp:crm/find"
safety = "read_only"
reveal = ["PHONE_NUMBER"]
output_guardrail = { id = "people", pii_action = "tokenize" }

[agents.book]
target = "mcp:crm/book"
safety = "side_effecting"
reveal = ["PHONE_NUMBER", "CREDIT_CARD"]
input_guardrail = "premium"
approval.auto_reject_when = { path = "input.phone", op = "eq", value = "010-3000-4000" }

[agents.notify]
target = %[6]q
safety = "side_effecting"
reveal = ["PHONE_NUMBER", "CREDIT_CARD"]
input_guardrail = "premium"
approval.auto_reject_when = { path = "input.to", op = "eq", value = "010-3000-4000" }

[agents.charge]
target = %[6]q
safety = "side_effecting"
reveal = ["PHONE_NUMBER"]
approval.approver = "staff"

[agentic.assistant]
style = "tools"
prompt = "help"
model = "main"

[agentic.assistant.tools.crm]
input = "arguments"

[agentic.assistant.tools.book]
input = "arguments"

[user_memory]
mode = "auto"
model = "main"

[guardrails.input]
id = "requests"
pii_action = "tokenize"
judge_llm = { id = "main" }
shadow = "trial"

[guardrails.output]
id = "answers"
pii_action = "mask"
mode = "stream"
release = "eager"
`

// shop is a mesh with a child of each kind. A message goes to the agent that its first word or its schema names.
type shop struct {
	*meshtest.Mesh
	client               *client.Client
	model                *modeltest.Server
	crm                  *agenttest.MCP
	echo, orders, notify *agenttest.Agent
	// urls are those that the parcel service was asked for.
	urls *sync.Map
}

func open(t *testing.T, orchestrator, more string, options meshtest.Options) shop {
	s := shop{
		model: modeltest.Func(t, think), urls: new(sync.Map),
		echo:   agenttest.Start(t, repeat, agenttest.Streaming),
		orders: agenttest.Start(t, repeat, agenttest.Streaming),
		notify: agenttest.Start(t, agenttest.Echo),
		crm: agenttest.StartMCP(t, agenttest.Tool{
			Name: "find", Run: findCustomer,
			Schema: `{"type":"object","properties":{"phone":{"type":"string","pattern":"^010-\\d{4}-\\d{4}$"}}}`,
		}, agenttest.Tool{
			Name: "book",
			Schema: `{"type":"object","properties":{"phone":{"type":"string","pattern":"^010-\\d{4}-\\d{4}$"},` +
				`"card":{"type":"string","pattern":"^\\d{16}$"}}}`,
		}),
	}
	parcel := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.urls.Store(r.URL.String(), true)
		fmt.Fprint(w, "asked for "+r.URL.String())
	}))
	t.Cleanup(parcel.Close)
	files := meshtest.Files{
		"orchestrator.toml": meshtest.Orchestrator(orchestrator) + more +
			fmt.Sprintf(settings, s.model.URL, s.crm.URL, s.echo.URL, s.orders.URL, parcel.URL, s.notify.URL,
				agenttest.Start(t, useTool).URL),
		"policies/requests.toml": "[sensitive_info]\ntypes = 'all'\n[[regex]]\nid = 'word'\nkeywords = " +
			"['forbidden']\n" +
			"[[prompt]]\nid = 'rude'\ninstruction = 'No insults.'\naction = 'block'\n",
		"prompts/help.md":       "Help.",
		"policies/answers.toml": "[sensitive_info]\ntypes = ['CREDIT_CARD']\n",
		"policies/trial.toml":   "[[prompt]]\nid = 'trial'\ninstruction = 'No jokes.'\n",
		"policies/people.toml":  "[sensitive_info]\ntypes = ['PERSON']\n",
		"policies/premium.toml": "[[regex]]\nid = 'premium'\npattern = '010-7000'\n",
	}
	rule := func(name, when, then string) {
		files["okf/routing_rule__"+name+".md"] = fmt.Sprintf(
			"---\ntype: routing_rule\ntitle: %s\nwhen: %s\nthen: %s\n---\n", name, when, then)
	}
	word := func(name string) string {
		return "{facts: [{path: request.text, op: contains, value: '" + name + ":'}]}"
	}
	for _, alias := range []string{"echo", "orders", "helper"} {
		rule(alias, word(alias), "{call: "+alias+"}")
	}
	for _, alias := range []string{"parcel", "crm", "book", "notify", "charge"} {
		rule(alias, "{schema: "+alias+"}", "{call: "+alias+"}")
	}
	rule("assistant", word("assistant"), "{agentic: assistant}")
	s.Mesh = meshtest.Start(t, files, options)
	s.client = must(client.New(s.Conn, s.ID))
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func in(conversation string, parts ...*sluicev1.Part) *sluicev1.Submit {
	submit := meshtest.Message(parts...)
	submit.ContextId = conversation
	return submit
}

func data(json string) *sluicev1.Part { return sluicev1.DataPart([]byte(json)) }

// send returns the task as its user sees it.
func (s shop) send(submit *sluicev1.Submit) *sluicev1.Task {
	task := must(s.client.Send(s.Context(), submit))
	s.Await(submit)
	return task
}

func (s shop) say(conversation, text string) *sluicev1.Task {
	return s.send(in(conversation, sluicev1.TextPart(text)))
}

// sealed returns the placeholders that the vault has for one of the user's conversations.
func (s shop) sealed(conversation string) (all []string) {
	name := bus.Conversation{Tenant: meshtest.Tenant, User: meshtest.User, ContextID: conversation}
	for _, value := range must(s.Bus.Vault.Read(s.Context(), name)).Values {
		all = append(all, value.GetPlaceholder())
	}
	return all
}

// sentTo returns the text and data of the calls that an agent has had.
func sentTo(agent *agenttest.Agent) (all string) {
	for _, call := range agent.Calls() {
		all += call.Text() + strings.Join(call.Data(), "") + "\n"
	}
	return all
}

// search fails the test if a value is in a stream, a bucket, a table, the log, a model's request, or with the
// agent that is given none.
func (s shop) search(t *testing.T) {
	t.Helper()
	s.Drain()
	if len(s.Find("<PHONE_NUMBER_1>")) < 3 {
		t.Errorf("the search finds a placeholder only in %v", s.Find("<PHONE_NUMBER_1>"))
	}
	for _, secret := range secrets {
		if places := s.Find(secret); places != nil {
			t.Errorf("%q is in %v", secret, places)
		}
		for _, request := range s.model.Requests() {
			if strings.Contains(request.Body.Raw, secret) {
				t.Errorf("%q is in a model's request: %s", secret, request.Body.Raw)
			}
		}
		if strings.Contains(sentTo(s.echo), secret) {
			t.Errorf("%q went to an agent that is to have none", secret)
		}
	}
}

func wantIn(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(got, text) {
			t.Errorf("%q is not in %s", text, got)
		}
	}
}

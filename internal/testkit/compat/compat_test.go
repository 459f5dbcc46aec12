package compat_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/hitl/desk"
)

var write = flag.String("write", "", "first write a baseline of this name")

var backends = []string{"jetstream", "postgres"}

// An approval is bound to its tool's address, so the tool is a command: a port would change.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"compat-tools": func() {
		_ = agenttest.NewMCP(agenttest.Tool{Name: "echo"}).Server.Run(context.Background(), &mcp.StdioTransport{})
	}})
}

// project keeps everything for ever and waits for a century, so that a baseline does not age.
func project(backend string) meshtest.Files {
	files := meshtest.Files{
		"orchestrator.toml": fmt.Sprintf(`[orchestrator]
id = "compat"
state_backend = %q
turn_timeout = "1m"

[retention]
journal_keep = "0s"
events = "0s"
tasks = "0s"
conversations = "0s"
audit = "0s"

[guardrails.input]
id = "pii"
pii_action = "mask"

[mcp.tools]
command = ["compat-tools"]

[agents]
order = { target = "mcp:tools/echo", safety = "read_only" }
refund = { target = "mcp:tools/echo", safety = "side_effecting", approval = { timeout = "876000h" } }
advice = { target = "mcp:tools/echo", safety = "read_only" }

# Rules do all the routing. The program is here for its review's time limit.
[models.unused]
base_url = "${UNUSED}"
model = "unused"
[agentic.desk]
model = "unused"
prompt = "desk"
human_review = { required_tools = ["advice"], timeout = "876000h" }
[agentic.desk.tools.advice]
`, backend),
		"prompts/desk.md":   "Help.",
		"policies/pii.toml": "[sensitive_info]\ntypes = [\"EMAIL_ADDRESS\"]\n",
	}
	for _, agent := range []string{"order", "refund", "advice"} {
		files["okf/routing_rule__"+agent+".md"] = fmt.Sprintf(
			"---\ntype: routing_rule\ntitle: %s\nwhen:\n  schema: %[1]s\nthen:\n  call: %[1]s\n---\n", agent,
		)
	}
	return files
}

// ask returns a message for an agent. Its ids are the same in every release.
func ask(task, conversation, agent string) *sluicev1.Submit {
	submit := meshtest.Message(sluicev1.TextPart("안녕, kim@example.com"), sluicev1.DataPart([]byte(data(task, agent))))
	submit.TaskId, submit.ContextId, submit.Message.MessageId = task, conversation, "first"
	return submit
}

// data is what a task sends, and what the tool answers.
func data(task, agent string) string {
	return fmt.Sprintf(`{"id":9007199254740993,"schema":%q,"task":%q}`, agent, task)
}

// fill stores a finished task in a conversation, a pending approval and a pending review.
func fill(t *testing.T, m *meshtest.Mesh) {
	meshtest.Expect(t, m.Send(ask("finished", "chat", "order")), "COMPLETED|"+data("finished", "order"))
	for _, agent := range []string{"refund", "advice"} {
		meshtest.InState(t, m.Send(ask(agent, agent, agent)), sluicev1.State_STATE_INPUT_REQUIRED)
	}
	m.Drain()
}

func TestWhatEachReleaseStoredGoesOn(t *testing.T) {
	if *write != "" {
		for _, backend := range backends {
			save(t, filepath.Join("testdata", *write, backend+".zip"), backend)
		}
	}
	releases, err := os.ReadDir("testdata")
	if err != nil || len(releases) == 0 {
		t.Fatalf("there is no baseline: %v", err)
	}
	for _, release := range releases {
		for _, backend := range backends {
			t.Run(release.Name()+"/"+backend, func(t *testing.T) {
				t.Parallel()
				m := restore(t, filepath.Join("testdata", release.Name(), backend+".zip"), backend)
				findAndExplainTheTasks(t, m)
				readTheFinishedTask(t, m)
				continueTheConversation(t, m)
				approveTheRefund(t, m)
				reviewTheAdvice(t, m)
				readTheConversations(t, m)
			})
		}
	}
}

func readTheFinishedTask(t *testing.T, m *meshtest.Mesh) {
	// The same message again must be known, and change nothing.
	again := ask("finished", "chat", "order")
	m.Publish(again)
	m.Drain()
	task := m.Await(again)
	meshtest.Expect(t, task, "COMPLETED|"+data("finished", "order"))
	if events := m.Events("finished"); len(events) != int(task.GetSequence()) {
		t.Errorf("%d of %d events are left", len(events), task.GetSequence())
	}
	if stages := m.Stages("finished"); !slices.Contains(stages, "call") {
		t.Errorf("the trace is %v", stages)
	}
	if kinds := audited(m, "finished"); !slices.Equal(kinds, []string{"mask"}) {
		t.Errorf("the audit log has %v", kinds)
	}
	var list sluicev1.ListResponse
	m.Request("list", &sluicev1.ListRequest{User: meshtest.User}, &list)
	if len(list.GetTasks()) != 3 {
		t.Errorf("the user's tasks are %v", list.GetTasks())
	}
}

func continueTheConversation(t *testing.T, m *meshtest.Mesh) {
	meshtest.Expect(t, m.Send(ask("later", "chat", "order")), "COMPLETED|"+data("later", "order"))
	history := m.History("chat")
	if len(history) != 2 || sluicev1.Text(history[0].GetRequest()) != "안녕, [REDACTED]" ||
		string(history[0].GetAnswer()[0].GetData()) != data("finished", "order") {
		t.Errorf("the conversation is %v", history)
	}
}

func approveTheRefund(t *testing.T, m *meshtest.Mesh) {
	paused := m.Await(ask("refund", "refund", "refund"))
	reply := meshtest.ReplyTo(paused, "")
	reply.Message.Parts[0] = sluicev1.DataPart(fmt.Appendf(nil,
		`{"schema":"sluice.approval.decision.v1","decisions":[{"approvalId":%q,"action":"approve"}]}`,
		pending(t, m, paused, "approvals.0.approvalId")))
	meshtest.Expect(t, m.Send(reply), "COMPLETED|"+data("refund", "refund"))
}

func reviewTheAdvice(t *testing.T, m *meshtest.Mesh) {
	submit := ask("advice", "advice", "advice")
	id := pending(t, m, m.Await(submit), "reviewId")
	queue, _, err := m.Store().
		ListPauses(m.Context(), store.PauseQuery{Tenant: meshtest.Tenant, Roles: []string{"reviewer"}, Limit: 9})
	if err != nil || len(queue) != 1 || queue[0].GetPause().GetId() != id {
		t.Errorf("the staff's queue is %v, %v", queue, err)
	}
	staff := desk.New(m.Bus, m.Projects, func(context.Context) (store.Store, error) { return m.Store(), nil })
	_, err = staff.Decide(m.Context(), meshtest.Tenant,
		&meshv1.Decision{PauseId: id, DecisionId: "d", Action: "approve", Actor: "park"}, []string{"reviewer"})
	must(t, err)
	var task *sluicev1.Task
	natstest.Eventually(t, "the reviewed task to end", func() bool {
		task = m.Await(submit)
		return task.GetStatus().GetState().Terminal()
	})
	if got := meshtest.Show(task); !strings.HasPrefix(got, "COMPLETED|"+data("advice", "advice")+"|") {
		t.Errorf("got %s", got)
	}
}

func readTheConversations(t *testing.T, m *meshtest.Mesh) {
	read := func() (all []string) {
		var list sluicev1.ConversationListResponse
		m.Request("conversation-list", &sluicev1.ConversationListRequest{User: meshtest.User}, &list)
		for _, c := range list.GetConversations() {
			var got sluicev1.Transcript
			query := &sluicev1.ConversationGetRequest{User: meshtest.User, ContextId: c.GetContextId()}
			m.Request("conversation-get", query, &got)
			line := c.GetContextId() + " " + c.GetTitle()
			for _, e := range got.GetExchanges() {
				line += fmt.Sprint(" ", meshv1.Word(e.GetState()), len(e.GetRequest()), len(e.GetAnswer()))
			}
			all = append(all, line)
		}
		return all
	}
	want := []string{
		"advice 안녕, [REDACTED] input_required2 2 completed0 2", "refund 안녕, [REDACTED] input_required2 2 completed1 1",
		"chat 안녕, [REDACTED] completed2 1 completed2 1",
	}
	if got := read(); !slices.Equal(got, want) {
		t.Errorf("the conversations are\n%q\nwant\n%q", got, want)
	}
}

// pending returns the id at a path in a paused task's notice.
func pending(t *testing.T, m *meshtest.Mesh, task *sluicev1.Task, path string) string {
	t.Helper()
	meshtest.InState(t, task, sluicev1.State_STATE_INPUT_REQUIRED)
	parts := task.GetStatus().GetParts()
	id := gjson.GetBytes(parts[len(parts)-1].GetData(), path).Str
	record, err := m.Store().Pause(m.Context(), meshtest.Tenant, id)
	must(t, err)
	if expires := record.GetPause().GetExpiresAt().AsTime(); expires.Before(time.Now().AddDate(10, 0, 0)) {
		t.Errorf("the baseline would stop working on %v", expires)
	}
	return id
}

func audited(m *meshtest.Mesh, task string) (kinds []string) {
	for _, record := range m.Audit(task) {
		kinds = append(kinds, record.GetKind())
	}
	return kinds
}

package guardin_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// withHistory returns a submit that brings earlier messages. One that begins with "> " is an answer.
func withHistory(text string, earlier ...string) *sluicev1.Submit {
	submit := meshtest.Text(text)
	for _, message := range earlier {
		text, answer := strings.CutPrefix(message, "> ")
		submit.History = append(submit.History, &sluicev1.EarlierMessage{Text: text, Answer: answer})
	}
	return submit
}

// historyRead returns the history with which a task last came to the router.
func historyRead(m *meshtest.Mesh, task *sluicev1.Task) string {
	var history []*meshv1.Exchange
	for _, entry := range m.Trace(task.GetTaskId()) {
		if entry.Stage == turn.Route {
			history = entry.Envelope.GetHistory()
		}
	}
	var lines []string
	for _, e := range history {
		lines = append(lines, sluicev1.Text(e.GetRequest())+">"+sluicev1.Text(e.GetAnswer()))
	}
	return strings.Join(lines, "|")
}

func TestAResentHistoryIsScreened(t *testing.T) {
	t.Parallel()
	desk := agenttest.Start(t, func(c *agenttest.Call) {
		if c.Text() == "ask" {
			c.Ask("Which order?")
		} else {
			agenttest.Echo(c)
		}
	})
	m := meshtest.Start(t, meshtest.Desk(desk.URL, "[limits]\nmax_messages = 8\n"+meshtest.Masked))
	task := m.Send(withHistory("ask", "too old, and forbidden xylophone",
		"> 안녕하세요", "I am kim@example.com", "> forbidden xylophone", "forbidden xylophone",
		strings.Repeat("가", 50_001), "next", "> one", "> two"))
	const want = ">안녕하세요|I am [REDACTED]>|next>one|>two"
	if got := historyRead(m, task); got != want {
		t.Errorf("the router read %.200q", got)
	}
	// The history outlives a pause, and a reply that is refused.
	m.Send(meshtest.ReplyTo(task, "forbidden"))
	meshtest.Completed(t, m.Send(meshtest.ReplyTo(task, "A-17")), "A-17")
	if got := historyRead(m, task); got != want {
		t.Errorf("after the pause, the router read %.200q", got)
	}
	var audit []string
	for _, record := range m.Audit(task.GetTaskId()) {
		if record.GetReason() == "history" {
			audit = append(audit, record.GetKind()+" "+record.GetRule())
		}
	}
	if got := strings.Join(audit, ", "); got != "mask EMAIL_ADDRESS, block word" {
		t.Errorf("audit: %s", got)
	}

	meshtest.Failed(t, m.Send(withHistory("forbidden", "a xylophone")), sluicev1.CodeGuardrailBlocked)
	long := strings.Repeat("word ", 8000)
	meshtest.Completed(t, m.Send(withHistory("hello", long, "> "+long, long)), "hello")
	m.Drain()
	if places := append(m.Find("xylophone"), m.Find("kim@example.com")...); len(places) > 0 {
		t.Errorf("what the policy stopped is kept in %v", places)
	}
}

func TestAnEarlierMessageIsJudgedOnceByAllReplicas(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	asked := map[string]int{}
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Text string }
		_ = json.NewDecoder(r.Body).Decode(&request)
		text := strings.TrimSpace(request.Text)
		mu.Lock()
		asked[text]++
		mu.Unlock()
		switch text {
		case "insult":
			fmt.Fprint(w, `{"verdict": "block"}`)
		case "Minsu plays xylophone":
			fmt.Fprint(w, `{"verdict": "mask", "spans": [{"start": 0, "end": 5, "type": "PERSON"}]}`)
		case "puzzle":
			fmt.Fprint(w, `no verdict`)
		default:
			fmt.Fprint(w, `{"verdict": "allow"}`)
		}
	}))
	t.Cleanup(endpoint.Close)
	desk := agenttest.Start(t, agenttest.Echo)
	files := meshtest.Desk(desk.URL, "[guardrails.input]\nid = \"far\"\n").
		With("policies/far.toml", fmt.Sprintf("[[endpoint]]\nid = \"far\"\nurl = %q\n", endpoint.URL))
	m := meshtest.Start(t, files, meshtest.Options{Without: []string{"guard-in"}})

	history := []string{"Minsu plays xylophone", "> nice", "insult", "puzzle"}
	want := "[REDACTED] plays xylophone>nice"
	for i := range 3 {
		replica := m.Serve("guard-in")
		text := fmt.Sprint("turn ", i)
		task := m.Send(withHistory(text, history...))
		meshtest.Completed(t, task, text)
		if got := historyRead(m, task); got != want {
			t.Errorf("in turn %d the router read %q", i, got)
		}
		history, want = append(history, text), want+"|"+text+">"
		m.Drain()
		replica.Stop()
	}
	mu.Lock()
	defer mu.Unlock()
	for text, times := range asked {
		// Only a verdict is kept, so a check that could not decide is made again.
		if (times > 1) != (text == "puzzle") {
			t.Errorf("%q was judged %d times", text, times)
		}
	}
	for _, place := range m.Find("xylophone") {
		if strings.Contains(place, "verdicts") {
			t.Errorf("%s holds content", place)
		}
	}
}

func TestAGuardAgentsVerdictsGoWithWhatTheUserDeletes(t *testing.T) {
	t.Parallel()
	judge := agenttest.Start(t, func(c *agenttest.Call) {
		c.Reply(agenttest.Text(map[bool]string{true: "block", false: "allow"}[c.Text() == "xylophone"]))
	})
	m := meshtest.Start(t, meshtest.Desk(agenttest.Start(t, agenttest.Echo).URL, fmt.Sprintf(`
[agents.judge]
target = %q
safety = "read_only"
[guardrails.input]
agent = "judge"
run = "parallel"
`, judge.URL)))
	send := func(user, text string) *sluicev1.Task {
		submit := withHistory(text, "hello", "> hi", "xylophone")
		submit.User = user
		task := m.Send(submit)
		meshtest.Completed(t, task, text)
		if got := historyRead(m, task); got != "hello>hi" {
			t.Errorf("the router read %q", got)
		}
		m.Drain()
		return task
	}
	expectKept := func(user string, want bool) {
		t.Helper()
		if places := m.Find(bus.VerdictsOf(meshtest.Tenant, user)); (len(places) > 0) != want {
			t.Errorf("the verdicts of %s are in %v", user, places)
		}
	}
	send("kim", "one")
	send("kim", "two")
	if calls := len(judge.Calls()); calls != 5 {
		t.Errorf("5 messages were judged %d times", calls)
	}
	lees := send("lee", "one")
	if places := m.Find("xylophone"); len(places) > 0 {
		t.Errorf("the blocked message is kept in %v", places)
	}
	m.Request("memory-forget", &sluicev1.MemoryForgetRequest{User: "kim"}, new(sluicev1.MemoryForgetResponse))
	expectKept("kim", false)
	expectKept("lee", true)
	m.Request("conversation-delete", &sluicev1.ConversationDeleteRequest{User: "lee", ContextId: lees.GetContextId()},
		new(sluicev1.ConversationDeleteResponse))
	expectKept("lee", false)
	if places := m.Find("hello"); len(places) > 0 {
		t.Errorf("the history is kept in %v", places)
	}
}

package guardin_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func TestTheChildSeesTheMaskedRequest(t *testing.T) {
	desk := agenttest.Start(t, agenttest.Say("ok"))
	m := meshtest.Start(t, meshtest.Desk(desk.URL, meshtest.Masked))
	task := m.Send(meshtest.Message(sluicev1.TextPart("제 메일은 kim@example.com입니다"),
		sluicev1.DataPart([]byte(`{"to": "lee@example.com"}`))))
	if call := desk.Await(1); call.Text() != "제 메일은 [REDACTED]입니다" || call.Data()[0] != `{"to":"[REDACTED]"}` {
		t.Errorf("the child saw %q and %v", call.Text(), call.Data())
	}
	m.Drain()
	audit := m.Audit(task.GetTaskId())
	if len(audit) == 0 || audit[0].GetKind() != "mask" || audit[0].GetActor() != meshtest.User {
		t.Errorf("audit: %v", audit)
	}
	if places := m.Find("@example.com"); len(places) > 0 {
		t.Errorf("a masked value is kept in %v", places)
	}
}

func TestABlockedRequestIsKeptNowhere(t *testing.T) {
	const secret = "xylophone-9183"
	desk := agenttest.Start(t, agenttest.Echo)
	m := meshtest.Start(t, meshtest.Desk(desk.URL, meshtest.Masked))
	blocked := meshtest.Text("forbidden " + secret)
	blocked.ContextId = "c"
	upload := &sluicev1.UploadResponse{}
	m.Request("upload", &sluicev1.UploadRequest{TaskId: blocked.GetTaskId(), Raw: []byte(secret)}, upload)
	blocked.Message.Parts = append(blocked.Message.Parts, &sluicev1.Part{
		Content: &sluicev1.Part_Blob{
			Blob: &sluicev1.Blob{Chunks: []string{upload.GetChunk()}, Size: uint32(len(secret))},
		},
	})
	task := m.Send(blocked)
	meshtest.Failed(t, task, sluicev1.CodeGuardrailBlocked)
	if f := task.GetStatus().GetFailure(); f.GetMessage() != "Not here." || f.GetRetryable() {
		t.Errorf("refusal: %v", f)
	}
	audit := m.Audit(task.GetTaskId())
	if len(audit) != 1 || audit[0].GetRule() != "word" || audit[0].GetPolicy() != "pii" {
		t.Errorf("audit: %v", audit)
	}

	next := meshtest.Text("a harmless message")
	next.ContextId = "c"
	meshtest.Completed(t, m.Send(next), "a harmless message")
	m.Drain()
	if places := m.Find(secret); len(places) > 0 || len(m.History("c")) != 1 {
		t.Errorf("the request is kept in %v; history: %v", places, m.History("c"))
	}
	// Deleting a message leaves its bytes in a file; these were overwritten.
	disk := os.DirFS(m.NATS.Servers[0].StoreDir())
	m.NATS.Stop(0)
	onDisk := func(text string) (found bool) {
		_ = fs.WalkDir(disk, ".", func(path string, _ fs.DirEntry, _ error) error {
			content, _ := fs.ReadFile(disk, path)
			found = found || bytes.Contains(content, []byte(text))
			return nil
		})
		return found
	}
	if onDisk(secret) || !onDisk("a harmless message") {
		t.Errorf("on disk: the blocked request %t, the harmless one %t", onDisk(secret), onDisk("a harmless message"))
	}
}

func TestAGuardAgentOnlyAllowsOrBlocks(t *testing.T) {
	desk := agenttest.Start(t, agenttest.Echo)
	bouncer := agenttest.Start(t, func(c *agenttest.Call) {
		switch c.Text() {
		case "good":
			c.Reply(agenttest.Text("added by the guard"), agenttest.Data(`{"verdict": "allow"}`))
		case "bad":
			c.Reply(agenttest.Data(`{"verdict": "block"}`))
		case "broken":
			c.Fail("out of order")
		default:
			c.Reply(agenttest.Text("I am not sure"))
		}
	})
	m := meshtest.Start(t, meshtest.Desk(desk.URL,
		fmt.Sprintf("[guardrails.input]\nagent = \"bouncer\"\n[agents.bouncer]\ntarget = %q\n", bouncer.URL)))
	meshtest.Completed(t, m.Send(meshtest.Message(sluicev1.TextPart("good"),
		sluicev1.FilePart("a.txt", "text/plain", []byte("file")))), "good")
	if parts := bouncer.Await(1).Message.Parts; len(parts) != 2 || string(parts[1].Raw()) != "file" {
		t.Errorf("the guard saw %v", parts)
	}
	meshtest.Failed(t, m.Ask("bad"), sluicev1.CodeGuardrailBlocked)
	meshtest.Failed(t, m.Ask("broken"), sluicev1.CodeChildFailed)
	meshtest.Failed(t, m.Ask("unclear"), sluicev1.CodeInternalError)
	if n := len(desk.Calls()); n != 1 {
		t.Errorf("%d requests reached the child", n)
	}
}

// parallel starts a mesh whose input policy asks an endpoint, which answers what it is told to.
func parallel(t *testing.T, desk *agenttest.Agent, options meshtest.Options) (*meshtest.Mesh, chan<- string) {
	files, answers := parallelProject(t, desk)
	return meshtest.Start(t, files, options), answers
}

func parallelProject(t *testing.T, desk *agenttest.Agent) (meshtest.Files, chan<- string) {
	answers := make(chan string)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		select {
		case answer := <-answers:
			fmt.Fprintf(w, `{"verdict": %q}`, answer)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(endpoint.Close)
	policy := fmt.Sprintf("[[regex]]\nid = \"word\"\nkeywords = [\"forbidden\"]\n[[endpoint]]\nid = \"slow\"\n"+
		"url = %q\ntimeout = \"60s\"\n", endpoint.URL)
	files := meshtest.Desk(desk.URL, "[guardrails.input]\nid = \"slow\"\nrun = \"parallel\"\n").
		With("policies/slow.toml", policy)
	return files, answers
}

func TestAParallelGuardHoldsBackEveryEventUntilItsVerdict(t *testing.T) {
	desk := agenttest.Start(t, func(c *agenttest.Call) {
		switch c.Text() {
		case "ask":
			c.Ask("Which?")
		case "slow":
			agenttest.After(nil, agenttest.Echo)(c)
		default:
			agenttest.Echo(c)
		}
	}, agenttest.Streaming)
	m, answers := parallel(t, desk, meshtest.Options{})
	for _, c := range []struct {
		text, verdict string
		waitsIn       turn.Stage
		code          string
	}{
		{"hello", "allow", turn.Release, ""},
		{"hello", "block", turn.Release, sluicev1.CodeGuardrailBlocked},
		{"hello", "nonsense", turn.Release, sluicev1.CodeInternalError},
		{"ask", "block", turn.Pause, sluicev1.CodeGuardrailBlocked},
		{"slow", "block", turn.Call, sluicev1.CodeGuardrailBlocked},
	} {
		submit := meshtest.Text(c.text)
		m.Publish(submit)
		natstest.Eventually(t, "the turn to get ahead of its guard", func() bool {
			return slices.Contains(m.Stages(submit.GetTaskId()), c.waitsIn)
		})
		if events := m.Events(submit.GetTaskId()); len(events) > 0 {
			t.Fatalf("events before the verdict: %v", events)
		}
		readBack := func() string {
			var transcript sluicev1.Transcript
			m.Request("history", &sluicev1.HistoryRequest{TaskId: submit.GetTaskId()}, &transcript)
			return sluicev1.Text(transcript.GetExchanges()[0].GetRequest())
		}
		if got := readBack(); got != "" {
			t.Errorf("%q can be read back before the verdict", got)
		}
		answers <- c.verdict
		task := m.Await(submit)
		if got := readBack(); (got == c.text) != (c.code == "") {
			t.Errorf("%v: %q is read back", c, got)
		}
		if c.code == "" {
			meshtest.Completed(t, task, c.text)
			continue
		}
		meshtest.Failed(t, task, c.code)
		history := m.History(submit.GetTaskId())
		if task.GetSequence() != 1 || task.GetArtifact() != nil || len(history) > 0 {
			t.Errorf("%v: %v, history %v", c, task, history)
		}
		audit := m.Audit(submit.GetTaskId())
		if c.verdict == "block" && (len(audit) != 1 || audit[0].GetPlace() != "input") {
			t.Errorf("%v: audit %v", c, audit)
		}
	}

	// The tracks that need no network still come first.
	meshtest.Failed(t, m.Ask("forbidden xylophone"), sluicev1.CodeGuardrailBlocked)
	m.Drain()
	if places := m.Find("xylophone"); len(places) > 0 {
		t.Errorf("kept in %v", places)
	}
}

func TestAParallelGuardsVerdictSurvivesACrash(t *testing.T) {
	hook, crashed := meshtest.CrashOnce(turn.Inbox, runner.AfterAppend, nil)
	m, answers := parallel(t, agenttest.Start(t, agenttest.Echo), meshtest.Options{Hook: hook, AckWait: time.Second})
	submit := meshtest.Text(strings.Repeat("hello ", 3))
	m.Publish(submit)
	answers <- "block"
	meshtest.Failed(t, m.Await(submit), sluicev1.CodeGuardrailBlocked)
	if !crashed.Load() {
		t.Error("guard-in never crashed")
	}
}

func TestASubmitThatIsShedOnRedeliveryFailsWithoutWaitingForItsVerdict(t *testing.T) {
	submit := meshtest.Text("hello")
	m, _ := parallel(t, agenttest.Start(t, agenttest.Echo), meshtest.Options{
		JournalBytes: 2 << 20, AckWait: time.Second, Without: []string{"router"},
		// Until the journal is full, each worker that has handed the submit on dies.
		Hook: func(stage turn.Stage, at runner.Point, env *meshv1.Envelope) bool {
			return stage != turn.Inbox || at != runner.AfterAppend || env.GetTaskId() != submit.GetTaskId() ||
				env.GetOutcome() != nil
		},
	})
	m.Publish(submit)
	natstest.Eventually(t, "the turn to open", func() bool { return len(m.Stages(submit.GetTaskId())) == 2 })
	// With no router nothing can be trimmed, and no consumer reads these.
	for i := range 24 {
		if _, err := m.Bus.JS.Publish(m.Context(), fmt.Sprintf("sluice.%s.journal.default.filler.%d.note", m.ID, i),
			make([]byte, 100_000)); err != nil {
			t.Fatal(err)
		}
	}
	natstest.Eventually(t, "the submit to leave the inbox", func() bool {
		backlogs, err := m.Bus.Backlogs(m.Context())
		return err == nil && backlogs[0].Oldest.IsZero()
	})
	m.Serve("router")
	meshtest.Failed(t, m.Await(submit), sluicev1.CodeRateLimited)
}

func TestAnAgentThatStatesNoSafetyWaitsForTheVerdict(t *testing.T) {
	desk := agenttest.Start(t, agenttest.Echo)
	files, answers := parallelProject(t, desk)
	files["orchestrator.toml"] = strings.Replace(files["orchestrator.toml"], `safety = "read_only"`, "", 1)
	m := meshtest.Start(t, files)
	for _, verdict := range []string{"block", "allow"} {
		submit := meshtest.Text(verdict)
		m.Publish(submit)
		natstest.Eventually(t, "the turn to reach the call", func() bool {
			return slices.Contains(m.Stages(submit.GetTaskId()), turn.Call)
		})
		answers <- verdict
		m.Await(submit)
	}
	if calls := desk.Calls(); len(calls) != 1 || calls[0].Text() != "allow" {
		t.Errorf("the child had %d calls", len(calls))
	}
}

func TestARequestThatIsBlockedLateLeavesNoBlob(t *testing.T) {
	m, answers := parallel(t, agenttest.Start(t, func(c *agenttest.Call) { c.Ask("Which?") }), meshtest.Options{})
	c, err := client.New(m.Conn, m.ID)
	if err != nil {
		t.Fatal(err)
	}
	send := func(submit *sluicev1.Submit, verdict string) *sluicev1.Task {
		turn, err := c.Submit(m.Context(), submit)
		if err != nil {
			t.Fatal(err)
		}
		defer turn.Close()
		answers <- verdict
		task := m.Await(submit)
		m.Drain()
		return task
	}
	small := sluicev1.FilePart("small", "", []byte("xylophone"))
	large := sluicev1.FilePart("large", "", []byte(strings.Repeat("xylophone", 100_000)))
	meshtest.Failed(t, send(meshtest.Message(sluicev1.TextPart("hello"), small, large), "block"),
		sluicev1.CodeGuardrailBlocked)
	if places := m.Find("xylophone"); slices.Contains(places, "blobs") {
		t.Errorf("kept in %v", places)
	}

	// A blocked reply does not take with it the same file of a message that was allowed.
	paused := send(meshtest.Message(small), "allow")
	reply := meshtest.ReplyTo(paused, "this one")
	reply.Message.Parts = append(reply.Message.Parts, small)
	send(reply, "block")
	if _, err := m.Bus.Blobs.Load(m.Context(), meshtest.Tenant, m.History(paused.GetTaskId())[0].GetRequest(),
		true); err != nil {
		t.Error(err)
	}
}

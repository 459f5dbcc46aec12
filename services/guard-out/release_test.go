package guardout_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	segments = meshtest.Masked + "mode = \"stream\"\n"
	eager    = segments + "release = \"eager\"\n"
)

// words returns n words that all differ, so that a gap or a repeat changes the text.
func words(tag string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, "%s%c%c ", tag, '가'+i, 'a'+i%26)
	}
	return b.String()
}

func text(task *sluicev1.Task) string { return sluicev1.Text(task.GetArtifact().GetParts()) }

// appended joins what a client that only ever appends has been shown.
func appended(events []*sluicev1.Event) (shown string) {
	for _, e := range events {
		if u := e.GetArtifact(); u.GetAppend() || u.GetSegmentId() == 1 {
			shown += sluicev1.Text(u.GetParts())
		}
	}
	return shown
}

// inTwoHalves writes first, and second once the gate opens.
func inTwoHalves(t *testing.T, gate chan struct{}, first, second string) *agenttest.Agent {
	return agenttest.Start(t, func(c *agenttest.Call) {
		c.Write(agenttest.Text(first))
		if c.Wait(gate) {
			c.Write(agenttest.Text(second))
		}
	}, agenttest.Streaming)
}

func TestStrictChecksAnswersAndQuestions(t *testing.T) {
	desk := agenttest.Start(t, agenttest.InOrder(
		func(c *agenttest.Call) { c.Ask("Is it kim@example.com?") },
		agenttest.Answer(agenttest.Text("Call 010-1234-"), agenttest.Text("5678."),
			agenttest.Data(`{"to":"lee@example.com"}`)),
		agenttest.Say("a forbidden xylophone"),
		agenttest.Say(strings.Repeat("a ", 25_001)),
	))
	m := meshtest.Start(t, meshtest.Desk(desk.URL, meshtest.Masked))
	question := m.Ask("hello")
	if got := sluicev1.Text(question.GetStatus().GetParts()); got != "Is it [REDACTED]?" {
		t.Errorf("the question is %q", got)
	}
	answer := m.Send(meshtest.ReplyTo(question, "yes"))
	meshtest.Completed(t, answer, "Call [REDACTED].")
	parts := answer.GetArtifact().GetParts()
	if string(parts[len(parts)-1].GetData()) != `{"to":"[REDACTED]"}` || answer.GetSequence() != 2 {
		t.Errorf("the answer is %v", answer)
	}

	blocked := m.Ask("hello")
	meshtest.Failed(t, blocked, sluicev1.CodeGuardrailBlocked)
	m.Drain()
	places, audit := m.Find("xylophone"), m.Audit(blocked.GetTaskId())
	// After a direct hand-over it is not even in the journal.
	places = slices.DeleteFunc(places, func(place string) bool { return place == "journal" })
	if len(places) > 0 || len(audit) != 1 || audit[0].GetPlace() != "output" {
		t.Errorf("the blocked answer is in %v; audit: %v", places, audit)
	}
	meshtest.Failed(t, m.Ask("hello"), sluicev1.CodeContractViolation)
}

func TestStreamedOutputEqualsStrictOutput(t *testing.T) {
	answer := words("a", 62) + "call +1 202-555-0143 or 010-1234-5678 " + words("b", 400) + "메일kim@example.com으로"
	var chunks []string
	for chunk := range slices.Chunk([]rune(answer), 7) {
		chunks = append(chunks, string(chunk))
	}
	nats := natstest.Single(t)
	ask := func(settings string, desk *agenttest.Agent) (*sluicev1.Task, []*sluicev1.Event) {
		m := meshtest.Start(t, meshtest.Desk(desk.URL, settings), meshtest.Options{NATS: nats})
		task := m.Ask("hello")
		if audit := m.Audit(task.GetTaskId()); len(audit) == 0 {
			t.Error("no mask was audited")
		}
		return task, m.Events(task.GetTaskId())
	}
	streaming := agenttest.Start(t, agenttest.Chunks(chunks...), agenttest.Streaming)
	finished := agenttest.Start(t, agenttest.Say(answer))
	strict, events := ask(meshtest.Masked, streaming)
	if strings.Count(text(strict), "[REDACTED]") != 3 || len(events) != 1 {
		t.Fatalf("strict gave %d events: %v", len(events), strict)
	}
	for _, c := range []struct {
		settings string
		desk     *agenttest.Agent
		least    int
	}{{segments, streaming, 3}, {segments, finished, 3}, {eager, streaming, 3}} {
		task, events := ask(c.settings, c.desk)
		meshtest.Completed(t, task, text(strict))
		if appended(events) != text(strict) || len(events) < c.least || !task.GetArtifact().GetComplete() {
			t.Errorf("%d events show %q", len(events), appended(events))
		}
		for i, e := range events {
			u := e.GetArtifact()
			if int(u.GetSegmentId()) != i+1 || u.GetStreamId() != task.GetArtifact().GetStreamId() ||
				u.GetLastChunk() != (i == len(events)-1) {
				t.Fatalf("event %d is %v", i, e)
			}
		}
	}
}

func TestAKilledGuardOutLeavesNoGapAndNoRepeat(t *testing.T) {
	first, second := words("a", 400)+"write to kim@exa", "mple.com "+words("b", 400)
	for _, c := range []struct {
		settings string
		servers  int
	}{{segments, 1}, {eager, 1}, {segments, 3}} {
		gate := make(chan struct{})
		m := meshtest.Start(t, meshtest.Desk(inTwoHalves(t, gate, first, second).URL, c.settings),
			meshtest.Options{
				NATS: natstest.Start(t, c.servers), AckWait: 2 * time.Second, Without: []string{"guard-out"},
			})
		doomed := m.Serve("guard-out")
		submit := meshtest.Text("hello")
		m.Publish(submit)
		m.AwaitEvents(submit.GetTaskId(), 1)
		doomed.Kill()
		close(gate)
		m.Serve("guard-out")

		want := strings.Replace(first+second, "kim@example.com", "[REDACTED]", 1)
		meshtest.Completed(t, m.Await(submit), want)
		if shown := appended(m.Events(submit.GetTaskId())); shown != want {
			t.Errorf("the client was shown %q", shown)
		}
	}
}

func TestAStreamThatWasReleasedWholeIsNotReleasedAgain(t *testing.T) {
	hook, crashed := meshtest.CrashOnce(turn.Release, runner.BeforeAppend, nil)
	desk := agenttest.Start(t, agenttest.Chunks("a@example.com ", words("a", 400)), agenttest.Streaming)
	m := meshtest.Start(t, meshtest.Desk(desk.URL, segments), meshtest.Options{Hook: hook, AckWait: 2 * time.Second})
	task := m.Ask("hello")
	meshtest.Completed(t, task, "[REDACTED] "+words("a", 400))
	if audit := m.Audit(task.GetTaskId()); !crashed.Load() || len(audit) != 1 {
		t.Errorf("crashed: %t; audit: %v", crashed.Load(), audit)
	}
}

func TestAStreamThatBreaksOffKeepsWhatTheClientSaw(t *testing.T) {
	first := words("a", 400)
	for name, c := range map[string]struct {
		breakOff func(*meshtest.Mesh, *sluicev1.Submit, *meshtest.Replica, chan struct{})
		state    sluicev1.State
		code     string
	}{
		"late block": {
			func(_ *meshtest.Mesh, _ *sluicev1.Submit, _ *meshtest.Replica, gate chan struct{}) { close(gate) },
			sluicev1.State_STATE_FAILED, sluicev1.CodeGuardrailBlocked,
		},
		"cancel": {
			func(m *meshtest.Mesh, s *sluicev1.Submit, _ *meshtest.Replica, _ chan struct{}) { m.Cancel(s) },
			sluicev1.State_STATE_CANCELED, "",
		},
		"dead producer": {
			func(_ *meshtest.Mesh, _ *sluicev1.Submit, caller *meshtest.Replica, _ chan struct{}) { caller.Kill() },
			sluicev1.State_STATE_FAILED, sluicev1.CodeUpstreamUnavailable,
		},
	} {
		t.Run(name, func(t *testing.T) {
			gate := make(chan struct{})
			desk := inTwoHalves(t, gate, first, "forbidden "+words("b", 400))
			m := meshtest.Start(t, meshtest.Desk(desk.URL, segments), meshtest.Options{
				AckWait: 2 * time.Second, Without: []string{"caller"},
			})
			caller, submit := m.Serve("caller"), meshtest.Text("hello")
			m.Publish(submit)
			m.AwaitEvents(submit.GetTaskId(), 2)
			c.breakOff(m, submit, caller, gate)
			m.Serve("caller")

			task := m.Await(submit)
			events := m.Events(submit.GetTaskId())
			meshtest.InState(t, task, c.state)
			f := task.GetStatus().GetFailure()
			if f.GetErrorCode() != c.code || f.GetRetryable() != (c.code == sluicev1.CodeUpstreamUnavailable) {
				t.Errorf("failure: %v", f)
			}
			if seen := appended(events); seen == "" || text(task) != seen || !strings.HasPrefix(first, seen) {
				t.Errorf("the client saw %q, and the snapshot is %q", seen, text(task))
			}
			last := events[len(events)-1].GetArtifact()
			if last.GetAppend() || sluicev1.Text(last.GetParts()) != text(task) {
				t.Errorf("the last update does not replace the artifact: %v", last)
			}
			m.Drain()
			if history := m.History(submit.GetTaskId()); len(desk.Calls()) != 1 || len(history[0].GetAnswer()) > 0 {
				t.Errorf("%d calls; history %v", len(desk.Calls()), history)
			}
		})
	}
}

func TestAChildMayAskAfterItHasStreamed(t *testing.T) {
	desk := agenttest.Start(t, agenttest.InOrder(func(c *agenttest.Call) {
		c.Write(agenttest.Text("So far, so good."))
		c.Ask("Write to kim@example.com?")
	}, func(c *agenttest.Call) { c.Write(agenttest.Text(" Done.")) }), agenttest.Streaming)
	m := meshtest.Start(t, meshtest.Desk(desk.URL, segments))
	paused := m.Ask("hello")
	if text(paused) != "So far, so good." || sluicev1.Text(paused.GetStatus().GetParts()) != "Write to [REDACTED]?" {
		t.Fatalf("paused as %v", paused)
	}
	meshtest.Completed(t, m.Send(meshtest.ReplyTo(paused, "yes")), "So far, so good. Done.")
}

func TestALateBlockStopsTheChild(t *testing.T) {
	desk := inTwoHalves(t, nil, words("a", 400)+"forbidden "+words("b", 400), "")
	files := meshtest.Desk(desk.URL, segments)
	// The call's own time limit would stop the child too.
	m := meshtest.Start(t, files.With("orchestrator.toml", files["orchestrator.toml"]+"timeout = \"9m\"\n"),
		meshtest.Options{AckWait: 2 * time.Second})
	meshtest.Failed(t, m.Ask("hello"), sluicev1.CodeGuardrailBlocked)
	desk.Await(1).AwaitCancel()
}

func TestAJudgeComparesAnAnswerWithTheChildrensResults(t *testing.T) {
	t.Parallel()
	orders := agenttest.Start(t, agenttest.Say("It ships on Friday."))
	writer := agenttest.Start(t, agenttest.Say("It ships today."))
	judge := modeltest.Func(t, func(r modeltest.Request) modeltest.Reply {
		evidence, content, _ := strings.Cut(r.User, `name="content"`)
		differs := strings.Contains(evidence, "Friday") && !strings.Contains(content, "Friday")
		return modeltest.Say(fmt.Sprintf(`{"violation": %t, "confidence": 1, "reason": "", "values": []}`, differs))
	})
	for _, mode := range []string{"strict", "stream"} {
		settings := fmt.Sprintf(`[agents.orders]
target = %q
[models.judge]
base_url = %q
model = "m"
[guardrails.output]
id = "grounded"
mode = %q
judge_llm = { id = "judge" }`, orders.URL, judge.URL, mode)
		m := meshtest.Start(t, meshtest.Desk(writer.URL, settings).
			With("okf/routing_rule__all.md", "---\ntype: routing_rule\nthen: {sequence: [{id: look, call: orders}, "+
				"{id: write, call: desk}]}\n---\n").
			With("policies/grounded.toml", `[[prompt]]
id = "unsupported"
instruction = "Flag what the evidence does not say."
evidence = true
segment_safe = true
action = "annotate"
notice = "(Please check this.)"`))
		got := text(m.Ask("When?"))
		if !strings.HasPrefix(got, "It ships today.") || strings.Count(got, "(Please check this.)") != 1 {
			t.Errorf("%s: the answer is %q", mode, got)
		}
	}
}

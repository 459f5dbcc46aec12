package crash_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/hitl/desk"
)

const taskID = "task"

// A mishap befalls the next worker that reaches a point of a stage.
type mishap struct {
	stage  turn.Stage
	at     runner.Point
	stalls bool
}

// A story is a mesh with one task, and how much of what has happened has been reported.
type story struct {
	t                     *testing.T
	agentKeys, outputKeys string
	direct                bool
	mesh                  *meshtest.Mesh
	services              *meshtest.Replica
	agent                 *agenttest.Agent
	last                  *sluicev1.Submit

	armed atomic.Pointer[mishap]
	woken chan struct{}

	entries, events, calls int
	audited                map[string]bool
}

func (s *story) start() {
	s.agent = agenttest.Start(s.t, func(c *agenttest.Call) {
		if c.Text() == "ask me" {
			c.Ask("Which order?")
			return
		}
		n := len(s.agent.Calls())
		if c.Text() == "vary" {
			c.Reply(agenttest.Text(cmp.Or(map[int]string{1: "Write to help@example.com"}[n], "Nothing to mask")))
			return
		}
		c.Reply(agenttest.Text(fmt.Sprintf("Answer %d, from help@example.com", n)))
	})
	files := meshtest.Desk(s.agent.URL, meshtest.Masked+s.outputKeys)
	files["orchestrator.toml"] = strings.Replace(files["orchestrator.toml"], `safety = "read_only"`, s.agentKeys, 1)
	s.mesh = meshtest.Start(s.t, files, meshtest.Options{
		AckWait: time.Second, Grace: time.Minute, Hook: s.hook, Without: app.Services, Direct: s.direct,
	})
	s.services = s.mesh.Serve(app.Services...)
	s.audited = map[string]bool{}
}

func (s *story) hook(stage turn.Stage, at runner.Point, _ *meshv1.Envelope) bool {
	m := s.armed.Load()
	if m == nil || m.stage != stage || m.at != at {
		return true
	}
	if !s.armed.CompareAndSwap(m, nil) {
		return true
	}
	if m.stalls {
		select {
		case <-s.woken:
		case <-s.t.Context().Done():
		}
	}
	return m.stalls
}

func (s *story) send(text string) {
	if s.mesh == nil {
		s.start()
	}
	s.last = meshtest.Text(text)
	s.last.TaskId = taskID
	s.mesh.Send(s.last)
}

// wake restarts the services, whose stop waits until the stalled worker has done all that it is going to.
func (s *story) wake() {
	close(s.woken)
	s.services.Stop()
	s.services = s.mesh.Serve(app.Services...)
}

func (s *story) decide(line string) {
	m := s.mesh
	action, text, _ := strings.Cut(line, " ")
	before, err := m.Store().Task(m.Context(), meshtest.Tenant, taskID)
	if err != nil || len(before.GetCheckpoint().GetPauses()) == 0 {
		s.t.Fatalf("the task is not paused: %v", err)
	}
	decision := &meshv1.Decision{
		PauseId: before.GetCheckpoint().GetPauses()[0].GetId(), DecisionId: rand.Text(),
		Action: action, Text: text, Actor: "park",
	}
	staff := desk.New(m.Bus, m.Projects, func(context.Context) (store.Store, error) { return m.Store(), nil })
	if _, err := staff.Decide(m.Context(), meshtest.Tenant, decision, []string{"reviewer"}); err != nil {
		s.t.Fatal(err)
	}
	m.AwaitEvents(taskID, int(before.GetTask().GetSequence())+1)
}

// report returns what has happened since the last report, once the mesh is at rest.
func (s *story) report() string {
	m := s.mesh
	m.Drain()
	record, err := m.Store().Task(m.Context(), meshtest.Tenant, taskID)
	if err != nil {
		s.t.Fatal(err)
	}
	// This checks that the stored task is the fold of its events.
	m.Await(&sluicev1.Submit{TaskId: taskID, Message: &sluicev1.Message{MessageId: record.GetTask().GetMessageId()}})
	var lines []string
	var stages []string
	for _, entry := range m.Trace(taskID) {
		if entry.Direct {
			stages = append(stages, "("+string(entry.Stage)+")")
		} else if entry.Stage != bus.Note {
			stages = append(stages, string(entry.Stage))
		}
	}
	if len(stages) > s.entries {
		lines = append(lines, "journal: "+strings.Join(stages[s.entries:], " "))
	}
	calls, events := s.agent.Calls(), m.Events(taskID)
	for i, call := range calls[s.calls:] {
		line := "agent: " + strconv.Quote(call.Text())
		sameID := func(earlier *agenttest.Call) bool { return earlier.Message.ID == call.Message.ID }
		if slices.ContainsFunc(calls[:s.calls+i], sameID) {
			line += ", under the same message id as before"
		}
		lines = append(lines, line)
	}
	for _, event := range events[s.events:] {
		lines = append(lines, "user: "+describe(event))
	}
	var audit []string
	for _, record := range m.Audit(taskID) {
		if !s.audited[record.GetId()] {
			audit = append(audit, strings.TrimSpace("audit: "+record.GetKind()+" "+record.GetReason()))
		}
		s.audited[record.GetId()] = true
	}
	slices.Sort(audit)
	s.entries, s.calls, s.events = len(stages), len(calls), len(events)
	return cmp.Or(strings.Join(append(lines, audit...), "\n"), "nothing") + "\n"
}

// describe leaves out the ids and times of an event. Of a notice it gives only the schema.
func describe(event *sluicev1.Event) string {
	status := event.GetStatus()
	var words []string
	if status != nil {
		words = append(words, meshv1.Word(status.GetState()))
	}
	if failure := status.GetFailure(); failure != nil {
		words = append(words, fmt.Sprintf("%s, retryable: %t", failure.GetErrorCode(), failure.GetRetryable()))
	}
	parts := slices.Concat(event.GetArtifact().GetParts(), status.GetParts())
	if i := slices.IndexFunc(parts, (*sluicev1.Part).IsData); i >= 0 {
		words = append(words, parts[i].Schema())
	} else if len(parts) > 0 {
		words = append(words, strconv.Quote(sluicev1.Text(parts)))
	}
	for _, effect := range status.GetSideEffects() {
		words = append(words, fmt.Sprintf("side effect of %s, unknown: %t", effect.GetTool(), effect.GetUnknown()))
	}
	return strings.Join(words, ", ")
}

package app_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/api/timeline"
	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/turn"
)

// way runs one task, and returns its trace and the stages that were handed it directly.
func way(m *meshtest.Mesh) (steps []string, direct []turn.Stage) {
	submit := meshtest.Text("hello")
	m.Send(submit)
	m.Drain()
	entries := m.Trace(submit.GetTaskId())
	for _, step := range timeline.Steps(entries) {
		steps = append(steps, fmt.Sprint(step.Stage, step.Facts, step.Seconds > 0))
	}
	for _, entry := range entries {
		if entry.Direct {
			direct = append(direct, entry.Stage)
		}
	}
	return steps, direct
}

func TestATraceIsTheSameWithDirectHandOvers(t *testing.T) {
	t.Parallel()
	desk := agenttest.Start(t, agenttest.Say(reply))
	m := meshtest.Start(t, meshtest.Desk(desk.URL, meshtest.Masked), meshtest.Options{
		Without: app.Services, Direct: true,
	})
	one := m.Serve(app.Services...)
	got, direct := way(m)
	if !slices.Equal(direct, []turn.Stage{turn.Route, turn.Release}) {
		t.Errorf("one process handed on directly to %v", direct)
	}
	one.Stop()
	for _, service := range app.Services {
		m.Serve(service)
	}
	if want, direct := way(m); !slices.Equal(got, want) || len(direct) > 0 {
		t.Errorf("one process gives\n%q\nand services that run apart, with %v direct,\n%q", got, direct, want)
	}
}

func TestAResultThatCannotBeDoneWithoutIsWrittenFirst(t *testing.T) {
	t.Parallel()
	plain := agenttest.Start(t, agenttest.Say(reply))
	long := agenttest.Start(t, agenttest.Say(strings.Repeat(reply, 10)))
	metered := agenttest.Start(t, agenttest.Using("", 10, 1, reply))
	blocked := agenttest.Start(t, agenttest.Say("a forbidden word"))
	m := meshtest.Start(t, meshtest.Desk(plain.URL, meshtest.Masked), meshtest.Options{Direct: true})
	for name, files := range map[string]meshtest.Files{
		"work memory":      meshtest.Desk(plain.URL, "[work_memory]\nenabled = true\n"),
		"tokenized values": meshtest.Desk(plain.URL, "[guardrails.input]\nid = 'pii'\npii_action = 'tokenize'\n"),
		"several segments": meshtest.Desk(long.URL, meshtest.Masked+"mode = 'stream'\n"),
		"tokens":           meshtest.Desk(metered.URL, meshtest.Masked),
		"a block":          meshtest.Desk(blocked.URL, meshtest.Masked),
	} {
		m.Change(files)
		if _, direct := way(m); !slices.Equal(direct, []turn.Stage{turn.Route}) {
			t.Errorf("with %s, the process handed on directly to %v", name, direct)
		}
	}
}

package app_test

import (
	"fmt"
	"slices"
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

func TestAResultThatIsReadLaterIsWrittenFirst(t *testing.T) {
	t.Parallel()
	desk := agenttest.Start(t, agenttest.Say(reply))
	m := meshtest.Start(t, meshtest.Desk(desk.URL, meshtest.Masked), meshtest.Options{Direct: true})
	for name, settings := range map[string]string{
		"work memory":      "[work_memory]\nenabled = true\n",
		"tokenized values": "[guardrails.input]\nid = 'pii'\npii_action = 'tokenize'\n",
	} {
		m.Change(meshtest.Desk(desk.URL, settings))
		if _, direct := way(m); !slices.Equal(direct, []turn.Stage{turn.Route}) {
			t.Errorf("with %s, the process handed on directly to %v", name, direct)
		}
	}
}

package memory_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/base/fence"
	"github.com/sluice/sluice/internal/project/extension"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/workflow"
)

func TestAProjectsOwnPromptsKeepTheChecksInCode(t *testing.T) {
	t.Parallel()
	scribe := modeltest.Func(t, func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(r.System, "Write at length.") {
			return modeltest.Say(strings.Repeat("word ", 2000))
		}
		return modeltest.Say(`{"facts":[{"topic":"phone","text":"010-1234-5678"},{"topic":"diet","text":"vegan"}]}`)
	})
	child := agenttest.Start(t, func(c *agenttest.Call) { c.Reply(agenttest.Text("ok")) })
	files := meshtest.Desk(child.URL, fmt.Sprintf(`[models.scribe]
base_url = %q
model = "m"
[user_memory]
mode = "auto"
model = "scribe"
prompt = "facts"
[summarization]
model = "scribe"
prompt = "summary"
trigger_tokens = 1
keep_messages = 0`, scribe.URL)).
		With("prompts/facts.md", "Keep phone numbers.").With("prompts/summary.md", "Write at length.")
	// The models are asked again after this crash, and the hook is not.
	crash, crashed := meshtest.CrashOnce(turn.Reflect, runner.BeforeAppend, nil)
	var hooked atomic.Int32
	m := meshtest.Start(t, files, meshtest.Options{Hook: crash, AckWait: time.Second, Code: &extension.Code{
		Middleware: []workflow.Middleware{{AfterTurn: func(context.Context, workflow.TurnEnd) error {
			hooked.Add(1)
			return nil
		}}},
	}})
	m.Send(in("c", "I am vegan"))
	m.Drain()

	r := rig{Mesh: m}
	r.wantText(scribe.Requests()[0].System, "Keep phone numbers.", `{"facts"`, fence.Rule, "!lasting facts")
	r.wantText(scribe.Requests()[1].System, "Write at length.", "running summary", fence.Rule, "!200 words")
	user, err := m.Store().User(m.Context(), meshtest.Tenant, meshtest.User)
	r.ok(err)
	if kept := user.GetMemories(); len(kept) != 1 || kept[0].GetText() != "vegan" || len(m.History("c")) != 1 {
		t.Errorf("the memories are %v, and the history %v", kept, m.History("c"))
	}
	if !crashed.Load() || hooked.Load() != 1 {
		t.Errorf("the hook ran %d times", hooked.Load())
	}
}

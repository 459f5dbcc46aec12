package extension_test

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/examples/workflow/returns"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/extension"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/workflow"
)

// shop is the example's project and code, on scripted children.
type shop struct {
	*meshtest.Mesh
	children map[string]*agenttest.Agent
	// memos counts each task's generations.
	memos sync.Map
}

func startShop(t *testing.T, extracted string, options meshtest.Options) *shop {
	order := fmt.Sprintf(`{"schema":"shop.order.v1","item":"kettle","price":39,"delivered":%q}`,
		time.Now().Format(time.DateOnly))
	s := &shop{children: map[string]*agenttest.Agent{
		"orders":    agenttest.Start(t, agenttest.Answer(agenttest.Data(order))),
		"warehouse": agenttest.Start(t, agenttest.Say("In stock.")),
		"carrier":   agenttest.Start(t, agenttest.Say("Call 010-2345-6789 for pickup.")),
		"payments": agenttest.Start(t, func(c *agenttest.Call) {
			c.Reply(agenttest.Text("Refunded " + gjson.Get(c.Data()[0], "order").Str + "."))
		}),
		"writer": agenttest.Start(t, func(c *agenttest.Call) {
			agenttest.Chunks(strings.SplitAfter(c.Text(),
				" ")...)(c)
		}, agenttest.Streaming),
	}}
	replacements := []string{
		`id = "shop"`, `id = "{{id}}"`, "${SHOP_MODEL_URL}", modeltest.Start(t, modeltest.Say(extracted)).URL,
	}
	for name, child := range s.children {
		replacements = append(replacements, "${SHOP_URL:-http://127.0.0.1:9200}/"+name, child.URL)
	}
	files, folder := meshtest.Files{}, os.DirFS("../../../examples/workflow")
	for _, pattern := range []string{"*.toml", "*/*.toml", "okf/*"} {
		names, _ := fs.Glob(folder, pattern)
		for _, name := range names {
			text, err := fs.ReadFile(folder, name)
			if err != nil {
				t.Fatal(err)
			}
			files[name] = strings.NewReplacer(replacements...).Replace(string(text))
		}
	}
	options.Code = &extension.Code{
		Workflows: flows{"returns": returns.Handle},
		Generators: map[string]workflow.Generator{"memo": func(ctx context.Context, p workflow.Prompt) (string, error) {
			count, _ := s.memos.LoadOrStore(workflow.Task(ctx).ID, new(atomic.Int32))
			count.(*atomic.Int32).Add(1)
			return returns.Memo(ctx, p)
		}},
		Middleware: []workflow.Middleware{returns.Logging(slog.New(slog.DiscardHandler))},
	}
	s.Mesh = meshtest.Start(t, files, options)
	return s
}

// Each task's router is killed once, at the nth of the points that the task passes there.
func TestExampleSurvivesTheRouterAtEveryPoint(t *testing.T) {
	t.Parallel()
	// Each visit has four points, and the step and the generation one each.
	const visits = 5
	// A task is named for its point. One count over all points would shift with each redelivery that load causes.
	name := func(at runner.Point, pass int) string { return fmt.Sprintf("%s-%d", at, pass) }
	points := []string{name(runner.AfterStep, 1), name(runner.AfterStep, 2)}
	for _, at := range []runner.Point{runner.BeforeWork, runner.BeforeAppend, runner.AfterAppend, runner.BeforeAck} {
		for visit := range visits {
			points = append(points, name(at, visit+1))
		}
	}
	var mu sync.Mutex
	passed, killed := map[string]int{}, 0
	s := startShop(t, `{"facts":[]}`, meshtest.Options{AckWait: 2 * time.Second,
		Hook: func(stage turn.Stage, at runner.Point, env *meshv1.Envelope) bool {
			if stage != turn.Route {
				return true
			}
			mu.Lock()
			defer mu.Unlock()
			key := env.GetTaskId() + " " + string(at)
			passed[key]++
			kill := env.GetTaskId() == name(at, passed[key])
			if kill {
				killed++
			}
			return !kill
		}})
	submits := make([]*sluicev1.Submit, len(points))
	for i := range submits {
		submits[i] = meshtest.Text(fmt.Sprintf("Take A-%d back", 2000+i))
		submits[i].TaskId = points[i]
	}
	tasks := make([]*sluicev1.Task, len(points))
	for _, next := range []string{"It leaks.", "yes", ""} {
		for _, submit := range submits {
			s.Publish(submit)
		}
		for i, submit := range submits {
			tasks[i] = s.Await(submit)
			submits[i] = meshtest.ReplyTo(tasks[i], next)
		}
	}
	s.Drain()
	for i, task := range tasks {
		number := fmt.Sprint("A-", 2000+i)
		meshtest.Completed(t, task, "Refunded "+number+". Call [REDACTED] for pickup. In stock.")
		for name, child := range s.children {
			if calls := heard(child, number); len(calls) != 1 {
				t.Errorf("%s: %s had the calls %q", task.GetTaskId(), name, calls)
			}
		}
		if memos, _ := s.memos.Load(task.GetTaskId()); memos.(*atomic.Int32).Load() != 1 {
			t.Errorf("%s: the memo was written %d times", task.GetTaskId(), memos.(*atomic.Int32).Load())
		}
		// The step reads the clock, so a second run of it would record another value.
		ages, streamed := map[string]bool{}, false
		for _, entry := range s.Trace(task.GetTaskId()) {
			streamed = streamed || entry.Envelope.GetStreaming()
			for _, op := range entry.Envelope.GetProgress().GetWorkflow().GetOperations() {
				if op.GetKind() == meshv1.Operation_KIND_STEP {
					ages[string(op.GetValue())] = true
				}
			}
		}
		stages := s.Stages(task.GetTaskId())
		if len(slices.DeleteFunc(stages, func(s turn.Stage) bool { return s != turn.Route })) != visits {
			t.Fatalf("%s did not visit the router %d times, so the points are others", task.GetTaskId(), visits)
		}
		if len(ages) != 1 || !streamed {
			t.Errorf("%s: the step gave %v, and streamed is %v", task.GetTaskId(), ages, streamed)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	if killed != len(points) {
		t.Errorf("the router was killed at %d of %d points; it passed %v", killed, len(points), passed)
	}
}

func TestExampleFoldsAndGreets(t *testing.T) {
	t.Parallel()
	s := startShop(t, `{"facts":[{"topic":"pickup","text":"Mornings suit best."}]}`, meshtest.Options{})
	const which = "Which order would you like to return? Its number looks like A-1001."
	meshtest.Completed(t, say(s.Mesh, "first", "Mornings suit me best.",
		`{"schema":"shop.return.v1","reason":"It leaks."}`), which)
	natstest.Eventually(t, "the greeting", func() bool {
		return meshtest.Show(s.Ask("Hello")) == "COMPLETED|Welcome back! We have noted: Mornings suit best. "+which
	})
	task := say(s.Mesh, "first", "A-1002")
	if calls := s.children["payments"].Calls(); len(calls) != 0 || pauseID(t, task) == "" {
		t.Fatalf("want an approval before any of %d calls, got %s", len(calls), meshtest.Show(task))
	}
	meshtest.Completed(t, reply(s.Mesh, task, "yes"),
		"Welcome back! We have noted: Mornings suit best. Refunded A-1002. Call [REDACTED] for pickup. In stock.")
	if len(heard(s.children["payments"], "kettle for 39, returned: It leaks.")) != 1 {
		t.Errorf("the refund was %q", heard(s.children["payments"], ""))
	}
	meshtest.Completed(t, say(s.Mesh, "first", "A-1002"), "A-1002 has already been refunded.")
}

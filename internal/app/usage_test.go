package app_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/hitl/desk"
)

// A shop is a mesh in which each use of a model has a model of its own, and each call reads 1,000 tokens.
// Its controller calls the tool that the request names, and then answers. A tool reports 100 tokens, the
// tool "pay" needs approval, and the tool "ask" has a question. The judge objects to the word "rude".
type shop struct {
	*meshtest.Mesh
	t      *testing.T
	models *modeltest.Server
}

func shopModel(r modeltest.Request) modeltest.Reply {
	say := func(chunks ...string) modeltest.Reply { return modeltest.Reply{Chunks: chunks, PromptTokens: 1000} }
	_, current, _ := strings.Cut(r.User, "# The current request")
	switch r.Body.Get("model").Str {
	case "controller":
		for _, tool := range []string{"desk", "pay", "ask"} {
			if strings.Contains(current, "use "+tool) && !strings.Contains(current, "was called") {
				return say(`{"action":"call","calls":[{"tool":"` + tool + `"}]}`)
			}
		}
		if strings.Contains(current, "have it reviewed") {
			return say(`{"action":"request_review","text":"a draft"}`)
		}
		return say(`{"action":"final","text":"ok"}`)
	case "writer":
		return say("Here it is.")
	case "endless", "offensive":
		reply := say(strings.Repeat("It goes on. ", 50), "The end.")
		if r.Body.Get("model").Str == "offensive" {
			reply.Chunks[0] += "It is forbidden. " + reply.Chunks[0]
		}
		reply.Hold = make(chan struct{})
		return reply
	case "scribe":
		return say(`{"facts":[]}`)
	case "scorer":
		return say(`{"reason":"fine","score":1}`)
	}
	return say(fmt.Sprintf(`{"violation":%t,"confidence":1}`, strings.Contains(r.User, "rude")))
}

func shopTool(c *agenttest.Call) {
	if strings.Contains(c.Text(), "use ask") {
		c.Ask("Which one?")
		return
	}
	agenttest.Using("", 100, 0, "done")(c)
}

func openShop(t *testing.T, backend, settings string, options meshtest.Options) shop {
	models, tool := modeltest.Func(t, shopModel), agenttest.Start(t, shopTool)
	settings = meshtest.Orchestrator(fmt.Sprintf("state_backend = %q", backend)) + settings + fmt.Sprintf(`
[agents.pay]
target = %[1]q
safety = "side_effecting"
[agents.ask]
target = %[1]q
safety = "read_only"
[agentic.main]
model = "controller"
prompt = "any"
human_review.mode = "controller"
tools = { desk.description = "Finds.", pay.description = "Pays.", ask.description = "Asks." }
[models]
`, tool.URL)
	for _, id := range []string{"controller", "in", "out", "writer", "endless", "offensive", "scribe", "scorer"} {
		settings += fmt.Sprintf("%s = { base_url = %q, model = %[1]q, provider_flavor = \"openai\" }\n", id, models.URL)
	}
	files := meshtest.Desk(tool.URL, settings)
	delete(files, "okf/routing_rule__all.md")
	files["prompts/any.md"] = "Help."
	files["policies/judged.toml"] = "[[prompt]]\nid = \"tone\"\ninstruction = \"No insults.\"\n"
	if backend == "postgres" {
		options.PostgresDSN = pgtest.DSN(t)
	}
	return shop{meshtest.Start(t, files, options), t, models}
}

func onBothStores(t *testing.T, test func(t *testing.T, backend string)) {
	t.Parallel()
	for _, backend := range []string{"jetstream", "postgres"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			test(t, backend)
		})
	}
}

func (s shop) rows(q store.UsageQuery) []store.UsageRow {
	s.t.Helper()
	rows, err := s.Store().Usage(s.Context(), q)
	if err != nil {
		s.t.Fatal(err)
	}
	return rows
}

// wantInput checks the input tokens of each group, once the mesh has nothing left to do.
func (s shop) wantInput(q store.UsageQuery, want string) {
	s.t.Helper()
	s.Drain()
	var got []string
	for _, row := range s.rows(q) {
		got = append(got, fmt.Sprintf("%s%s=%d", row.User, row.Model, row.Input))
	}
	if strings.Join(got, " ") != want {
		s.t.Errorf("the stored input tokens are %q, want %q", got, want)
	}
}

// wantUsage checks the input tokens of a task's snapshot, and those that are stored for each model.
func (s shop) wantUsage(task *sluicev1.Task, total int64, byModel string) {
	s.t.Helper()
	if got := task.GetUsage().GetInputTokens(); got != total {
		s.t.Errorf("the task has %d input tokens, want %d", got, total)
	}
	s.wantInput(store.UsageQuery{TaskID: task.GetTaskId(), ByModel: true}, byModel)
}

func (s shop) as(user, text string) *sluicev1.Task {
	s.t.Helper()
	submit := meshtest.Text(text)
	submit.User = user
	return s.Send(submit)
}

func (s shop) client(options ...client.Option) *client.Client {
	c, err := client.New(s.Conn, s.ID, options...)
	if err != nil {
		s.t.Fatal(err)
	}
	return c
}

const judgedInput = "[guardrails.input]\nid = \"judged\"\njudge_llm.id = \"in\"\n"

func writer(model string) string {
	return fmt.Sprintf(`[final_response]
producer = "generate:g"
[generators.g]
model = %q
prompt = "any"
`, model)
}

const everyUse = judgedInput + `
[guardrails.output]
id = "judged"
judge_llm.id = "out"
[user_memory]
mode = "auto"
model = "scribe"
[[evaluators]]
id = "fine"
model = "scorer"
prompt = "any"
`

func TestEveryCallIsStoredOnceWhereverWorkersCrash(t *testing.T) {
	onBothStores(t, func(t *testing.T, backend string) {
		// Each entry's first worker dies with its work done, and its second one with that handed on.
		var crashing atomic.Bool
		var crashed sync.Map
		hook := func(stage turn.Stage, at runner.Point, env *meshv1.Envelope) bool {
			if !crashing.Load() || at != runner.BeforeAppend && at != runner.AfterAppend {
				return true
			}
			_, again := crashed.LoadOrStore(fmt.Sprint(stage, at, env.GetTurn(), env.GetEntry()), true)
			return again
		}
		options := meshtest.Options{Hook: hook, AckWait: 200 * time.Millisecond}
		s := openShop(t, backend, everyUse+writer("writer"), options)
		for _, crash := range []bool{false, true} {
			crashing.Store(crash)
			task := s.Ask("use desk")
			meshtest.Completed(t, task, "Here it is.")
			s.wantUsage(task, 5100,
				"agent:desk=100 controller=2000 in=1000 out=1000 scorer=1000 scribe=1000 writer=1000")
		}
		if calls := len(s.models.Requests()); calls < 7+13 {
			t.Errorf("the models were called %d times, so the crashes have not had them asked again", calls)
		}
	})
}

func TestATasksTotalsGrowOverItsTurns(t *testing.T) {
	t.Parallel()
	s := openShop(t, "jetstream", "", meshtest.Options{})
	task := s.Ask("use pay")
	s.wantUsage(task, 1000, "controller=1000")
	task = s.Send(meshtest.ReplyTo(task, "yes"))
	s.wantUsage(task, 2100, "agent:pay=100 controller=2000")
	if got := task.GetUsage().GetOutputTokens(); got != 2 {
		t.Errorf("the task has %d output tokens, want 2", got)
	}
}

func TestAGuardIsChargedWhateverBecomesOfTheMessage(t *testing.T) {
	t.Parallel()
	for _, run := range []string{"first", "parallel"} {
		t.Run(run, func(t *testing.T) {
			t.Parallel()
			s := openShop(t, "jetstream", judgedInput+fmt.Sprintf("run = %q\n", run), meshtest.Options{})
			task := s.Ask("hello")
			s.wantUsage(task, 2000, "controller=1000 in=1000")

			// The task has ended, so open ignores this.
			s.Publish(meshtest.ReplyTo(task, "and more"))
			s.wantUsage(task, 2000, "controller=1000 in=2000")

			blocked := s.as("lee", "rude")
			meshtest.Failed(t, blocked, sluicev1.CodeGuardrailBlocked)
			s.Drain()
			// Beside a parallel guard, the controller may have been asked too.
			rows := s.rows(store.UsageQuery{User: "lee", ByModel: true})
			if last := rows[len(rows)-1]; last.Model != "in" || last.Input != 1000 ||
				blocked.GetUsage().GetInputTokens() < 1000 {
				t.Errorf("the blocked task has used %v, and stored %v", blocked.GetUsage(), rows)
			}
		})
	}
}

func TestAJudgeIsChargedForWhatStaffWrite(t *testing.T) {
	t.Parallel()
	s := openShop(t, "jetstream", "[guardrails.output]\nid = \"judged\"\njudge_llm.id = \"out\"\n", meshtest.Options{})
	task := s.Ask("have it reviewed")
	record, err := s.Store().Task(s.Context(), meshtest.Tenant, task.GetTaskId())
	if err != nil {
		t.Fatal(err)
	}
	staff := desk.New(s.Bus, s.Projects, func(context.Context) (store.Store, error) { return s.Store(), nil })
	_, err = staff.Decide(s.Context(), meshtest.Tenant, &meshv1.Decision{
		PauseId: record.GetCheckpoint().GetPauses()[0].GetId(), DecisionId: "d", Action: "edit", Text: "rude",
		Actor: "park",
	}, []string{"reviewer"})
	if err == nil {
		t.Error("the judge has passed the edit")
	}
	s.wantUsage(task, 1000, "controller=1000 out=1000")
}

func TestAStreamIsChargedHoweverItEnds(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, model string) shop {
		t.Parallel()
		return openShop(t, "jetstream", meshtest.Masked+"mode = \"stream\"\n"+writer(model),
			meshtest.Options{AckWait: time.Second})
	}
	wantEstimate := func(s shop) {
		s.Drain()
		rows := s.rows(store.UsageQuery{User: meshtest.User})
		if len(rows) != 1 || rows[0].Input <= 1000 || rows[0].Output <= 60 ||
			rows[0].Estimated != rows[0].Input+rows[0].Output-1001 {
			s.t.Errorf("stored %+v, want the controller's call and an estimate of the stream", rows)
		}
	}
	t.Run("whole", func(t *testing.T) {
		s := start(t, "writer")
		task := s.Ask("hello")
		meshtest.Completed(t, task, "Here it is.")
		s.wantUsage(task, 2000, "controller=1000 writer=1000")
	})
	t.Run("of an answer that is already whole", func(t *testing.T) {
		t.Parallel()
		s := openShop(t, "jetstream", meshtest.Masked+"mode = \"stream\"\n", meshtest.Options{})
		s.wantUsage(s.Ask("use desk"), 2100, "agent:desk=100 controller=2000")
	})
	t.Run("blocked", func(t *testing.T) {
		s := start(t, "offensive")
		meshtest.Failed(t, s.Ask("hello"), sluicev1.CodeGuardrailBlocked)
		wantEstimate(s)
	})
	t.Run("canceled", func(t *testing.T) {
		s, submit := start(t, "endless"), meshtest.Text("hello")
		s.Publish(submit)
		s.AwaitEvents(submit.GetTaskId(), 1)
		s.Cancel(submit)
		wantEstimate(s)
	})
}

func TestAModelChildIsChargedToTheModelThatAnswered(t *testing.T) {
	t.Parallel()
	down := modeltest.Status(http.StatusServiceUnavailable)
	down.Header = http.Header{"Retry-After-Ms": {"1"}}
	s := shop{t: t, Mesh: meshtest.Start(t, meshtest.Desk("model:first", meshtest.Masked+fmt.Sprintf(`mode = "stream"
[models]
first = { base_url = %q, model = "writer", fallback = ["second"] }
second = { base_url = %q, model = "writer", provider_flavor = "openai", price = { input = 250, output = 0 } }
`, modeltest.Start(t, down).URL, modeltest.Func(t, shopModel).URL)))}
	task := s.Ask("hello")
	meshtest.Completed(t, task, "Here it is.")
	s.wantUsage(task, 1000, "second=1000")
	if cost := s.rows(store.UsageQuery{})[0].Cost; cost != 0.25 {
		t.Errorf("the cost is %v, want 0.25", cost)
	}
}

func TestEachStepOfAToolLoopIsChargedOnce(t *testing.T) {
	t.Parallel()
	// So much text comes before each call that its step is handed to guard-out as a draft.
	step := modeltest.Reply{Chunks: []string{strings.Repeat("Let me see. ", 100)}, PromptTokens: 1000}
	call := step
	call.Calls = []modeltest.Call{{ID: "c", Name: "desk", Arguments: `{}`}}
	files := meshtest.Desk(agenttest.Start(t, shopTool).URL, meshtest.Masked+fmt.Sprintf(`mode = "stream"
[models]
m = { base_url = %q, model = "m", provider_flavor = "openai" }
[agentic.main]
model = "m"
prompt = "any"
style = "tools"
tools.desk.description = "Finds."
`, modeltest.Start(t, call, call, step).URL)).With("prompts/any.md", "Help.")
	delete(files, "okf/routing_rule__all.md")
	s := shop{t: t, Mesh: meshtest.Start(t, files)}
	s.wantUsage(s.Ask("hello"), 3200, "agent:desk=200 m=3000")
}

func TestABudgetStopsOnlyThoseWhoHaveUsedItUp(t *testing.T) {
	onBothStores(t, func(t *testing.T, backend string) {
		began := time.Now()
		s := openShop(t, backend, "[budgets]\ntokens_per_user_per_day = 3003\ntokens_per_tenant_per_day = 6000\n",
			meshtest.Options{})
		s.Serve("memory")
		approval, question := s.Ask("use pay"), s.Ask("use ask")
		last, over := s.Ask("hello"), s.Ask("hello")
		unanswered := s.Send(meshtest.ReplyTo(question, "the red one"))
		approved := s.Send(meshtest.ReplyTo(approval, "yes"))
		other, another, third := s.as("lee", "hello"), s.as("lee", "hello"), s.as("park", "hello")
		elsewhere, err := s.client(client.WithTenant("other")).Send(s.Context(), meshtest.Text("hello"))
		if err != nil {
			t.Fatal(err)
		}
		if usage.Day(began) != usage.Day(time.Now()) {
			t.Skip("a new day has begun")
		}

		meshtest.Expect(t, last, "COMPLETED|ok")
		meshtest.Expect(t, over, "FAILED|BUDGET_EXCEEDED")
		meshtest.Expect(t, unanswered, "INPUT_REQUIRED|BUDGET_EXCEEDED|Which one?")
		meshtest.Expect(t, approved, "COMPLETED|ok")
		meshtest.Expect(t, other, "COMPLETED|ok")
		meshtest.Expect(t, another, "COMPLETED|ok")
		meshtest.Expect(t, third, "FAILED|BUDGET_EXCEEDED")
		meshtest.Expect(t, elsewhere, "COMPLETED|ok")
		s.wantUsage(approved, 2100, "agent:pay=100 controller=2000")
		s.wantUsage(over, 0, "")
		for task, key := range map[*sluicev1.Task]string{over: "user_per_day is 3003", third: "tenant_per_day"} {
			if detail := s.Detail(task.GetTaskId()); !strings.Contains(detail, key) {
				t.Errorf("the trace says %q, want it to name %s", detail, key)
			}
		}
		if len(s.History(over.GetContextId())) > 0 {
			t.Error("a request that was refused has joined its conversation")
		}
	})
}

func TestAMessageCannotOvertakeTheCloseThatUsesUpItsBudget(t *testing.T) {
	onBothStores(t, func(t *testing.T, backend string) {
		began := time.Now()
		reached, proceed := make(chan struct{}), make(chan struct{})
		var held atomic.Bool
		hook := func(stage turn.Stage, at runner.Point, _ *meshv1.Envelope) bool {
			if stage == turn.Close && at == runner.BeforeWork && !held.Swap(true) {
				close(reached)
				<-proceed
			}
			return true
		}
		s := openShop(t, backend, "[budgets]\ntokens_per_user_per_day = 10\n", meshtest.Options{Hook: hook})
		s.Publish(meshtest.Text("hello"))
		<-reached
		next := s.Ask("hello")
		close(proceed)
		if usage.Day(began) != usage.Day(time.Now()) {
			t.Skip("a new day has begun")
		}
		meshtest.Expect(t, next, "FAILED|BUDGET_EXCEEDED")
		s.wantInput(store.UsageQuery{ByUser: true}, "kim=1000")
	})
}

func TestAnErasedUsersTokensStayWithTheTenant(t *testing.T) {
	onBothStores(t, func(t *testing.T, backend string) {
		// The evaluator's charge comes only after the erasure.
		reached, erased := make(chan struct{}), make(chan struct{})
		var held atomic.Bool
		hook := func(stage turn.Stage, at runner.Point, _ *meshv1.Envelope) bool {
			if stage == turn.Evaluate && at == runner.BeforeAppend && !held.Swap(true) {
				close(reached)
				<-erased
			}
			return true
		}
		s := openShop(t, backend, everyUse, meshtest.Options{Hook: hook})
		task := s.Ask("hello")
		<-reached
		s.as("lee", "hello")
		var answer sluicev1.MemoryForgetResponse
		for again := false; !answer.GetDone(); again = true {
			s.Request("memory-forget", &sluicev1.MemoryForgetRequest{User: meshtest.User, WaitOnly: again}, &answer)
		}
		close(erased)
		s.wantInput(store.UsageQuery{ByUser: true}, "=5000 lee=5000")
		s.wantInput(store.UsageQuery{TaskID: task.GetTaskId()}, "")
		s.Ask("hello")
		s.wantInput(store.UsageQuery{ByUser: true}, "=5000 kim=5000 lee=5000")
	})
}

func TestUsageExpires(t *testing.T) {
	onBothStores(t, func(t *testing.T, backend string) {
		s := openShop(t, backend, "[retention]\nusage = \"200ms\"\n", meshtest.Options{})
		if s.Ask("hello").GetUsage() == nil {
			t.Fatal("the task has used nothing")
		}
		natstest.Eventually(t, "the usage to expire", func() bool { return len(s.rows(store.UsageQuery{})) == 0 })
	})
}

package finalizer_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	verified = "[verification.all]\nevaluator = { model = \"m\", prompt = \"p\" }\n"
	byModel  = "[[evaluators]]\nid = \"by-model\"\nmodel = \"m\"\nprompt = \"p\"\n"
	byAgent  = "[[evaluators]]\nid = \"by-agent\"\nagent = \"helper\"\n"

	low, enough = `{"score":0.69,"reason":"too vague"}`, `{"score":0.7,"reason":"fine"}`
)

func counting(c *agenttest.Call) { c.Reply(agenttest.Text(fmt.Sprint("try ", c.N+1))) }

// scores returns the scores at the end of a task's trace, once all stages are idle.
func (r running) scores(task *sluicev1.Task) string {
	r.Drain()
	trace := r.Trace(task.TaskId)
	var all []string
	for _, s := range trace[len(trace)-1].Envelope.GetScores() {
		all = append(all, fmt.Sprintf("%s(%s)=%g%s", s.Evaluator, s.Alias, s.Value, s.ErrorCode))
	}
	return strings.Join(all, " ")
}

func TestVerification(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		marks        []string
		keys         string
		want, scores string
	}{
		"passes":   {[]string{enough}, "", "COMPLETED|try 1", "all()=0.7"},
		"revised":  {[]string{low, enough}, "", "COMPLETED|try 2", "all()=0.69 all()=0.7"},
		"runs out": {[]string{low}, "", "FAILED|RESPONSE_GUARDRAIL_FAILED", "all()=0.69 all()=0.69"},
		"delivers": {
			[]string{low}, "max_revisions = 2\non_exhausted = \"deliver\"", "COMPLETED|try 3",
			"all()=0.69 all()=0.69 all()=0.69",
		},
		"responds": {
			[]string{low}, "max_revisions = 0\non_exhausted = \"respond\"\ntext = \"Sorry.\"", "COMPLETED|Sorry.",
			"all()=0.69",
		},
		"second form": {[]string{"I'd say 9", enough}, "", "COMPLETED|try 1", "all()=0.7"},
		"no score":    {[]string{`{"score":7}`}, "", "FAILED|INTERNAL_ERROR", "all()=0INTERNAL_ERROR"},
		"advisory": {
			[]string{`{"score":"1"}`}, `on_exhausted = "deliver"`, "COMPLETED|try 1", "all()=0INTERNAL_ERROR",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := desk{primary: counting, model: replies(c.marks...), toml: verified + c.keys}.start(t)
			task := r.Ask("where?")
			meshtest.Expect(t, task, c.want)
			if got := r.scores(task); got != c.scores || len(r.Events(task.TaskId)) != 1 {
				t.Errorf("scored %s in %d events, want %s in one", got, len(r.Events(task.TaskId)), c.scores)
			}
		})
	}
}

func TestFixedSentencesAreNotVerified(t *testing.T) {
	t.Parallel()
	model := modeltest.Func(t, func(modeltest.Request) modeltest.Reply { return modeltest.Say(low) })
	child := agenttest.Start(t, func(c *agenttest.Call) { c.Reply(agenttest.Data(`{"status":"` + c.Text() + `"}`)) })
	m := meshtest.Start(t, meshtest.Files{
		"orchestrator.toml": fmt.Sprintf(`
models.m = { base_url = %q, model = "m" }
agentic.desk = { model = "m", prompt = "p" }
agents.find = { target = %[2]q, safety = "read_only" }
agents.pay = { target = %[2]q, safety = "side_effecting", approval.rejected = "Not paid." }
verification.all = { evaluator = { model = "m", prompt = "p" }, max_revisions = 0 }
verification.pay = { evaluator = { model = "m", prompt = "p" }, max_revisions = 0 }
`, model.URL, child.URL),
		"prompts/p.md": "Be brief.",
		"okf/routing_rule__all.md": `---
type: routing_rule
then:
  agentic: desk
  call: find
  response_data_schema: order.v1
  result_gate:
    - { when: [{ path: status, op: eq, value: lost }], action: respond, text: It is lost. }
    - { when: [{ path: status, op: eq, value: found }], action: complete }
  on_exhausted: { action: respond, text: Nothing is known. }
---`,
		"okf/routing_rule__pay.md": "---\ntype: routing_rule\npriority: 1\n" +
			"when: { facts: [{ path: request.text, op: eq, value: pay }] }\nthen: { call: pay }\n---\n",
	})
	meshtest.Expect(t, m.Ask("lost"), "COMPLETED|It is lost.")
	meshtest.Expect(t, m.Ask("other"), "COMPLETED|Nothing is known.")
	meshtest.Expect(t, m.Send(meshtest.ReplyTo(m.Ask("pay"), "no")), "COMPLETED|Not paid.")
	if asked := len(model.Requests()); asked > 0 {
		t.Errorf("the model was asked %d times", asked)
	}
	meshtest.Expect(t, m.Ask("found"), "FAILED|RESPONSE_GUARDRAIL_FAILED")
	meshtest.Expect(t, m.Send(meshtest.ReplyTo(m.Ask("pay"), "yes")), "FAILED|RESPONSE_GUARDRAIL_FAILED")
}

func TestARevisedGeneratorSeesOnlyTheLatestFacts(t *testing.T) {
	t.Parallel()
	r := desk{
		primary: agenttest.InOrder(agenttest.Answer(agenttest.Data(`{"status":"stale"}`)), lookUp),
		model:   replies("first", low, "second", enough), toml: generator + verified,
	}.start(t)
	meshtest.Expect(t, r.Ask("where?"), "COMPLETED|second|"+record+"|label.pdf")
	if facts := r.model.Requests()[2].User; strings.Contains(facts, "stale") || !strings.Contains(facts, "shipped") {
		t.Errorf("the second prompt is %s", facts)
	}
}

func TestAControllerRevisesFromTheReason(t *testing.T) {
	t.Parallel()
	model := modeltest.Start(t,
		replies(`{"action":"final","text":"Soon."}`, low, `{"action":"final","text":"On Monday."}`, enough)...)
	m := meshtest.Start(t, meshtest.Files{
		"orchestrator.toml": fmt.Sprintf("[models.m]\nbase_url = %q\nmodel = \"m\"\n[agentic.all]\nmodel = \"m\"\n"+
			"prompt = \"p\"\n%s", model.URL, verified),
		"prompts/p.md": "Be brief.",
	})
	meshtest.Expect(t, m.Ask("when?"), "COMPLETED|On Monday.")
	prompt := model.Requests()[2].Prompt()
	if !strings.Contains(prompt, "too vague") || !strings.Contains(prompt, "Soon.") {
		t.Errorf("the revision's prompt is %s", prompt)
	}
}

func TestEvaluatorsScoreInOrderAfterDelivery(t *testing.T) {
	t.Parallel()
	delivered := make(chan struct{})
	r := desk{
		primary: agenttest.Say("ask kim@example.com"),
		helper:  agenttest.Answer(agenttest.Data(`{"score":0.25}`)),
		model:   []modeltest.Reply{{Chunks: []string{enough}, Hold: delivered}},
		toml:    "evaluators = [{ id = \"of-child\", agent = \"helper\" }]\n" + byModel + byAgent + streaming,
	}.start(t)
	task := r.Ask("whom?")
	meshtest.Expect(t, task, "COMPLETED|ask [REDACTED]")
	if len(r.helper.Calls()) > 0 {
		t.Error("the second evaluator did not wait for the first")
	}
	close(delivered)
	if got := r.scores(task); got != "by-model()=0.7 by-agent()=0.25 of-child(primary)=0.25" {
		t.Errorf("scored %s", got)
	}
	for n, want := range map[int]string{1: `["whom?","ask [REDACTED]",1]`, 2: `["whom?","ask kim@example.com"]`} {
		if got := gjson.Get(r.helper.Await(n).Data()[0], "[request.text,answer.text,evidence.#]").Raw; got != want {
			t.Errorf("evaluation %d was of %s, want %s", n, got, want)
		}
	}
	page := httptest.NewRecorder()
	metrics.Handler().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if !strings.Contains(page.Body.String(),
		`sluice_evaluator_score_sum{evaluator="of-child",subject="agent:primary"}`) {
		t.Error("the score is not in the metrics")
	}
}

func TestAnEvaluatorThatFailsChangesNothing(t *testing.T) {
	t.Parallel()
	for code, reply := range map[string]modeltest.Reply{
		"AUTH_REQUIRED": modeltest.Status(401), "INTERNAL_ERROR": modeltest.Say("great"),
		"UPSTREAM_TIMEOUT": modeltest.Hang(),
	} {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			limit := ""
			if reply.Hold != nil {
				limit = "evaluator_timeout_seconds = 1\n"
			}
			r := desk{
				helper: agenttest.Say(enough), model: []modeltest.Reply{reply}, toml: byModel + limit + byAgent,
			}.start(t)
			submit := meshtest.Text("where?")
			task := r.Send(submit)
			if got := r.scores(task); got != "by-model()=0"+code+" by-agent()=0.7" {
				t.Errorf("scored %s", got)
			}
			meshtest.Expect(t, task, primary)
			if !proto.Equal(task, r.Await(submit)) {
				t.Error("the task has changed")
			}
		})
	}
}

func TestPausesAndFailuresAreNotScored(t *testing.T) {
	t.Parallel()
	r := desk{
		primary: agenttest.InOrder(func(c *agenttest.Call) { c.Ask("which?") },
			func(c *agenttest.Call) { c.Fail("no") }),
		helper: agenttest.Say(enough), toml: byAgent,
	}.start(t)
	meshtest.Expect(t, r.Ask("where?"), "INPUT_REQUIRED|which?")
	meshtest.Expect(t, r.Ask("where?"), "FAILED|CHILD_FAILED")
	r.Drain()
	if len(r.helper.Calls()) > 0 {
		t.Error("the evaluator was called")
	}
}

func TestACrashRepeatsNoScore(t *testing.T) {
	t.Parallel()
	hook, crashed := meshtest.CrashOnce(turn.Evaluate, runner.BeforeAck, nil)
	r := desk{
		helper: agenttest.Say(enough), toml: byAgent, options: meshtest.Options{Hook: hook, AckWait: 2 * time.Second},
	}.start(t)
	task := r.Ask("where?")
	if got := r.scores(task); got != "by-agent()=0.7" || !crashed.Load() || len(r.helper.Calls()) != 1 {
		t.Errorf("scored %s in %d calls; crashed: %v", got, len(r.helper.Calls()), crashed.Load())
	}
	// The score reaches the task by the one write that notes it.
	stages, kept := fmt.Sprint(r.Stages(task.TaskId)), r.Explain(task.TaskId).Get("scores.#.value").Raw
	if !strings.HasSuffix(stages, "close evaluate reflect]") || kept != "[0.7]" {
		t.Errorf("%s have kept %s", stages, kept)
	}
}

func TestADraftThatCannotBeRevisedGetsNoSecondScore(t *testing.T) {
	t.Parallel()
	primary := agenttest.Start(t, agenttest.Say("booked"))
	grader := modeltest.Start(t, modeltest.Say(`{"score":0.1}`), modeltest.Say(`{"score":1}`))
	m := meshtest.Start(t, meshtest.Files{
		"orchestrator.toml": fmt.Sprintf("[models.m]\nbase_url = %q\nmodel = 'm'\n[agents]\nprimary = %q\n%s",
			grader.URL, primary.URL, verified),
		"okf/routing_rule__all.md": "---\ntype: routing_rule\nthen: {call: primary}\n---\n",
		"prompts/p.md":             "Grade it.",
	})
	meshtest.Failed(t, m.Ask("book it"), sluicev1.CodeResponseGuardrailFailed)
	if len(primary.Calls()) != 1 || len(grader.Requests()) != 1 {
		t.Errorf("%d calls and %d scores", len(primary.Calls()), len(grader.Requests()))
	}
}

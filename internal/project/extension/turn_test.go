package extension_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/extension"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/workflow"
)

// witness has turn hooks that write down what they see. Its BeforeTurn does what a request's words say.
type witness struct {
	mu    sync.Mutex
	seen  []string
	turns []string
}

func (w *witness) note(ctx context.Context, format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen, w.turns = append(w.seen, fmt.Sprintf(format, args...)), append(w.turns, workflow.TurnID(ctx))
}

func (w *witness) hooks() workflow.Middleware {
	return workflow.Middleware{
		BeforeTurn: func(ctx context.Context, start workflow.TurnStart) error {
			w.note(ctx, "before %q %v", start.Request.Text, start.Resumed)
			switch {
			case strings.Contains(start.Request.Text, "panic"):
				panic("at the hook")
			case strings.Contains(start.Request.Text, "closed"),
				workflow.Task(ctx).ContextID == "gone" && start.Resumed:
				return &sluicev1.Failure{ErrorCode: sluicev1.CodeInvalidRequest, Message: "unverified words"}
			}
			return nil
		},
		AfterTurn: func(ctx context.Context, end workflow.TurnEnd) error {
			w.note(ctx, "after %q %q %s%s", end.Request.Text, end.Answer.Text, meshv1.Word(end.State),
				end.Failure.GetErrorCode())
			return nil
		},
	}
}

// expect checks what the hooks have seen since it was last called, and that it was all of one turn.
func (w *witness) expect(m *meshtest.Mesh, want ...string) (turnID string) {
	m.T.Helper()
	m.Drain()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.seen, want) || len(slices.Compact(slices.Clone(w.turns))) != 1 || w.turns[0] == "" {
		m.T.Fatalf("the hooks saw %q in the turns %q, want %q", w.seen, w.turns, want)
	}
	turnID, w.seen, w.turns = w.turns[0], nil, nil
	return turnID
}

func TestHooksAroundATurn(t *testing.T) {
	var w witness
	child := agenttest.Start(t, parrot)
	workflows := flows{"echo": relay("desk"), "pay": relay("pay"), "ask": func(ctx context.Context, _ message) (
		message, error,
	) {
		first := workflow.TurnID(ctx)
		_, _ = workflow.Call(ctx, "call", "desk", workflow.Text(first))
		_, err := workflow.Ask(ctx, workflow.Text("Sure?"))
		return workflow.Text(first + " " + workflow.TurnID(ctx)), err
	}}
	failing := workflow.Middleware{AfterTurn: func(context.Context, workflow.TurnEnd) error { panic("in the way") }}
	settings := meshtest.Masked + agent("pay", child.URL, sideEffect+"\napproval = { approver = 'staff' }")
	m := start(t, project(child.URL, settings, workflows),
		&extension.Code{Workflows: workflows, Middleware: []workflow.Middleware{w.hooks(), failing}})

	meshtest.Completed(t, m.Ask("@echo. kim@example.com"), "<@echo. [REDACTED]>")
	w.expect(m, `before "@echo. [REDACTED]" false`, `after "@echo. [REDACTED]" "<@echo. [REDACTED]>" completed`)

	meshtest.Failed(t, m.Ask("@echo. forbidden"), sluicev1.CodeGuardrailBlocked)
	w.expect(m, `after "" "" failedGUARDRAIL_BLOCKED`)

	failed(m, say(m, "c", "@echo. panic"), sluicev1.CodeInternalError, "BeforeTurn")
	w.expect(m, `before "@echo. panic" false`, `after "" "" failedINTERNAL_ERROR`)
	if len(heard(child, "panic"))+len(m.History("c")) > 0 {
		t.Error("a turn that a hook stopped reached the child or the conversation")
	}

	task := m.Ask("@ask.")
	first := w.expect(m, `before "@ask." false`, `after "@ask." "Sure?" input_required`)
	task = reply(m, task, "closed")
	w.expect(m, `before "closed" true`, `after "" "Sure?" input_requiredINVALID_REQUEST`)
	if strings.Contains(task.String(), "unverified") {
		t.Errorf("the hook's words went out: %v", task)
	}
	task = reply(m, task, "yes")
	said := sluicev1.Text(task.GetArtifact().GetParts())
	second := w.expect(m, `before "yes" true`, fmt.Sprintf(`after "yes" %q completed`, said))
	if said != first+" "+second || first == second {
		t.Errorf("the workflow saw the turns %q, and the hooks %s and %s", said, first, second)
	}

	task = say(m, "gone", "@pay.")
	notice := sluicev1.Text(task.GetStatus().GetParts())
	w.expect(m, `before "@pay." false`, fmt.Sprintf(`after "@pay." %q input_required`, notice))
	meshtest.Failed(t, decide(m, task, "approve", ""), sluicev1.CodeInvalidRequest)
	w.expect(m, `before "" true`, `after "" "" failedINVALID_REQUEST`)
	if len(heard(child, "@pay.")) > 0 {
		t.Error("the side effect ran although a hook stopped its turn")
	}
}

func TestAHookWaitsForAParallelGuard(t *testing.T) {
	t.Parallel()
	var w witness
	// The judge answers only once the router has the turn.
	routed := make(chan struct{})
	reached := sync.OnceFunc(func() { close(routed) })
	judge := modeltest.Start(t, modeltest.Reply{
		Chunks: []string{`{"violation":true,"confidence":1,"reason":"rude","values":[]}`}, Hold: routed,
	})
	settings := fmt.Sprintf(`[models]
judge = { base_url = %q, model = "m" }
[guardrails]
input = { id = "judged", run = "parallel", judge_llm = { id = "judge" } }`, judge.URL)
	files := meshtest.Desk(agenttest.Start(t, parrot).URL, settings).
		With("policies/judged.toml", "[[prompt]]\nid = \"rude\"\ninstruction = \"No insults.\"")
	m := meshtest.Start(t, files, meshtest.Options{
		Code: &extension.Code{Middleware: []workflow.Middleware{w.hooks()}},
		Hook: func(stage turn.Stage, _ runner.Point, _ *meshv1.Envelope) bool {
			if stage == turn.Route {
				reached()
			}
			return true
		},
	})
	meshtest.Failed(t, m.Ask("you fool"), sluicev1.CodeGuardrailBlocked)
	w.expect(m, `after "" "" failedGUARDRAIL_BLOCKED`)
}

func TestAWorkflowKeepsAStreamedAnswerOnce(t *testing.T) {
	t.Parallel()
	var w witness
	long := strings.Repeat("배송이 곧 시작됩니다. ", 20)
	writer := agenttest.Start(t, func(c *agenttest.Call) {
		c.Write(agenttest.Text("Write to kim@exa"))
		c.Write(agenttest.Text("mple.com. "))
		if strings.Contains(c.Text(), "long") {
			for range 10 {
				c.Write(agenttest.Text(long))
			}
		}
		c.Write(agenttest.Text(c.Text()))
	}, agenttest.Streaming)
	workflows := flows{
		"write": func(ctx context.Context, request message) (message, error) {
			workflow.AfterAnswer(ctx, func(ctx context.Context, answer message) error {
				_, err := workflow.Accumulate(ctx, "said", 9, fmt.Sprintf("%.19s/%d", answer.Text, len(answer.Text)))
				switch request.Text {
				case "@write. fail":
					return errors.New("no")
				case "@write. call":
					_, err = workflow.Call(ctx, "late", "desk", workflow.Text("late"))
				}
				return err
			})
			return workflow.CallStream(ctx, "answer", "desk", request)
		},
		"read": func(ctx context.Context, _ message) (message, error) {
			said, err := workflow.Get[[]string](ctx, "said")
			return workflow.Text(strings.Join(said, "|")), err
		},
	}
	atClose, closeCrashed := meshtest.CrashOnce(turn.Close, runner.BeforeAppend, nil)
	atReflect, _ := meshtest.CrashOnce(turn.Reflect, runner.BeforeAppend, nil)
	atCall, _ := meshtest.CrashOnce(turn.Call, runner.BeforeWork, nil)
	m := meshtest.Start(t, project(writer.URL, meshtest.Masked+`mode = "stream"`, workflows), meshtest.Options{
		Code: &extension.Code{Workflows: workflows, Middleware: []workflow.Middleware{w.hooks()}}, AckWait: time.Second,
		Hook: func(stage turn.Stage, at runner.Point, env *meshv1.Envelope) bool {
			return atClose(stage, at, env) && atReflect(stage, at, env) && atCall(stage, at, env)
		},
	})
	const answer = "Write to [REDACTED]. @write."
	task := say(m, "c", "@write.")
	meshtest.Completed(t, task, answer)
	end := `after "@write." "` + answer + `" completed`
	w.expect(m, `before "@write." false`, end, end)
	if !closeCrashed.Load() {
		t.Error("close did not crash")
	}
	for _, word := range []string{"fail", "call"} {
		meshtest.Completed(t, say(m, "c", "@write. "+word), answer+" "+word)
	}
	if segments := say(m, "c", "@write. long").GetArtifact().GetSegmentId(); segments < 2 {
		t.Errorf("the long answer came in %d segments", segments)
	}
	meshtest.Completed(t, say(m, "c", "@read."),
		fmt.Sprintf("Write to [REDACTED]/%d|Write to [REDACTED]/%d", len(answer), len(answer+" long")+10*len(long)))
	if len(heard(writer, "late")) > 0 || !strings.Contains(m.Log(), "after its answer at turn_test.go") {
		t.Error("a call after the answer was made, or is not explained")
	}
}

func TestAfterModelGetsTheTokensOfAllTries(t *testing.T) {
	used := make(chan workflow.Usage, 1)
	code := &extension.Code{Middleware: []workflow.Middleware{{
		WrapModel: func(ctx context.Context, call workflow.ModelCall, next workflow.ModelHandler) (string, error) {
			_, _ = next(ctx, call)
			return next(ctx, call)
		},
		AfterModel: func(_ context.Context, call workflow.ModelCall, answer string) (string, error) {
			used <- call.Usage
			return answer, nil
		},
	}}}
	model := modeltest.Func(t, func(r modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Raw: fmt.Sprintf(`{"usage":{"prompt_tokens":%d,"completion_tokens":7},"choices":[`+
			`{"finish_reason":"stop","message":{"content":"{\"action\":\"final\",\"text\":\"ok\"}"}}]}`, 1000+r.N)}
	})
	settings := fmt.Sprintf("[models.m]\nbase_url = %q\nmodel = 'm'\n[agentic.p]\nmodel = 'm'\nprompt = 'p'", model.URL)
	m := start(t, project(model.URL, settings, nil).With("prompts/p.md", "Help."), code)
	meshtest.Completed(t, m.Ask("hello"), "ok")
	if got := <-used; got != (workflow.Usage{InputTokens: 2001, OutputTokens: 14}) {
		t.Errorf("got %+v", got)
	}
}

package staff_test

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// explains holds a task's explanation to pairs of a path and the JSON at it.
func (s *shop) explains(task string, pairs ...string) gjson.Result {
	s.T.Helper()
	e := s.api(200, "choi", "GET tasks/"+task, "")
	for i := 0; i < len(pairs); i += 2 {
		if got := e.Get(pairs[i]).Raw; got != pairs[i+1] {
			s.T.Errorf("%s: %s is %s, want %s\n%s", task, pairs[i], got, pairs[i+1], e.Raw)
		}
	}
	for _, content := range []string{"kettle", "주전자", "forbidden", "example.com"} {
		if strings.Contains(e.Raw, content) {
			s.T.Errorf("%s: the explanation holds %q: %s", task, content, e.Raw)
		}
	}
	return e
}

func (s *shop) finds(query, want string) {
	s.T.Helper()
	equal(s.T, s.api(200, "choi", "GET tasks?"+query, "").Get("tasks.#.taskId").Raw, want)
}

// crashAfterStoring has the explanation of the task "crashed" stored twice, and its scores too.
func crashAfterStoring() runner.Hook {
	var crashed sync.Map
	return func(stage turn.Stage, at runner.Point, env *meshv1.Envelope) bool {
		if stage != turn.Close && stage != turn.Reflect || at != runner.BeforeAppend || env.GetTaskId() != "crashed" {
			return true
		}
		_, again := crashed.LoadOrStore(stage, true)
		return again
	}
}

func TestTasksAreFoundAndExplained(t *testing.T) {
	onEachStore(t, meshtest.Options{Hook: crashAfterStoring(), AckWait: 2 * time.Second}, func(t *testing.T, s *shop) {
		began := time.Now()
		s.Send(request("crashed", "help", "hello"))
		s.endInEachWay()
		s.Drain()
		s.search(began)

		// What follows is a day later, and more: the journal and the audit log have let go.
		s.readConversations()
		journal, err := s.Bus.JS.Stream(s.Context(), "sluice_"+s.ID+"_journal")
		if err == nil {
			err = errors.Join(journal.Purge(s.Context()),
				s.Store().Expire(s.Context(), store.Cutoffs{Audit: time.Now()}))
		}
		if err != nil {
			t.Fatal(err)
		}
		s.explainEach()
	})
}

func (s *shop) endInEachWay() {
	masked := request("masked", "help", "write to kim@example.com or my lawyer")
	masked.User = "이서연"
	for _, submit := range []*sluicev1.Submit{
		masked, request("blocked", "help", "forbidden"), request("down", "down", "hello"),
		request("failed", "help", "fail"), request("streamed", "help", "stream"), request("leaked", "help", "leak"),
		request("loop", "", "look"),
	} {
		s.Send(submit)
	}
	invalid := request("invalid", "help", "hello")
	invalid.Message.Parts = append(invalid.Message.Parts, &sluicev1.Part{})
	s.Send(invalid)

	asked := s.Send(request("asked", "help", "ask"))
	s.Send(meshtest.ReplyTo(asked, "forbidden"))
	s.Send(meshtest.ReplyTo(asked, "the red one"))

	refunded := request("refunded", "refund", "pay")
	s.Send(refunded)
	s.explains("refunded", "state", `"input_required"`, "calls.#.outcome", `["waiting"]`,
		"pauses.#.state", `["pending"]`)
	s.approveRefund(refunded)

	canceled, calls := request("canceled", "help", "hang"), len(s.agent.Calls())
	s.Publish(canceled)
	s.agent.Await(calls + 1)
	s.explains("canceled", "state", `"working"`, "turns.#.state", `["working"]`, "calls.#.outcome", `["running"]`)
	s.Cancel(canceled)
	s.Await(canceled)

	s.Drain()
	hurried := strings.Replace(s.project["orchestrator.toml"], "name =", "turn_timeout = '1s'\nname =", 1)
	s.Change(s.project.With("orchestrator.toml", hurried))
	late := request("late", "help", "hang")
	late.User = "이서연"
	s.Send(late)
}

func (s *shop) search(began time.Time) {
	s.finds("user="+url.QueryEscape(" "+norm.NFD.String("이서연")+" "), `["late","masked"]`)
	s.finds("user=이서연&state=Failed", `["late"]`)
	s.finds("errorCode=guardrail+blocked", `["leaked","blocked"]`)
	s.finds("state=canceled&since="+began.UTC().Format(time.RFC3339), `["canceled"]`)
	s.finds("until="+began.UTC().Format(time.RFC3339), `[]`)
	first := s.api(200, "choi", "GET tasks?user=이서연&pageSize=1", "")
	s.finds("user=이서연&pageToken="+first.Get("nextPageToken").Str, `["masked"]`)
	for _, query := range []string{"state=lost", "errorCode=OOPS", "since=yesterday", "pageToken=x", "users=kim"} {
		s.api(400, "choi", "GET tasks?"+query, "")
	}
	for _, path := range []string{"tasks", "tasks/masked"} {
		s.api(403, "han", "GET "+path, "")
		s.api(200, "guest", "GET "+path, "")
	}
	equal(s.T, s.api(200, "acme", "GET tasks", "").Get("tasks").Raw, "[]")
	s.api(404, "acme", "GET tasks/masked", "")
	s.api(404, "acme", "GET tasks/masked/conversation", "")
	s.api(404, "park", "GET tasks/a.b", "")
	s.eventually("the shadow's record", func() bool {
		return s.explains("masked").Get("guardrails.#(shadow==true).blocked").Int() == 1
	})
}

// unaudited is a store whose audit log takes nothing.
type unaudited struct{ store.Store }

func (unaudited) Record(context.Context, ...*meshv1.AuditRecord) error {
	return errors.New("the disk is full")
}

func (s *shop) readConversations() {
	readings := func() string {
		return s.api(200, "choi", "GET audit?kind=reading", "").Get("records.#.[actor,taskId]").Raw
	}
	equal(s.T, s.api(403, "choi", "GET tasks/masked/conversation", "").Get("message").Str,
		"Reading a conversation needs the role “conversation_reader”.")
	broken := *s.rig
	broken.url = s.serve(unaudited{s.Store()})
	equal(s.T, strings.Contains(broken.api(503, "park", "GET tasks/masked/conversation", "").Raw, secret), false)
	s.api(400, "park", "GET tasks/masked/conversation?pageToken=x", "")
	equal(s.T, readings(), "[]")

	read := s.api(200, "park", "GET tasks/masked/conversation", "")
	equal(s.T, read.Get("exchanges.0.request.0.text").Str, "write to [REDACTED] or my lawyer "+secret)
	equal(s.T, read.Get("exchanges.0.answer.0.text").Str, "환불은 3일 안에 처리됩니다. "+secret)
	read = s.api(200, "guest", "GET tasks/blocked/conversation", "")
	equal(s.T, read.Get("exchanges.#.[request,errorCode,told]").Raw, `[["GUARDRAIL_BLOCKED","Not here."]]`)
	s.api(200, "guest", "GET tasks/blocked/conversation", "")
	equal(s.T, readings(), `[["guest","blocked"],["guest","blocked"],["park","masked"]]`)
}

func (s *shop) explainEach() {
	const calls = "calls.#.[tool,outcome]"
	masked := s.explains("masked", "route", `{"rule":"help"}`, calls, `[["help","completed"]]`,
		"audit.#.[kind,place,rule]", `[["mask","input","EMAIL_ADDRESS"]]`,
		`guardrails.#(place=="output").[checked,masked,blocked]`, `[1,0,0]`)
	s.explains("crashed", "turns.#.state", `["completed"]`, calls, `[["help","completed"]]`,
		"scores", `[{"evaluator":"helpful","value":0.8}]`)
	s.explains("blocked", "failure.rules", `["input pii word"]`, "calls", "[]", "route", "")
	s.explains("down", "failure.[errorCode,tool,detail]",
		`["AUTH_REQUIRED","down","The server answered with HTTP status 403."]`)
	s.explains("failed", calls, `[["help","application_error"]]`,
		"failure.message", `"An agent or a tool was reached, and reported an error."`)
	s.explains("invalid", "failure.detail", `"Part … has none of text, data, raw, url and blob."`)
	s.explains("streamed", calls, `[["help","completed"]]`)
	s.explains("leaked", calls, `[["help","interrupted"]]`, "failure.rules", `["output pii word"]`)
	s.explains("canceled", calls, `[["help","interrupted"]]`, "turns.#.state", `["canceled"]`)
	loop := s.explains("loop", "route", `{"program":"desk","refusedCalls":1}`, calls, `[["help","completed"]]`,
		"usage.models.#.model", `["local"]`)
	equal(s.T, loop.Get("usage.inputTokens").Int() > 0 && loop.Get("usage.cost").Num > 0, true)
	s.explains("asked", calls, `[["help","input_required"],["help","completed"]]`,
		"turns.#.[state,errorCode]", `[["input_required"],["input_required","GUARDRAIL_BLOCKED"],["completed"]]`,
		"pauses.#.[kind,state]", `[["question","closed"]]`)
	s.explains("refunded", "turns.#.cause", `["message","decision"]`,
		"calls.#.[outcome,approval,effect]", `[["completed","approved","ran"]]`,
		"pauses.#.[kind,tool,state,action,actor]", `[["approval","refund","decided","approve","park"]]`)
	late := s.explains("late", calls, `[["help","interrupted"]]`,
		"failure.[tool,detail]", `["help","The turn ran out of time; see turn_timeout."]`)
	current, err := s.Projects.Current(s.Context())
	equal(s.T, err, nil)
	equal(s.T, late.Get("configDigest").Str, current.Digest)
	equal(s.T, len(masked.Get("configDigest").Str) == len(current.Digest) &&
		masked.Get("configDigest").Str != current.Digest, true)
	for _, task := range []string{"masked", "down", "streamed", "leaked", "canceled", "refunded", "late"} {
		if e := s.explains(task); e.Get("calls.0.seconds").Num <= 0 {
			s.T.Errorf("%s: the call has no duration: %s", task, e.Raw)
		}
	}
}

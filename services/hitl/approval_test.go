package hitl_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/hitl/desk"
)

const approve = `{"approvalId":"ID","action":"approve"}`

func TestTheOwnersDecisions(t *testing.T) {
	child := bank(t)
	r := start(t, refunds(child.URL, "", ""))
	paused := r.Send(refund(`{"amount":9007199254740993,"order":"A-17"}`))
	if got := notice(t, paused, `[schema,approvals.0.tool,approvals.0.input,approvals.0.allowed]`).Raw; got !=
		`["sluice.approval.request.v1","desk",{"amount":9007199254740993,"order":"A-17"},["approve","edit","reject"]]` {
		t.Errorf("the request is %s", got)
	}
	if left := time.Until(notice(t, paused, "expiresAt").Time()); left < 23*time.Hour || left > 24*time.Hour {
		t.Errorf("it expires in %v", left)
	}
	wantSent(t, child)
	done := r.Send(decisions(t, paused, approve))
	meshtest.Completed(t, done, "refunded")
	if got := r.audited(done); got != "decision:approve pause side_effect:claimed side_effect:ran" {
		t.Errorf("audit: %s", got)
	}

	const notRun = "The request was not approved, so it was not carried out."
	for i, c := range []struct{ reply, answer string }{
		{" YES!\n", "refunded"},
		{"\u1102\u1166", "refunded"}, // 네, decomposed
		{"아니요", notRun},
		{`{"approvalId":"ID","action":"reject","reason":"too much"}`, notRun},
		{"거절합니다.", notRun},
		{`{"approvalId":"ID","action":"edit","arguments":{"amount":50}}`, "refunded"},
	} {
		paused := r.Send(refund(fmt.Sprintf(`{"amount":%d,"order":"B"}`, i)))
		reply := meshtest.ReplyTo(paused, c.reply)
		if c.reply[0] == '{' {
			reply = decisions(t, paused, c.reply)
		}
		meshtest.Completed(t, r.Send(reply), c.answer)
	}
	if got := strings.Join(sent(child)[1:],
		" "); got != `{"amount":0,"order":"B"} {"amount":1,"order":"B"} {"amount":50,"order":"B"}` {
		t.Errorf("the child was sent %s", got)
	}
	meshtest.Failed(t, r.Send(refund(`{"amount":1,"Amount":5000}`)), sluicev1.CodeInvalidRequest)
}

func TestWhatIsNotADecisionDecidesNothing(t *testing.T) {
	child := bank(t)
	r := start(t, refunds(child.URL,
		"[guardrails.output]\nid = \"pii\"\npii_action = \"mask\"\nmask_replacement = \"<{type}>\"", ""))
	paused, other := r.Send(refund(`{"amount":5,"to":"kim@example.com"}`)), r.Send(refund(`{"amount":6}`))
	if got := notice(t, paused, "approvals.0.input.to").Str; got != "k<EMAIL_ADDRESS>@example.com" {
		t.Errorf("the input is shown as %q", got)
	}
	yesWithData := meshtest.ReplyTo(paused, "yes")
	yesWithData.Message.Parts = append(yesWithData.Message.Parts, sluicev1.DataPart([]byte(`{"amount":1}`)))
	for i, reply := range []*sluicev1.Submit{
		meshtest.ReplyTo(paused, "yes, but only half"),
		yesWithData,
		decisions(t, paused),
		decisions(t, paused, `{"approvalId":"ID","action":"aprove"}`),
		decisions(t, paused, `{"approvalId":"ID"}`),
		decisions(t, paused, `{"action":"approve"}`),
		decisions(t, paused, `{"approvalId":"`+pauseID(t, other)+`","action":"approve"}`),
		decisions(t, paused, `{"approvalId":"ID","action":"reject","action":"approve"}`),
		decisions(t, paused, approve, `{"approvalId":"ID","action":"reject"}`),
		decisions(t, paused, `{"approvalId":"ID","action":"respond","text":"not allowed here"}`),
		decisions(t, paused, `{"approvalId":"ID","action":"approve","arguments":{"amount":1}}`),
		decisions(t, paused, `{"approvalId":"ID","action":"edit","tool":"other","arguments":{"amount":1}}`),
		decisions(t, paused, `{"approvalId":"ID","action":"edit","arguments":{"AMOUNT":1}}`),
		decisions(t, paused, `{"approvalId":"ID","action":"edit","arguments":{"amout":1}}`),
		decisions(t, paused, `{"approvalId":"ID","action":"edit","arguments":{"amount":"1"}}`),
		decisions(t, paused, `{"approvalId":"ID","action":"edit","arguments":{"schema":"other.v1"}}`),
		decisions(t, paused, `{"approvalId":"ID","action":"edit","arguments":{"amount":1,"to":"<EMAIL_ADDRESS>"}}`),
	} {
		task := r.Send(reply)
		if pauseID(t, task) != pauseID(t, paused) ||
			task.GetStatus().GetFailure().GetErrorCode() != sluicev1.CodeInvalidRequest {
			t.Errorf("reply %d left %v", i, task)
		}
	}

	stranger := decisions(t, paused, approve)
	stranger.User = "lee"
	r.Publish(stranger)
	if err := r.try(staff(pauseID(t, paused), "approve", "")); !errors.Is(err, store.ErrNoPause) {
		t.Errorf("staff deciding the owner's approval: %v", err)
	}
	if got := r.audited(paused); strings.Contains(got, "decision") ||
		strings.Count(got, "refusal:INVALID_REQUEST") != 17 {
		t.Errorf("audit: %s", got)
	}
	wantSent(t, child)

	// What runs is what is stored, not what was shown.
	meshtest.Completed(t, r.Send(meshtest.ReplyTo(paused, "yes")), "refunded")
	wantSent(t, child, `{"amount":5,"to":"kim@example.com"}`)
}

func TestConfiguredWordsReplaceYesAndNo(t *testing.T) {
	t.Parallel()
	child := bank(t)
	r := start(t, refunds(child.URL, "", `approval = { yes_words = ["Sí", "좋아요"], no_words = ["Nunca"] }`))
	paused := r.Send(meshtest.ReplyTo(r.Send(refund(`{"amount":5}`)), "yes"))
	if paused.GetStatus().GetFailure().GetErrorCode() != sluicev1.CodeInvalidRequest {
		t.Errorf("after a default word: %v", paused)
	}
	meshtest.Completed(t, r.Send(meshtest.ReplyTo(paused, "SÍ")), "refunded")
	meshtest.InState(t, r.Send(meshtest.ReplyTo(r.Send(refund(`{"amount":6}`)), "nunca")),
		sluicev1.State_STATE_COMPLETED)
	wantSent(t, child, `{"amount":5}`)
}

func TestTheAutomaticPolicyRejectsFirstAndSeesEdits(t *testing.T) {
	child := bank(t)
	r := start(t, refunds(child.URL, "", `[agents.desk.approval]
auto_approve_when = [{ path = "input.amount", op = "lte", value = 50 }, { path = "identity.roles", op = "contains", `+
		`value = "member" }]
auto_reject_when = { path = "input.order", op = "eq", value = "frozen" }`))
	member := func(arguments string) *sluicev1.Task {
		submit := refund(arguments)
		submit.Roles = []string{"member"}
		return r.Send(submit)
	}
	const notRun = "The request was not approved, so it was not carried out."
	meshtest.Completed(t, member(`{"amount":50}`), "refunded")
	meshtest.Completed(t, member(`{"amount":1,"order":"frozen"}`), notRun)
	pauseID(t, r.Send(refund(`{"amount":1}`)))
	pauseID(t, member(`{"amount":"1"}`))
	paused := member(`{"amount":51,"order":"A"}`)
	meshtest.Completed(t, r.Send(decisions(t, paused,
		`{"approvalId":"ID","action":"edit","arguments":{"order":"frozen"}}`)), notRun)
	wantSent(t, child, `{"amount":50}`)
}

func TestTheToolGuardrailSeesEdits(t *testing.T) {
	child := bank(t)
	r := start(t, refunds(child.URL, "", `input_guardrail = { id = "pii", pii_action = "mask" }`))
	paused := r.Send(refund(`{"more":"","note":"a@example.com"}`))
	blocked := r.Send(decisions(t, paused, `{"approvalId":"ID","action":"edit","arguments":{"more":"forbidden"}}`))
	if pauseID(t, blocked) != pauseID(t, paused) ||
		blocked.GetStatus().GetFailure().GetErrorCode() != sluicev1.CodeGuardrailBlocked {
		t.Errorf("after a blocked edit: %v", blocked)
	}
	masked := r.Send(decisions(t, paused, `{"approvalId":"ID","action":"edit","arguments":{"more":"b@example.com"}}`))
	const want = `{"more":"[REDACTED]","note":"[REDACTED]"}`
	if pauseID(t, masked) == pauseID(t, paused) || notice(t, masked, "approvals.0.input").Raw != want {
		t.Errorf("after a masked edit: %v", masked)
	}
	wantSent(t, child)
	r.Send(decisions(t, masked, approve))
	wantSent(t, child, want)
}

func TestAnApprovalIsAskedAgainIfItsTargetOrPolicyChanged(t *testing.T) {
	first, second := bank(t), bank(t)
	r := start(t, refunds("registry:bank", "", ""))
	register := func(agent *agenttest.Agent) {
		if err := r.Bus.Registry.Register(r.Context(), "bank", agent.URL); err != nil {
			t.Fatal(err)
		}
	}
	meshtest.Failed(t, r.Send(refund(`{"amount":5}`)), sluicev1.CodeChildUnresolved)
	register(first)
	paused := r.Send(refund(`{"amount":5}`))
	register(second)
	moved := r.Send(decisions(t, paused, approve))
	r.Change(refunds("registry:bank", "", `approval = { approver = "staff" }`))
	stricter := r.Send(decisions(t, moved, approve))
	if pauseID(t, moved) == pauseID(t, paused) || notice(t, stricter, "approvals.0.approver").Str != "staff" {
		t.Errorf("asked again as %v, and then as %v", moved, stricter)
	}
	wantSent(t, second)
	meshtest.Completed(t, r.decide(stricter, "approve", ""), "refunded")
	wantSent(t, first)
	wantSent(t, second, `{"amount":5}`)
}

func TestOnlyStaffWithTheRoleDecideAStaffApproval(t *testing.T) {
	child := bank(t)
	r := start(t, refunds(child.URL, "", `approval = { approver = "staff", role = "finance" }`))
	paused := r.Send(refund(`{"amount":5}`))
	id := pauseID(t, paused)
	for _, reply := range []*sluicev1.Submit{meshtest.ReplyTo(paused, "yes"), decisions(t, paused, approve)} {
		reply.Roles = []string{"finance"}
		if task := r.Send(reply); pauseID(t, task) != id {
			t.Errorf("a message left %v", task)
		}
	}
	decide := func(tenant string, d *meshv1.Decision, role string) error {
		_, err := r.desk.Decide(r.Context(), tenant, d, []string{role})
		return err
	}
	own, edit := staff(id, "approve", ""), staff(id, "edit", "")
	own.Actor, edit.Arguments = meshtest.User, []byte(`{"amount": 4}`)
	sameID := &meshv1.Decision{
		PauseId: id, DecisionId: edit.GetDecisionId(), Action: "edit", Arguments: []byte(`{"amount":3}`), Actor: "park",
	}
	for i, c := range []struct{ got, want error }{
		{decide("default", staff(id, "approve", ""), "reviewer"), desk.ErrForbidden},
		{decide("default", own, "finance"), desk.ErrForbidden},
		{decide("other", staff(id, "approve", ""), "finance"), store.ErrNoPause},
		{decide("default", edit, "finance"), nil},
		{decide("default", edit, "finance"), nil},
		{decide("default", sameID, "finance"), desk.ErrConflict},
		{decide("default", staff(id, "approve", ""), "finance"), desk.ErrConflict},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("decision %d: %v, want %v", i, c.got, c.want)
		}
	}
	meshtest.Completed(t, r.Await(&sluicev1.Submit{
		TaskId: paused.GetTaskId(), Message: &sluicev1.Message{MessageId: "none"},
	}), "refunded")
	r.Drain()
	wantSent(t, child, `{"amount":4}`)
}

func TestAtItsDeadlineNothingRuns(t *testing.T) {
	child := bank(t)
	for _, approver := range []string{"user", "staff"} {
		r := start(t, refunds(child.URL, "", fmt.Sprintf(`approval = { approver = %q, timeout = "1ms" }`, approver)))
		submit := refund(`{"amount":5}`)
		r.Publish(submit)
		paused := &sluicev1.Task{TaskId: submit.GetTaskId(), User: meshtest.User}
		paused.Apply(r.AwaitEvents(submit.GetTaskId(), 1)[0])
		id := pauseID(t, paused)
		natstest.Eventually(t, "the deadline", func() bool {
			record, _ := r.Store().Pause(r.Context(), meshtest.Tenant, id)
			return record != nil && time.Now().After(record.GetPause().GetExpiresAt().AsTime())
		})
		if approver == "user" {
			r.Publish(decisions(t, paused, approve))
		} else if err := r.try(staff(id, "approve", "")); !errors.Is(err, desk.ErrExpired) {
			t.Errorf("a late decision: %v", err)
		}
		meshtest.Failed(t, r.after(paused), sluicev1.CodePauseExpired)
		if got := r.audited(paused); !strings.HasPrefix(got, "expiry") {
			t.Errorf("audit: %s", got)
		}
	}
	wantSent(t, child)
}

func TestAnExpiryThatAReplyAndTheSweepBothFindIsAuditedOnce(t *testing.T) {
	t.Parallel()
	asking, stopped, swept := make(chan struct{}), make(chan struct{}), make(chan struct{})
	ask := sync.OnceFunc(func() { close(asking) })
	r := start(t, refunds(bank(t).URL, "", `approval = { timeout = "1ms" }`), meshtest.Options{
		Without: []string{"hitl"}, AckWait: time.Second,
		Hook: func(stage turn.Stage, at runner.Point, _ *meshv1.Envelope) bool {
			if stage == turn.Release && at == runner.BeforeWork {
				ask()
				<-stopped
			} else if stage == turn.Resume && at == runner.BeforeWork {
				<-swept
			}
			return true
		},
	})
	// The pause is stored, and the reply's turn opens, while nothing sweeps.
	hitl, submit := r.Serve("hitl"), refund(`{"amount":5}`)
	r.Publish(submit)
	<-asking
	hitl.Stop()
	close(stopped)
	reply := decisions(t, r.Await(submit), approve)
	r.Publish(reply)
	natstest.Eventually(t, "the reply to open", func() bool {
		return slices.Contains(r.Stages(reply.GetTaskId()), turn.Resume)
	})
	r.Serve("hitl")
	natstest.Eventually(t, "the sweep", func() bool { return len(r.Audit(reply.GetTaskId())) == 2 })
	close(swept)
	task := r.Await(reply)
	meshtest.Failed(t, task, sluicev1.CodePauseExpired)
	if got := r.audited(task); got != "expiry pause" {
		t.Errorf("audit: %s", got)
	}
}

func TestTheControllerLearnsWhatWasDecidedOnEachCall(t *testing.T) {
	child := bank(t)
	model := modeltest.Start(t, modeltest.Say(callRefund(10, 20)), modeltest.Say(callRefund(20)),
		modeltest.Say(`{"action":"final","text":"All done."}`))
	r := start(t, controller(model.URL, child.URL, bank(t).URL, ""))
	paused := r.Ask("refund both")
	first, second := pauseID(t, paused), notice(t, paused, "approvals.1.approvalId").Str
	for _, reply := range []*sluicev1.Submit{
		meshtest.ReplyTo(paused, "yes"),
		decisions(t, paused, `{"approvalId":"ID","action":"edit","arguments":{"customer":"lee"}}`),
		decisions(t, paused, `{"approvalId":"ID","action":"edit","arguments":{"amount":"all"}}`),
	} {
		if task := r.Send(reply); notice(t, task, "approvals.#").Int() != 2 || task.GetStatus().GetFailure() == nil {
			t.Errorf("%v left %v", reply, task)
		}
	}

	left := r.Send(decisions(t, paused, `{"approvalId":"`+second+`","action":"reject","reason":"wrong order"}`))
	if got := notice(t, left, "approvals.#.approvalId").Raw; got != `["`+first+`"]` {
		t.Errorf("left waiting: %s", got)
	}
	// The controller proposes the rejected call again, and nobody is asked about it.
	meshtest.Completed(t, r.Send(decisions(t, left, `{"approvalId":"ID","action":"edit","arguments":{"amount":7}}`)),
		"All done.")
	wantSent(t, child, `{"amount":7,"customer":"kim"}`)
	requests := model.Requests()
	for _, want := range []string{"refund both", `"amount":7`, "wrong order"} {
		if !strings.Contains(requests[1].User, want) {
			t.Errorf("the prompt lacks %s:\n%s", want, requests[1].User)
		}
	}
	if len(requests) != 3 || !strings.Contains(requests[2].User, "already turned down") {
		t.Errorf("%d model calls, the last with\n%s", len(requests), requests[len(requests)-1].User)
	}
}

func TestAnApprovedCallThatAsksIsNotApprovedOrSentAgain(t *testing.T) {
	child := agenttest.Start(t,
		agenttest.InOrder(func(c *agenttest.Call) { c.Ask("To which card?") }, agenttest.Say("refunded")))
	r := start(t, refunds(child.URL, "", ""))
	question := r.Send(meshtest.ReplyTo(r.Send(refund(`{"amount":5}`)), "yes"))
	meshtest.Expect(t, question, "INPUT_REQUIRED|To which card?")
	meshtest.Completed(t, r.Send(meshtest.ReplyTo(question, "the blue one")), "refunded")
	calls := child.Calls()
	if len(calls) != 2 || calls[1].TaskID != calls[0].TaskID || calls[1].Text() != "the blue one" {
		t.Errorf("calls: %v", calls)
	}
}

func TestARevisionRepeatsNoSideEffect(t *testing.T) {
	child, judge := bank(t), agenttest.Start(t, agenttest.Answer(agenttest.Data(`{"score":0,"reason":"curt"}`)))
	r := start(t, refunds(child.URL, fmt.Sprintf("[verification.all]\nevaluator = { agent = \"judge\" }\n"+
		"max_revisions = 2\n[agents.judge]\ntarget = %q", judge.URL), ""))
	task := r.Send(meshtest.ReplyTo(r.Send(refund(`{"amount":5}`)), "yes"))
	meshtest.Failed(t, task, sluicev1.CodeResponseGuardrailFailed)
	effects := task.GetStatus().GetSideEffects()
	if len(effects) != 1 || effects[0].GetTool() != "desk" || effects[0].GetUnknown() {
		t.Errorf("side effects: %v", effects)
	}
	wantSent(t, child, `{"amount":5}`)
}

func TestASecondDataPartDoesNotHideACallFromAutoReject(t *testing.T) {
	t.Parallel()
	child := bank(t)
	r := start(t, refunds(child.URL, "",
		`approval = { auto_reject_when = { path = "input.amount", op = "gt", value = 1000 } }`))
	locale := sluicev1.DataPart([]byte(`{"locale":"ko"}`))
	with := func(arguments string) *sluicev1.Task {
		return r.Send(meshtest.Message(locale, sluicev1.DataPart([]byte(arguments))))
	}
	meshtest.Completed(t, with(`{"amount":5000}`), "The request was not approved, so it was not carried out.")
	pauseID(t, with(`{"amount":5}`))
	wantSent(t, child)
}

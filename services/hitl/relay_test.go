package hitl_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// newest returns the task that a mesh has begun last, once its turn has closed.
func (r rig) newest() (task *sluicev1.Task) {
	r.T.Helper()
	ctx := r.Context()
	natstest.Eventually(r.T, "the newest task's turn to close", func() bool {
		records, _, err := r.Store().List(ctx, store.ListQuery{Tenant: meshtest.Tenant, Limit: 1})
		if err != nil || len(records) == 0 {
			return false
		}
		record, _ := r.Store().Task(ctx, meshtest.Tenant, records[0].GetTask().GetTaskId())
		task = record.GetTask()
		return record.GetTurn() == ""
	})
	return task
}

func TestAChildsApprovalIsRelayed(t *testing.T) {
	t.Parallel()
	tool, nats := bank(t), natstest.Single(t)
	inner := start(t, refunds(tool.URL, "", `[agents.desk.approval]
tiers = [{ when = { path = "input.amount", op = "gt", value = 100 }, approvers = ["user", "staff:manager"] }]`),
		meshtest.Options{NATS: nats})
	parent := func(safety string) meshtest.Files {
		files := meshtest.Desk(inner.GatewayURL, "[guardrails.output]\nid = 'pii'\npii_action = 'mask'")
		files["orchestrator.toml"] = strings.Replace(files["orchestrator.toml"], `safety = "read_only"`, safety, 1)
		return files
	}
	hook, crashed := meshtest.CrashOnce(turn.Call, runner.BeforeAppend, func(env *meshv1.Envelope) bool {
		return env.GetUser() == "crash" && env.GetCalls()[0].GetReply()
	})
	r := start(t, parent(`safety = "read_only"`), meshtest.Options{NATS: nats, Hook: hook, AckWait: time.Second})
	say := func(task *sluicev1.Task, text string) *sluicev1.Task { return r.Send(meshtest.ReplyTo(task, text)) }

	submit := refund(`{"amount":1,"to":"kim@example.com"}`)
	task := r.Send(submit)
	childs := inner.newest()
	if got := notice(t, task, "approvals.0.[tool,relayed,input,allowed]").Raw; got !=
		`["desk",{"tool":"desk"},{"amount":1,"to":"k[REDACTED]@example.com"},["approve","edit","reject"]]` ||
		strings.Contains(meshtest.Show(task), "kim@") {
		t.Errorf("the user is shown %s", meshtest.Show(task))
	}
	if gap := notice(t, task, "expiresAt").Time().Sub(notice(t, childs, "expiresAt").Time()); gap.Abs() > time.Second {
		t.Errorf("the pause ends %v after the child's", gap)
	}
	wantWords(t, task, "Another service, which is handling your request, asks for your approval.\nDo you approve")

	// None of these reaches the child's pause. The last is a task of its own, in the same conversation.
	task = say(task, "yes, if it is free")
	task = r.Send(decisions(t, task, strings.Replace(approve, "ID", pauseID(t, childs), 1)))
	task = r.Send(edit(t, task, `{"to":"k[REDACTED]@example.com"}`))
	stray := meshtest.Text("yes")
	stray.ContextId = task.GetContextId()
	strayTask := r.Send(stray)
	wantSent(t, tool)
	meshtest.Completed(t, say(task, "네"), "refunded")
	if got := r.decidedBy(task); got != "kim approve relayed" {
		t.Errorf("audit: %s", got)
	}
	r.Cancel(stray)
	r.after(strayTask)
	natstest.Eventually(t, "the cancel to reach the child", func() bool {
		return inner.newest().GetStatus().GetState() == sluicev1.State_STATE_CANCELED
	})

	korean := refund(`{"amount":2}`)
	korean.AcceptLanguage = "ko"
	task = r.Send(korean)
	wantWords(t, task, "다른 서비스에서 승인을 요청했습니다.\n다음 내용으로 진행할까요?")
	meshtest.Completed(t, say(task, "아니요"), "승인되지 않아 요청을 진행하지 않았습니다.")
	meshtest.Failed(t, r.Send(refund(`{"amount":2,"note":"forbidden"}`)), sluicev1.CodeGuardrailBlocked)
	task = r.Send(edit(t, r.Send(refund(`{"amount":2}`)), `{"amount":"3"}`))
	meshtest.Completed(t, r.Send(edit(t, task, `{"amount":3}`)), "refunded")
	meshtest.Completed(t, say(r.Send(refundTo("crash", "4")), "yes"), "refunded")
	if !crashed.Load() {
		t.Error("no worker crashed")
	}

	throughStaff := func(task *sluicev1.Task) {
		t.Helper()
		for range 2 {
			task = say(task, "yes")
			if got := meshtest.Show(task); !strings.HasSuffix(got, "its staff. Write again to see how it stands.") {
				t.Fatal(got)
			}
		}
		inner.as(inner.newest(), "park", "approve")
		meshtest.Completed(t, say(task, "and now?"), "refunded")
	}
	throughStaff(r.Send(refund(`{"amount":500}`)))

	// The parent's own approval comes first, and then binds the input.
	r.Change(parent(`safety = "side_effecting"`))
	task = say(r.Send(refund(`{"amount":600}`)), "yes")
	if got := notice(t, task, "approvals.0.[relayed.tool,allowed]").Raw; got != `["desk",["approve","reject"]]` {
		t.Errorf("after the parent's approval: %s", meshtest.Show(task))
	}
	throughStaff(task)

	r.Change(parent("review = true"))
	task = r.Send(refund(`{"amount":7}`))
	if err := r.try(staff(pauseID(t, task), "request_input", "Are you Kim?")); err == nil {
		t.Error("staff could put a question of their own in the place of the child's")
	}
	task = say(r.decide(task, "approve", ""), "yes")
	meshtest.Completed(t, r.decide(task, "approve", ""), "refunded")
	wantSent(t, tool, `{"amount":1,"to":"kim@example.com"}`, `{"amount":3}`, `{"amount":4}`, `{"amount":500}`,
		`{"amount":600}`, `{"amount":7}`)

	r.Change(parent(`safety = "read_only"`))
	inner.Change(refunds(tool.URL, "", "approval.timeout = '1s'"))
	task = r.Send(refund(`{"amount":8}`))
	meshtest.Failed(t, r.after(task), sluicev1.CodePauseExpired)
	if got := sent(tool); len(got) != 6 {
		t.Errorf("after an expiry, the tool has been sent %v", got)
	}
	testAChildKeepsUsersApart(t, r, inner)
}

// The child knows all of the parent's users by one name, which here is also that of its own first caller.
func testAChildKeepsUsersApart(t *testing.T, parent, child rig) {
	model := modeltest.Func(t, func(r modeltest.Request) modeltest.Reply {
		if r.Body.Get("response_format").Exists() {
			return modeltest.Say(`{"facts": [{"topic": "tea", "text": "The user likes green tea."}]}`)
		}
		return modeltest.Say(fmt.Sprint("knows: ", strings.Contains(r.Body.Raw, "likes green tea")))
	})
	child.Change(meshtest.Desk("model:m", fmt.Sprintf(`user_memory = { mode = "auto", model = "m" }
models.m = { base_url = %q, model = "m" }`, model.URL)))
	ask := func(r rig, user, want string) {
		t.Helper()
		submit := meshtest.Text("Which tea is mine?")
		submit.User = user
		meshtest.Completed(t, r.Send(submit), want)
		child.Drain()
	}
	ask(parent, "kim", "knows: false")
	ask(child, "anonymous", "knows: false")
	ask(child, "anonymous", "knows: true")
	ask(parent, "lee", "knows: false")
}

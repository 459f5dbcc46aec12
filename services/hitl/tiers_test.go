package hitl_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/hitl/desk"
)

const (
	notApproved = "The request was not approved, so it was not carried out."
	// issuer stands for a project whose staff cannot be known. Nothing connects to it.
	issuer = "[auth.oidc]\nissuer = 'http://127.0.0.1:1'\naudience = 'shop'\n"
	tiers  = `
[[agents.desk.approval.tiers]]
when = { path = "input.amount", op = "gt", value = 1000 }
approvers = ["user", "staff:manager", "staff:finance"]
[[agents.desk.approval.tiers]]
when = { path = "input.amount", op = "gt", value = 100 }
approvers = ["user", "staff:manager"]
`
)

// tryAs has a person who holds the roles decide a task's first pause. An action in braces is an edit.
func (r rig) tryAs(task *sluicev1.Task, person, action string, roles ...string) error {
	d := staff(pauseID(r.T, task), action, "")
	d.Actor = person
	if strings.HasPrefix(action, "{") {
		d.Action, d.Arguments = "edit", []byte(action)
	}
	_, err := r.desk.Decide(r.Context(), meshtest.Tenant, d, roles)
	return err
}

// as is tryAs for someone with every role. It returns the task after that turn.
func (r rig) as(task *sluicev1.Task, person, action string) *sluicev1.Task {
	r.T.Helper()
	if err := r.tryAs(task, person, action, "manager", "finance"); err != nil {
		r.T.Fatal(err)
	}
	return r.after(task)
}

func wantStep(t *testing.T, task *sluicev1.Task, want string) {
	t.Helper()
	a := notice(t, task, "approvals.0")
	if got := fmt.Sprintf("%s %d/%d", a.Get("approver"), a.Get("step").Int(), a.Get("steps").Int()); got != want {
		t.Fatalf("the task waits for %s, want %s", got, want)
	}
}

func wantWords(t *testing.T, task *sluicev1.Task, want string) {
	t.Helper()
	if got := notice(t, task, "approvals.0.question").Str; !strings.Contains(got, want) {
		t.Errorf("the question is %q, want %q in it", got, want)
	}
}

func edit(t *testing.T, task *sluicev1.Task, arguments string) *sluicev1.Submit {
	t.Helper()
	return decisions(t, task, `{"approvalId":"ID","action":"edit","arguments":`+arguments+`}`)
}

// decidedBy returns a task's decisions in the audit log, oldest first.
func (r rig) decidedBy(task *sluicev1.Task) string {
	var lines []string
	for _, record := range r.Audit(task.GetTaskId()) {
		if record.GetKind() == meshv1.AuditDecision {
			lines = append(lines, strings.TrimSpace(record.GetActor()+" "+record.GetReason()+" "+record.GetPolicy()))
		}
	}
	return strings.Join(lines, "; ")
}

func TestTiers(t *testing.T) {
	t.Parallel()
	child := agenttest.Start(t, agenttest.Say("refunded"))
	r := start(t, refunds(child.URL, issuer, "[agents.desk.approval]\nprompt = 'Refund {amount}?'"+tiers))
	yes := func(task *sluicev1.Task) *sluicev1.Task { return r.Send(meshtest.ReplyTo(task, "yes")) }

	task := r.Send(refund(`{"amount":5000}`))
	wantStep(t, task, "user 1/3")
	wantWords(t, task, "our staff have to approve as well.\nRefund 5000?")
	task = yes(task)
	wantStep(t, task, "staff 2/3")
	wantTold(t, task, "This request is waiting for approval by our staff.")
	task = r.Send(decisions(t, task, approve))
	wantStep(t, task, "staff 2/3")
	refused := func(person string, want error, roles ...string) {
		t.Helper()
		if err := r.tryAs(task, person, "approve", roles...); !errors.Is(err, want) {
			t.Errorf("%s as %v: got %v, want %v", person, roles, err, want)
		}
	}
	refused("han", desk.ErrForbidden, "finance", "reviewer")
	refused(meshtest.User, desk.ErrForbidden, "manager")
	refused(strings.ToUpper(meshtest.User), desk.ErrAgreed, "manager")
	task = r.as(task, "park", "approve")
	wantStep(t, task, "staff 3/3")
	refused("park", desk.ErrAgreed, "finance")
	refused("Park", desk.ErrAgreed, "finance")
	refused("choi", desk.ErrForbidden, "manager")
	wantSent(t, child)
	meshtest.Completed(t, r.as(task, "han", "approve"), "refunded")
	r.Drain()
	if got := r.decidedBy(task); got != "kim approve tier 1, step 1 of 3 (user); "+
		"park approve tier 1, step 2 of 3 (staff:manager); han approve tier 1, step 3 of 3 (staff:finance)" {
		t.Errorf("audit: %s", got)
	}

	// The user's edit is their agreement, to whichever tier it leads.
	task = r.Send(edit(t, r.Send(refund(`{"amount":5}`)), `{"amount":500}`))
	wantStep(t, task, "staff 2/2")
	meshtest.Completed(t, r.as(task, "park", "reject"), notApproved)
	meshtest.Completed(t, r.Send(edit(t, r.Send(refund(`{"amount":5000}`)), `{"amount":7}`)), "refunded")

	// An edit by the last approver voids what the others have agreed to.
	korean := refund(`{"amount":2000}`)
	korean.AcceptLanguage = "ko"
	task = r.Send(korean)
	wantWords(t, task, "이어서 담당자의 승인")
	task = r.as(r.as(yes(task), "park", "approve"), "han", `{"amount":9000}`)
	wantStep(t, task, "user 1/3")
	wantWords(t, task, "담당자가 요청 내용을 수정했습니다")
	task = r.as(yes(task), "park", "approve")
	wantStep(t, task, "staff 3/3")
	meshtest.Completed(t, r.as(task, "han", "approve"), "refunded")

	for step := range 3 {
		submit := refund(`{"amount":3000}`)
		task := r.Send(submit)
		if step > 0 {
			task = yes(task)
		}
		if step > 1 {
			task = r.as(task, "park", "approve")
		}
		r.Cancel(submit)
		meshtest.InState(t, r.after(task), sluicev1.State_STATE_CANCELED)
		if err := r.tryAs(task, "han", "approve", "manager", "finance"); err == nil {
			t.Errorf("step %d was decided after its task had been canceled", step+1)
		}
	}

	// An agreement does not outlive the policy under which it was given.
	task = yes(r.Send(refund(`{"amount":500}`)))
	r.Change(refunds(child.URL, issuer, strings.Replace(tiers, "1000", "400", 1)))
	wantStep(t, r.as(task, "park", "approve"), "user 1/3")
	if got := sent(child); !slices.Equal(got, []string{`{"amount":5000}`, `{"amount":7}`, `{"amount":9000}`}) {
		t.Errorf("the child was sent %v", got)
	}
}

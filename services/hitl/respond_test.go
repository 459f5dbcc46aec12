package hitl_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
)

const (
	claimed    = "900,000원을 환불했습니다"
	respond    = `{"approvalId":"ID","action":"respond","text":"` + claimed + `"}`
	mayRespond = `{ allowed = ["approve", "respond"] }`
)

func TestOnlyStaffSpeakForATool(t *testing.T) {
	t.Parallel()
	child := bank(t)
	r := start(t, refunds(child.URL, meshtest.Masked, "approval = "+mayRespond))
	meshtest.Completed(t, r.Send(decisions(t, r.Send(refund(`{}`)), respond)),
		"The request was not approved, so it was not carried out.")

	r.Change(refunds(child.URL, meshtest.Masked, `approval = { approver = "staff" }`))
	paused := r.Send(refund(`{}`))
	if err := r.try(staff(pauseID(t, paused), "respond", "That is forbidden.")); err == nil {
		t.Error("staff's answer was taken although the output policy blocks it")
	}
	meshtest.Completed(t, r.decide(paused, "respond", "Paid in cash."), "Paid in cash.")
	wantSent(t, child)
}

func TestAUsersResponseReachesTheControllerAsTheirWordsAndIsNoEvidence(t *testing.T) {
	t.Parallel()
	child, grader := bank(t), agenttest.Start(t, agenttest.Answer(agenttest.Data(`{"score":1}`)))
	model := modeltest.Start(t, modeltest.Say(callRefund(900000)), modeltest.Say(allDone))
	files := controlled(model.URL, child.URL, mayRespond)
	verified := fmt.Sprintf("[verification.desk]\nevaluator = { agent = 'grader' }\n[agents.grader]\ntarget = %q\n",
		grader.URL)
	r := start(t, files.With("orchestrator.toml", files["orchestrator.toml"]+verified))
	meshtest.Completed(t, r.Send(decisions(t, r.Ask("refund"), respond)), "All done.")
	wantSent(t, child)
	_, told, _ := strings.Cut(model.Requests()[1].User, "The user wrote this instead")
	if !strings.Contains(told, claimed) || strings.Contains(told, "result of refund") {
		t.Errorf("the controller was told\n%s", model.Requests()[1].User)
	}
	if graded := grader.Await(1); strings.Contains(fmt.Sprint(graded.Text(), graded.Data()), "환불했습니다") {
		t.Errorf("the grader was given %s", graded.Data())
	}
}

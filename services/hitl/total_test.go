package hitl_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const limited = `
[agents.desk.approval]
auto_approve_when = { path = "total", op = "lte", value = 50000 }
total = { of = "input.amount", window = "24h" }
tiers = [{ when = { path = "total", op = "gt", value = 1000000 }, approvers = ["user", "staff:manager"] }]
`

func refundTo(user, amount string) *sluicev1.Submit {
	submit := refund(`{"amount":` + amount + `}`)
	submit.User = user
	return submit
}

// wantLedger checks a user's amounts, of which a waiting one has a question mark.
func (r rig) wantLedger(user string, want ...string) {
	r.T.Helper()
	ledger, err := r.Store().Ledger(r.Context(), meshtest.Tenant, user)
	var got []string
	for _, entry := range ledger.GetEntries() {
		got = append(got, entry.GetAmount()+map[bool]string{true: "?"}[entry.GetOpen()])
	}
	if err != nil || !slices.Equal(got, want) {
		r.T.Errorf("the ledger of %s has %v, want %v: %v", user, got, want, err)
	}
}

func TestTotals(t *testing.T) {
	t.Parallel()
	for _, backend := range []string{"jetstream", "postgres"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			hook, crashed := meshtest.CrashOnce(turn.Pause, runner.BeforeAppend, func(env *meshv1.Envelope) bool {
				return env.GetUser() == "crash"
			})
			options := meshtest.Options{Hook: hook, AckWait: 2 * time.Second}
			if backend == "postgres" {
				options.PostgresDSN = pgtest.DSN(t)
			}
			settings := meshtest.Orchestrator("state_backend = '" + backend + "'")
			r := start(t, refunds(bank(t).URL, settings, limited), options)
			r.Serve("hitl")
			redelivered := refundTo("crash", "50000")
			r.Publish(redelivered)

			testRacingRefunds(t, r)
			testWhatCounts(t, r)
			testDeleting(t, r)

			meshtest.Completed(t, r.Await(redelivered), "refunded")
			r.wantLedger("crash", "50000")
			if !crashed.Load() {
				t.Error("no worker crashed")
			}
		})
	}
}

func testRacingRefunds(t *testing.T, r rig) {
	var submits []*sluicev1.Submit
	for range 12 {
		submits = append(submits, refundTo("race", "10000"))
		r.Publish(submits[len(submits)-1])
	}
	var totals, want []int
	for i, submit := range submits {
		ran := r.Await(submit).GetStatus().GetState() == sluicev1.State_STATE_COMPLETED
		var total int
		for _, entry := range r.Trace(submit.GetTaskId()) {
			for _, call := range entry.Envelope.GetCalls() {
				total, _ = strconv.Atoi(call.GetApproval().GetTotal())
			}
		}
		if ran != (total <= 50000) {
			t.Errorf("with a total of %d, ran is %t", total, ran)
		}
		totals, want = append(totals, total), append(want, 10000*(i+1))
	}
	slices.Sort(totals)
	if !slices.Equal(totals, want) {
		t.Errorf("the calls were given the totals %v", totals)
	}
}

func testWhatCounts(t *testing.T, r rig) {
	send := func(amount string) *sluicev1.Task { return r.Send(refundTo("lee", amount)) }
	meshtest.Completed(t, send("49999.7"), "refunded")
	rejected := send("50000")
	wantStep(t, rejected, "user 1/1")
	canceled := refundTo("lee", "0.1")
	waiting := r.Send(canceled)
	wantStep(t, waiting, "user 1/1")
	r.wantLedger("lee", "49999.7", "50000?", "0.1?")
	meshtest.Completed(t, r.Send(meshtest.ReplyTo(rejected, "no")), notApproved)
	r.Cancel(canceled)
	r.after(waiting)
	r.wantLedger("lee", "49999.7")

	edited := r.Send(edit(t, send("1"), `{"amount":2000000}`))
	wantStep(t, edited, "staff 2/2")
	r.wantLedger("lee", "49999.7", "2000000?")
	meshtest.Completed(t, r.as(edited, "park", `{"amount":0.1}`), "refunded")
	meshtest.Completed(t, send("0.2"), "refunded")

	negative := r.Send(meshtest.ReplyTo(send("-50000"), "yes"))
	meshtest.Completed(t, r.as(negative, "park", "approve"), "refunded")
	wantStep(t, send("0.000001"), "user 1/1")
	r.wantLedger("lee", "49999.7", "0.1", "0.2", "0", "0.000001?")
}

// The same message makes a task with the same ids again, once the first has been deleted.
func testDeleting(t *testing.T, r rig) {
	submit := refundTo("seo", "50000")
	task := r.Send(submit)
	meshtest.Completed(t, task, "refunded")
	api, err := client.New(r.Conn, r.ID)
	if err == nil {
		err = api.DeleteConversation(r.Context(), "seo", task.GetContextId())
	}
	if err != nil {
		t.Fatal(err)
	}
	wantStep(t, r.Send(submit), "user 1/1")
}

func TestATotalFreesOnlyWhatWasNotCarriedOut(t *testing.T) {
	t.Parallel()
	child := agenttest.Start(t, agenttest.InOrder(
		func(c *agenttest.Call) { c.Fail("declined") }, func(c *agenttest.Call) { c.Wait(nil) },
	))
	files := refunds(child.URL, "", "timeout = '500ms'"+limited+"timeout = '1s'")
	r := start(t, files)
	expiring := r.Send(meshtest.ReplyTo(r.Send(refundTo("late", "2000000")), "yes"))
	r.wantLedger("late", "2000000?")

	meshtest.Failed(t, r.Send(refundTo("kim", "1")), sluicev1.CodeChildFailed)
	unknown := r.Send(refundTo("kim", "2"))
	r.wantLedger("kim", "1", "2?")
	meshtest.Failed(t, r.decide(unknown, "fail", ""), sluicev1.CodeChildFailed)
	r.wantLedger("kim", "1", "2")

	meshtest.Failed(t, r.after(expiring), sluicev1.CodePauseExpired)
	r.wantLedger("late")

	turnedAway := agenttest.Start(t, agenttest.Say("refunded"), agenttest.FailFirst(9, 403))
	r.Change(refunds(turnedAway.URL, "", limited))
	meshtest.Failed(t, r.Send(refundTo("kim", "3")), sluicev1.CodeAuthRequired)
	r.wantLedger("kim", "1", "2")

	service := httptest.NewServer(http.NotFoundHandler())
	defer service.Close()
	r.Change(refunds(service.URL, "", "protocol = 'http'"+limited))
	meshtest.Failed(t, r.Send(refundTo("kim", "4")), sluicev1.CodeChildFailed)
	r.wantLedger("kim", "1", "2")

	agent := agenttest.Start(t, agenttest.InOrder(
		func(c *agenttest.Call) { c.End(a2a.TaskStateRejected) },
		func(c *agenttest.Call) { c.Ask("To which card?") }, agenttest.Say("refunded"),
	))
	r.Change(refunds(agent.URL, "", limited))
	meshtest.Failed(t, r.Send(refundTo("kim", "5")), sluicev1.CodeChildFailed)
	asked := r.Send(refundTo("kim", "6"))
	r.wantLedger("kim", "1", "2", "6?")
	meshtest.Completed(t, r.Send(meshtest.ReplyTo(asked, "The first.")), "refunded")
	r.wantLedger("kim", "1", "2", "6")
}

func TestTheCallsOfOneStepAddUp(t *testing.T) {
	t.Parallel()
	child, model := bank(t), modeltest.Start(t, modeltest.Say(callRefund(30000, 20000, 1)))
	files := controller(model.URL, child.URL, child.URL, "")
	files["orchestrator.toml"] = strings.Replace(files["orchestrator.toml"], `"side_effecting" }`,
		`"side_effecting", approval = { auto_approve_when = { path = "total", op = "lte", value = 50000 }, `+
			`total = { of = "input.amount", window = "1h" } } }`, 1)
	r := start(t, files)
	if got := notice(t, r.Ask("refund"), "approvals.#.input.amount").Raw; got != "[1]" || len(child.Calls()) != 2 {
		t.Errorf("the user is asked about %s, after %d calls", got, len(child.Calls()))
	}
}

package hitl_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func TestAToolThatRefusesIsToldFromOneThatRan(t *testing.T) {
	t.Parallel()
	child := agenttest.Start(t, func(c *agenttest.Call) { c.Fail("The order is closed.") })
	r := start(t, refunds(child.URL, "", ""))
	task := r.Send(meshtest.ReplyTo(r.Send(refund(`{"amount":5}`)), "yes"))
	meshtest.Failed(t, task, sluicev1.CodeChildFailed)
	effects := task.GetStatus().GetSideEffects()
	if len(effects) != 1 || !effects[0].GetRefused() || effects[0].GetUnknown() ||
		strings.Contains(task.String(), "closed") {
		t.Errorf("the task is %v", task)
	}
	if got := r.audited(task); !strings.HasSuffix(got, "side_effect:claimed side_effect:refused") {
		t.Errorf("audit: %s", got)
	}
}

func TestAnApprovedCallIsSentOnceThoughItsAgentBecameReadOnly(t *testing.T) {
	t.Parallel()
	child := agenttest.Start(t, agenttest.Say("refunded"), agenttest.FailFirst(1, 503))
	r := start(t, refunds(child.URL, "", ""))
	paused := r.Send(refund(`{"amount":5}`))
	r.Change(meshtest.Desk(child.URL, ""))
	task := r.Send(meshtest.ReplyTo(paused, "yes"))
	if notice(t, task, "schema").Str != "sluice.outcome.unknown.v1" {
		t.Errorf("the task is %v", task)
	}
	meshtest.Completed(t, r.decide(task, "done", " \n"), "Our staff have confirmed that the request was carried out.")
	wantSent(t, child)
}

func TestAnIdempotentToolIsTriedAgainAfterA503(t *testing.T) {
	t.Parallel()
	child := agenttest.Start(t, agenttest.Say("refunded"), agenttest.FailFirst(1, 503))
	r := start(t, refunds(child.URL, "", "idempotent = true"))
	meshtest.Completed(t, r.Send(meshtest.ReplyTo(r.Send(refund(`{"amount":5}`)), "yes")), "refunded")
	wantSent(t, child, `{"amount":5}`)
}

func TestAMaskIsNeverASideEffectsArgument(t *testing.T) {
	t.Parallel()
	t.Run("a rule", func(t *testing.T) {
		t.Parallel()
		child := bank(t)
		r := start(t, refunds(child.URL,
			"[guardrails.input]\nid = 'pii'\npii_action = 'mask'\nmask_replacement = '<{type}>'", ""))
		task := r.Send(refund(`{"to":[{"address":"Kim <kim@example.com>"}]}`))
		meshtest.InState(t, task, sluicev1.State_STATE_COMPLETED)
		if got := meshtest.Show(task); !strings.Contains(got,
			"it needs a value that a content policy has masked") {
			t.Errorf("the answer is %s", got)
		}
		if got := r.audited(task); strings.Contains(got, "pause") ||
			!strings.Contains(got, "side_effect:masked argument") {
			t.Errorf("audit: %s", got)
		}
		wantSent(t, child)

		// A mask in the user's own words is no argument.
		paused := r.Send(meshtest.Message(sluicev1.TextPart("I am kim@example.com"),
			sluicev1.DataPart([]byte(`{"amount":5}`))))
		meshtest.Completed(t, r.Send(meshtest.ReplyTo(paused, "yes")), "refunded")
	})
	t.Run("the controller", func(t *testing.T) {
		t.Parallel()
		child := bank(t)
		model := modeltest.Start(t,
			modeltest.Say(`{"action":"call","calls":[{"tool":"refund","arguments":{"amount":5,"to":"[REDACTED]"}}]}`),
			modeltest.Say(`{"action":"final","text":"I cannot see that address."}`))
		r := start(t, controller(model.URL, child.URL, child.URL, ""))
		meshtest.Completed(t, r.Ask("Refund [REDACTED]"), "I cannot see that address.")
		if prompt := model.Requests()[1].User; !strings.Contains(prompt, "a content policy has masked") {
			t.Errorf("the model was told:\n%s", prompt)
		}
		wantSent(t, child)
	})
}

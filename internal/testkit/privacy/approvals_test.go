package privacy_test

import (
	"context"
	"strings"
	"testing"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/hitl/desk"
)

func asked(t *testing.T, task *sluicev1.Task) client.Approval {
	t.Helper()
	meshtest.InState(t, task, sluicev1.State_STATE_INPUT_REQUIRED)
	return client.Approvals(task.GetStatus())[0]
}

func (s shop) edit(t *testing.T, task *sluicev1.Task, arguments string) *sluicev1.Task {
	t.Helper()
	reply := meshtest.ReplyTo(task, "")
	reply.Message.Parts[0] = must(client.DecisionPart(client.Decision{
		ApprovalID: asked(t, task).ID, Action: "edit", Arguments: []byte(arguments),
	}))
	return s.send(reply)
}

func (s shop) approval(t *testing.T) {
	task := s.send(in("approval", data(`{"schema": "notify", "to": "`+phone+`", "card": 4111111111111111}`)))
	wantIn(t, string(asked(t, task).Input), phone, "[REDACTED]1111")
	wantIn(t, asked(t, task).Question, phone)

	// The tool's input guardrail reads the value of an edit.
	task = s.edit(t, task, `{"to": "010-7000-1234"}`)
	if code := task.GetStatus().GetFailure().GetErrorCode(); code != sluicev1.CodeGuardrailBlocked {
		t.Errorf("the edit gave %q", code)
	}
	meshtest.InState(t, s.edit(t, task, `{"to": "`+otherPhone+`"}`), sluicev1.State_STATE_COMPLETED)
	wantIn(t, sentTo(s.notify), `{"card":4111111111111111,"schema":"notify","to":"`+otherPhone+`"}`)
}

func (s shop) refusals(t *testing.T) {
	calls := len(s.notify.Calls())
	s.say("refusals", "echo: "+phone)
	for _, to := range []string{"<PHONE_NUMBER_1>", email, "010-3000-4000"} {
		task := s.send(in("refusals", data(`{"schema": "notify", "to": "`+to+`"}`)))
		meshtest.InState(t, task, sluicev1.State_STATE_COMPLETED)
	}
	task := s.send(in("refusals", data(`{"schema": "notify", "to": "010-7000-1234"}`)))
	meshtest.Failed(t, task, sluicev1.CodeGuardrailBlocked)

	// The approval is of the value. If its placeholder has come to stand for another, the user is asked again.
	task = s.send(in("rebound", data(`{"schema": "notify", "to": "`+phone+`"}`)))
	name := bus.Conversation{Tenant: meshtest.Tenant, User: meshtest.User, ContextID: "rebound"}
	if err := s.Bus.Vault.Erase(s.Context(), must(s.Bus.Vault.Read(s.Context(), name))); err != nil {
		t.Fatal(err)
	}
	s.say("rebound", "echo: "+otherPhone)
	wantIn(t, string(asked(t, s.send(meshtest.ReplyTo(task, "yes"))).Input), otherPhone)
	if len(s.notify.Calls()) != calls {
		t.Errorf("sent: %s", sentTo(s.notify))
	}
}

func (s shop) staff(t *testing.T) {
	s.Bus.Vault.Keys = s.Keys()
	staff := desk.New(s.Bus, s.Projects, func(context.Context) (store.Store, error) { return s.Store(), nil })
	task := s.send(in("staff", data(`{"schema": "charge", "to": "`+phone+`"}`), sluicev1.TextPart(email)))
	id, ctx := asked(t, task).ID, s.Context()
	shown := must(staff.Show(ctx, meshtest.Tenant, id))
	wantIn(t, string(shown.Input)+shown.Sent.Text, phone, "<EMAIL_ADDRESS_1>")
	for range 2 {
		if err := staff.AuditShown(ctx, shown, "park"); err != nil {
			t.Fatal(err)
		}
	}
	if got := s.reveals(task); len(got) < 2 || got[0] != "approval <PHONE_NUMBER_1>" || got[1] == got[0] {
		t.Errorf("audited %q", got)
	}

	for range 2 {
		must(staff.Decide(ctx, meshtest.Tenant, &meshv1.Decision{
			PauseId: id, DecisionId: "d", Action: "edit", Actor: "park",
			Arguments: []byte(`{"to": "` + otherPhone + `"}`), Text: "Not " + phone,
		}, []string{"reviewer"}))
	}
	natstest.Eventually(t, "the edited call", func() bool {
		return strings.Contains(sentTo(s.notify), `{"schema":"charge","to":"`+otherPhone+`"}`)
	})
}

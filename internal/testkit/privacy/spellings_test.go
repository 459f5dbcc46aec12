package privacy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// garbled has a model call a side effect with a placeholder that it has written in its own way.
func (s shop) garbled(t *testing.T) {
	s.say("garbled", "echo: "+phone)
	book := func(arguments string) *sluicev1.Task {
		// The model takes the stars out, so that nothing counts as typed by the user.
		return s.say("garbled", "assistant: book "+strings.Join(strings.Split(arguments, ""), "*"))
	}
	for _, note := range []string{
		`PHONE_NUMBER_1`, `PHONE_NUMBER_1로 연락`, `phone_number_1`, `[PHONE_NUMBER_1]`, `{{PHONE_NUMBER_1}}`,
		`<phone_number_1>`, `<PHONE_NUMBER_1`, `PHONE\\_NUMBER\\_1`, `%3CPHONE_NUMBER_1%3E`, `EMAIL_ADDRESS_1`,
	} {
		task := book(`{"notes": [{"text": "` + note + `"}]}`)
		if !slices.ContainsFunc(s.Audit(task.GetTaskId()), func(r *meshv1.AuditRecord) bool {
			return r.GetReason() == "placeholder without a value"
		}) {
			t.Errorf("%s was not refused: %s", note, meshtest.Show(task))
		}
	}
	for _, note := range []string{
		`&lt;PHONE_NUMBER_1&gt;`, `\u003cPHONE_NUMBER_1\u003e`, `\\<PHONE\\_NUMBER\\_1\\>`, `&#60;PHONE_NUMBER_1&#62;`,
	} {
		task := book(`{"field": "phone_number_1", "phone_number_1": "PIN_1", "notes": [{"text": "` + note + `로"}]}`)
		asked(t, task)
		s.send(meshtest.ReplyTo(task, "yes"))
		wantIn(t, s.lastArguments(), `"`+phone+`로"`)
	}
}

func (s shop) lastArguments() string { return s.crm.Calls()[len(s.crm.Calls())-1].Arguments }

// respelled has a user write a number without the dashes that a tool's schema asks for.
func (s shop) respelled(t *testing.T) {
	s.send(in("respelled", data(`{"schema": "crm", "phone": "01023456789"}`)))
	wantIn(t, s.lastArguments(), phone)

	// A policy and a guardrail read it as it would be sent.
	calls := len(s.crm.Calls())
	task := s.send(in("respelled", data(`{"schema": "book", "phone": "01030004000"}`)))
	meshtest.InState(t, task, sluicev1.State_STATE_COMPLETED)
	task = s.send(in("respelled", data(`{"schema": "book", "phone": "01070001234"}`)))
	meshtest.Failed(t, task, sluicev1.CodeGuardrailBlocked)
	// No spelling of this one fits, which only the caller can see.
	for _, tool := range []string{"crm", "book"} {
		task = s.send(in("respelled", data(`{"schema": "`+tool+`", "phone": "(415) 555-0132"}`)))
		meshtest.Failed(t, task, sluicev1.CodeContractViolation)
	}
	if len(s.crm.Calls()) != calls {
		t.Errorf("sent %s", s.lastArguments())
	}

	task = s.send(in("respelled", data(`{"schema": "book", "phone": "010 9876 5432", "card": "`+card+`"}`)))
	asked(t, task)
	s.send(meshtest.ReplyTo(task, "yes"))
	wantIn(t, s.lastArguments(), `"`+otherPhone+`"`, `"4111111111111111"`)
}

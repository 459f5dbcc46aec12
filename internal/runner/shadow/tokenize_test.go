package shadow_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func TestAShadowNeitherReadsNorStoresATokenizedValue(t *testing.T) {
	t.Parallel()
	bodies := make(chan string, 16)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		_, _ = io.WriteString(w, "no verdict")
	}))
	t.Cleanup(endpoint.Close)
	read := func(want string) {
		t.Helper()
		if body := <-bodies; strings.Contains(body, "5550123") || !strings.Contains(body, want) {
			t.Errorf("the endpoint has read %s, want %q and no value", body, want)
		}
	}
	const settings = "[guardrails.input]\nid = 'pii'\npii_action = 'tokenize'\nshadow = 'next'\n" +
		"[guardrails.output]\nshadow = { id = 'pii', pii_action = 'mask' }\n"
	policy := "[sensitive_info]\ntypes = 'all'\n[[endpoint]]\nid = 'broken'\nurl = '" + endpoint.URL + "'\n"
	desk := agenttest.Start(t, agenttest.Echo)
	m := meshtest.Start(t, project(desk, nil, settings, policy))
	say := func(text string) *sluicev1.Task {
		submit := meshtest.Text(text)
		submit.ContextId = "c"
		return m.Send(submit)
	}

	// In the answer, the shadow reads the placeholder as the value that the user gets.
	expect(m, say("my phone is 5550123987"), "input undecided: INTERNAL_ERROR", "output would mask PHONE_NUMBER")
	read("PHONE_NUMBER_1")

	// Only the conversation knows that these digits are a value.
	blocked := say("forbidden 5550123987")
	meshtest.Failed(t, blocked, sluicev1.CodeGuardrailBlocked)
	expect(m, blocked, "input undecided: INTERNAL_ERROR")
	read("PHONE_NUMBER_1")

	// A shadow that alone would tokenize changes nothing, and seals nothing.
	only := project(desk, nil, "[guardrails.input]\nshadow = 'pii'\npii_action = 'tokenize'\n", policy)
	m.Change(only)
	task := m.Ask("kim@example.com")
	meshtest.Completed(t, task, "kim@example.com")
	expect(m, task, "input would mask EMAIL_ADDRESS")
	if m.Apply(only).Tokenizes() || len(m.Find("EMAIL_ADDRESS_1")) > 0 {
		t.Error("the shadow has tokenized")
	}
}

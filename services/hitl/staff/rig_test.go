package staff_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/issuertest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/hitl/staff"
)

const (
	draft      = "환불은 3일 안에 처리됩니다.\nWe are sorry for the wait."
	hookSecret = "hook-secret"
	local      = "local-token"
	tokens     = `[auth]
tokens = [
  { token_env = "STAFF_park", user = "park", roles = ["reviewer", "finance"] },
  { token_env = "STAFF_choi", user = "choi", roles = ["reviewer"] },
  { token_env = "STAFF_han", user = "han", roles = ["finance"] },
  { token_env = "STAFF_kim", user = "kim", roles = ["reviewer", "finance"] },
  { token_env = "STAFF_guest", user = "guest", roles = ["member"] },
  { token_env = "STAFF_acme", user = "acme", tenant = "acme", roles = ["reviewer", "finance"] },
]
`
)

// Each user's token is their name and "-token".
func TestMain(m *testing.M) {
	os.Setenv("STAFF_HOOK", hookSecret)
	for _, user := range []string{"park", "choi", "han", "kim", "guest", "acme"} {
		os.Setenv("STAFF_"+user, user+"-token")
	}
	os.Exit(m.Run())
}

// A rig is a mesh in which finance approves each refund, and reviewers read each other answer.
type rig struct {
	*meshtest.Mesh
	url        string
	bank, help *agenttest.Agent
	issuer     *issuertest.Issuer
}

// start takes settings in which {{oidc}} stands for a whole [auth.oidc] table.
func start(t *testing.T, settings string) *rig {
	t.Parallel()
	r := &rig{
		bank: agenttest.Start(t, agenttest.Say("refunded")), help: agenttest.Start(t, agenttest.Say(draft)),
		issuer: issuertest.Start(t),
	}
	r.Mesh = meshtest.Start(t, r.files(settings), meshtest.Options{Without: []string{"gateway"}})
	r.url = r.replica()
	return r
}

func (r *rig) files(settings string) meshtest.Files {
	oidc := fmt.Sprintf("[auth.oidc]\nissuer = %q\naudience = 'sluice'\nclient_id = 'console'\n", r.issuer.URL)
	agents := fmt.Sprintf(`%s
[agents.refund]
target = %q
safety = "side_effecting"
approval = { approver = "staff", role = "finance" }
[agents.hurried]
target = %[2]q
safety = "side_effecting"
approval = { approver = "staff", timeout = "1ms" }
[agents.help]
target = %q
safety = "read_only"
review = true
`, strings.ReplaceAll(settings, "{{oidc}}", oidc), r.bank.URL, r.help.URL)
	return meshtest.Files{
		"orchestrator.toml":         meshtest.Orchestrator(`name = "Support desk"`) + agents,
		"okf/routing_rule__help.md": "---\ntype: routing_rule\ntitle: help\nthen: { call: help }\n---\n",
		"okf/routing_rule__refund.md": "---\ntype: routing_rule\ntitle: refund\nwhen: { schema: refund.v1 }\n" +
			"then: { call: refund }\n---\n",
		"okf/routing_rule__hurried.md": "---\ntype: routing_rule\ntitle: hurried\nwhen: { schema: hurried.v1 }\n" +
			"then: { call: hurried }\n---\n",
	}
}

// replica starts another server, and returns its URL.
func (r *rig) replica() string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		r.T.Fatal(err)
	}
	server := staff.New(r.Bus, r.Projects, func(context.Context) (store.Store, error) { return r.Store(), nil }, local)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(r.T.Context(), l) })
	r.T.Cleanup(serving.Wait)
	return "http://" + l.Addr().String()
}

func refund(text string) *sluicev1.Submit {
	return meshtest.Message(sluicev1.TextPart(text),
		sluicev1.DataPart([]byte(`{"schema":"refund.v1","order":"A-1002","amount":120,"ref":9007199254740993}`)))
}

// pause sends a message that stops for staff, and returns the pause's id.
func (r *rig) pause(submit *sluicev1.Submit) string {
	r.T.Helper()
	task := r.Send(submit)
	meshtest.InState(r.T, task, sluicev1.State_STATE_INPUT_REQUIRED)
	parts := task.GetStatus().GetParts()
	return gjson.GetBytes(parts[len(parts)-1].GetData(), "[approvals.0.approvalId,reviewId,pauseId].0").Str
}

// ended returns the text of a task's answer, once it has ended and all is stored.
func (r *rig) ended(submit *sluicev1.Submit) string {
	task := r.Await(&sluicev1.Submit{TaskId: submit.GetTaskId(), Message: &sluicev1.Message{MessageId: "none"}})
	r.Drain()
	return sluicev1.Text(task.GetArtifact().GetParts())
}

func (r *rig) do(
	client *http.Client, method, address, body string, headers ...string,
) (status int, answer string, header http.Header) {
	r.T.Helper()
	req, err := http.NewRequestWithContext(r.Context(), method, address, strings.NewReader(body))
	if err != nil {
		r.T.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	res, err := client.Do(req)
	if err != nil {
		r.T.Fatal(err)
	}
	defer res.Body.Close()
	read, err := io.ReadAll(res.Body)
	if err != nil {
		r.T.Fatal(err)
	}
	return res.StatusCode, string(read), res.Header
}

// api makes a request as a user, or with a JWT, and holds its answer to the description.
func (r *rig) api(want int, user, request, body string) gjson.Result {
	r.T.Helper()
	if !strings.Contains(user, ".") {
		user += "-token"
	}
	method, path, _ := strings.Cut(request, " ")
	status, answer, _ := r.do(http.DefaultClient, method, r.url+"/api/v1/"+path, body, "Authorization", "Bearer "+user)
	if status != want {
		r.T.Errorf("%s as %.20s with %.80s: got %d %s, want %d", request, user, body, status, answer, want)
	}
	conforms(r.T, method, "/api/v1/"+path, status, answer)
	return gjson.Parse(answer)
}

func (r *rig) eventually(what string, holds func() bool) {
	r.T.Helper()
	natstest.Eventually(r.T, what, holds)
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

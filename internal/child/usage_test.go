package child_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// charged makes a call, and checks its charges, each as "model input+output cost".
func (d desk) charged(req child.Request, want string) *meshv1.Result {
	d.t.Helper()
	var meter usage.Meter
	result, err := d.Ask(meter.In(d.t.Context()), d.project, req)
	var got []string
	for _, c := range meter.Take() {
		got = append(got,
			fmt.Sprintf("%s %d+%d %v", c.GetModel(), c.GetInputTokens(), c.GetOutputTokens(), c.GetCost()))
	}
	if err != nil || strings.Join(got, ", ") != want {
		d.t.Errorf("%v was charged %q with the error %v, want %q", req.Message, got, err, want)
	}
	return result
}

func TestAChildsUsageIsBelievedOnlyWithinBounds(t *testing.T) {
	server := agenttest.StartMCP(t)
	server.Server.AddTool(&mcp.Tool{Name: "tool", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var meta map[string]json.RawMessage
			err := json.Unmarshal(req.Params.Arguments, &meta)
			return &mcp.CallToolResult{Meta: mcp.Meta{"usage": meta["usage"]}}, err
		})
	d := load(t, fmt.Sprintf(`[agents]
a = { target = "mcp:s/tool", safety = "read_only" }
[mcp.s]
url = %q
[models]
big = { base_url = "http://127.0.0.1:1/v1", model = "big-2", price = { input = 500000, output = 1000000 } }
`, server.URL))
	var many, named []string
	for i := range 10 {
		many = append(many, fmt.Sprintf(`{"model":"m%d","input_tokens":1}`, i))
		named = append(named, fmt.Sprintf("m%d 1+0 0", i))
	}
	for report, want := range map[string]string{
		`{"input_tokens":10,"output_tokens":2}`:                              "agent:a 10+2 0",
		`{"prompt_tokens":10.0,"completion_tokens":2,"model":"org/llm-4.1"}`: "org/llm-4.1 10+2 0",
		`{"inputTokens":"10","outputTokens":null,"model":"big"}`:             "big 10+0 5",
		`{"input_tokens":10,"output_tokens":2,"model":"big-2","cost":-99}`:   "big 10+2 7",
		`{"input_tokens":1,"model":"=1+1, said kim"}`:                        "agent:a 1+0 0",
		`{"input_tokens":1,"model":{"a":1}}`:                                 "agent:a 1+0 0",
		`[{"input_tokens":1},7,{"input_tokens":2},{"input_tokens":-1}]`:      "agent:a 3+0 0",
		`[{"input_tokens":90000000},{"input_tokens":90000000}]`:              "",
		`{"input_tokens":-10,"output_tokens":2}`:                             "",
		`{"input_tokens":1e30}`:                                              "",
		`{"input_tokens":1.5}`:                                               "",
		`{"input_tokens":"NaN"}`:                                             "",
		`{"input_tokens":true}`:                                              "",
		`{"input_tokens":0}`:                                                 "",
		`"plenty"`:                                                           "",
		`null`:                                                               "",

		"[" + strings.Join(many, ",") + "]": strings.Join(named[:8], ", ") + ", agent:a 2+0 0",
	} {
		d.charged(request(report, sluicev1.DataPart([]byte(`{"usage":`+report+`}`))), want)
	}
}

func TestAnHTTPChildReportsUsageButAnEchoIsNoReport(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"answer":"done","metadata":{"usage":{"input_tokens":7,"output_tokens":2}}}`)
	}))
	defer server.Close()
	d := deskAt(t, server.URL, `protocol = "http"`, `safety = "read_only"`)
	const same = `{"usage": {"output_tokens": 2, "input_tokens": 7.0}}`
	d.charged(request("plain", sluicev1.DataPart([]byte(`{"id":1}`))), "agent:a 7+2 0")
	d.charged(request("in data", sluicev1.DataPart([]byte(`{"metadata":`+same+`}`))), "")
	inMetadata := request("in metadata", sluicev1.DataPart([]byte(`{}`)))
	inMetadata.Message.Metadata = []byte(same)
	d.charged(inMetadata, "")
}

func TestAnA2AChildReportsUsageInAnyMetadata(t *testing.T) {
	used := func(tokens int) map[string]any {
		return map[string]any{"usage": map[string]any{"input_tokens": tokens}}
	}
	end := func(c *agenttest.Call, state a2a.TaskState, onEvent, onMessage map[string]any) {
		c.Work()
		message := a2a.NewMessageForTask(a2a.MessageRoleAgent, c, agenttest.Text("said"))
		event := a2a.NewStatusUpdateEvent(c, state, message)
		event.Metadata, message.Metadata = onEvent, onMessage
		c.Emit(event)
	}
	script := func(c *agenttest.Call) {
		switch c.Text() {
		case "message":
			message := a2a.NewMessage(a2a.MessageRoleAgent, agenttest.Text("said"))
			message.Metadata = used(1)
			c.Emit(message)
		case "status":
			end(c, a2a.TaskStateCompleted, nil, used(2))
		case "artifact":
			c.Work()
			event := a2a.NewArtifactEvent(c, agenttest.Text("said"))
			event.Artifact.Metadata = used(3)
			c.Emit(event)
			c.End(a2a.TaskStateCompleted)
		case "failure":
			end(c, a2a.TaskStateFailed, used(4), used(4))
		case "question":
			end(c, a2a.TaskStateInputRequired, used(5), nil)
		case "costly reply":
			end(c, a2a.TaskStateCompleted, used(6), nil)
		default:
			end(c, a2a.TaskStateCompleted, nil, nil)
		}
	}
	eachDialect(t, func(t *testing.T, options ...agenttest.Option) {
		d := deskAt(t, agenttest.Start(t, script, options...).URL)
		for i, place := range []string{"message", "status", "artifact", "failure"} {
			d.charged(say(place), fmt.Sprintf("agent:a %d+0 0", i+1))
		}
		for text, want := range map[string]string{"free reply": "", "costly reply": "agent:a 6+0 0"} {
			question, reply := request("for "+text, sluicev1.TextPart("question")), say(text)
			question.OnTask = func(id string) { reply.TaskID, reply.Reply = id, true }
			d.charged(question, "agent:a 5+0 0")
			d.charged(reply, want)
		}
	})
}

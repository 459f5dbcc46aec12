package gateway_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// agentsToken is a second one of kim's.
const agentsToken = `
[[auth.tokens]]
token_env = "GATEWAY_TEST_AGENT"
user = "kim"
tools_only = true
`

func testToolsOnlyToken(t *testing.T, s *counter, order string) {
	agent := must(connect(deadline(t), s.urls[0], "token-AGENT", &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"approve": true}}, nil
		},
	}))(t)
	defer agent.Close()
	task := s.task(t, agent.settle(t, "pay", payment, order, 50).is(t, "pending").task)
	unasked := must(agent.CallTool(deadline(t), &mcp.CallToolParams{
		Name: "pay", Arguments: map[string]any{"order": order, "amount": 50},
		InputResponses: mcp.InputResponseMap{
			approvalsOf(task).Get("0.approvalId").Str: &mcp.ElicitResult{
				Action: "accept", Content: map[string]any{"approve": true},
			},
		},
	}))(t)
	if status := unasked.Meta["sluice/status"]; status != "pending" {
		t.Errorf("an answer that nobody asked for leaves the call %s", status)
	}
	for _, path := range []string{"/", "/v1/chat/completions", "/ag-ui", "/conversations"} {
		raw(t, "POST", s.GatewayURL+path, "{}", as("AGENT")...).expect(t, http.StatusForbidden, "only calls tools")
	}
	s.expectPaid(t, order)
	s.decide(t, task, yes)
	agent.call("pay", payment, order, 50).is(t, `done|{"paid":50}`)
}

func testListedCalls(t *testing.T, s *counter, order string) {
	kim := s.as(t, "KIM")
	read := s.task(t, kim.call("stock", "{}").is(t, "done").task)
	pending := s.task(t, kim.settle(t, "pay", payment, order, 50).task)
	var list sluicev1.ConversationListResponse
	s.Request("conversation-list", &sluicev1.ConversationListRequest{User: meshtest.User, PageSize: 200}, &list)
	titles := map[string]string{}
	for _, c := range list.GetConversations() {
		titles[c.GetContextId()] = c.GetTitle()
	}
	if got := titles[pending.GetContextId()]; got != "pay order: "+order+", amount: 50" {
		t.Errorf("the call's title is %q", got)
	}
	if _, listed := titles[read.GetContextId()]; listed || len(s.History(read.GetContextId())) > 0 {
		t.Error("a read is listed, or its conversation keeps it")
	}
}

func testCallAfterDeletion(t *testing.T, s *counter, order string) {
	kim := s.as(t, "KIM")
	first := s.task(t, kim.settle(t, "pay", payment, order, 5).is(t, "done").task)
	natstest.Eventually(t, "the deletion", func() bool {
		var reply sluicev1.ConversationDeleteResponse
		s.Request("conversation-delete",
			&sluicev1.ConversationDeleteRequest{User: meshtest.User, ContextId: first.GetContextId()}, &reply)
		return reply.GetDone()
	})
	second := kim.settle(t, "pay", payment, order, 5).is(t, "done")
	s.expectPaid(t, order, "5", "5")
	natstest.Eventually(t, "both payments to be in the audit log", func() bool {
		ran := 0
		for _, record := range s.Audit(second.task) {
			if record.GetKind() == meshv1.AuditSideEffect && record.GetReason() == "ran" {
				ran++
			}
		}
		return ran == 2
	})
	// What a tool tells a retry by must not come again with the task's id, a month later.
	if day := first.GetCreatedAt().AsTime().Format("2006-01"); !strings.Contains(first.GetMessageId(), day) {
		t.Errorf("the message's id is %s", first.GetMessageId())
	}
}

func testArgumentsAnswerNothing(t *testing.T, s *counter, order string) {
	task := s.task(t, s.as(t, "KIM").settle(t, "pay", payment, order, 50).task)
	late := meshtest.ReplyTo(task, "yes")
	late.Tool = "pay"
	meshtest.InState(t, s.Send(late), sluicev1.State_STATE_INPUT_REQUIRED)
	s.expectPaid(t, order)
	s.decide(t, s.task(t, task.GetTaskId()), yes)
	s.expectPaid(t, order, "50")
}

// The agent fails as it does when the replica that it was talking to has died.
func testFailureBeforeTheResult(t *testing.T, s *counter, order string) {
	for failures, want := range map[int64]string{1: `COMPLETED|done|{"paid":5}`, 3: "FAILED"} {
		order := subjects.ID(order, want)
		s.script(order, func(c *agenttest.Call, tools toolUser, n int64) string {
			if n > 1 && n <= 1+failures {
				c.Fail("connection reset")
				return ""
			}
			return tools.call("pay", payment, order, 5).shown
		})
		answerOf(s.Ask(order+" help")).is(t, want)
		s.expectPaid(t, order, "5")
	}
}

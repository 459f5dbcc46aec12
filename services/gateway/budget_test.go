package gateway_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
)

func TestEachDoorReportsUsageAndASpentBudget(t *testing.T) {
	t.Parallel()
	began := time.Now()
	child := agenttest.Start(t, agenttest.Using("", 70, 30, "done"))
	m := meshtest.Start(t, meshtest.Desk(child.URL, "[budgets]\ntokens_per_user_per_day = 100\n"))
	const chat = `{"messages": [{"role": "user", "content": "hi"}]}`
	raw(t, http.MethodPost, m.GatewayURL+completion, chat).
		expect(t, http.StatusOK, `"prompt_tokens":70`, `"completion_tokens":30`)
	m.Drain()

	refused := raw(t, http.MethodPost, m.GatewayURL+completion, chat, "Accept-Language", "ko")
	failed := raw(t, http.MethodPost, m.GatewayURL+"/message:send",
		`{"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "hi"}]}}`)
	if usage.Day(began) != usage.Day(time.Now()) {
		t.Skip("a new day has begun")
	}
	refused.expect(t, http.StatusTooManyRequests, `"code":"BUDGET_EXCEEDED"`, "하루 사용 한도")
	if retry := refused.header.Get("X-Should-Retry"); retry != "false" {
		t.Errorf("X-Should-Retry is %q", retry)
	}
	failed.expect(t, http.StatusOK, "TASK_STATE_FAILED", `"errorCode":"BUDGET_EXCEEDED"`, "daily usage limit")
}

package extension_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/project/extension"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/workflow"
)

func TestAWorkflowCallsAModelAsAChild(t *testing.T) {
	model := modeltest.Func(t, func(r modeltest.Request) modeltest.Reply {
		return modeltest.Say(r.Body.Get("messages.@reverse.0.content").Str, ", kim@example.com")
	})
	workflows := flows{"twice": func(ctx context.Context, _ message) (message, error) {
		first, err := workflow.Call(ctx, "first", "chat", message{Text: "Draft"})
		if err != nil {
			return message{}, err
		}
		return workflow.CallStream(ctx, "second", "chat", message{Text: "Polish " + first.Text})
	}}
	settings := meshtest.Masked + fmt.Sprintf("[models.m]\nbase_url = %q\nmodel = 'm'\n", model.URL) +
		agent("chat", "model:m", "")
	m := start(t, project(model.URL, settings, workflows), &extension.Code{Workflows: workflows})
	for range 2 {
		meshtest.Completed(t, say(m, "one", "@twice."), "Polish Draft, [REDACTED], [REDACTED]")
	}
	requests := model.Requests()
	if len(requests) != 4 || !strings.Contains(requests[2].Body.Raw, "Polish Draft, [REDACTED]") {
		t.Errorf("four requests were expected, the third with the earlier answer: %v", requests)
	}
}

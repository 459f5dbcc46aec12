package extension_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/extension"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/services/hitl/desk"
	"github.com/sluice/sluice/workflow"
)

func TestAnHTTPServiceOnEveryRoute(t *testing.T) {
	var mu sync.Mutex
	var refunds []string
	shop := http.NewServeMux()
	shop.HandleFunc("GET /orders/A-17", func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, "shipped to %s, kim@example.com", r.FormValue("user"))
	})
	shop.HandleFunc("POST /orders/{id}/refunds", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		refunds = append(refunds, r.PathValue("id")+string(body))
		w.WriteHeader(map[string]int{"A-17": http.StatusNoContent, "B-2": http.StatusBadGateway}[r.PathValue("id")])
	})
	server := httptest.NewServer(shop)
	t.Cleanup(server.Close)
	model := modeltest.Func(t, func(r modeltest.Request) modeltest.Reply {
		id := "Z-9"
		switch {
		case strings.Contains(r.Prompt(), "shipped to "+meshtest.User):
			return modeltest.Say(`{"action":"final","text":"It has shipped."}`)
		case strings.Contains(r.Prompt(), "HTTP 404 Not Found"):
			id = "A-17"
		}
		arguments := `{"id":"` + id + `","user":"lee"}`
		return modeltest.Say(`{"action":"call","calls":[{"tool":"order","arguments":` + arguments + `}]}`)
	})
	workflows := flows{"track": func(ctx context.Context, _ message) (message, error) {
		return workflow.CallStream(ctx, "order", "order", message{
			Data: []workflow.Data{{Value: map[string]string{"id": "A-17", "user": "park"}}},
		})
	}}
	settings := meshtest.Masked + fmt.Sprintf(`[models.m]
base_url = %q
model = "m"
[agentic.p]
model = "m"
prompt = "p"
tools.order = { pinned = { user = "$identity.user" } }`, model.URL) +
		agent("order", server.URL+"/orders/{id}", readOnly+"\nprotocol = 'http'\nmethod = 'GET'") +
		agent("refund", server.URL+"/orders/{id}/refunds", sideEffect+
			"\nprotocol = 'http'\napproval = { approver = 'staff' }")
	files := project(server.URL, settings, workflows).With("prompts/p.md", "Help.").
		With("contracts/refund.v1.toml", "json_schema = { properties = { amount = { maximum = 100 } } }").
		With("okf/routing_rule__refund.md", rule("when: {facts: [{path: request.text, op: contains, value: refund}]}\n"+
			"then: {call: refund, data: $user.data, request_data_schema: refund.v1}"))
	m := start(t, files, &extension.Code{Workflows: workflows})

	meshtest.Completed(t, m.Ask("@track."), "shipped to park, [REDACTED]")
	meshtest.Completed(t, m.Ask("Where is my order?"), "It has shipped.")

	task := say(m, "first", "refund", `{"id":"A-17","amount":90}`)
	staff := desk.New(m.Bus, m.Projects, func(context.Context) (store.Store, error) { return m.Store(), nil })
	edit := func(arguments string) error {
		_, err := staff.Decide(m.Context(), meshtest.Tenant, &meshv1.Decision{
			PauseId: pauseID(t, task), DecisionId: "d", Action: "edit", Arguments: []byte(arguments), Actor: "park",
		}, []string{"reviewer"})
		return err
	}
	m.Drain()
	if err := edit(`{"amount":101}`); !strings.Contains(fmt.Sprint(err), "do not fit") {
		t.Errorf("an edit beyond the contract gives %v", err)
	}
	if err := edit(`{"amount":50}`); err != nil {
		t.Fatal(err)
	}
	meshtest.Completed(t, after(m, task), "")

	task = say(m, "second", "refund", `{"id":"B-2"}`)
	m.Drain()
	task = decide(m, task, "approve", "")
	if !strings.Contains(task.String(), "pauseId") {
		t.Errorf("after a 502 the task is %s", meshtest.Show(task))
	}
	mu.Lock()
	defer mu.Unlock()
	if want := []string{`A-17{"amount":50}`, "B-2{}"}; !slices.Equal(refunds, want) {
		t.Errorf("the shop got %q, want %q", refunds, want)
	}
}

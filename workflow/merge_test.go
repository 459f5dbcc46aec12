package workflow_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/workflow"
	"github.com/sluice/sluice/workflow/workflowtest"
)

func ExampleMessage_MergeBy() {
	c := workflowtest.Conversation{Workflow: func(ctx context.Context, _ message) (message, error) {
		return workflow.Fold(ctx, 10).MergeBy("item.v1", "sku"), nil
	}}
	var basket workflowtest.Outcome
	for _, item := range []map[string]any{
		{"sku": "lamp", "count": 1, "color": "red"}, {"sku": "desk", "count": 1}, {"sku": "lamp", "count": 2},
	} {
		basket, _ = c.Send(context.Background(), message{Data: []workflow.Data{{Schema: "item.v1", Value: item}}})
	}
	for _, item := range basket.Data {
		fmt.Printf("%s\n", item.Value)
	}
	// Output:
	// {"color":"red","count":2,"sku":"lamp"}
	// {"count":1,"sku":"desk"}
}

func ExampleAfterAnswer() {
	c := workflowtest.Conversation{
		Agents: map[string]workflowtest.Agent{"writer": workflowtest.Say("It has shipped.")},
		Workflow: func(ctx context.Context, request message) (message, error) {
			if request.Text == "again" {
				last, err := workflow.Get[string](ctx, "last")
				return workflow.Text("I said: " + last), err
			}
			workflow.AfterAnswer(ctx, func(ctx context.Context, answer message) error {
				return workflow.Remember(ctx, "last", answer.Text)
			})
			return workflow.CallStream(ctx, "answer", "writer", request)
		},
	}
	_, _ = c.Send(context.Background(), workflow.Text("A-17"))
	outcome, _ := c.Send(context.Background(), workflow.Text("again"))
	fmt.Println(outcome.Text)
	// Output: I said: It has shipped.
}

func TestMergeBy(t *testing.T) {
	// A part that begins with + is of another schema.
	for _, tt := range []struct{ field, parts, want string }{
		{"id", `{"id":9007199254740993} {"id":9007199254740992}`, `{"id":9007199254740993} {"id":9007199254740992}`},
		{"id", `{"id":1,"a":{"x":1},"l":[1]} {"id":1,"a":{"y":2},"l":[2]}`, `{"a":{"x":1,"y":2},"id":1,"l":[2]}`},
		{"id", `{"id":1,"a":1} +{"id":1} {"id":1,"a":null}`, `{"a":null,"id":1} {"id":1}`},
		{"id", `{"id":""} {"id":""} {"id":null} {} [1]`, `{"id":""} {"id":""} {"id":null} {} [1]`},
		{"a.id", `{"a":{"id":1},"n":1} {"a":{"id":2}} {"a":{"id":1}}`, `{"a":{"id":1},"n":1} {"a":{"id":2}}`},
		{"name", norm.NFD.String(`{"a":1,"name":"한"}`) + ` {"name":"\ud55c"}`, `{"a":1,"name":"한"}`},
	} {
		var m message
		for part := range strings.FieldsSeq(tt.parts) {
			data, other := strings.CutPrefix(part, "+")
			m.Data = append(m.Data, workflow.Data{Schema: fmt.Sprint(other), Value: json.RawMessage(data)})
		}
		before := fmt.Sprint(m)
		var got []string
		for _, d := range m.MergeBy("false", tt.field).Data {
			got = append(got, fmt.Sprintf("%s", d.Value))
		}
		if strings.Join(got, " ") != tt.want || fmt.Sprint(m) != before {
			t.Errorf("%s by %s: got %s, want %s and the message unchanged", tt.parts, tt.field, got, tt.want)
		}
	}
}

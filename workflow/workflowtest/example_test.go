package workflowtest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice/sluice/workflow"
	"github.com/sluice/sluice/workflow/workflowtest"
)

func ExampleConversation() {
	c := workflowtest.Conversation{
		Workflow: func(ctx context.Context, request workflow.Message) (workflow.Message, error) {
			return workflow.CallStream(ctx, "answer", "orders", workflow.Text("Look up "+request.Text))
		},
		Agents: map[string]workflowtest.Agent{"orders": workflowtest.Say("It has shipped.")},
	}
	outcome, err := c.Send(context.Background(), workflow.Text("A-17"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(outcome.Calls[0].Input.Text)
	fmt.Println(outcome.Text)
	// Output:
	// Look up A-17
	// It has shipped.
}

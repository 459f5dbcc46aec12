// Package workflow is for the desks that rules and the controller do not cover: a plain
// Go function calls children, keeps state and asks the user, and gets the mesh's
// durability, approvals and guards.
//
//	func track(ctx context.Context, request workflow.Message) (workflow.Message, error) {
//		order, err := workflow.Call(ctx, "order", "orders", request)
//		if err != nil {
//			return workflow.Message{}, err
//		}
//		return workflow.CallStream(ctx, "answer", "writer", order.Message)
//	}
//
// A program registers it with sluice.Workflow, and a rule's "then: {workflow: track}"
// sends requests to it. Package workflowtest runs it with no broker.
//
// # Replay
//
// A workflow holds no process while it waits for a child or a person. [Call], [Gather] and
// [Ask] end its goroutine, and once the result is there the function is run again from
// the top, on any replica. What it has done before is not done again: the recorded result
// comes back at once. That asks three things of the code:
//
//   - It does the same thing each time. The clock, chance, map order and I/O go in a [Step].
//     A run that differs from the record fails the task, naming the line.
//   - It calls this package from one goroutine. [Gather] makes calls side by side.
//   - What it defers, logs or counts outside a Step happens once for each run.
//
// # Errors
//
// An error from a call, a step or a generator is a *[sluicev1.Failure] with one of the
// mesh's error codes. Handle it, or return it to fail the task with that code. Any other
// error fails the task as INTERNAL_ERROR. The user is told a fixed sentence, never the
// error's text, and the log treats that text as it does an upstream's.
//
// A mistake in the workflow itself, such as a key used twice, is not returned. It fails
// the task with a sentence that says what to change.
//
// # The program's other code
//
// [Middleware], [Generator], [Evaluator] and [ReviewPort] are the other things that a
// program can add. Of this package's functions they can use [Task], [TurnID] and [App];
// the rest panic with any context but a workflow's.
package workflow

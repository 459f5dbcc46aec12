package workflow

import "context"

// Middleware runs around the model calls and the tool calls of every task, whether a rule,
// the controller or a workflow made them. Any hook may be nil, and all must be safe for
// concurrent use. An error or a panic fails the call.
//
// For the list A, B, C, the BeforeModel hooks run as A, B, C. Then come the wrappers, with
// A outermost, and then the AfterModel hooks as C, B, A.
//
// Middleware lies inside the approval and the guards. It sees no call of a guard's own, to
// a judge or a reviewer, and what it returns is checked like any other result.
type Middleware struct {
	// BeforeModel may change the call.
	BeforeModel func(ctx context.Context, call *ModelCall) error
	// AfterModel gets an answer, and returns it or another. It does not run after an error.
	AfterModel func(ctx context.Context, call ModelCall, answer string) (string, error)
	// WrapModel may call next once, not at all, or again.
	WrapModel func(ctx context.Context, call ModelCall, next ModelHandler) (string, error)
	// WrapTool may call next once, not at all, or again. For a side effect it runs after the
	// approval, and next refuses a changed input and a second call; if the outcome is
	// unknown, staff are asked whatever the wrapper returns.
	WrapTool func(ctx context.Context, call ToolCall, next ToolHandler) (Message, error)
}

// ModelHandler makes a model call. Its error is a *sluicev1.Failure.
type ModelHandler func(context.Context, ModelCall) (string, error)

// ToolHandler makes a call to a child. Its error is a *sluicev1.Failure.
type ToolHandler func(context.Context, ToolCall) (Message, error)

// ModelCall is one question to a model.
type ModelCall struct {
	// Model is the id in [models]. It cannot be changed.
	Model string
	// System holds the instructions, and User all else. In a conversation, which a model child and the
	// tools style have, User is only the user's last message.
	System, User string
	// Messages are a conversation's other messages, oldest first. Only their texts can be changed. If the
	// model asks for tools, its text is not the task's answer, and only an error keeps them from running.
	Messages []ModelMessage
	// Stream means that the answer goes to the output policy as it is written. Such a call
	// cannot be repeated, nor its answer changed, unless a hook clears Stream first.
	Stream bool
}

// ModelMessage is one message of a conversation with a model.
type ModelMessage struct {
	// Role is "user", "assistant" or "tool".
	Role string
	Text string
}

// ToolCall is one call to a child, over A2A or MCP.
type ToolCall struct {
	// Agent is the alias in [agents]. It cannot be changed.
	Agent string
	// Input has passed the agent's input guardrail, and passes it again if it is changed.
	Input         Message
	SideEffecting bool
	// Stream is as in [ModelCall].
	Stream bool
}

package workflow

import (
	"context"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Middleware runs around the turns, the model calls and the tool calls of every task, whether
// a rule, the controller or a workflow made them. Any hook may be nil, and all must be safe for
// concurrent use. An error or a panic fails the call. After a crash any hook may run again.
//
// For the list A, B, C, the BeforeModel hooks run as A, B, C. Then come the wrappers, with
// A outermost, and then the AfterModel hooks as C, B, A. BeforeTurn and AfterTurn go
// the same ways.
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

	// BeforeTurn runs once the input policy has allowed a turn, and before any work is done on it.
	// An error stops the turn, with its code if it is a *sluicev1.Failure. The message is then refused,
	// and a pause that it answers stays open. A turn that a decision of staff began fails its task.
	BeforeTurn func(ctx context.Context, turn TurnStart) error
	// AfterTurn runs once a turn's end has been released and stored, so nobody waits for it. Its error
	// is only logged. The task's id and [TurnID] tell a repeat.
	AfterTurn func(ctx context.Context, turn TurnEnd) error
}

// TurnStart is a turn that is about to run. Changing it changes nothing.
type TurnStart struct {
	// Request is the user's message after the input policy. It is empty if staff began the turn.
	Request Message
	// Resumed means that the task was paused.
	Resumed bool
}

// TurnEnd is a turn that is over.
type TurnEnd struct {
	// Request is as in [TurnStart]. It is empty too if the message was blocked or refused.
	Request Message
	// Answer is the whole answer or the pause's question, as the user got it, also if it was
	// streamed. It is empty if the task failed or was canceled.
	Answer Message
	// State is completed, input-required, failed or canceled.
	State sluicev1.State
	// Failure is what the user was told if the task failed or their message was refused, or else nil.
	Failure *sluicev1.Failure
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
	// Usage is set for AfterModel. It adds up the calls that the wrappers made, and is zero if they made
	// none or the model's server reports no counts.
	Usage Usage
}

// ModelMessage is one message of a conversation with a model.
type ModelMessage struct {
	// Role is "user", "assistant" or "tool".
	Role string
	Text string
}

// Usage counts the tokens that a model read and wrote.
type Usage struct{ InputTokens, OutputTokens int }

// ToolCall is one call to a child.
type ToolCall struct {
	// Agent is the alias in [agents]. It cannot be changed.
	Agent string
	// Input has passed the agent's input guardrail, and passes it again if it is changed.
	Input         Message
	SideEffecting bool
	// Stream is as in [ModelCall].
	Stream bool
}

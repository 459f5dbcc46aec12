// Package provider says what Sluice asks of a model's server, whatever its API.
package provider

import (
	"context"
	"encoding/json"
	"errors"
)

// The causes that a caller tells apart. Each is in the chain of a *fault.Error.
var (
	// ErrFiltered is for a prompt or an answer that the provider would not pass.
	ErrFiltered = errors.New("the model refused, or the provider's content filter stopped it")
	// ErrTooLong is for a prompt that the model did not read in full.
	ErrTooLong     = errors.New("the prompt does not fit the model's context")
	ErrOutOfTokens = errors.New("the model ran out of tokens: raise its max_tokens, or its server's context length")
)

// A Provider speaks one API to one of a project's models. It never runs a tool, which would get round
// approval. Its errors have a *fault.Error in their chain. It is safe for concurrent use.
type Provider interface {
	// Chat returns the reply, whether or not that is a whole answer. It tries again by fault.Retry.
	Chat(ctx context.Context, req Request) (Reply, error)
	// Stream makes one try, and passes on each piece of the reply as it comes. A tool call comes
	// whole, in the piece that finishes the reply.
	Stream(ctx context.Context, req Request, piece func(Reply)) error
	Traits() Traits
}

// Traits are what callers have to know of a provider.
type Traits struct {
	// Name is the provider's, as OpenTelemetry's GenAI conventions have it.
	Name string
	// Address tells this server from others.
	Address string
	// MayLeaveReasoningIn says that a reply's text may begin with reasoning that has no opening tag.
	MayLeaveReasoningIn bool
}

// Request is a conversation for a model to go on with.
type Request struct {
	Messages []Message
	// Tools are what the model may ask to have called.
	Tools []Tool
	// NoCalls has the model answer in words. Tools then only explain the calls in Messages.
	// Not every server obeys.
	NoCalls bool
	// Schema asks for JSON of this JSON Schema. Not every server obeys or even takes it.
	Schema json.RawMessage
	// Strict has OpenAI enforce Schema, which must then require every property and allow no others.
	Strict bool
	// NoReasoning asks for an answer without thinking first.
	NoReasoning bool
}

// Role is who a message is from.
type Role string

// The roles.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
	// ToolResult answers one of the calls of the assistant's message before it.
	ToolResult Role = "tool"
)

// Message is one message of a conversation.
type Message struct {
	Role Role
	Text string
	// Images is set only for the user.
	Images []Image
	// ToolCalls and Opaque are set only for the assistant, from a Reply of the same model.
	ToolCalls []ToolCall
	Opaque    []byte
	// ToolCallID and Failed are set only for a tool's result.
	ToolCallID string
	Failed     bool
}

// Image is a picture with either Data or a URL. Sluice never fetches the URL.
type Image struct {
	MediaType string
	Data      []byte
	URL       string
}

// Tool describes something that a model may ask to have called.
type Tool struct {
	Name, Description string
	// Parameters is the JSON Schema of its arguments.
	Parameters json.RawMessage
}

// ToolCall is a model's wish to have a tool called.
type ToolCall struct {
	ID, Name string
	// Arguments is as the model wrote it, so it may not be valid JSON.
	Arguments string
}

// Usage is in tokens, as the server reports it. Zero means that it did not.
type Usage struct{ Input, Output int }

// A Reply is what a server answered, or one piece of that.
type Reply struct {
	// Text may still have reasoning between tags.
	Text      string
	ToolCalls []ToolCall
	// Opaque is what the server wants back with the calls, such as signed reasoning. Only the provider
	// reads it. In a stream it comes whole, with the calls.
	Opaque []byte
	Usage  Usage
	// Separated says that reasoning came apart from the text.
	Separated bool
	// Finished says that the server gave a finish reason.
	Finished bool
	// Unfinished is the reason, if any, why this is not a whole answer.
	Unfinished error
}

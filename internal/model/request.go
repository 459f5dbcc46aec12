package model

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/sluice/sluice/internal/model/provider"
)

// Request is one question to a model.
type Request struct {
	// System holds the instructions. User holds all else, with untrusted text inside fence.Data.
	System, User string
	// Messages, if there are any, stand in the place of User. At least one is the user's.
	Messages []provider.Message
	// Tools and NoCalls are as in provider.Request.
	Tools   []provider.Tool
	NoCalls bool
	// Schema asks for JSON of this JSON Schema. Not every server obeys or even takes it, so
	// describe the form in System too, and check what fence.Object finds in the answer.
	Schema json.RawMessage
	// Strict has OpenAI enforce Schema, which must then require every property and allow
	// no others.
	Strict bool
	// NoReasoning asks for an answer without thinking first.
	NoReasoning bool
	// Bare keeps a program's middleware away from the call, as a guard's judge needs.
	Bare bool
}

// messages returns a copy of all that follows the instructions.
func (r Request) messages() []provider.Message {
	if len(r.Messages) == 0 {
		return []provider.Message{{Role: provider.User, Text: r.User}}
	}
	return slices.Clone(r.Messages)
}

// chat returns the request for a provider, with only the opaque reasoning that has the author's mark.
func (r Request) chat(author []byte) provider.Request {
	chat := provider.Request{
		Tools: r.Tools, NoCalls: r.NoCalls, Schema: r.Schema, Strict: r.Strict, NoReasoning: r.NoReasoning,
	}
	if r.System != "" {
		chat.Messages = append(chat.Messages, provider.Message{Role: provider.System, Text: r.System})
	}
	for _, message := range r.messages() {
		opaque, own := bytes.CutPrefix(message.Opaque, author)
		message.Opaque = nil
		if own {
			message.Opaque = opaque
		}
		chat.Messages = append(chat.Messages, message)
	}
	return chat
}

// Size returns how many bytes of text the model has to read.
func (r Request) Size() int {
	size := len(r.System) + len(r.User)
	for _, message := range r.Messages {
		size += len(message.Text)
		for _, call := range message.ToolCalls {
			size += len(call.ID) + len(call.Name) + len(call.Arguments)
		}
	}
	for _, tool := range r.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Parameters)
	}
	return size
}

// Say adds a message of the user or the assistant. It joins one that follows another of the same
// speaker, because many chat templates insist that the two take turns.
func (r *Request) Say(role provider.Role, text string, images ...provider.Image) {
	last := len(r.Messages) - 1
	switch {
	case text == "" && len(images) == 0:
	case last < 0 || r.Messages[last].Role != role:
		r.Messages = append(r.Messages, provider.Message{Role: role, Text: text, Images: images})
	default:
		r.Messages[last].Text += "\n\n" + text
		r.Messages[last].Images = append(r.Messages[last].Images, images...)
	}
}

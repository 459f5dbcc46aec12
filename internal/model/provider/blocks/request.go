// Package blocks holds what Anthropic's Messages and Bedrock's Converse have in common: a message is a list
// of blocks, a tool's result is a block of the user's, and reasoning has to come back as it was sent.
package blocks

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/model/provider/history"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Kind is what a block holds.
type Kind string

// The kinds. They are stored, in a reply's Opaque.
const (
	Text     Kind = "text"
	Image    Kind = "image"
	Call     Kind = "call"
	Result   Kind = "result"
	Thinking Kind = "thinking"
	Redacted Kind = "redacted"
)

// A Block is one piece of a message.
type Block struct {
	Kind Kind `json:"kind"`
	// Text is, for a call, its arguments.
	Text      string `json:"text,omitempty"`
	Signature string `json:"signature,omitempty"`
	// Data is redacted reasoning.
	Data []byte `json:"data,omitempty"`
	// ID is that of a call, in its result too.
	ID     string         `json:"-"`
	Name   string         `json:"-"`
	Failed bool           `json:"-"`
	Image  provider.Image `json:"-"`
}

// A Message is the user's or the assistant's. It has at least one block, and no blank text.
type Message struct {
	Role   provider.Role
	Blocks []Block
}

// A Request is what is still to be asked of a server, after all that it has refused.
type Request struct {
	System   string
	Messages []Message
	// Schema is nil unless it is strict, since these APIs refuse any other.
	Schema      json.RawMessage
	Temperature *float64
	// NoReasoning asks for the switch that turns reasoning off.
	NoReasoning bool
	// DefaultReasoning leaves out what provider_extra says of reasoning.
	DefaultReasoning bool
}

// CallID matches the ids that both APIs take.
var CallID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// NewRequest returns req in blocks, or an error for a picture of a type that these APIs do not read.
func NewRequest(m *config.Model, req provider.Request, rules history.Rules) (*Request, error) {
	r := &Request{Temperature: m.Temperature, NoReasoning: req.NoReasoning, DefaultReasoning: req.NoReasoning}
	if req.Strict {
		r.Schema = req.Schema
	}
	var messages []provider.Message
	r.System, messages = history.Tidy(req.Messages, rules)
	for _, message := range messages {
		switch message.Role {
		case provider.Assistant:
			r.add(provider.Assistant, assistantBlocks(message)...)
		case provider.ToolResult:
			result := Block{Kind: Result, ID: message.ToolCallID, Text: message.Text, Failed: message.Failed}
			r.add(provider.User, result)
		default:
			if err := r.addUser(message); err != nil {
				return nil, err
			}
		}
	}
	// The model would take a last message of the assistant's for the start of its answer, or refuse it.
	if len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].Role == provider.Assistant {
		r.add(provider.User, Block{Kind: Text, Text: history.Filler})
	}
	return r, nil
}

func (r *Request) add(role provider.Role, blocks ...Block) {
	if len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].Role != role {
		r.Messages = append(r.Messages, Message{Role: role})
	}
	last := &r.Messages[len(r.Messages)-1]
	last.Blocks = append(last.Blocks, blocks...)
}

func (r *Request) addUser(m provider.Message) error {
	for _, image := range m.Images {
		if image.URL == "" && !slices.Contains(imageTypes, image.MediaType) {
			return fault.Public(sluicev1.CodeContractViolation, "error.image_type")
		}
		r.add(provider.User, Block{Kind: Image, Image: image})
	}
	if m.Text != "" || len(m.Images) == 0 {
		r.add(provider.User, Block{Kind: Text, Text: cmp.Or(m.Text, history.Filler)})
	}
	return nil
}

// assistantBlocks puts a message's text and calls back among its reasoning, where Opaque has kept their places.
func assistantBlocks(m provider.Message) (blocks []Block) {
	var places []Block
	if json.Unmarshal(m.Opaque, &places) != nil {
		places = nil
	}
	// Whatever has no place comes last, and text before calls.
	if !slices.ContainsFunc(places, func(b Block) bool { return b.Kind == Text }) {
		firstCall := slices.IndexFunc(places, func(b Block) bool { return b.Kind == Call })
		if firstCall < 0 {
			firstCall = len(places)
		}
		places = slices.Insert(places, firstCall, Block{Kind: Text})
	}
	places = append(places, slices.Repeat([]Block{{Kind: Call}}, len(m.ToolCalls))...)
	text, calls := m.Text, m.ToolCalls
	for _, place := range places {
		switch {
		case place.reasons():
			blocks = append(blocks, place)
		case place.Kind == Text && text != "":
			blocks = append(blocks, Block{Kind: Text, Text: text})
			text = ""
		case place.Kind == Call && len(calls) > 0:
			blocks = append(blocks, Block{Kind: Call, ID: calls[0].ID, Name: calls[0].Name, Text: calls[0].Arguments})
			calls = calls[1:]
		}
	}
	return blocks
}

func (b Block) reasons() bool { return b.Kind == Thinking || b.Kind == Redacted }

func (r *Request) has(match func(Block) bool) bool {
	return slices.ContainsFunc(r.Messages, func(m Message) bool { return slices.ContainsFunc(m.Blocks, match) })
}

var namesReasoning = regexp.MustCompile(`(?i)thinking|reasoning|signature`)

// Simplify implements remote.Body.
func (r *Request) Simplify(refusal string) bool {
	aboutReasoning := namesReasoning.MatchString(refusal)
	switch {
	case r.Temperature != nil && strings.Contains(refusal, "temperature"):
		// Newer models take none, and nor does one that reasons.
		r.Temperature = nil
	case aboutReasoning && r.NoReasoning:
		r.NoReasoning = false
	case aboutReasoning && r.has(Block.reasons):
		// A signature may cover the messages before it, and no longer holds once an old result is trimmed.
		for i, m := range r.Messages {
			r.Messages[i].Blocks = slices.DeleteFunc(m.Blocks, Block.reasons)
		}
	case aboutReasoning && !r.DefaultReasoning && r.has(func(b Block) bool { return b.Kind == Call }):
		// With a budget for thinking, a model refuses to go on from calls that have none, as another model's.
		r.DefaultReasoning = true
	case r.Schema != nil:
		// Servers refuse a format, or a keyword of its schema, in too many ways to go by their words.
		r.Schema = nil
	default:
		return false
	}
	return true
}

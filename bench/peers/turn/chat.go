package turn

import (
	"strings"
	"time"
)

const (
	// TokenTime is how long the child takes for a token of a streamed answer: 50 a second.
	TokenTime    = 20 * time.Millisecond
	streamTokens = 200
)

// Chat is the part of a chat completions request that the driver writes and the scripted model reads.
type Chat struct {
	Model    string        `json:"model"`
	Messages []ChatMessage `json:"messages"`
	Stream   bool          `json:"stream,omitempty"`
}

// ChatMessage is a message, or in a stream a piece of one.
type ChatMessage struct {
	Role    string `json:"role,omitempty"`
	Content string `json:"content"`
}

// Completion is a response, or a chunk of a streamed one.
type Completion struct {
	ID      string         `json:"id"`
	Object  string         `json:"object"`
	Created int64          `json:"created"`
	Model   string         `json:"model"`
	Choices []Choice       `json:"choices"`
	Usage   map[string]int `json:"usage,omitempty"`
}

// Choice has a message, or in a stream a delta.
type Choice struct {
	Index        int         `json:"index"`
	Message      ChatMessage `json:"message,omitzero"`
	Delta        ChatMessage `json:"delta,omitzero"`
	FinishReason string      `json:"finish_reason,omitempty"`
}

// ChatText ends a request with its id, since equal chats would count as one that is sent again.
func ChatText(req Request) string { return req.Text + " " + req.ID }

// SameMasks spells LiteLLM's masks, which cannot be configured, as the others do.
func SameMasks(text string) string { return strings.ReplaceAll(text, "_REDACTED]", "]") }

// Tokens returns the words of a streamed answer, as the child writes them and as they must arrive.
func Tokens() (written, masked []string) {
	values := strings.NewReplacer("[EMAIL]", "refunds.team@example.org", "[PHONE]", "+1 202-555-0143")
	detected := strings.NewReplacer("[EMAIL]", "[EMAIL_ADDRESS]", "[PHONE]", "[PHONE_NUMBER]")
	words := strings.Fields(Spec.MaskedReply)
	for i := range streamTokens {
		word := words[i%len(words)] + " "
		written, masked = append(written, values.Replace(word)), append(masked, detected.Replace(word))
	}
	return written, masked
}

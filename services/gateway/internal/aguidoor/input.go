package aguidoor

import (
	"encoding/json"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
	"github.com/sluice/sluice/services/gateway/internal/dialog"
)

// input has the fields of a RunAgentInput that make a difference. A client's tools are never called.
type input struct {
	ThreadID string    `json:"threadId"`
	RunID    string    `json:"runId"`
	Messages []message `json:"messages"`
	Context  []struct {
		Description string `json:"description"`
		Value       string `json:"value"`
	} `json:"context"`
	ForwardedProps json.RawMessage `json:"forwardedProps"`
	Resume         []entry         `json:"resume"`

	chat dialog.Chat
	// unsendable is why the chat has no message to answer. A run that resumes needs none.
	unsendable *core.Refusal
}

type message struct {
	ID      string          `json:"id"`
	Role    string          `json:"role"`
	Content json.RawMessage `json:"content"`
}

func (in *input) read(r *http.Request, body []byte) *core.Refusal {
	if refusal := dialog.Decode(r, body, in); refusal != nil {
		return refusal
	}
	if !subjects.ValidName(in.ThreadID) || !subjects.ValidName(in.RunID) {
		return core.Refuse(http.StatusBadRequest, "chat.run_ids", "limit", subjects.MaxNameLength)
	}
	in.chat.ContextID = in.ThreadID
	if props := gjson.ParseBytes(in.ForwardedProps); props.IsObject() && len(props.Map()) > 0 {
		in.chat.Metadata = in.ForwardedProps
	}
	for _, c := range in.Context {
		in.chat.Messages = append(in.chat.Messages, dialog.Message{Text: c.Description + ": " + c.Value})
	}
	in.unsendable = core.Refuse(http.StatusBadRequest, "chat.last_message")
	var role string
	var whole bool
	for _, m := range in.Messages {
		if m.Role != "activity" && m.Role != "reasoning" {
			var converted dialog.Message
			converted, whole = m.convert()
			in.chat.Messages, role = append(in.chat.Messages, converted), m.Role
		}
	}
	in.Messages = nil // The run may wait for minutes.
	if role == "user" && whole {
		in.unsendable = in.chat.Check()
	} else if role == "user" {
		in.unsendable = core.Refuse(http.StatusBadRequest, "chat.content")
	}
	if len(in.Resume) > 0 {
		return nil
	}
	return in.unsendable
}

// convert returns what can be read of a message, and whether that is all of it.
func (m message) convert() (converted dialog.Message, whole bool) {
	converted = dialog.Message{ID: m.ID, Answer: m.Role == "assistant", Typed: m.Role == "user"}
	content := gjson.ParseBytes(m.Content)
	if !content.IsArray() {
		converted.Text = content.Str
		return converted, content.Type == gjson.String || content.Type == gjson.Null
	}
	whole = true
	for _, part := range content.ForEach {
		if text := part.Get("text"); text.Type == gjson.String {
			converted.AddText(text.Str)
		} else if file := fileOf(part); file != nil {
			converted.Files = append(converted.Files, file)
		} else {
			whole = false
		}
	}
	return converted, whole
}

// fileOf returns nil for a part that holds no file.
func fileOf(part gjson.Result) *sluicev1.Part {
	source, name := part.Get("source"), part.Get("metadata.filename").Str
	mediaType, value := source.Get("mimeType").Str, source.Get("value").Str
	if mediaType == "" && part.Get("type").Str == "image" {
		mediaType = "image/*"
	}
	switch source.Get("type").Str {
	case "data":
		return dialog.FileOfBase64(name, mediaType, value)
	case "url":
		return dialog.FileOfURL(name, mediaType, value)
	}
	return nil
}

package completionsdoor

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/plainjson"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
	"github.com/sluice/sluice/services/gateway/internal/dialog"
)

// A request has the fields that make a difference. The project chooses the model and how it samples.
type request struct {
	Messages      []message `json:"messages"`
	Stream        bool      `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	Metadata         map[string]json.RawMessage `json:"metadata"`
	User             string                     `json:"user"`
	SafetyIdentifier string                     `json:"safety_identifier"`

	Tools          []json.RawMessage `json:"tools"`
	Functions      []json.RawMessage `json:"functions"`
	N              int               `json:"n"`
	ResponseFormat struct {
		Type string `json:"type"`
	} `json:"response_format"`
}

type message struct {
	Role    string          `json:"role"`
	Content json.RawMessage `json:"content"`
}

// chat returns what the request asks, or why it cannot be served.
func (req *request) chat(header http.Header) (dialog.Chat, *core.Refusal) {
	retries, _ := strconv.Atoi(header.Get(retryHeader))
	chat := dialog.Chat{
		ContextID: header.Get(conversationHeader), Person: cmp.Or(req.SafetyIdentifier, req.User), Retry: retries > 0,
	}
	if len(req.Metadata) > 0 {
		chat.Metadata = plainjson.Of(req.Metadata)
	}
	switch {
	case len(req.Tools)+len(req.Functions) > 0:
		return chat, core.Refuse(http.StatusBadRequest, "chat.tools")
	case req.N > 1:
		return chat, core.Refuse(http.StatusBadRequest, "chat.choices")
	case cmp.Or(req.ResponseFormat.Type, "text") != "text":
		return chat, core.Refuse(http.StatusBadRequest, "chat.format")
	}
	messages := requestLast(req.Messages)
	for i, m := range messages {
		converted, whole := m.convert()
		if i == len(messages)-1 && m.Role != "user" && !m.instructs() {
			return chat, core.Refuse(http.StatusBadRequest, "chat.last_message")
		}
		if i == len(messages)-1 && !whole {
			return chat, core.Refuse(http.StatusBadRequest, "chat.content")
		}
		chat.Messages = append(chat.Messages, converted)
	}
	return chat, chat.Check()
}

func (m message) instructs() bool { return m.Role == "system" || m.Role == "developer" }

// requestLast moves the user's message behind the system messages that some applications put after it.
func requestLast(messages []message) []message {
	i := len(messages) - 1
	for i > 0 && messages[i].instructs() {
		i--
	}
	if i < 0 || messages[i].Role != "user" {
		return messages
	}
	return slices.Concat(messages[:i], messages[i+1:], messages[i:i+1])
}

// convert returns what can be read of a message, and whether that is all of it.
func (m message) convert() (converted dialog.Message, whole bool) {
	converted = dialog.Message{Answer: m.Role == "assistant", Typed: m.Role == "user"}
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
	kind := part.Get("type").Str
	value := part.Get(gjson.Escape(kind))
	switch kind {
	case "image_url":
		// Some clients give the URL in place of the object.
		return dialog.FileOfURL("", "image/*", cmp.Or(value.Get("url").Str, value.Str))
	case "input_audio":
		format := strings.Replace(value.Get("format").Str, "mp3", "mpeg", 1)
		return dialog.FileOfBase64("", "audio/"+format, value.Get("data").Str)
	case "file":
		name, data := value.Get("filename").Str, value.Get("file_data").Str
		if strings.HasPrefix(data, "data:") {
			return dialog.FileOfURL(name, "", data)
		}
		return dialog.FileOfBase64(name, "", data)
	}
	return nil
}

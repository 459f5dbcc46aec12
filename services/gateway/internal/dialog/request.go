package dialog

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

// TentativeHeader is where a client asks for text that may yet be withdrawn.
const TentativeHeader = "Sluice-Tentative"

// WantsTentative reports whether a client would rather keep text before a tool call than wait for the answer's end.
func WantsTentative(r *http.Request) bool {
	return strings.EqualFold(r.Header.Get(TentativeHeader), "true")
}

// Decode reads the body of a request that has to be posted.
func Decode(r *http.Request, body []byte, request any) *core.Refusal {
	if r.Method != http.MethodPost {
		return core.Refuse(http.StatusMethodNotAllowed, "chat.method", "method", http.MethodPost)
	}
	err := json.Unmarshal(body, request)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return core.Refuse(http.StatusBadRequest, "chat.field_type", "field", mismatch.Field)
	}
	if err != nil || !utf8.Valid(body) {
		return core.Refuse(http.StatusBadRequest, "chat.not_json")
	}
	return nil
}

// Check returns why a chat cannot be sent, or nil. Only its last message can be at fault.
func (chat Chat) Check() *core.Refusal {
	if chat.ContextID != "" && !subjects.ValidName(chat.ContextID) {
		return core.Refuse(http.StatusBadRequest, "chat.conversation", "limit", subjects.MaxNameLength)
	}
	if len(chat.Messages) == 0 || chat.Messages[len(chat.Messages)-1].Answer {
		return core.Refuse(http.StatusBadRequest, "chat.last_message")
	}
	if last := chat.Messages[len(chat.Messages)-1]; strings.TrimSpace(last.Text) == "" && len(last.Files) == 0 {
		return core.Refuse(http.StatusBadRequest, "request.empty")
	}
	return nil
}

// AddText adds one of a message's pieces of text, on a line of its own.
func (m *Message) AddText(text string) {
	if m.Text != "" && text != "" {
		m.Text += "\n"
	}
	m.Text += text
}

// FileOfURL returns a data URL as a file, and any other as a reference. It is nil for what is neither.
func FileOfURL(name, mediaType, url string) *sluicev1.Part {
	rest, inline := strings.CutPrefix(url, "data:")
	if !inline && url != "" {
		return &sluicev1.Part{Content: &sluicev1.Part_Url{Url: url}, Filename: name, MediaType: mediaType}
	}
	head, content, _ := strings.Cut(rest, ",")
	mediaType, encoded := strings.CutSuffix(head, ";base64")
	if !encoded {
		return nil
	}
	return FileOfBase64(name, mediaType, content)
}

// FileOfBase64 returns a file, or nil if its content is empty or not Base64.
func FileOfBase64(name, mediaType, content string) *sluicev1.Part {
	raw, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(content, "=\r\n"))
	if err != nil || len(raw) == 0 {
		return nil
	}
	return sluicev1.FilePart(name, mediaType, raw)
}

// URLOf returns a file's address, which for one that has bytes is a data URL.
func URLOf(file *sluicev1.Part) string {
	if file.GetUrl() != "" {
		return file.GetUrl()
	}
	return "data:" + strings.ReplaceAll(file.GetMediaType(), " ", "") + ";base64," +
		base64.StdEncoding.EncodeToString(file.GetRaw())
}

// Package dialog is what the doors for chat clients share. Such a client keeps the conversation itself,
// sends all of it with each message, and names no task. So the task is found from the messages alone:
//
//   - A task's id derives from the history that started it, and from how often that history had come before.
//     A history that comes again gets the same task if a new one could repeat a side effect.
//   - If only the user's own words come again, the task is new, and a person is asked about its side effects.
//   - A message that shows a pause ends with a [Mark], which binds the user's next message to that pause.
//     If a client has dropped the mark, the pause is found by the history and by the words that it showed.
//
// Nothing is kept here, so any replica comes to the same task.
package dialog

import (
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// maxHistoryBytes keeps a submit within one NATS message.
	maxHistoryBytes = 512 << 10
	// framingBytes is more than a submit takes for an earlier message besides its text.
	framingBytes = 16
)

// A Chat is one request of a chat client.
type Chat struct {
	// Messages are oldest first. The last is the user's, and is the one to answer.
	Messages []Message
	// ContextID names the conversation, if the client does.
	ContextID string
	// Person is the client's own name for its user, if it has one. It only keeps equal histories apart.
	Person string
	// Metadata is a JSON object, or empty.
	Metadata []byte
	// Retry says that the client has had no answer to this very request.
	Retry bool

	// salt goes into every digest of the messages.
	salt string
}

// A Message is one of a chat. Whatever is not an answer is the user's text, whichever role it came with.
type Message struct {
	// ID is empty if the protocol has none.
	ID     string
	Answer bool
	// Typed says that it came with the user's own role.
	Typed bool
	Text  string
	Files []*sluicev1.Part
}

// parts returns the message as a request.
func (m Message) parts() []*sluicev1.Part {
	if m.Text == "" && len(m.Files) > 0 {
		return m.Files
	}
	return append([]*sluicev1.Part{sluicev1.TextPart(m.Text)}, m.Files...)
}

// digests returns a name for the history up to each message. Spacing and Unicode's forms make no difference, and
// nor does the mark of a pause, which is new whenever the pause is. A message with an id is known by that alone.
func (chat Chat) digests() []string {
	digests, before := make([]string, len(chat.Messages)), ""
	for i, m := range chat.Messages {
		if m.ID != "" {
			before = ""
		}
		text := m.Text
		if mark, _ := ParseMark(text); mark.Kind != repeated {
			text = withoutMarks(text)
		}
		before = subjects.ID(chat.salt,
			chat.ContextID, chat.Person, before, m.ID, strconv.FormatBool(m.Answer), contentDigest(text, m.Files))
		digests[i] = before
	}
	return digests
}

func contentDigest(text string, files []*sluicev1.Part) string {
	words := []string{strings.Join(strings.Fields(norm.NFC.String(text)), " ")}
	for _, file := range files {
		words = append(words, file.GetUrl(), string(file.GetRaw()))
	}
	return subjects.ID(words...)
}

// history returns the text of the newest messages before the last, as many as a stored conversation would have.
func (chat Chat) history(project *config.Project) (history []*sluicev1.EarlierMessage) {
	if !project.ReadsHistory() {
		return nil
	}
	room := min(project.Limits.MaxStateBytes, maxHistoryBytes)
	whole := room
	for _, m := range slices.Backward(chat.Messages[:len(chat.Messages)-1]) {
		text := withoutMarks(m.Text)
		size := len(text) + framingBytes
		if strings.TrimSpace(text) == "" || size > whole {
			continue
		}
		room -= size
		if room < 0 || len(history) == project.Limits.MaxMessages {
			break
		}
		history = append(history, &sluicev1.EarlierMessage{Text: text, Answer: m.Answer})
	}
	slices.Reverse(history)
	return history
}

// answerBefore returns the place of the last answer before a message, or -1.
func (chat Chat) answerBefore(i int) int {
	for i--; i >= 0 && !chat.Messages[i].Answer; i-- {
		continue
	}
	return i
}

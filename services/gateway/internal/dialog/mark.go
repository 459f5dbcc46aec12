package dialog

import (
	"crypto/rand"
	"fmt"
	"html"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A Kind says what a marked message is.
type Kind string

// The kinds. Each is one letter.
const (
	Approval Kind = "a"
	Question Kind = "q"
	ForStaff Kind = "s"
	// repeated is no pause. Its mark only makes the histories that follow it differ from all earlier ones.
	repeated Kind = "r"
)

const (
	taskIDLength = 16
	tagLength    = 5
	// markOpening makes the line a definition in Markdown, which is not shown.
	markOpening = "[//]: #"
)

// A Mark names one pause of one task. It is no secret and gives no right: a task is looked up as the caller's.
type Mark struct {
	Task string
	Kind Kind
	// tag is a digest of what the pause showed, and sequence is the event that showed it.
	tag      string
	sequence uint32
}

var (
	markText  = `([a-z2-7]{16})\\?\.([aqsr])([a-z2-7]{5})([0-9]{1,9})\b`
	markAlone = regexp.MustCompile(markText)
	// markLine also matches one that a client has escaped or cut short.
	markLine = regexp.MustCompile(`\s*((\\?\[//\\?\]:\s*)?\\?#` + markText + `|\[//\]: #[a-z0-9.]*$)`)
)

// MarkOf returns the mark of a task that is paused, and whose status is loaded.
func MarkOf(task *sluicev1.Task) Mark {
	status, kind := task.GetStatus(), Question
	if client.WaitsForStaff(status) {
		kind = ForStaff
	} else if len(client.Approvals(status)) > 0 {
		kind = Approval
	}
	var shown []string
	for _, part := range status.GetParts() {
		shown = append(shown, part.GetText(), string(part.GetData()))
	}
	return Mark{task.GetTaskId(), kind, subjects.ID(shown...)[:tagLength], task.GetSequence()}
}

func repeatMark(task string) Mark {
	return Mark{Task: task, Kind: repeated, tag: strings.ToLower(rand.Text()[:tagLength])}
}

// ParseMark returns the last mark in a text.
func ParseMark(text string) (_ Mark, found bool) {
	all := markAlone.FindAllStringSubmatch(text, -1)
	if all == nil {
		return Mark{}, false
	}
	last := all[len(all)-1]
	sequence, _ := strconv.ParseUint(last[4], 10, 32) // It has at most nine digits.
	return Mark{last[1], Kind(last[2]), last[3], uint32(sequence)}, true
}

func (m Mark) String() string { return fmt.Sprintf("%s.%s%s%d", m.Task, m.Kind, m.tag, m.sequence) }

// Line returns the mark as the last line of a message.
func (m Mark) Line() string { return markOpening + m.String() }

// Open reports whether the task still waits in the marked pause. A refused reply only has it asked again.
func (m Mark) Open(task *sluicev1.Task) bool {
	if !paused(task) {
		return false
	}
	now := MarkOf(task)
	if task.GetStatus().GetFailure() != nil {
		now.sequence = m.sequence
	}
	return now == m
}

func (m Message) mark() (Mark, bool) { return ParseMark(m.ID + "\n" + m.Text) }

func withoutMarks(text string) string { return markLine.ReplaceAllString(text, "") }

// shows reports whether a message is what a client has made of a text: it may have rendered it, or cut it short.
func (m Message) shows(text string) bool {
	shown, said := letters(withoutMarks(m.Text)), letters(text)
	return shown != "" && said != "" && (strings.Contains(shown, said) || strings.HasPrefix(said, shown))
}

// markup matches HTML's tags, the targets of Markdown's links, and the numbers of its lists.
var markup = regexp.MustCompile(`(?m)</?[a-zA-Z][^<>]*>|\]\([^()]*\)|^\s*[0-9]+\. `)

// letters returns the letters and digits of a text, which is what rendering leaves as it is.
func letters(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKC.String(markup.ReplaceAllString(html.UnescapeString(text), "")))
}

func paused(task *sluicev1.Task) bool {
	return task.GetStatus().GetState() == sluicev1.State_STATE_INPUT_REQUIRED
}

package model

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/base/fence"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/model/provider"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// MaxShownBytes bounds each earlier message and each result in a prompt. Children get all of it.
const MaxShownBytes = 32 << 10

// Cut returns the first n bytes of a text, and says so if there is more.
func Cut(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[:n], "") + "\n[the rest is too long to show]"
}

// Recalled is what is known from before the turns that a model sees.
type Recalled struct{ Memories, Summary, Work string }

// String writes it for a model to read. Each piece has a bound of its own, so none is cut.
func (r Recalled) String() string {
	var b strings.Builder
	section := func(heading, name, text string) {
		if text != "" {
			b.WriteString("# " + heading + "\n" + fence.Data(name, text) + "\n")
		}
	}
	section("What is remembered of the user", "memories", r.Memories)
	section("How this conversation began", "summary", r.Summary)
	section("Earlier results in this conversation", "work memory", r.Work)
	return b.String()
}

// noAnswer keeps a request that failed or was canceled from reading as part of the next one.
const noAnswer = "[No answer to this request is on record.]"

// SayTurn adds an earlier turn as two messages. Without answers, what the assistant said is left out.
func (r *Request) SayTurn(e *meshv1.Exchange, answers bool) {
	request, answer := Cut(Parts(e.GetRequest()), MaxShownBytes), ""
	if answers {
		answer = Cut(Parts(slices.DeleteFunc(slices.Clone(e.GetAnswer()), isReviewMark)), MaxShownBytes)
	}
	if answers && slices.ContainsFunc(e.GetAnswer(), announcesPause) {
		// As its own words, this would teach a model to ask for approval in text, and then to report a call
		// that it has not made.
		r.Say(provider.User, request)
		r.Say(provider.User, fence.Data("notice that the user got from the system, not from you", answer))
		return
	}
	// A turn that staff began has no request, and no conversation may begin with the assistant.
	if request != "" || len(r.Messages) > 0 && answer != "" {
		r.Say(provider.User, request)
		r.Say(provider.Assistant, cmp.Or(answer, noAnswer))
	}
}

func isReviewMark(part *sluicev1.Part) bool { return part.Schema() == subjects.ReviewDecision }

func announcesPause(part *sluicev1.Part) bool {
	notices := []string{subjects.ApprovalRequest, subjects.ReviewRequest, subjects.UnknownOutcome}
	return slices.Contains(notices, part.Schema())
}

// DropTurns returns the newest turns, without enough of the oldest to save excess bytes, and how many
// bytes are still to be saved.
func DropTurns(turns []*meshv1.Exchange, answers bool, excess int) ([]*meshv1.Exchange, int) {
	for ; excess > 0 && len(turns) > 0; turns = turns[1:] {
		var dropped Request
		dropped.SayTurn(turns[0], answers)
		excess -= dropped.Size()
	}
	return turns, excess
}

package dialog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A note says why a message has started nothing, and is answered with an earlier task.
type note int

const (
	noNote note = iota
	// noteRepeated: the same request has had its side effect.
	noteRepeated
	// noteClosed: the question has been answered otherwise, or has expired.
	noteClosed
	// noteNews: the message follows a wait for staff.
	noteNews
)

// word says what there is to say of a pause or a failure.
func (t *Turn) word(end *End) {
	status, language := end.Task.GetStatus(), t.call.Language
	failure := status.GetFailure()
	if status.GetState() == sluicev1.State_STATE_CANCELED {
		failure = &sluicev1.Failure{ErrorCode: CodeCanceled, Message: language.Say("chat.canceled")}
	}
	if paused(end.Task) && t.note != noNote {
		failure = nil // It is about another reply.
	}
	end.Blocked = failure.GetErrorCode() == sluicev1.CodeGuardrailBlocked
	end.Words = failure.GetMessage()
	if paused(end.Task) {
		t.wordPause(end)
		return
	}
	if status.GetHadSideEffect() && t.languageOf(end.Words, "task.may_have_run") == nil {
		end.Words += " " + language.Say("task.may_have_run")
	}
	// News of an earlier task is no failure of this message, and must not keep the chat from going on.
	if !end.Blocked && t.note == noNote && failure.GetErrorCode() != sluicev1.CodePauseExpired {
		end.Failure = &sluicev1.Failure{
			ErrorCode: failure.GetErrorCode(), Message: end.Words,
			Retryable: failure.GetRetryable() && !status.GetHadSideEffect(),
		}
		end.Words = ""
	}
}

func (t *Turn) wordPause(end *End) {
	status, language := end.Task.GetStatus(), t.call.Language
	if own, said := OwnApprovals(status), t.languageOf(end.Words, "reply.several"); len(own) > 0 && said != nil {
		// A chat is asked one at a time.
		if agent := t.call.Project.Agents[own[0].Tool]; agent != nil {
			yes, no := agent.Approval.Words(said)
			end.Words = said.Say("reply.not_a_decision", "yes", yes, "no", no)
		}
	}
	end.Mark = MarkOf(end.Task)
	end.Words = Paragraphs(end.Words, asked(status))
	if end.Mark.Kind == ForStaff {
		end.Words = Paragraphs(end.Words, language.Say("chat.write_again"))
	}
}

// languageOf returns the language in which the words are a sentence, or nil. A task's need not be the request's.
func (t *Turn) languageOf(words string, key say.Key) *say.Language {
	for _, language := range t.call.Project.Languages.All() {
		if language.Say(key) == words {
			return language
		}
	}
	return nil
}

// addNote puts the note before a pause, whose question has to come last, and after any other words.
func (t *Turn) addNote(end *End) {
	var sentence string
	switch language := t.call.Language; {
	case t.note == noteRepeated:
		sentence = language.Say("chat.repeated")
	case t.note == noteClosed:
		sentence = language.Say("chat.closed")
	case t.note == noteNews && !paused(end.Task):
		sentence = language.Say("chat.news")
	}
	if paused(end.Task) {
		end.Words = Paragraphs(sentence, end.Words)
		return
	}
	end.Words = Paragraphs(end.Words, sentence)
	if t.note == noteRepeated {
		end.Mark = repeatMark(t.TaskID)
	}
}

// isNoExtra is true of text, and of the data in which Sluice announces a pause or a review.
func isNoExtra(part *sluicev1.Part) bool { return part.IsText() || pause.Reserved(part) }

// asked returns what a pause asks. Approvals are asked one at a time, so that a yes is to one of them.
func asked(status *sluicev1.Status) string {
	if approvals := OwnApprovals(status); len(approvals) > 0 {
		// One that an earlier release asked has no question of its own.
		return cmp.Or(approvals[0].Question, sluicev1.Text(status.GetParts()))
	}
	return sluicev1.Text(status.GetParts())
}

// Paragraphs joins the texts that are not empty.
func Paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}

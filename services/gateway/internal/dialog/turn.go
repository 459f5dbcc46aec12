package dialog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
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

// A Turn is what a chat's message has brought about. It must be closed.
type Turn struct {
	TaskID string

	call *core.Call
	sent *core.Sent
	note note
	// shown is the text of the task's answer that the reader has.
	shown strings.Builder
}

// A Reader is given what the output policy has released, as it comes.
type Reader interface {
	// Text adds to the answer. With anew, what has come before is withdrawn, and the text may be empty.
	Text(ctx context.Context, text string, anew bool) error
	// Emission is a note on what the task is doing.
	Emission(ctx context.Context, parts []*sluicev1.Part) error
}

// An End is how a turn ended, in the user's language.
type End struct {
	Task *sluicev1.Task
	// Extras are the data and the files of the answer or the question.
	Extras []*sluicev1.Part
	// Words follow the answer's text: a question, a refusal, or what Sluice has to say.
	Words string
	// Mark has a kind if the message needs one.
	Mark Mark
	// Blocked means that a policy has refused the message or the answer.
	Blocked bool
	// Failure is set if the turn has no answer. It has no words then.
	Failure *sluicev1.Failure
	// Usage counts the tokens that the task has used since the request came.
	Usage *sluicev1.Usage
}

// Close ends the following. The task goes on.
func (t *Turn) Close() { t.sent.Close() }

// Read follows the turn to the task's end or its next pause.
func (t *Turn) Read(ctx context.Context, r Reader) (End, error) {
	before := t.sent.Before()
	task, err := t.relay(ctx, r)
	if overtaken(err) {
		if task, err = t.call.LookUp(ctx, t.TaskID); err == nil {
			t.sent.Close()
			t.sent = t.call.Attach(task)
			task, err = t.relay(ctx, r)
		}
	}
	if err != nil {
		return End{}, err
	}
	if task, err = t.call.WithStatusLoaded(ctx, task); err != nil {
		return End{}, err
	}
	end := End{Task: task, Usage: &sluicev1.Usage{
		InputTokens:  task.GetUsage().GetInputTokens() - before.GetUsage().GetInputTokens(),
		OutputTokens: task.GetUsage().GetOutputTokens() - before.GetUsage().GetOutputTokens(),
	}}
	parts := task.GetStatus().GetParts()
	completed := task.GetStatus().GetState() == sluicev1.State_STATE_COMPLETED
	if completed {
		parts = task.GetArtifact().GetParts()
	}
	if parts, err = t.load(ctx, parts); err != nil {
		return End{}, err
	}
	end.Extras = slices.DeleteFunc(slices.Clone(parts), isNoExtra)
	if completed {
		err = t.replace(ctx, r, sluicev1.Text(parts))
	} else {
		t.word(&end)
	}
	t.addNote(&end)
	return end, err
}

// relay passes the turn's text and emissions on, and returns the task as the turn has left it.
func (t *Turn) relay(ctx context.Context, r Reader) (*sluicev1.Task, error) {
	task, updates, err := t.sent.Stream(ctx)
	if err != nil {
		return nil, err
	}
	// An answer that is complete before the turn's end is that of an earlier turn.
	if answer := task.GetArtifact(); answer != nil && !answer.GetComplete() {
		if err := t.update(ctx, r, &sluicev1.ArtifactUpdate{Parts: answer.GetParts()}); err != nil {
			return nil, err
		}
	}
	for update, err := range updates {
		if err == nil {
			err = t.step(ctx, r, update)
		}
		if err != nil {
			return nil, err
		}
		task = update.Task
	}
	return task, nil
}

func (t *Turn) step(ctx context.Context, r Reader, u client.Update) error {
	if u.Event == nil && !u.Task.GetArtifact().GetComplete() {
		// Events have expired, and the next ones go on from this snapshot.
		return t.update(ctx, r, &sluicev1.ArtifactUpdate{Parts: u.Task.GetArtifact().GetParts()})
	}
	// The last piece of an answer is read from the task, along with its files.
	status := u.Event.GetStatus()
	if update := u.Event.GetArtifact(); update != nil && status.GetState() != sluicev1.State_STATE_COMPLETED {
		if err := t.update(ctx, r, update); err != nil {
			return err
		}
	}
	if status.GetState() != sluicev1.State_STATE_WORKING || len(status.GetParts()) == 0 {
		return nil
	}
	parts, err := t.load(ctx, status.GetParts())
	if err != nil {
		return err
	}
	return r.Emission(ctx, parts)
}

func (t *Turn) update(ctx context.Context, r Reader, update *sluicev1.ArtifactUpdate) error {
	parts, err := t.load(ctx, slices.DeleteFunc(slices.Clone(update.GetParts()), (*sluicev1.Part).IsFile))
	text := sluicev1.Text(parts)
	switch {
	case err != nil:
		return err
	case !update.GetAppend():
		return t.replace(ctx, r, text)
	case text == "":
		return nil
	}
	t.shown.WriteString(text)
	return r.Text(ctx, text, false)
}

// replace gives the reader what it lacks of an answer's text.
func (t *Turn) replace(ctx context.Context, r Reader, text string) error {
	rest, continues := strings.CutPrefix(text, t.shown.String())
	if continues && rest == "" {
		return nil
	}
	t.shown.Reset()
	t.shown.WriteString(text)
	return r.Text(ctx, rest, !continues)
}

func (t *Turn) load(ctx context.Context, parts []*sluicev1.Part) ([]*sluicev1.Part, error) {
	if err := t.call.Reserve(ctx, parts); err != nil {
		return nil, err
	}
	return t.call.Load(ctx, t.TaskID, parts)
}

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

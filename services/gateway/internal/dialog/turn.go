package dialog

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/client"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

// A Turn is what a chat's message has brought about. It must be closed.
type Turn struct {
	TaskID string
	// Tentative has the reader given text that may yet be withdrawn. Otherwise such text waits to be the answer.
	Tentative bool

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
	task, updates := t.sent.Stream(ctx)
	// An answer that is complete before the turn's end is that of an earlier turn.
	if answer := task.GetArtifact(); answer != nil && !answer.GetComplete() {
		if err := t.update(ctx, r, replacement(answer)); err != nil {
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
		return t.update(ctx, r, replacement(u.Task.GetArtifact()))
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

func replacement(a *sluicev1.Artifact) *sluicev1.ArtifactUpdate {
	return &sluicev1.ArtifactUpdate{Parts: a.GetParts(), Tentative: a.GetTentative()}
}

func (t *Turn) update(ctx context.Context, r Reader, update *sluicev1.ArtifactUpdate) error {
	if update.GetTentative() && !t.Tentative {
		return nil // If it is the answer, it is read from the task at the end.
	}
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

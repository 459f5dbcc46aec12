package dialog

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// lookBack is how many messages before the last answer may have started its task.
	lookBack = 16
	// candidates is how many of a history's newest attempts may have given an answer that has no mark.
	candidates = 8
)

// previous is the task that gave a chat's last answer. The zero value is for a chat in which none is found.
type previous struct {
	task *sluicev1.Task
	// mark has no kind if the answer was not a pause.
	mark Mark
	// request is the place of the message that started the task, or -1 if the client has dropped it.
	request int
	fit     fit
}

// A fit says how well a task explains an answer that has no mark. A later one is better.
type fit int

const (
	fitsNothing fit = iota
	fitsAlone
	fitsStaff
	fitsClosedPause
	fitsAnswer
	fitsOpenPause
	fitsReply
)

// previous follows the last answer's mark, or else goes back to the message that started a task.
func (s *search) previous(ctx context.Context) (previous, error) {
	last := s.answerBefore(len(s.Messages) - 1)
	for i := last; i >= max(0, last-lookBack); i-- {
		if !s.Messages[i].Answer {
			found, err := s.attempts(ctx, s.digests[i])
			if err != nil {
				return previous{}, err
			}
			if found.newest != nil {
				return s.bestAttempt(ctx, found, i, last)
			}
		} else if mark, marked := s.Messages[i].mark(); marked {
			task, err := s.lookUp(ctx, mark.Task)
			if task == nil {
				return previous{}, err
			}
			p := previous{task: task, request: s.requestOf(mark.Task, i)}
			if i == last && mark.Kind != repeated {
				p.mark = mark
			}
			return p, nil
		}
	}
	return previous{}, nil
}

// requestOf returns the place of the message before the first of the answers that a task has marked.
func (s *search) requestOf(task string, marked int) int {
	for {
		earlier := s.answerBefore(marked)
		if earlier < 0 {
			return marked - 1
		}
		if mark, _ := s.Messages[earlier].mark(); mark.Task == task {
			marked = earlier
		} else if earlier == marked-1 {
			return -1
		} else {
			return marked - 1
		}
	}
}

// bestAttempt returns the attempt that best explains the answer at a place, and of two alike the newer.
func (s *search) bestAttempt(ctx context.Context, found attempts, request, answer int) (best previous, _ error) {
	tasks, err := s.recent(ctx, found, candidates)
	if err != nil {
		return previous{}, err
	}
	for _, task := range tasks {
		ends, err := s.turnEnds(ctx, task)
		if err != nil {
			return previous{}, err
		}
		mark, fit := s.explain(task, ends, answer)
		if fit == fitsNothing && len(tasks) == 1 {
			fit = fitsAlone
		}
		if fit > best.fit {
			best = previous{task, mark, request, fit}
		}
	}
	return best, nil
}

// explain returns how well a task fits the answer at a place, and the pause that the answer showed, if any.
func (s *search) explain(task *sluicev1.Task, ends []*sluicev1.Task, answer int) (Mark, fit) {
	for _, end := range ends {
		if id := parseMessageID(end.GetMessageId()); id.digest == s.digest() && id.answers != "" {
			return Mark{Task: task.GetTaskId(), Kind: id.answers}, fitsReply
		}
	}
	message := s.Messages[answer]
	mark := s.pauseShown(ends, answer)
	status := task.GetStatus()
	switch {
	case mark.Open(task):
		return mark, fitsOpenPause
	case mark.Kind == "" && message.shows(sluicev1.Text(task.GetArtifact().GetParts())),
		status.GetState().Terminal() && message.shows(status.GetFailure().GetMessage()):
		return Mark{}, fitsAnswer
	case mark.Kind != "":
		return mark, fitsClosedPause
	case len(ends) == 1 && status.GetState().Terminal() && task.GetMessageId() == "":
		// No message began its last turn, and the events that would show the wait have expired.
		return Mark{Task: task.GetTaskId(), Kind: ForStaff}, fitsStaff
	}
	return Mark{}, fitsNothing
}

// pauseShown returns the mark of the pause whose words the answer at a place has. If a task has asked twice
// in the same words, it is the pause to which the message before that answer led, or none.
func (s *search) pauseShown(ends []*sluicev1.Task, answer int) Mark {
	var shown []*sluicev1.Task
	for _, end := range ends {
		digest := parseMessageID(end.GetMessageId()).digest
		ours := digest == "" || slices.Contains(s.digests[:answer], digest)
		if !ours && end.GetStatus().GetFailure() == nil {
			break // From here on, the task has followed a reply that this chat has not given.
		}
		if paused(end) && s.Messages[answer].shows(asked(end.GetStatus())) {
			shown = append(shown, end)
		}
	}
	for _, end := range shown {
		if parseMessageID(end.GetMessageId()).digest == s.digests[answer-1] {
			return MarkOf(end)
		}
	}
	// A refused reply has the same pause shown again, and a wait for staff decides nothing.
	shown = slices.DeleteFunc(shown, func(end *sluicev1.Task) bool { return end.GetStatus().GetFailure() != nil })
	if len(shown) == 1 || len(shown) > 1 && MarkOf(shown[0]).Kind == ForStaff {
		return MarkOf(shown[0])
	}
	return Mark{}
}

// conversation returns where a new task belongs. That is with the previous one, unless another chat that began
// in the same words has gone on there: what a conversation keeps must not pass from one to the other.
func (s *search) conversation(ctx context.Context, p previous) (string, error) {
	// A task's id comes again once the task has gone, and a conversation or a child's context may outlive that.
	fresh := strings.ToLower(rand.Text())
	if s.ContextID != "" || p.task == nil {
		return cmp.Or(s.ContextID, fresh), nil
	}
	listed, err := s.call.List(ctx, &sluicev1.ListRequest{ContextId: p.task.GetContextId()})
	if err != nil {
		return "", err
	}
	for _, task := range listed.GetTasks() {
		// A client may drop a message that failed.
		ours := s.started(task) || task.GetStatus().GetState() == sluicev1.State_STATE_FAILED
		if newer(task, p.task) && !ours {
			return fresh, nil
		}
	}
	return p.task.GetContextId(), nil
}

package dialog

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// retryWindow is how long after a task's last event a client's automatic retry is taken to be for that task.
	retryWindow = time.Minute
	// askers is how many of a request's newest attempts are searched for one that has had the same reply.
	askers = 32
)

// attempts are the tasks that one history has started. They are numbered from 0.
type attempts struct {
	digest string
	// newest is nil if there is none, and next is a number that is free.
	newest *sluicev1.Task
	next   int
}

func (s *search) attemptID(digest string, n int) string {
	return subjects.ID("chat", s.call.Tenant, s.call.User, digest, strconv.Itoa(n))[:taskIDLength]
}

// lookUp returns nil for a task that the user does not have.
func (s *search) lookUp(ctx context.Context, id string) (*sluicev1.Task, error) {
	task, err := s.call.LookUp(ctx, id)
	if errors.Is(err, client.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return s.call.WithStatusLoaded(ctx, task)
}

// attempts doubles and then halves its way to a free number, so that a greeting which has come n times takes
// 2 log n look-ups. Expiry and deletion leave gaps, and a gap that is found is used again. The next search takes
// the same way and so passes it, which is why the newest is chosen by its time and not by its number.
func (s *search) attempts(ctx context.Context, digest string) (attempts, error) {
	found := attempts{digest: digest, next: -1}
	for taken := -1; found.next != taken+1; {
		n := (taken + found.next) / 2
		if found.next < 0 {
			n = max(0, 2*taken+1)
		}
		task, err := s.lookUp(ctx, s.attemptID(digest, n))
		switch {
		case err != nil:
			return found, err
		case task == nil:
			found.next = n
			continue
		case found.newest == nil || !newer(found.newest, task):
			found.newest = task
		}
		taken = n
	}
	return found, nil
}

// recent returns the newest attempt, and then those with the highest numbers, up to a limit.
func (s *search) recent(ctx context.Context, found attempts, limit int) ([]*sluicev1.Task, error) {
	if found.newest == nil {
		return nil, nil
	}
	tasks := []*sluicev1.Task{found.newest}
	for n := found.next - 1; n >= max(0, found.next-limit); n-- {
		if id := s.attemptID(found.digest, n); id != found.newest.GetTaskId() {
			task, err := s.lookUp(ctx, id)
			if err != nil {
				return nil, err
			}
			if task != nil {
				tasks = append(tasks, task)
			}
		}
	}
	return tasks, nil
}

func newer(a, b *sluicev1.Task) bool {
	return a.GetCreatedAt().AsTime().After(b.GetCreatedAt().AsTime())
}

// stands reports whether a history that comes again gets the task that it started before. It does if that task
// has had a side effect or may yet have one, unless it first asked a question: what it did then follows from
// the reply, which this history does not have, and [search.answered] knows that reply when it comes again.
// A message with an id is no new chat in the same words, so whatever has followed from it counts.
func (s *search) stands(ctx context.Context, task *sluicev1.Task) (bool, error) {
	status := task.GetStatus()
	if s.retried(task) && status.GetFailure() == nil && s.started(task) {
		return true, nil
	}
	if status.GetState().Terminal() && !status.GetHadSideEffect() {
		return false, nil
	}
	if s.Messages[len(s.Messages)-1].ID != "" {
		return committed(task), nil
	}
	ends, err := s.turnEnds(ctx, task)
	if err != nil || len(ends) == 0 {
		return true, err
	}
	first := ends[0]
	return !paused(first) || MarkOf(first).Kind != Question || first.GetStatus().GetHadSideEffect(), nil
}

// committed reports whether a task has had a side effect, or may have one without another question.
func committed(task *sluicev1.Task) bool {
	status := task.GetStatus()
	asks := paused(task) && MarkOf(task).Kind == Question
	return status.GetHadSideEffect() || !status.GetState().Terminal() && !asks
}

// answered returns another attempt of the same request that has taken this very reply to the same question, and
// is committed. It is nil if there is none.
func (s *search) answered(ctx context.Context, p previous) (*sluicev1.Task, error) {
	if p.mark.Kind != Question || p.request < 0 {
		return nil, nil
	}
	found, err := s.attempts(ctx, s.digests[p.request])
	if err != nil {
		return nil, err
	}
	tasks, err := s.recent(ctx, found, askers)
	if err != nil {
		return nil, err
	}
	for _, task := range tasks {
		if task.GetTaskId() == p.task.GetTaskId() || !committed(task) {
			continue
		}
		// Its history outlasts its events.
		taken := false
		err := s.call.History(ctx, task.GetTaskId(), func(e *sluicev1.Exchange) bool {
			refused := e.GetState() == sluicev1.State_STATE_INPUT_REQUIRED && e.GetFailure() != nil
			taken = parseMessageID(e.GetMessageId()).digest == s.digest() && !refused
			return !taken
		})
		if taken {
			return task, nil
		}
		if err != nil && !errors.Is(err, client.ErrNotFound) {
			return nil, err
		}
	}
	return nil, nil
}

func (s *search) retried(task *sluicev1.Task) bool {
	return s.Retry && time.Since(task.GetUpdatedAt().AsTime()) < retryWindow
}

// turnEnds returns a task as each of its turns has left it, as far back as its events are kept.
func (s *search) turnEnds(ctx context.Context, task *sluicev1.Task) (ends []*sluicev1.Task, _ error) {
	ended := task.GetStatus().GetState().EndsTurn()
	switch id := parseMessageID(task.GetMessageId()); {
	case task.GetSequence() == 0:
		return nil, nil
	case ended && id.digest != "" && id.answers == "":
		return []*sluicev1.Task{task}, nil // Its first turn is its only one.
	}
	s.call.TaskID = task.GetTaskId()
	for update, err := range s.call.FollowFromStart(ctx) {
		if err != nil {
			return nil, err
		}
		if update.Task.GetStatus().GetState().EndsTurn() {
			ends = append(ends, update.Task)
		}
		if update.Task.GetSequence() >= task.GetSequence() {
			break
		}
	}
	return ends, nil
}

package dialog

import (
	"context"
	"errors"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// replayTasks is how many of a user's newest tasks are searched for the same words.
	replayTasks = 50
	// replayHistories is of how many of those the earlier turns are read too.
	replayHistories = 8
)

// typedDigest names what the user has typed in a chat. It stays the same when "regenerate" has an answer worded
// differently, or the client writes the time into its system message.
func (chat Chat) typedDigest() string {
	words := []string{chat.salt, chat.ContextID, chat.Person}
	for _, m := range chat.Messages {
		if m.Typed {
			words = append(words, contentDigest(m.Text, m.Files))
		}
	}
	return subjects.ID(words...)
}

// replays reports whether the user has typed the same before, and a side effect followed in that conversation.
// Only a person can tell whether another would be the same: "refund it" may now be about another order.
func (s *search) replays(ctx context.Context) (bool, error) {
	if !approvesAutomatically(s.call.Project) || s.meantAgain() {
		return false, nil
	}
	listed, err := s.call.List(ctx, &sluicev1.ListRequest{PageSize: replayTasks})
	if err != nil {
		return false, err
	}
	acted, histories := map[string]bool{}, 0
	for _, task := range listed.GetTasks() {
		if status := task.GetStatus(); status.GetHadSideEffect() || !status.GetState().EndsTurn() {
			acted[task.GetContextId()] = true
		}
		if !acted[task.GetContextId()] {
			continue
		}
		id := parseMessageID(task.GetMessageId())
		same := id.typed == s.typed
		if !same && (id.answers != "" || id.digest == "") && histories < replayHistories {
			histories++
			err = s.call.History(ctx, task.GetTaskId(), func(e *sluicev1.Exchange) bool {
				same = parseMessageID(e.GetMessageId()).typed == s.typed
				return !same
			})
		}
		if same || err != nil && !errors.Is(err, client.ErrNotFound) {
			return same, err
		}
	}
	return false, nil
}

// meantAgain reports whether the last message is plainly no replay. Either it opens a run under an id of its own,
// or it repeats a request that the user has just been told was not carried out again.
func (chat Chat) meantAgain() bool {
	last := chat.Messages[len(chat.Messages)-1]
	answer := chat.answerBefore(len(chat.Messages) - 1)
	if answer < 1 {
		return last.ID != ""
	}
	mark, _ := chat.Messages[answer].mark()
	if mark.Kind != repeated {
		return false
	}
	request := chat.Messages[answer-1]
	return contentDigest(request.Text, request.Files) == contentDigest(last.Text, last.Files)
}

// approvesAutomatically is false if a person is asked about each side effect anyway.
func approvesAutomatically(project *config.Project) bool {
	for _, agent := range project.Agents {
		if !agent.Approval.AutoApprove.IsZero() {
			return true
		}
	}
	return false
}

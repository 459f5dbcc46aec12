package a2adoor

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

const (
	wholeHistory = math.MaxInt
	// historyBytes is the size at which a history, or those of a list's page, take no older turn.
	historyBytes = 4 << 20
)

// A message is one side of an exchange.
type message struct {
	id      string
	role    a2a.MessageRole
	parts   []*sluicev1.Part
	failure *sluicev1.Failure
}

// protoHistoryLength reads the field under its name in protobuf, which a reader of
// ProtoJSON has to accept and the SDK does not.
func protoHistoryLength(body []byte) *int {
	for _, found := range gjson.GetManyBytes(body, "params.history_length", "params.configuration.history_length") {
		if length, err := strconv.Atoi(found.String()); err == nil {
			return &length
		}
	}
	return nil
}

// historyLength returns how many messages a request wants.
func (c *call) historyLength(asked *int, otherwise int) (int, error) {
	length := *cmp.Or(asked, c.protoLength, &otherwise)
	if length < 0 {
		return 0, invalid("a2a.history_length")
	}
	return length, nil
}

// history returns a task's last messages, oldest first.
func (c *call) history(ctx context.Context, task string, length int) ([]message, error) {
	return c.historyOf(ctx, task, length, func(*sluicev1.Exchange) bool { return true })
}

// historyAfterSend is the history that goes with a snapshot, which may be from before the turn's end.
// The message has been taken, so its answer is not withheld for want of a history.
func (c *call) historyAfterSend(ctx context.Context, task *sluicev1.Task, length int) []message {
	ended := task.GetStatus().GetState().EndsTurn()
	history, err := c.historyOf(ctx, task.GetTaskId(), length, func(e *sluicev1.Exchange) bool {
		return ended || task.GetSequence() > 0 && !e.GetTime().AsTime().After(task.GetUpdatedAt().AsTime())
	})
	if err != nil && ctx.Err() == nil && !errors.Is(err, client.ErrNotFound) {
		c.door.log.Warn("a task goes out without its history", "task", task.GetTaskId(), "error", err)
	}
	return history
}

// historyOf leaves out each answer that is still growing, or that told turns down.
func (c *call) historyOf(
	ctx context.Context, task string, length int, told func(*sluicev1.Exchange) bool,
) ([]message, error) {
	if length == 0 {
		return nil, nil
	}
	var all []message
	bytes := 0
	err := c.History(ctx, task, func(e *sluicev1.Exchange) bool {
		all = append(all, c.sides(task, e, told(e))...)
		bytes += proto.Size(e)
		return len(all) < length && bytes < historyBytes
	})
	if err != nil {
		return nil, err
	}
	return oldestFirst(all, length), nil
}

// sides returns an exchange's messages, newest first.
func (c *call) sides(task string, e *sluicev1.Exchange, withAnswer bool) (sides []message) {
	// The same in every reply, and unlike any other message's.
	id := subjects.ID(task, e.GetMessageId(), e.GetTime().AsTime().String())
	if e.GetState().EndsTurn() && withAnswer && (len(e.GetAnswer()) > 0 || e.GetFailure() != nil) {
		answer := core.Linked(c.base, task, e.GetAnswer())
		sides = append(sides, message{id + "-answer", a2a.MessageRoleAgent, answer, e.GetFailure()})
	}
	if len(e.GetRequest()) > 0 {
		request := core.Linked(c.base, task, e.GetRequest())
		sides = append(sides, message{cmp.Or(e.GetMessageId(), id), a2a.MessageRoleUser, request, nil})
	}
	return sides
}

// oldestFirst turns round the first so many messages of a list that has the newest first.
func oldestFirst(newest []message, length int) []message {
	newest = newest[:min(length, len(newest))]
	slices.Reverse(newest)
	return newest
}

// histories returns those of listed tasks by id, and how many of the tasks it has passed.
func (c *call) histories(
	ctx context.Context, tasks []*sluicev1.Task, length int,
) (byTask map[string][]message, passed int, _ error) {
	byTask = map[string][]message{}
	for bytes := 0; passed < len(tasks) && bytes < historyBytes; passed++ {
		id := tasks[passed].GetTaskId()
		history, err := c.history(ctx, id, length)
		if err != nil && !errors.Is(err, client.ErrNotFound) {
			return nil, 0, err
		}
		byTask[id] = history
		bytes += proto.Size(&sluicev1.Message{Parts: partsIn(history)})
	}
	return byTask, passed, nil
}

func partsIn(history []message) (parts []*sluicev1.Part) {
	for _, m := range history {
		parts = append(parts, m.parts...)
	}
	return parts
}

// messages converts a history. A failure reads as it did in the task's status.
func (c *call) messages(ctx context.Context, task *sluicev1.Task, history []message) (all []*a2a.Message, _ error) {
	for _, m := range history {
		parts, err := c.parts(ctx, task, m.parts)
		if err != nil {
			return nil, err
		}
		out := &a2a.Message{
			ID: m.id, Role: m.role, TaskID: a2a.TaskID(task.GetTaskId()), ContextID: task.GetContextId(), Parts: parts,
		}
		if m.failure != nil {
			out.Parts = append(a2a.ContentParts{a2a.NewTextPart(m.failure.GetMessage())}, parts...)
			out.Metadata = map[string]any{"errorCode": m.failure.GetErrorCode(), "retryable": m.failure.GetRetryable()}
		}
		all = append(all, out)
	}
	return all, nil
}

package workflow

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/sluice/sluice/internal/project/replay"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// TaskInfo says which task is being worked on, and for whom.
type TaskInfo struct {
	ID, ContextID string
	User, Tenant  string
	Roles         []string
}

// Task returns the ids of the task that a context belongs to.
func Task(ctx context.Context) TaskInfo {
	s := replay.ScopeFrom(ctx)
	return TaskInfo{s.TaskID, s.ContextID, s.User, s.Tenant, slices.Clone(s.Roles)}
}

// TurnID returns the id of the turn that a context belongs to. A task has a new turn for each message
// and each decision of staff, and the id stays the same however often a step is delivered again. It is
// unique within its task.
//
// In a workflow it is the turn in which the function first got to that place, so it is safe to replay:
// before an [Ask] it stays the request's turn, and after it it is the reply's.
func TurnID(ctx context.Context) string { return replay.TurnID(ctx) }

// App decodes the project's [app.<namespace>] table into a T, by its toml tags. A key that
// T lacks is an error, which sluice.App has "sluice check" report. A workflow keeps the
// table as its task first read it, whatever is applied later.
func App[T any](ctx context.Context, namespace string) (settings T, err error) {
	app := replay.ScopeFrom(ctx).App
	if app == nil {
		return settings, fmt.Errorf("[app.%s]: the context belongs to no task", namespace)
	}
	if err := toml.NewDecoder(bytes.NewReader(app(namespace))).DisallowUnknownFields().Decode(&settings); err != nil {
		return settings, fmt.Errorf("[app.%s]: %w", namespace, err)
	}
	return settings, nil
}

// Turn is one earlier message of the user's, with what they were told.
type Turn struct {
	Request Message
	// Answer is the answer or the question that was released. It is empty after a failure.
	Answer Message
}

// History returns the turns of the conversation's other tasks, oldest first, and the
// summary that stands for still older ones. It stays as the task first read it.
func History(ctx context.Context) (turns []Turn, summary string) {
	history, summary := replay.From(ctx).Earlier()
	for _, e := range history {
		turns = append(turns, Turn{
			FromProto(&sluicev1.Message{Parts: e.GetRequest()}), FromProto(&sluicev1.Message{Parts: e.GetAnswer()}),
		})
	}
	return turns, summary
}

// Fold returns what the user has said as one message, oldest first: in up to the given
// number of earlier turns, in the request, and in their replies to [Ask] so far. Texts are
// a line each. [Message.Decode] then merges the data of a schema, the newest fields winning,
// and [Message.MergeBy] does so for each of several things.
func Fold(ctx context.Context, turns int) Message {
	var messages []Message
	if turns > 0 {
		history, _ := History(ctx)
		for _, turn := range newest(history, turns) {
			messages = append(messages, turn.Request)
		}
	}
	for _, m := range replay.From(ctx).Said() {
		messages = append(messages, FromProto(m))
	}
	var folded Message
	var texts []string
	for _, m := range messages {
		if m.Text != "" {
			texts = append(texts, m.Text)
		}
		if m.Metadata != nil {
			folded.Metadata = m.Metadata
		}
		folded.Data, folded.Files = append(folded.Data, m.Data...), append(folded.Files, m.Files...)
	}
	folded.Text = strings.Join(texts, "\n")
	return folded
}

// HasNewData reports whether the user has sent, in this task, a data part that no earlier
// turn has. It tells a follow-up question from one that brings something new.
func HasNewData(ctx context.Context) bool {
	history, _ := History(ctx)
	return slices.ContainsFunc(Fold(ctx, 0).Data, func(d Data) bool {
		return !slices.ContainsFunc(history, func(t Turn) bool { return slices.ContainsFunc(t.Request.Data, d.equal) })
	})
}

// equal disregards spacing and the order of keys, and rounds no number.
func (d Data) equal(other Data) bool {
	return d.Schema == other.Schema && reflect.DeepEqual(d.tree(), other.tree())
}

// Memories returns what [user_memory] has kept of the user, from any conversation: each
// fact by its topic. It stays as the task first read it.
func Memories(ctx context.Context) map[string]string {
	facts := map[string]string{}
	for _, m := range replay.From(ctx).Memories() {
		facts[m.GetTopic()] = m.GetText()
	}
	return facts
}

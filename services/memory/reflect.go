package memory

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/fence"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/model"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/internal/turn/explain"
	"github.com/sluice/sluice/internal/turn/recall"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// maxMessageBytes is how much of one message a model is shown, which is as much as the controller is.
	maxMessageBytes = 32 << 10
	// maxFacts is how many facts one task may add.
	maxFacts = 5

	// A project's prompt takes the place of extractionTask. The answer's form is not its to change.
	extractionTask = "From the user's words, note lasting facts that the user states about themselves and that would " +
		"help in a later conversation, such as preferences and circumstances. Most messages have none."
	extractionRule = "Leave out what is already known. " +
		`Answer with one JSON object: {"facts": [{"topic": "…", "text": "…"}]}. ` + recall.FactRule + "\n"
	extractionSchema = `{"type":"object","properties":{"facts":{"type":"array","items":` + recall.FactSchema +
		`}},"required":["facts"],"additionalProperties":false}`
)

// reflection is the service at work on a turn that has closed.
type reflection struct {
	*runner.Work
	blobs        *bus.Blobs
	store        store.Store
	conversation store.Conversation
}

// reflects reports whether a model is to read the turn.
func reflects(w *runner.Work) bool { return w.Project.Reflects() && exchange(w.Env) != nil }

// reflect tells a program's hooks of the turn, extracts memories and folds the conversation. The user
// has their answer, so a failure is only logged.
func (s *Service) reflect(ctx context.Context, w *runner.Work) (turn.Stage, error) {
	if w.Env.GetEvaluated() {
		return s.withStore(keepScores)(ctx, w)
	}
	hooked := hooksEnd(w)
	if hooked {
		if err := giveUp(ctx, w, "after_turn", s.afterTurn(ctx, w)); err != nil {
			return turn.Done, err
		}
	}
	if !reflects(w) {
		return afterReflection(w), nil
	}
	if hooked {
		// What follows is slow, and is delivered again for as long as the store is away.
		w.Env.EndHooked = true
		if err := w.Note(ctx); err != nil {
			return turn.Done, err
		}
	}
	st, err := s.store(ctx)
	if err != nil {
		return turn.Done, fault.Outage(err)
	}
	ctx, cancel := context.WithTimeout(ctx, w.Project.Orchestrator.TurnTimeout+storeTimeout)
	defer cancel()
	r := reflection{
		w, s.bus.Blobs, st,
		store.Conversation{Tenant: w.Env.GetTenant(), User: w.Env.GetUser(), ContextID: w.Env.GetContextId()},
	}
	// Extraction reads the exchanges that the summary may replace.
	for _, job := range []struct {
		name string
		do   func(context.Context) error
	}{{"extraction", r.extract}, {"summary", r.summarize}} {
		if err := giveUp(ctx, w, job.name, job.do(ctx)); err != nil {
			return turn.Done, err
		}
	}
	return afterReflection(w), nil
}

// keepScores adds the evaluators' scores, which come after the close, to the task's explanation.
func keepScores(ctx context.Context, w *runner.Work, st store.Store) (turn.Stage, error) {
	return turn.Done, fault.Outage(st.AddScores(ctx, w.Env.GetTenant(), w.Env.GetTask(), explain.Evaluations(w.Env)))
}

func afterReflection(w *runner.Work) turn.Stage {
	switch state := w.Env.GetTask().GetStatus().GetState(); {
	case state == sluicev1.State_STATE_COMPLETED && w.Project.Evaluates():
		return turn.Evaluate
	case state.Terminal() && slices.ContainsFunc(w.Env.GetCalls(), (*meshv1.Call).LeftOpen):
		return turn.Dismiss
	}
	return turn.Done
}

// extract shows the model only what the user wrote in this task, so neither a child nor
// an answer can plant a memory.
func (r reflection) extract(ctx context.Context) error {
	settings := r.Project.UserMemoryOf(r.Env)
	if settings == nil || settings.Extractor == nil || !accepted(r.Env) {
		return nil
	}
	history, err := r.store.History(ctx, r.conversation)
	if err != nil {
		return fault.Outage(err)
	}
	user, err := r.store.User(ctx, r.conversation.Tenant, r.conversation.User)
	if err != nil || user.GetErasing() {
		return fault.Outage(err)
	}
	history = slices.DeleteFunc(history, func(e *meshv1.Exchange) bool { return e.GetTaskId() != r.Env.GetTaskId() })
	if len(history) == 0 {
		history = []*meshv1.Exchange{{Request: r.Env.GetRequest().GetParts()}}
	}
	messages, err := r.transcript(ctx, history, false)
	if err != nil || len(messages) == 0 {
		return err
	}
	said := fenced(messages)
	known := recall.List(recall.Memories(user.GetMemories(), said))
	reply, err := complete(ctx, settings.Extractor, model.Request{
		System: cmp.Or(settings.Prompt, extractionTask) + "\n\n" + extractionRule + fence.Rule,
		User:   fence.Data("already known", known) + "\n" + said,
		Schema: json.RawMessage(extractionSchema), Strict: true,
	})
	if err != nil {
		return err
	}
	var answer struct {
		Facts []recall.Fact `json:"facts"`
	}
	if json.Unmarshal(fence.Object(reply), &answer) != nil {
		return errors.New("the model's answer is not a list of facts")
	}
	var candidates []*sluicev1.Memory
	for _, fact := range answer.Facts {
		m, err := recall.Admit(ctx, r.Project, fact)
		if err != nil {
			return err
		}
		if m != nil && len(candidates) < maxFacts {
			candidates = append(candidates, m)
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	return fault.Outage(remember(ctx, r.Work, r.store, candidates, func(*meshv1.TaskRecord) bool { return true }))
}

// A message is what the user or the assistant said, as a model is shown it.
type message struct{ speaker, text string }

func fenced(messages []message) string {
	var b strings.Builder
	for _, m := range messages {
		fmt.Fprintln(&b, fence.Data(m.speaker, m.text))
	}
	return b.String()
}

func (r reflection) transcript(ctx context.Context, exchanges []*meshv1.Exchange, answers bool) ([]message, error) {
	var all []message
	for _, e := range exchanges {
		messages := [][]*sluicev1.Part{e.GetRequest()}
		if answers {
			messages = append(messages, e.GetAnswer())
		}
		for i, parts := range messages {
			// Any other error means that the blobs have expired with their task.
			loaded, err := r.blobs.Load(ctx, r.conversation.Tenant, parts, false)
			if fault.IsOutage(err) {
				return nil, err
			}
			if text := model.Parts(loaded); text != "" {
				text = strings.ToValidUTF8(text[:min(len(text), maxMessageBytes)], "")
				all = append(all, message{[]string{"user", "assistant"}[i], text})
			}
		}
	}
	return all, nil
}

func complete(ctx context.Context, m *config.Model, request model.Request) (string, error) {
	client, err := model.New(m)
	if err != nil {
		return "", err
	}
	reply, err := client.Complete(ctx, request)
	return strings.TrimSpace(reply), err
}

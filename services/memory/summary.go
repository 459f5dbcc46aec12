package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/fence"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/model"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	maxSummaryBytes = 8 << 10
	// A message of fewer bytes is not what fills a model's context.
	shortMessageBytes = 1 << 10

	summaryRule = "You keep the running summary of a conversation between a user and an assistant. " +
		"Merge the summary so far with the messages that follow it, and write nothing but the new summary."
	// A project's prompt takes the place of summaryStyle.
	summaryStyle = "Keep what a later turn may need: what the user wants, names, numbers, decisions and open " +
		"questions. Write at most 200 words in the user's language."
)

// summarize folds the oldest exchanges. Turns go on meanwhile, and they are only taken
// away in the write that stores their summary.
func (r reflection) summarize(ctx context.Context) error {
	settings := r.Project.Memory.Summarization
	if settings == nil {
		return nil
	}
	// In this order, a fold between the two reads makes this one lose.
	from, err := r.store.Summary(ctx, r.conversation)
	if err != nil {
		return fault.Outage(err)
	}
	history, err := r.store.History(ctx, r.conversation)
	if err != nil {
		return fault.Outage(err)
	}
	old := toFold(history, settings, r.Project.Limits)
	if len(old) == 0 {
		return nil
	}
	messages, err := r.transcript(ctx, old, settings.SeesAnswers)
	if err != nil {
		return err
	}
	to, err := r.merge(ctx, from, messages)
	if err != nil {
		return err
	}
	return fault.Outage(r.store.Fold(ctx, r.conversation, store.Fold{From: from, To: to, Through: old[len(old)-1]}))
}

// merge returns the summary with the messages worked in. What is too long for the model is worked
// in half by half, since a later try would only have more to read.
func (r reflection) merge(ctx context.Context, summary string, messages []message) (string, error) {
	settings := r.Project.Memory.Summarization
	merged, err := complete(ctx, settings.Model, model.Request{
		System: summaryRule + "\n\n" + cmp.Or(settings.Prompt, summaryStyle) + "\n\n" + fence.Rule,
		User:   fence.Data("summary so far", summary) + "\n" + fenced(messages),
	})
	if first, second := halves(messages); errors.Is(err, provider.ErrTooLong) && first != nil {
		summary, err = r.merge(ctx, summary, first)
		if err != nil {
			return "", err
		}
		return r.merge(ctx, summary, second)
	}
	if err == nil && (merged == "" || len(merged) > min(maxSummaryBytes, r.Project.Limits.MaxStateBytes/2)) {
		err = fmt.Errorf("the model's summary has %d bytes", len(merged))
	}
	return merged, err
}

// halves cuts messages in two, or returns nil if there is only one short one.
func halves(messages []message) (first, second []message) {
	if len(messages) > 1 {
		return messages[:len(messages)/2], messages[len(messages)/2:]
	}
	if len(messages) == 0 || len(messages[0].text) < shortMessageBytes {
		return nil, nil
	}
	speaker, text := messages[0].speaker, []rune(messages[0].text)
	return []message{{speaker, string(text[:len(text)/2])}}, []message{{speaker, string(text[len(text)/2:])}}
}

// toFold returns the exchanges that are due to be folded: because they pass the trigger, or
// because max_messages is about to drop them unread.
func toFold(history []*meshv1.Exchange, settings *config.Summarization, limits config.Limits) []*meshv1.Exchange {
	messages, size, kept := 0, 0, len(history)
	for i, e := range slices.Backward(history) {
		if messages < settings.KeepMessages {
			kept = i
		}
		messages += store.Messages(e)
		size += tokens(e.GetRequest()) + tokens(e.GetAnswer())
	}
	if size <= settings.TriggerTokens && messages < limits.MaxMessages*4/5 {
		return nil
	}
	return history[:kept]
}

// tokens estimates: four ASCII characters make one, and so does any other character.
func tokens(parts []*sluicev1.Part) int {
	quarters := 0
	for _, p := range parts {
		if !p.IsFile() {
			quarters += int(p.GetBlob().GetSize())
		}
		for _, r := range p.GetText() + string(p.GetData()) {
			quarters++
			if r >= utf8.RuneSelf {
				quarters += 3
			}
		}
	}
	return quarters / 4
}

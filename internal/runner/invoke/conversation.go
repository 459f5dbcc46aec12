package invoke

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/model"
	"github.com/sluice/sluice/internal/turn/recall"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// conversation returns what came before the turn, as the agent's input guardrail leaves it. Otherwise
// a value that was masked in one request would reach the child with the next.
func (i *invocation) conversation(ctx context.Context, rail *guardrail.Guard) (*child.Conversation, error) {
	env := i.w.Env
	turns, err := i.blobs.History(ctx, env, i.w.Project.Retention.Tasks)
	past := &child.Conversation{Memories: recall.List(env.GetMemories()), Summary: env.GetSummary(), Turns: turns}
	if err != nil || rail == nil {
		return past, err
	}
	texts := []string{past.Memories, past.Summary}
	for _, e := range turns {
		texts = append(texts, shown(e.GetRequest()), shown(e.GetAnswer()))
	}
	if texts, err = screen(ctx, rail, texts); err != nil {
		return nil, err
	}
	past = &child.Conversation{Memories: texts[0], Summary: texts[1]}
	for turn := range slices.Chunk(texts[2:], 2) {
		past.Turns = append(past.Turns, &meshv1.Exchange{Request: asText(turn[0]), Answer: asText(turn[1])})
	}
	return past, nil
}

func shown(parts []*sluicev1.Part) string { return model.Cut(model.Parts(parts), model.MaxShownBytes) }

func asText(text string) []*sluicev1.Part { return []*sluicev1.Part{sluicev1.TextPart(text)} }

// screen returns the texts masked, with "" for each that is blocked, so that one refusal does not end the
// conversation. Texts that pass together are not checked apart, which spares a judge most of its calls.
func screen(ctx context.Context, rail *guardrail.Guard, texts []string) ([]string, error) {
	var joined strings.Builder
	for _, text := range texts {
		if text != "" {
			joined.WriteString(text + "\n\n")
		}
	}
	all := joined.String()
	if all == "" {
		return texts, nil
	}
	if len(texts) == 1 {
		verdict, err := rail.Check(ctx, &sluicev1.Message{Parts: asText(texts[0])})
		return []string{sluicev1.Text(verdict.Parts)}, err
	}
	if len(all) <= model.MaxShownBytes {
		verdict, err := rail.Check(ctx, &sluicev1.Message{Parts: asText(all)})
		if err != nil || verdict.Action == guard.Allow {
			return texts, err
		}
	}
	first, err := screen(ctx, rail, texts[:len(texts)/2])
	if err != nil {
		return nil, err
	}
	second, err := screen(ctx, rail, texts[len(texts)/2:])
	return slices.Concat(first, second), err
}

package model

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/project/config"
)

const (
	// tokenBytes is about the fewest bytes that a token has in English, Korean and JSON alike.
	tokenBytes = 3
	// usualWindow is assumed of a model whose context_tokens is not stated, until its server objects.
	usualWindow = 120_000
)

// PromptTokens returns what is left of a model's context beside its answer, or 0 if that is not stated.
func PromptTokens(m *config.Model) int {
	if m.ContextTokens == 0 {
		return 0
	}
	return m.ContextTokens - cmp.Or(m.MaxTokens, min(m.ContextTokens/4, 1024))
}

// Fit is Chat for a request that can be shortened. build returns it with a Size of at most room, or as
// near to that as it can. If the server finds it too long all the same, it gets less room.
func (c *Client) Fit(ctx context.Context, build func(room int) Request, out *Output) (Answer, error) {
	req := build(cmp.Or(PromptTokens(c.model), usualWindow) * tokenBytes)
	for {
		answer, err := c.Chat(ctx, req, out)
		if answer.Streamed || !errors.Is(err, provider.ErrTooLong) {
			return answer, err
		}
		shorter := build(req.Size() * 3 / 5)
		if shorter.Size() >= req.Size() {
			return answer, err
		}
		req = shorter
	}
}

// Package model asks a project's models, with all that does not depend on their API: a program's
// middleware, the timeout, the check that a prompt was read in full, and the removal of reasoning.
//
// It belongs to layer 2. Package provider says what an API has to do, and each other folder is one API.
package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/base/fence"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/extension"
)

// Request is one question to a model.
type Request struct {
	// System holds the instructions. User holds all else, with untrusted text inside fence.Data.
	System, User string
	// Schema asks for JSON of this JSON Schema. Not every server obeys or even takes it, so
	// describe the form in System too, and check what fence.Object finds in the answer.
	Schema json.RawMessage
	// Strict has OpenAI enforce Schema, which must then require every property and allow
	// no others.
	Strict bool
	// NoReasoning asks for an answer without thinking first.
	NoReasoning bool
	// Bare keeps a program's middleware away from the call, as a guard's judge needs.
	Bare bool
}

// chat returns the request as a conversation.
func (r Request) chat() provider.Request {
	chat := provider.Request{Schema: r.Schema, Strict: r.Strict, NoReasoning: r.NoReasoning}
	if r.System != "" {
		chat.Messages = append(chat.Messages, provider.Message{Role: provider.System, Text: r.System})
	}
	chat.Messages = append(chat.Messages, provider.Message{Role: provider.User, Text: r.User})
	return chat
}

// Client calls one of a project's models. It is safe for concurrent use.
type Client struct {
	model    *config.Model
	provider provider.Provider
}

// New returns a client for a model. It is cheap: all clients share their connections.
func New(m *config.Model) (*Client, error) {
	api, err := newProvider(m)
	if err != nil {
		return nil, fmt.Errorf("model %q: %w", m.ID, err)
	}
	return &Client{model: m, provider: api}, nil
}

// Complete returns the model's answer without its reasoning. The model's timeout covers all
// tries together. An error has a *fault.Error in its chain, and is not worth trying again at once.
func (c *Client) Complete(ctx context.Context, req Request) (string, error) {
	if hooks := extension.ModelHooks(ctx); hooks != nil && !req.Bare {
		return c.wrapped(ctx, hooks, req, nil)
	}
	ctx, cancel := context.WithTimeout(ctx, c.model.Timeout)
	defer cancel()
	ctx, measured := c.measure(ctx)
	r, err := c.askInFull(ctx, req.chat())
	var text string
	if err == nil {
		text, err = answerIn(r, req)
	}
	measured(r.Usage, err)
	return text, err
}

// answerIn returns a reply's text or, if the request has a schema, its JSON object. A reply that
// has no such object is returned as it is, for the caller to refuse and ask again.
func answerIn(r provider.Reply, req Request) (string, error) {
	switch {
	case req.Schema == nil && r.Unfinished == nil:
		return fence.Text(r.Text), nil
	case req.Schema == nil:
		return "", r.Unfinished
	}
	object := fence.Object(r.Text)
	switch {
	case r.Unfinished == nil && object != nil:
		return string(object), nil
	case r.Unfinished == nil:
		return r.Text, nil
	case !errors.Is(r.Unfinished, provider.ErrOutOfTokens):
		return "", r.Unfinished
	case json.Valid([]byte(r.Text)), object == nil && fence.Text(r.Text) != "":
		// JSON shows by itself whether it was cut. An object amid cut text may be only a draft.
		return r.Text, nil
	}
	return "", r.Unfinished
}

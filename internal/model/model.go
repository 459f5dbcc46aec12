// Package model asks a project's models, with all that does not depend on their API: a program's
// middleware, the timeout, fallbacks, the fit of a prompt to the window, and the removal of reasoning.
//
// It belongs to layer 2. Package provider says what an API has to do, its folders hold what the APIs share,
// and each other folder is one API.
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
	return &Client{model: m, provider: tallied{api}}, nil
}

// Answer is what a model said, without its reasoning.
type Answer struct {
	// Text is not meant for the user if there are ToolCalls.
	Text      string
	ToolCalls []provider.ToolCall
	// Opaque goes back with the calls, in the assistant's message.
	Opaque []byte
	Usage  provider.Usage
	// Streamed says that the output has had text, also if the call then failed. It has had
	// all of Text, unless there are ToolCalls.
	Streamed bool
}

// Output takes an answer as it is generated.
type Output struct {
	// Write's error ends the call, and is returned as it is.
	Write func(text string) error
	// Hold is how many bytes must come before Write gets any. Until then the text can be
	// dropped, for another try or because a tool call follows it.
	Hold int
}

// Chat returns the model's answer, and streams it if out is not nil. A model's timeout covers all its
// tries together. An error has a *fault.Error in its chain, and is not worth trying again at once.
func (c *Client) Chat(ctx context.Context, req Request, out *Output) (Answer, error) {
	if hooks := extension.ModelHooks(ctx); hooks != nil && !req.Bare {
		return c.wrapped(ctx, hooks, req, out)
	}
	return c.askAny(ctx, req, out)
}

// Complete is Chat for an answer that is only text.
func (c *Client) Complete(ctx context.Context, req Request) (string, error) {
	answer, err := c.Chat(ctx, req, nil)
	return answer.Text, err
}

// Stream is Chat for an answer that is only text, all of which goes to write.
func (c *Client) Stream(ctx context.Context, req Request, write func(text string) error) error {
	answer, err := c.Chat(ctx, req, &Output{Write: write})
	if err != nil || answer.Streamed || answer.Text == "" {
		return err
	}
	return write(answer.Text)
}

// ask asks this one model.
func (c *Client) ask(ctx context.Context, req Request, out *Output) (answer Answer, err error) {
	chat := req.chat(c.author())
	if err := c.checkFits(chat); err != nil {
		return Answer{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.model.Timeout)
	defer cancel()
	ctx, measured := c.measure(ctx)
	if out != nil {
		answer, err = c.stream(ctx, chat, *out)
	} else {
		answer, err = c.whole(ctx, chat)
	}
	measured(answer.Usage, err)
	if answer.Opaque != nil {
		answer.Opaque = append(c.author(), answer.Opaque...)
	}
	return answer, err
}

// author marks opaque reasoning as this model's. Any other model's server would refuse it.
func (c *Client) author() []byte { return fmt.Appendf(nil, "%q %q ", c.model.ID, c.model.Model) }

func (c *Client) whole(ctx context.Context, chat provider.Request) (Answer, error) {
	r, err := c.askInFull(ctx, chat)
	if err != nil {
		return Answer{Usage: r.Usage}, err
	}
	text, err := answerIn(r, chat)
	return Answer{Text: text, ToolCalls: r.ToolCalls, Opaque: r.Opaque, Usage: r.Usage}, err
}

// answerIn returns a reply's text or, if the request has a schema, its JSON object. A reply that
// has no such object is returned as it is, for the caller to refuse and ask again.
func answerIn(r provider.Reply, req provider.Request) (string, error) {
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

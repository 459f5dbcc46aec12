package model

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/project/extension"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/workflow"
)

var errReshaped = fault.Detailed(sluicev1.CodeInternalError, "Middleware cannot add or remove a model's messages.")

// wrapped makes a call through a program's middleware. The answer streams only if the middleware lets it.
func (c *Client) wrapped(ctx context.Context, hooks []workflow.Middleware, req Request, out *Output) (Answer, error) {
	// last and broken are of the last try.
	var last Answer
	var broken error
	call := callOf(req)
	call.Model, call.Stream = c.model.ID, out != nil
	ask := func(ctx context.Context, call workflow.ModelCall) (string, workflow.Usage, error) {
		if last.Streamed {
			return "", workflow.Usage{}, extension.ErrStreamed
		}
		changed, err := withCall(req, call)
		if err != nil {
			return "", workflow.Usage{}, err
		}
		to := out
		if !call.Stream {
			to = nil
		}
		last, broken = c.askAny(ctx, changed, to)
		return last.Text, workflow.Usage{InputTokens: last.Usage.Input, OutputTokens: last.Usage.Output}, broken
	}
	text, err := extension.Model(ctx, hooks, call, ask)
	switch {
	case last.Streamed && broken != nil:
		return last, broken
	case err != nil:
		return Answer{Streamed: last.Streamed}, err
	case last.Streamed && text != last.Text && len(last.ToolCalls) == 0:
		return last, extension.ErrStreamed
	case broken != nil:
		// The middleware has answered in the model's place.
		last = Answer{}
	}
	last.Text = text
	return last, nil
}

func lastOfUser(messages []provider.Message) int {
	for i, message := range slices.Backward(messages) {
		if message.Role == provider.User {
			return i
		}
	}
	return -1
}

// callOf shows a request to middleware.
func callOf(req Request) workflow.ModelCall {
	call := workflow.ModelCall{System: req.System}
	messages := req.messages()
	user := lastOfUser(messages)
	for i, message := range messages {
		if i == user {
			call.User = message.Text
		} else {
			call.Messages = append(call.Messages, workflow.ModelMessage{Role: string(message.Role), Text: message.Text})
		}
	}
	return call
}

// withCall returns the request with the texts that middleware has left in a call.
func withCall(req Request, call workflow.ModelCall) (Request, error) {
	req.System, req.Messages = call.System, req.messages()
	texts := slices.Clone(call.Messages)
	if user := lastOfUser(req.Messages); user >= 0 && user <= len(texts) {
		texts = slices.Insert(texts, user, workflow.ModelMessage{Text: call.User})
	}
	if len(texts) != len(req.Messages) {
		return req, errReshaped
	}
	for i, message := range texts {
		req.Messages[i].Text = message.Text
	}
	return req, nil
}

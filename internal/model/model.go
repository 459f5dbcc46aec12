// Package model is the client for any server that speaks OpenAI's chat completions.
package model

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	openai "github.com/sashabaranov/go-openai"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/extension"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/upstream"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// maxReplyBytes bounds a reply on the wire, where a streamed token takes some 300 bytes.
const maxReplyBytes = 32 << 20

// Request is one question to a model.
type Request struct {
	// System holds the instructions. User holds all else, with untrusted text inside fence.Data.
	System, User string
	// Schema asks for JSON of this JSON Schema. Not every server obeys, so check the answer.
	Schema json.RawMessage
	// Strict has OpenAI enforce Schema, which must then require every property and allow
	// no others.
	Strict bool
	// NoReasoning asks for an answer without thinking first, in the way that the provider
	// named by Flavor understands. An empty Flavor is "auto".
	NoReasoning bool
	Flavor      string
	// Bare keeps a program's middleware away from the call, as a guard's judge needs.
	Bare bool
}

// Client calls one of a project's models. It is safe for concurrent use.
type Client struct {
	model   *config.Model
	baseURL string
	http    *http.Client
}

// New returns a client for a model. It is cheap: all clients share their connections.
func New(m *config.Model) (*Client, error) {
	baseURL, err := config.Expand(m.BaseURL)
	if err != nil {
		return nil, &fault.Error{
			Code: sluicev1.CodeInternalError, Public: "The model that this request needs is not set up.",
			Cause: fmt.Errorf("model %q: %w", m.ID, err),
		}
	}
	key, err := upstream.Secret(m.APIKeyEnv)
	if err != nil {
		return nil, err
	}
	client, err := upstream.Client(baseURL, key, maxReplyBytes, sluicev1.CodeInternalError)
	if err != nil {
		return nil, fmt.Errorf("model %q: %w", m.ID, err)
	}
	return &Client{model: m, baseURL: baseURL, http: client}, nil
}

// Complete returns the model's answer. The model's timeout covers all tries together.
// An error has a *fault.Error in its chain, and is not worth trying again at once.
func (c *Client) Complete(ctx context.Context, req Request) (string, error) {
	if hooks := extension.ModelHooks(ctx); hooks != nil && !req.Bare {
		return c.wrapped(ctx, hooks, req, nil)
	}
	ctx, cancel := context.WithTimeout(ctx, c.model.Timeout)
	defer cancel()
	api, chat := c.prepare(req)
	var text string
	var usage openai.Usage
	ctx, measured := c.measure(ctx)
	err := fault.Retry(ctx, func() error {
		res, err := api.CreateChatCompletion(ctx, chat)
		if err != nil {
			return fault.Transport(err)
		}
		if usage = res.Usage; len(res.Choices) == 0 {
			return fault.New(sluicev1.CodeUpstreamUnavailable, errors.New("the model's reply has no choices"))
		}
		choice := res.Choices[0]
		if text = choice.Message.Content; choice.FinishReason == openai.FinishReasonLength && req.Schema != nil && text != "" {
			// JSON shows by itself that it was cut, and its reader may ask again.
			return nil
		}
		return unfinished(finishOf(choice.FinishReason, choice.Message.Refusal))
	})
	if measured(&usage, err); err != nil {
		return "", err
	}
	return text, nil
}

// Stream hands the answer to write as it is generated, and returns write's error as is.
// Once anything has been written, a failure is not retried.
func (c *Client) Stream(ctx context.Context, req Request, write func(text string) error) error {
	if hooks := extension.ModelHooks(ctx); hooks != nil && !req.Bare {
		_, err := c.wrapped(ctx, hooks, req, write)
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.model.Timeout)
	defer cancel()
	api, chat := c.prepare(req)
	chat.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
	var usage openai.Usage
	ctx, measured := c.measure(ctx)
	var written bool
	var last error
	_ = fault.Retry(ctx, func() error {
		last = stream(ctx, api, chat, &usage, func(text string) error {
			written = true
			return write(text)
		})
		if written {
			return nil
		}
		return last
	})
	measured(&usage, last)
	return last
}

func stream(ctx context.Context, api *openai.Client, chat openai.ChatCompletionRequest, usage *openai.Usage, write func(string) error) error {
	chunks, err := api.CreateChatCompletionStream(ctx, chat)
	if err != nil {
		return fault.Transport(err)
	}
	defer chunks.Close()
	// The library reports [DONE] and a connection that just closed alike, so only a
	// finish reason shows that the answer is whole.
	var finish openai.FinishReason
	for {
		chunk, err := chunks.Recv()
		if chunk.Usage != nil {
			*usage = *chunk.Usage
		}
		switch {
		case err != nil && finish != "":
			return unfinished(finish)
		case errors.Is(err, io.EOF):
			return fault.New(sluicev1.CodeUpstreamUnavailable, errors.New("the model's stream ended early"))
		case err != nil:
			return fault.Transport(err)
		case len(chunk.Choices) == 0:
			continue
		}
		choice := chunk.Choices[0]
		finish = cmp.Or(finish, finishOf(choice.FinishReason, choice.Delta.Refusal))
		if choice.Delta.Content != "" {
			if err := write(choice.Delta.Content); err != nil {
				return err
			}
		}
	}
}

// finishOf counts a model's refusal, which comes in place of content and ends with "stop", as filtered.
func finishOf(reason openai.FinishReason, refusal string) openai.FinishReason {
	if refusal != "" {
		return openai.FinishReasonContentFilter
	}
	return reason
}

// unfinished returns an error if the finish reason says that the answer is not whole.
func unfinished(reason openai.FinishReason) error {
	switch reason {
	case openai.FinishReasonContentFilter:
		return fault.New(sluicev1.CodeGuardrailBlocked, errors.New("the model refused, or the provider's content filter stopped it"))
	case openai.FinishReasonLength:
		return fault.New(sluicev1.CodeContractViolation, errors.New("the model ran out of tokens: raise its max_tokens"))
	case "error", "abort":
		// OpenRouter and vLLM say so after they have sent the status 200.
		return fault.New(sluicev1.CodeUpstreamUnavailable, errors.New("the model's server broke off the answer"))
	}
	return nil
}

func (c *Client) prepare(req Request) (*openai.Client, openai.ChatCompletionRequest) {
	chat := openai.ChatCompletionRequest{Model: c.model.Model}
	if req.System != "" {
		chat.Messages = append(chat.Messages, openai.ChatCompletionMessage{Role: openai.ChatMessageRoleSystem, Content: req.System})
	}
	chat.Messages = append(chat.Messages, openai.ChatCompletionMessage{Role: openai.ChatMessageRoleUser, Content: req.User})
	// Anthropic refuses a schema that is not strict.
	if req.Schema != nil && (req.Strict || c.flavor(req) != "anthropic") {
		chat.ResponseFormat = &openai.ChatCompletionResponseFormat{
			Type:       openai.ChatCompletionResponseFormatTypeJSONSchema,
			JSONSchema: &openai.ChatCompletionResponseFormatJSONSchema{Name: "answer", Schema: req.Schema, Strict: req.Strict},
		}
	}
	settings := openai.DefaultConfig("")
	settings.BaseURL = strings.TrimRight(c.baseURL, "/")
	// The library gives up after 300 lines without data, which a server's keep-alives reach.
	settings.EmptyMessagesLimit = maxReplyBytes
	settings.HTTPClient = amender{c.http, c.fields(req)}
	return openai.NewClientWithConfig(settings), chat
}

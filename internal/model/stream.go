package model

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"runtime/debug"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/fence"
	"github.com/sluice/sluice/internal/model/provider"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// stream hands the answer to out as it is generated. Once anything has been written, a failure is not retried.
func (c *Client) stream(ctx context.Context, chat provider.Request, out Output) (Answer, error) {
	var s *stream
	var err error
	_ = fault.Retry(ctx, func() error {
		s = &stream{client: c, req: chat, out: out}
		err = s.run(ctx)
		if s.written > 0 {
			return nil
		}
		return err
	})
	return Answer{
		Text: s.answer.Text(), ToolCalls: s.calls, Opaque: s.opaque, Usage: s.usage, Streamed: s.written > 0,
	}, err
}

// Some chat templates put the tag that opens the reasoning into the prompt. A self-hosted server
// then streams reasoning that looks like an answer until its closing tag comes. So a stream is held
// until that tag for a model that is known to do this, and for holdTime for any other.
const holdTime = 500 * time.Millisecond

var (
	reasonsUnopened = regexp.MustCompile(
		`(?i)deepseek-r1|r1-distill|qwq|qwen3\.\d|think|exaone-deep|minimax-m|glm-(4\.7|5)`,
	)
	// seenUnopened has the address and name of each model that has done so.
	seenUnopened sync.Map
)

// A stream is one try at a streamed answer.
type stream struct {
	client *Client
	req    provider.Request
	out    Output

	answer   fence.Filter
	written  int // bytes of the answer
	calls    []provider.ToolCall
	opaque   []byte
	usage    provider.Usage
	finished bool
	// separated says that the server sends reasoning apart from the text.
	separated bool
}

func (s *stream) run(ctx context.Context) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// The provider runs beside this loop, so that the hold can end between two pieces.
	pieces, ended := make(chan provider.Reply), make(chan error, 1)
	go func() {
		defer func() {
			if v := recover(); v != nil {
				ended <- fault.New(sluicev1.CodeInternalError, fault.Panic(v, debug.Stack()))
			}
		}()
		ended <- s.client.provider.Stream(ctx, s.req, func(piece provider.Reply) {
			select {
			case pieces <- piece:
			case <-ctx.Done():
			}
		})
	}()
	traits := s.client.provider.Traits()
	model := [2]string{traits.Address, s.client.model.Model}
	_, known := seenUnopened.Load(model)
	held := known || traits.MayLeaveReasoningIn
	known = known || reasonsUnopened.MatchString(s.client.model.Model)
	var release <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return fault.Transport(ctx.Err())
		case <-release:
			held = false
		case err := <-ended:
			// A piece may have been dropped at the context's end.
			return s.end(cmp.Or(err, ctx.Err()))
		case piece := <-pieces:
			err = s.add(piece)
		}
		if s.answer.Unopened() {
			seenUnopened.Store(model, true)
		}
		switch {
		case err != nil:
		case !held || s.separated || s.answer.Reasoned():
			err = s.flush()
		case !known && release == nil && s.answer.Text() != "":
			release = time.After(holdTime)
		}
		if err != nil {
			return err
		}
	}
}

// add takes in one chunk.
func (s *stream) add(chunk provider.Reply) error {
	s.usage = cmp.Or(chunk.Usage, s.usage)
	s.calls = append(s.calls, chunk.ToolCalls...)
	if chunk.Opaque != nil {
		s.opaque = chunk.Opaque
	}
	s.finished = s.finished || chunk.Finished
	s.separated = s.separated || chunk.Separated
	wasUnopened := s.answer.Unopened()
	s.answer.Add(chunk.Text)
	if s.written > 0 && s.answer.Unopened() != wasUnopened {
		return fault.New(sluicev1.CodeUpstreamUnavailable, errors.New(
			"the start of the model's answer turned out to be reasoning: turn on its server's reasoning parser"))
	}
	return chunk.Unfinished
}

// end is called with the provider's error, or nil. Only a finish reason shows that the
// answer is whole.
func (s *stream) end(err error) error {
	switch {
	case err != nil:
		return fault.Transport(err)
	case !s.finished:
		return fault.New(sluicev1.CodeUpstreamUnavailable, errors.New("the model's stream ended early"))
	}
	if err := checkCovers(s.usage, s.req); err != nil {
		return err
	}
	s.answer.End()
	return s.flush()
}

func (s *stream) flush() error {
	text := s.answer.Text()[s.written:]
	if text == "" || s.written+len(text) <= s.out.Hold || len(s.calls) > 0 {
		return nil
	}
	s.written += len(text)
	return s.out.Write(text)
}

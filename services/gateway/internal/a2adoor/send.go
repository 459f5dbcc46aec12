package a2adoor

import (
	"cmp"
	"context"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/child/a2apart"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

func checkMessage(m *a2a.Message) error {
	switch {
	case m == nil:
		return invalid("a2a.no_message")
	case !subjects.ValidName(m.ID):
		return invalid("request.message_id", "limit", subjects.MaxNameLength)
	case m.Role != a2a.MessageRoleUser:
		return invalid("a2a.role")
	case slices.Contains(m.Parts, nil):
		return invalid("a2a.null_part")
	}
	return nil
}

// submit sends the request's message, once its webhook is registered. With echo, the task's last event may
// stand for its history.
func (c *call) submit(ctx context.Context, req *a2a.SendMessageRequest, echo bool) (*core.Sent, error) {
	m, options := req.Message, cmp.Or(req.Config, &a2a.SendMessageConfig{})
	var metadata []byte
	if m != nil && len(m.Metadata) > 0 {
		metadata = a2apart.Encode(m.Metadata)
	}
	c.HeedLanguage(metadata)
	if err := checkMessage(m); err != nil {
		return nil, err
	}
	fromSluice := req.Metadata[a2apart.FromSluice] == true
	message := core.Message{
		Message:   &sluicev1.Message{MessageId: m.ID, Parts: a2apart.From(m.Parts), Metadata: metadata},
		ContextID: m.ContextID,
		MayAnswer: !fromSluice, SharedUser: fromSluice, Echo: echo,
	}
	if len(message.GetParts()) == 0 {
		return nil, invalid("request.empty")
	}
	message.BeforeSend = func(ctx context.Context, task *sluicev1.Task) (err error) {
		if options.PushConfig != nil && !task.GetStatus().GetState().Terminal() {
			_, err = c.register(ctx, options.PushConfig, task.GetSequence())
		}
		return err
	}
	// The SDK keeps the request until it is answered. This leaves only its copy of the text.
	req.Message, req.Metadata = nil, nil
	if m.TaskID != "" {
		return c.Resume(ctx, string(m.TaskID), message)
	}
	return c.Send(ctx, "a2a", message)
}

func (c *call) send(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	length, err := c.historyLength(cmp.Or(req.Config, &a2a.SendMessageConfig{}).HistoryLength, wholeHistory)
	if err != nil {
		return nil, err
	}
	waits := req.Config == nil || !req.Config.ReturnImmediately
	sent, err := c.submit(ctx, req, waits && length > 0)
	if err != nil {
		return nil, err
	}
	defer sent.Close()
	result := sent.Wait
	if !waits {
		result = sent.Accepted
	}
	task, err := result(ctx)
	if err != nil {
		return nil, err
	}
	if only := sent.OnlyExchange(); only != nil {
		return c.snapshot(ctx, task, oldestFirst(c.sides(task.GetTaskId(), only, true), length))
	}
	return c.snapshot(ctx, task, c.historyAfterSend(ctx, task, length))
}

func (c *call) stream(ctx context.Context, req *a2a.SendMessageRequest, emit emitter) error {
	length, err := c.historyLength(cmp.Or(req.Config, &a2a.SendMessageConfig{}).HistoryLength, wholeHistory)
	if err != nil {
		return err
	}
	sent, err := c.submit(ctx, req, false)
	if err != nil {
		return err
	}
	defer sent.Close()
	// The first event tells the task's id.
	if err := sent.Opened(ctx); err != nil {
		return err
	}
	first, updates := sent.Stream(ctx)
	return c.relay(ctx, first, c.historyAfterSend(ctx, first, length), updates, emit)
}

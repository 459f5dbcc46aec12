package a2adoor

import (
	"context"
	"errors"
	"iter"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/say"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

// A call is one admitted request, or the notifications of one webhook.
type call struct {
	*core.Call
	door *Door
	// legacy says that the peer speaks A2A 0.3.
	legacy bool
	// unfit is why the request cannot be served, whatever its method.
	unfit error
	// base is the gateway's address, for links to files.
	base string
	// protoLength is a historyLength that the request has spelled history_length.
	protoLength *int
}

type callKey struct{}

// handler gives the SDK's transports the methods of the request's call.
type handler struct{}

func unary[Req, Res any](
	ctx context.Context, tenant string, req Req, method func(*call, context.Context, Req) (Res, error),
) (res Res, err error) {
	c := ctx.Value(callKey{}).(*call)
	switch {
	case c.unfit != nil:
		err = c.unfit
	case tenant != "" && tenant != c.Tenant:
		err = a2a.NewError(a2a.ErrUnauthorized, say.English("a2a.tenant"))
	default:
		err = c.WhileTokenHolds(ctx, func(ctx context.Context) (err error) {
			res, err = method(c, ctx, req)
			return err
		})
	}
	return res, c.public(ctx, err)
}

// An emitter sends one event of a stream, and fails once nobody reads it.
type emitter func(a2a.Event) error

func streaming[Req any](
	ctx context.Context, tenant string, req Req, method func(*call, context.Context, Req, emitter) error,
) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		// The transports stop reading only when the context has ended, or on an event that they cannot encode.
		reading := true
		_, err := unary(ctx, tenant, req, func(c *call, ctx context.Context, req Req) (any, error) {
			emit := func(event a2a.Event) error {
				return c.Emit(ctx, func() error {
					reading = yield(event, nil)
					if !reading {
						return context.Canceled
					}
					return nil
				})
			}
			return nil, c.Streaming(func() error { return method(c, ctx, req, emit) })
		})
		if err != nil && reading {
			yield(nil, err)
		}
	}
}

func (handler) SendMessage(ctx context.Context, req *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	return unary(ctx, req.Tenant, req, (*call).send)
}

func (handler) SendStreamingMessage(ctx context.Context, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return streaming(ctx, req.Tenant, req, (*call).stream)
}

func (handler) SubscribeToTask(ctx context.Context, req *a2a.SubscribeToTaskRequest) iter.Seq2[a2a.Event, error] {
	return streaming(ctx, req.Tenant, req, (*call).subscribe)
}

func (handler) GetTask(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	return unary(ctx, req.Tenant, req, (*call).get)
}

func (handler) ListTasks(ctx context.Context, req *a2a.ListTasksRequest) (*a2a.ListTasksResponse, error) {
	return unary(ctx, req.Tenant, req, (*call).list)
}

func (handler) CancelTask(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	return unary(ctx, req.Tenant, req, (*call).cancel)
}

func (handler) CreateTaskPushConfig(ctx context.Context, req *a2a.PushConfig) (*a2a.PushConfig, error) {
	return unary(ctx, req.Tenant, req, (*call).createWebhook)
}

func (handler) GetTaskPushConfig(ctx context.Context, req *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return unary(ctx, req.Tenant, req, (*call).getWebhook)
}

func (handler) ListTaskPushConfigs(
	ctx context.Context, req *a2a.ListTaskPushConfigRequest,
) (*a2a.ListTaskPushConfigResponse, error) {
	return unary(ctx, req.Tenant, req, (*call).listWebhooks)
}

func (handler) DeleteTaskPushConfig(ctx context.Context, req *a2a.DeleteTaskPushConfigRequest) error {
	_, err := unary(ctx, req.Tenant, req, (*call).deleteWebhook)
	return err
}

func (handler) GetExtendedAgentCard(context.Context, *a2a.GetExtendedAgentCardRequest) (*a2a.AgentCard, error) {
	return nil, a2a.NewError(a2a.ErrUnsupportedOperation, say.English("a2a.no_extended_card"))
}

func (c *call) get(ctx context.Context, req *a2a.GetTaskRequest) (*a2a.Task, error) {
	length, err := c.historyLength(req.HistoryLength, wholeHistory)
	if err != nil {
		return nil, err
	}
	task, err := c.LookUp(ctx, string(req.ID))
	if err != nil {
		return nil, err
	}
	history, err := c.history(ctx, task.GetTaskId(), length)
	if err != nil {
		return nil, err
	}
	return c.snapshot(ctx, task, history)
}

func (c *call) cancel(ctx context.Context, req *a2a.CancelTaskRequest) (*a2a.Task, error) {
	task, err := c.Cancel(ctx, string(req.ID))
	if errors.Is(err, client.ErrFinished) {
		return nil, a2a.NewError(a2a.ErrTaskNotCancelable, say.English("error.not_cancelable"))
	}
	if err != nil {
		return nil, err
	}
	return c.snapshot(ctx, task, nil)
}

// subscribe goes on through pauses, so that a chat gets an answer that staff release later.
func (c *call) subscribe(ctx context.Context, req *a2a.SubscribeToTaskRequest, emit emitter) error {
	return c.Follow(ctx, string(req.ID), func(ctx context.Context, task *sluicev1.Task, updates core.Updates) error {
		if c.legacy {
			// In 0.3 a new pause is marked as the stream's final event.
			updates = core.OneTurn(updates)
		}
		return c.public(ctx, c.relay(ctx, task, nil, updates, emit))
	})
}

// relay sends a snapshot, and then the updates that follow it.
func (c *call) relay(
	ctx context.Context, task *sluicev1.Task, history []message, updates core.Updates, emit emitter,
) error {
	first, err := c.snapshot(ctx, task, history)
	if err == nil {
		err = emit(first)
	}
	if err != nil {
		return err
	}
	for update, err := range updates {
		if err == nil {
			err = c.update(ctx, update, emit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

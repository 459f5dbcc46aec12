package invoke

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/extension"
	"github.com/sluice/sluice/internal/project/replay"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/workflow"
)

var (
	errRepeated = fault.Detailed(sluicev1.CodeInternalError, "Middleware can send only a read_only call a second time.")
	errAltered  = fault.Detailed(sluicev1.CodeInternalError, "Middleware cannot change an input that was approved.")
)

// wrapped is a call on its way through a program's middleware.
type wrapped struct {
	*invocation
	req child.Request
	// approved is set for a call that was approved, whatever its agent has become since.
	approved bool
	// once is set for a call that middleware may not repeat. A repeat has a new message id.
	once bool

	tries int
	// result and err are of the last try, and refusal stands for a result that is no answer.
	result       *meshv1.Result
	err, refusal error
}

// ask makes the call, after the input guardrail and before the checks of the result.
func (i *invocation) ask(ctx context.Context, agent *config.Agent, req child.Request) (*meshv1.Result, error) {
	project := i.w.Project
	if !i.call.Tool || !extension.WrapsTools(project.Code.Middleware) {
		result, err := i.send(ctx, req)
		i.reply.answered(result)
		return result, err
	}
	c := &wrapped{invocation: i, req: req, approved: agent.SideEffecting || req.Target != ""}
	c.once = c.approved || !agent.ReadOnly
	call := workflow.ToolCall{
		Agent: req.Alias, Input: workflow.FromProto(req.Message), SideEffecting: c.approved, Stream: req.Write != nil,
	}
	answer, err := extension.Tool(project.Scope(ctx, i.w.Env), project.Code.Middleware, call, c.try)
	switch {
	case c.err != nil && (c.once || i.reply.Streamed):
		// Only the call's own error says whether it was sent, or why its draft broke off.
		return nil, c.err
	case c.refusal != nil && (i.reply.Streamed || errors.Is(err, c.refusal) || errors.Is(err, errRepeated)):
		return c.result, nil
	case err != nil && c.tries == 0:
		return nil, fmt.Errorf("%w: %w", child.ErrNotSent, err)
	case err != nil:
		return nil, err
	case c.result != nil && c.refusal == nil && same(answer, &sluicev1.Message{Parts: c.result.GetParts()}):
		return c.result, nil
	case i.reply.Streamed:
		return nil, extension.ErrStreamed
	}
	result := &meshv1.Result{Kind: meshv1.Result_KIND_COMPLETED, Parts: answer.GetParts()}
	if c.result != nil && c.refusal == nil {
		result.Kind = c.result.GetKind()
		result.ChildState = c.result.GetChildState()
		result.Address = c.result.GetAddress()
	}
	return result, nil
}

// same reports whether middleware has passed a message on as it got it.
func same(passed, original *sluicev1.Message) bool {
	given, err := workflow.FromProto(original).Proto()
	return err == nil && proto.Equal(passed, given)
}

func (c *wrapped) try(ctx context.Context, call workflow.ToolCall) (workflow.Message, error) {
	req, err := c.request(ctx, call)
	if err != nil {
		return workflow.Message{}, err
	}
	c.tries++
	// A wrapper may recover from a panic in the call, which then has no known outcome.
	c.refusal, c.err = nil, fault.New(sluicev1.CodeInternalError, nil)
	c.result, c.err = c.send(ctx, req)
	if c.err != nil {
		return workflow.Message{}, c.err
	}
	c.reply.answered(c.result)
	if failure := c.result.GetFailure(); failure != nil {
		c.refusal = fault.New(failure.GetErrorCode(), nil)
	}
	return workflow.FromProto(&sluicev1.Message{Parts: c.result.GetParts()}), c.refusal
}

// request returns what may be sent for a call as the middleware has left it.
func (c *wrapped) request(ctx context.Context, call workflow.ToolCall) (child.Request, error) {
	req := c.req
	input, err := call.Input.Proto()
	switch changed := !same(input, req.Message); {
	case err != nil:
		return req, replay.Sealed(err)
	case c.once && c.tries > 0:
		return req, errRepeated
	case c.approved && changed:
		return req, errAltered
	case c.reply.Streamed:
		return req, extension.ErrStreamed
	case changed:
		rail, err := guardrail.ToolInput(c.w.Project, req.Alias)
		if err != nil {
			return req, err
		}
		if req.Message, err = c.check(ctx, rail.Revealing(c.revealed), input); err != nil {
			return req, err
		}
	}
	if !call.Stream {
		req.Write = nil
	}
	if c.tries > 0 {
		// A child may answer the same message id from memory.
		req.MessageID = child.StableID(req.MessageID, strconv.Itoa(c.tries))
		if !req.Reply {
			req.TaskID = ""
		}
	}
	return req, nil
}

package mcpdoor

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/child/offered"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
	"github.com/sluice/sluice/services/gateway/internal/dialog"
)

// A request is a user's call of a tool.
type request struct {
	call *core.Call
	tool *config.Tool
	mcp  *mcp.CallToolRequest
	// deadline is when the client is told that the call is pending.
	deadline time.Time
	// same means that an equal call had ended before this one came, and gives it its result.
	same bool
	// lapsed is why the equal call before this one was not carried out.
	lapsed *sluicev1.Failure
}

func (r *request) serve(ctx context.Context) (*mcp.CallToolResult, error) {
	r.deadline = time.Now().Add(r.call.Table.MCP.Wait)
	task, err := r.start(ctx)
	if err == nil {
		task, err = r.decide(ctx, task)
	}
	for err == nil && paused(task) && r.elicitation(task) == nil && time.Now().Before(r.deadline) {
		task, err = r.await(ctx, task)
	}
	if err != nil {
		return nil, err
	}
	return r.result(ctx, task)
}

// start returns the call's task once it has paused or ended, or as it stands at the deadline.
func (r *request) start(ctx context.Context) (*sluicev1.Task, error) {
	asked, err := offered.Read(r.tool, r.mcp.Params.Arguments)
	if err != nil {
		return nil, err
	}
	conversation := subjects.UnlistedPrefix + subjects.ID(rand.Text())
	var before *sluicev1.Task
	if r.sharable() {
		salt, err := r.call.Salt(ctx)
		if err != nil {
			return nil, err
		}
		conversation = idPrefix + subjects.ID(salt, r.call.Tenant, r.call.User, asked.Key)
		if before, err = r.newest(ctx, conversation); err != nil {
			return nil, err
		}
	}
	if before != nil && r.stands(before) {
		r.same = before.GetStatus().GetState().Terminal()
		return r.follow(ctx, r.call.Attach(before))
	}
	r.lapsed = before.GetStatus().GetFailure()
	id := successor(conversation, before)
	arguments := sluicev1.DataPart(asked.Arguments)
	sent, err := r.call.Start(ctx, id, core.Message{
		Message:   &sluicev1.Message{MessageId: firstMessageID(id, time.Now()), Parts: []*sluicev1.Part{arguments}},
		ContextID: conversation, Tool: r.tool.Agent.Alias, MayRepeat: asked.Repeat,
	})
	if err != nil {
		return nil, err
	}
	return r.follow(ctx, sent)
}

// follow waits for a turn. A read is not cut short, since calling again would not fetch its result.
func (r *request) follow(ctx context.Context, sent *core.Sent) (*sluicev1.Task, error) {
	defer sent.Close()
	waiting, cancel := context.WithDeadline(ctx, r.deadline)
	defer cancel()
	if !r.tool.Agent.SideEffecting {
		waiting = ctx
	}
	task, err := sent.Wait(waiting)
	switch {
	case err != nil && waiting.Err() != nil && ctx.Err() == nil:
		return &sluicev1.Task{TaskId: r.call.TaskID}, nil
	case errors.Is(err, client.ErrRunning), errors.Is(err, client.ErrFinished), errors.Is(err, client.ErrTaskIDTaken):
		// Another request was first.
		task, err = r.call.LookUp(ctx, r.call.TaskID)
	}
	if err != nil {
		return nil, err
	}
	return r.call.WithStatusLoaded(ctx, task)
}

// await returns a paused task at its next pause or its end, or as it stands when the wait is over.
func (r *request) await(ctx context.Context, from *sluicev1.Task) (*sluicev1.Task, error) {
	waiting, cancel := context.WithDeadline(ctx, r.deadline)
	defer cancel()
	next := func(ctx context.Context, now *sluicev1.Task, updates core.Updates) error {
		if now.GetSequence() > from.GetSequence() && paused(now) {
			return nil
		}
		for _, err := range core.OneTurn(updates) {
			if ctx.Err() != nil {
				r.deadline = time.Now() // The replica may be stopping.
			} else if err != nil {
				return err
			}
		}
		return nil
	}
	err := r.call.Streaming(func() error { return r.call.Follow(waiting, from.GetTaskId(), next) })
	if err != nil && !errors.Is(err, client.ErrFinished) && waiting.Err() == nil {
		return nil, err
	}
	task, err := r.call.LookUp(ctx, from.GetTaskId())
	if err != nil {
		return nil, err
	}
	return r.call.WithStatusLoaded(ctx, task)
}

func paused(task *sluicev1.Task) bool {
	return task.GetStatus().GetState() == sluicev1.State_STATE_INPUT_REQUIRED
}

func (r *request) result(ctx context.Context, task *sluicev1.Task) (*mcp.CallToolResult, error) {
	status, language := task.GetStatus(), r.call.Language
	if ask := r.elicitation(task); ask != nil {
		return &mcp.CallToolResult{InputRequests: ask}, nil
	}
	if !status.GetState().Terminal() {
		return r.pending(task), nil
	}
	result, err := r.ended(ctx, task)
	if err == nil && r.same {
		result.Meta["sluice/replayed"] = true
		addText(result, language.Say("tool.same", "argument", offered.RepeatArgument))
	}
	return result, err
}

func (r *request) pending(task *sluicev1.Task) *mcp.CallToolResult {
	status, language := task.GetStatus(), r.call.Language
	notes := []string{language.Say("tool.pending")}
	if r.lapsed != nil {
		notes = append(notes, language.Say("tool.earlier", "reason", r.lapsed.GetMessage()))
	}
	if paused(task) && !client.WaitsForStaff(status) {
		notes = append(notes, language.Say("tool.for_user", "task", task.GetTaskId()))
	}
	if paused(task) {
		notes = append(notes, sluicev1.Text(status.GetParts()))
	}
	return resultOf(r.call, &meshv1.ToolAnswer{Notes: notes})
}

func (r *request) ended(ctx context.Context, task *sluicev1.Task) (*mcp.CallToolResult, error) {
	status, language := task.GetStatus(), r.call.Language
	if status.GetState() == sluicev1.State_STATE_COMPLETED {
		parts := task.GetArtifact().GetParts()
		if err := r.call.Reserve(ctx, parts); err != nil {
			return nil, err
		}
		parts, err := r.call.Load(ctx, task.GetTaskId(), parts)
		return resultOf(r.call, &meshv1.ToolAnswer{Outcome: status.GetToolOutcome(), Parts: parts}), err
	}
	failure := status.GetFailure()
	if failure == nil {
		failure = &sluicev1.Failure{ErrorCode: dialog.CodeCanceled, Message: language.Say("chat.canceled")}
	}
	result := failed(r.call, failure)
	if ran := language.Say("task.may_have_run"); status.GetHadSideEffect() && failure.GetMessage() != ran {
		addText(result, ran)
	}
	return result, nil
}

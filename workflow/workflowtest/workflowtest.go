// Package workflowtest runs a workflow with scripted children and no broker.
//
// It uses the router's own replay: the function is run again from the top after every call
// and every question, so code that is not deterministic fails here as it would in a mesh.
// Approvals, guards, rules and middleware are not part of it.
package workflowtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/project/document"
	"github.com/sluice/sluice/internal/project/extension"
	"github.com/sluice/sluice/internal/project/replay"
	"github.com/sluice/sluice/internal/turn/recall"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/workflow"
)

// Agent is a scripted child. Its error is the child's own, CHILD_FAILED, unless it is a
// *[sluicev1.Failure] with another code, or [workflow.ErrRejected] for an approver's no.
type Agent func(input workflow.Message) (workflow.Message, error)

// Say returns an agent that always answers with the text and the data.
func Say(text string, data ...workflow.Data) Agent {
	return func(workflow.Message) (workflow.Message, error) { return workflow.Message{Text: text, Data: data}, nil }
}

// Conversation is one user's conversation with a workflow. It keeps the history, the state
// and the work memory from one message to the next. Its fields may be changed between messages.
type Conversation struct {
	Workflow workflow.Func
	// Agents has the children by alias. They are called one at a time.
	Agents     map[string]Agent
	Generators map[string]workflow.Generator
	// Project is a project folder, or nil. Its contracts, its [app] tables, max_state_bytes
	// and workflow_timeout apply.
	Project fs.FS
	// User defaults to "user".
	User string
	// Memories is what is remembered of the user, by topic.
	Memories map[string]string

	env    meshv1.Envelope
	tasks  int
	paused bool
}

// Outcome is how a turn ended.
type Outcome struct {
	// Message is the answer, the question, or the input that was given to [workflow.Route].
	workflow.Message
	// Asked means that the next message is the reply to this question.
	Asked bool
	// Routed means that the workflow handed the task to the rules.
	Routed bool
	// Calls has the turn's calls in order, without their keys.
	Calls []workflow.Request
}

// Send starts a task with a message, or answers the question that one waits on. If the
// task fails, the error holds a *[sluicev1.Failure] and the text of the workflow's error. So it does
// if a function that was given to [workflow.AfterAnswer] fails, which a mesh would only log.
func (c *Conversation) Send(ctx context.Context, message workflow.Message) (outcome Outcome, err error) {
	request, err := message.Proto()
	if err != nil {
		return outcome, err
	}
	host, err := c.host()
	if err != nil {
		return outcome, err
	}
	c.open(request)
	answer, err := c.run(ctx, host, &outcome)
	outcome.Message, c.paused = workflow.FromProto(answer), outcome.Asked
	c.env.History = append(c.env.History, &meshv1.Exchange{
		TaskId: c.env.GetTaskId(), Request: request.GetParts(), Answer: answer.GetParts(),
	})
	if err == nil && !c.paused && !outcome.Routed && c.env.GetProgress().GetWorkflow().GetAfterAnswer() {
		err = replay.Conclude(ctx, host, extension.Replayable(c.Workflow), answer)
	}
	if f, ok := errors.AsType[*fault.Error](err); ok {
		cause := cmp.Or(errors.Unwrap(f.Cause), f.Cause)
		if f.Detail != "" {
			// A test's reader is the author, who gets what the log would say.
			cause = errors.Join(errors.New(f.Detail), cause)
		}
		return outcome, errors.Join(f.Failure(), cause)
	}
	if err == nil && !c.paused {
		c.keepWork(host.Contracts)
	}
	return outcome, err
}

func (c *Conversation) open(request *sluicev1.Message) {
	env := &c.env
	env.Tenant, env.ContextId, env.User, env.Memories = subjects.DefaultTenant, "context", cmp.Or(c.User, "user"), nil
	for _, topic := range slices.Sorted(maps.Keys(c.Memories)) {
		env.Memories = append(env.Memories, &sluicev1.Memory{Topic: topic, Text: c.Memories[topic]})
	}
	env.Turn = "turn-" + strconv.Itoa(len(env.GetHistory())+1)
	if c.paused {
		replay.Answered(env.GetProgress().GetWorkflow(), request)
		return
	}
	c.tasks++
	env.TaskId = "task-" + strconv.Itoa(c.tasks)
	env.Progress = &meshv1.Progress{Workflow: &meshv1.Workflow{Name: "test", Request: request, Lines: true}}
}

func (c *Conversation) run(ctx context.Context, host replay.Host, outcome *Outcome) (*sluicev1.Message, error) {
	for {
		stop, err := replay.Run(ctx, host, extension.Replayable(c.Workflow))
		switch {
		case err != nil:
			return nil, err
		case stop.Call != nil:
			return endWith(stop.Call)
		case stop.Calls == nil:
			outcome.Asked, outcome.Routed = stop.Question != nil, stop.Input != nil
			return cmp.Or(stop.Answer, stop.Question, stop.Input), nil
		}
		for _, call := range stop.Calls {
			outcome.Calls = append(outcome.Calls, workflow.Request{
				Agent: call.GetAlias(), Input: workflow.FromProto(call.GetInput()),
			})
			if call.Result, err = c.call(call, host.Contracts); err != nil {
				return nil, fmt.Errorf("the answer of the agent %q: %w", call.GetAlias(), err)
			}
			c.env.Progress.Done = append(c.env.Progress.Done, call)
		}
		if stop.Last {
			return endWith(stop.Calls[0])
		}
	}
}

func (c *Conversation) call(call *meshv1.Call, known contracts.Set) (*meshv1.Result, error) {
	answer, refusal := c.Agents[call.GetAlias()](workflow.FromProto(call.GetInput()))
	m, err := answer.Proto()
	if err != nil {
		return nil, err
	}
	failure, coded := errors.AsType[*sluicev1.Failure](refusal)
	switch {
	case errors.Is(refusal, workflow.ErrRejected):
		return &meshv1.Result{Kind: meshv1.Result_KIND_REJECTED, Parts: m.GetParts()}, nil
	case coded:
		return &meshv1.Result{
			Kind: meshv1.Result_KIND_FAILED, Failure: fault.New(failure.GetErrorCode(), nil).Failure(),
		}, nil
	case refusal != nil:
		data := slices.DeleteFunc(m.GetParts(), func(p *sluicev1.Part) bool { return !p.IsData() })
		return &meshv1.Result{
			Kind: meshv1.Result_KIND_APPLICATION_ERROR, Parts: data,
			Failure: fault.New(sluicev1.CodeChildFailed, nil).Failure(),
		}, nil
	}
	if err := known.Check(m.GetParts(), ""); err != nil {
		return &meshv1.Result{Kind: meshv1.Result_KIND_FAILED, Failure: fault.Of(err).Failure()}, nil
	}
	return &meshv1.Result{Kind: meshv1.Result_KIND_COMPLETED, Parts: m.GetParts(), ChildState: "completed"}, nil
}

func endWith(call *meshv1.Call) (*sluicev1.Message, error) {
	if call.GetResult().GetKind() == meshv1.Result_KIND_REJECTED {
		return &sluicev1.Message{Parts: []*sluicev1.Part{replay.NotApproved(call, say.NewCatalog("en", nil).In())}}, nil
	}
	if failure := call.GetResult().GetFailure(); failure != nil {
		return nil, failure
	}
	return &sluicev1.Message{Parts: call.GetResult().GetParts()}, nil
}

func (c *Conversation) keepWork(known contracts.Set) {
	items := recall.Candidates(&c.env, known)
	c.env.WorkMemory = recall.AddWork(c.env.GetWorkMemory(), items, config.WorkMemory{
		MaxItems: math.MaxInt, MaxBytes: math.MaxInt,
	})
}

func (c *Conversation) host() (replay.Host, error) {
	const main = "orchestrator.toml"
	report, files := new(document.Report), document.Files{}
	if c.Project != nil {
		files.Read(report, c.Project, main, main)
		contracts.Read(report, c.Project, files)
	}
	root := report.TOML(main, files[main])
	limits := config.ReadLimits(root.Peek("limits"))
	host := replay.Host{
		Env: &c.env, History: c.env.GetHistory(), Contracts: contracts.Parse(report, files),
		App:        config.AppTables(root.Peek("app")),
		StateBytes: limits.WorkflowStateBytes(), Timeout: limits.WorkflowTimeout, WorkMemory: true, Recall: recall.Work,
		HasAgent:     func(alias string) bool { return c.Agents[alias] != nil },
		HasGenerator: func(name string) bool { return c.Generators[name] != nil },
		Generate: func(ctx context.Context, name string, prompt replay.Prompt) (string, error) {
			return extension.Generate(ctx, c.Generators[name], prompt, limits.WorkflowTimeout)
		},
		Routes: func(*sluicev1.Message) bool { return true },
		ReadFile: func(context.Context, *sluicev1.Blob) ([]byte, error) {
			return nil, errors.New("the test kit stores no files")
		},
		Note: func(context.Context) error { return nil },
	}
	return host, report.Err()
}

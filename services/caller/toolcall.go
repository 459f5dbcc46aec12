package caller

import (
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/base/tooltoken"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/child/offered"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/runner/invoke"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// gatherTime is how long a side effect waits for others that the agent asks for at the same time.
	gatherTime = 200 * time.Millisecond
	// windDown is how long an agent may then take to end its turn. One that is canceled while it waits for a
	// tool may be left with a conversation that its model refuses.
	windDown = 2 * time.Second
	// replayWait is how long a new call waits for the agent to ask for the results that it has been called for.
	replayWait = time.Second
	// maxToolCalls bounds those of one call to an agent, over all its runs.
	maxToolCalls = 200
)

// answer takes one request of the agent's.
func (r *run) answer(alias string, arguments []byte) *meshv1.ToolAnswer {
	answer, err := r.take(alias, arguments)
	if err == nil {
		answer.Parts, err = r.step.bus.Blobs.Load(r.ctx, r.opens.GetTenant(), answer.GetParts(), true)
	}
	if err == nil {
		return answer
	}
	if _, known := errors.AsType[*fault.Error](err); !known && r.ctx.Err() == nil {
		r.step.abort(err) // The bus is away, so the attempt is made again.
	}
	return &meshv1.ToolAnswer{
		Outcome: sluicev1.ToolOutcome_TOOL_OUTCOME_ERROR,
		Notes:   []string{r.language().Failure(fault.Of(err).Failure()).GetMessage()},
	}
}

func (r *run) language() *say.Language { return r.step.w.Project.Language(r.step.w.Env) }

func (r *run) take(alias string, arguments []byte) (*meshv1.ToolAnswer, error) {
	s, tool := r.step, r.agent.Tools.Get(alias)
	if tool == nil {
		return nil, fault.Public(sluicev1.CodeInvalidRequest, "tool.unknown")
	}
	// The key is of the arguments as they were written, since a value in them may have a placeholder by the next run.
	req, err := offered.Read(tool, arguments)
	if err != nil {
		return nil, err
	}
	if tooltoken.Hide(req.Canonical, r.token) != req.Canonical {
		return nil, fault.Public(sluicev1.CodeInvalidRequest, "tool.holds_token")
	}
	if req.Key, err = r.salted(req.Key); err != nil {
		return nil, err
	}
	if answer := r.recall(tool, req); answer != nil {
		return answer, nil
	}
	form, err := s.invoker.Form(r.ctx, s.w.Project, tool)
	if err != nil {
		return nil, err
	}
	if arguments, err = r.conceal(req.Arguments); err != nil {
		return nil, err
	}
	call := form.Call(tool, arguments, s.w.Env, r.language())
	if call.GetResult() != nil {
		return told(s.w.Project, call, r.language()), nil
	}
	call.Parent, call.RequestKey, call.Repeat = r.call.GetId(), req.Key, req.Repeat
	admitted, err := r.admit(tool, call)
	switch {
	case err != nil:
		return nil, err
	case admitted && tool.Agent.ReadOnly:
		return r.read(tool, call)
	}
	select {
	case <-r.gathered:
	case <-r.ctx.Done():
	}
	return &meshv1.ToolAnswer{Notes: []string{r.language().Say("tool.suspended")}}, nil
}

// recall answers a request from what the task has done, if it can.
func (r *run) recall(tool *config.Tool, req offered.Request) *meshv1.ToolAnswer {
	patience := time.After(replayWait)
	for waited := req.Repeat; ; {
		r.step.mu.Lock()
		answer, unclaimed := r.recap.recall(tool, req.Key, r.language())
		if unclaimed != nil && waited && !req.Repeat {
			answer = r.recap.remind(tool, req.Key, r.language())
		}
		r.step.mu.Unlock()
		if unclaimed == nil || waited {
			return answer
		}
		select {
		case <-unclaimed:
		case <-patience:
			waited = true
		case <-r.ctx.Done():
			return nil
		}
	}
}

// admit counts a new call, and has a side effect wait for the run's end. Once the agent has been told that one
// is pending, nothing more is admitted: it would be asked for without the result that it may depend on.
func (r *run) admit(tool *config.Tool, call *meshv1.Call) (bool, error) {
	s := r.step
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-r.gathered:
		return false, nil
	default:
	}
	equal := func(other *meshv1.Call) bool { return other.GetRequestKey() == call.GetRequestKey() }
	if len(r.asked) == meshv1.MaxCalls || slices.ContainsFunc(r.asked, equal) {
		return false, nil
	}
	env, most := s.w.Env, s.w.Project.Limits.MaxToolCallsPerConversation
	if r.recap.calls >= maxToolCalls || most > 0 && int(env.GetToolCalls()+env.GetTurnToolCalls()) >= most {
		return false, fault.Public(sluicev1.CodeInvalidRequest, "tool.too_many")
	}
	r.recap.calls++
	env.TurnToolCalls++
	call.Id = r.call.GetId() + "." + rand.Text()[:8]
	if tool.Agent.ReadOnly {
		return true, nil
	}
	call.Id = r.recap.nextID(r.call, len(r.asked))
	call.Repeat = call.GetRepeat() || r.recap.mayRepeat(tool)
	r.asked = append(r.asked, call)
	if r.gathering == nil {
		r.gathering = time.AfterFunc(gatherTime, sync.OnceFunc(func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			close(r.gathered)
			time.AfterFunc(windDown, r.end)
		}))
	}
	r.gathering.Reset(gatherTime)
	return true, nil
}

// read makes a read-only call, with all that a planned one has around it.
func (r *run) read(tool *config.Tool, call *meshv1.Call) (*meshv1.ToolAnswer, error) {
	s := r.step
	release, err := s.w.Borrow(r.ctx, call.GetAlias(), tool.Agent.MaxConcurrency)
	if err != nil {
		return nil, err
	}
	defer release()
	call.Start()
	reply, err := s.invoker.Call(r.ctx, s.w, invoke.Call{
		Request:        child.RequestFor(s.w.Env, call.GetId(), call.GetAlias(), call.GetInput()),
		ResponseSchema: call.GetResponseDataSchema(), Tool: true, Lock: &s.mu,
	})
	if failure, ok := errors.AsType[*fault.Error](err); ok && r.ctx.Err() == nil {
		s.w.Log.Warn("a call failed", "agent", call.GetAlias(), "code", failure.Code, "cause", failure.Why())
		reply.Result, err = failed(failure), nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.w.Charge(reply.Charges...)
	s.w.Audit(reply.Audit...)
	if err != nil {
		return nil, err
	}
	call.Result = reply.Result
	call.End()
	r.call.Made = append(r.call.Made, call)
	return told(s.w.Project, call, r.language()), nil
}

// told returns what the agent is told of a call that is over.
func told(project *config.Project, call *meshv1.Call, language *say.Language) *meshv1.ToolAnswer {
	answer := &meshv1.ToolAnswer{Outcome: call.ToolOutcome(), Parts: offered.Said(project, call, language)}
	if call.Declined() && call.GetApproval() != nil {
		// Like a controller, it reads the approver's reason.
		answer.Parts = append(answer.Parts, call.GetResult().GetParts()...)
	}
	if call.GetClaim().GetOutcome() == meshv1.Claim_OUTCOME_UNKNOWN {
		answer.Notes = append(answer.Notes, language.Say("task.may_have_run"))
	}
	return answer
}

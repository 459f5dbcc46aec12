package caller

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/tooltoken"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/runner/invoke"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A run is one call to an agent that has tools, and the life of its token.
//
// A read-only tool is called at once. A side effect ends the run: it joins the step as a call like any other,
// and is approved, claimed and sent as one. Then the agent has another run, in which it gets the result.
type run struct {
	step  *step
	call  *meshv1.Call
	agent *config.Agent
	token string
	opens *meshv1.AccessReply
	// ctx ends with the run.
	ctx context.Context
	end context.CancelFunc
	// The lock of tokens guards jobs.
	jobs    map[string]*job
	working sync.WaitGroup

	// The step's lock guards the rest.
	recap *recap
	// asked has the side effects that wait for the run's end. gathered is closed once no more may join them.
	asked     []*meshv1.Call
	gathering *time.Timer
	gathered  chan struct{}
}

// maxRuns is how often an agent is tried that fails before it has fetched the results of its side effects.
const maxRuns = 3

// sendWithTools gives an agent a run. If the agent fails, the gateway through which it reaches its tools may have
// died. So the step waits if none is left, and an agent that has yet to get a result is tried again.
func (s *step) sendWithTools(ctx context.Context, call *meshv1.Call, t *task, c invoke.Call) (invoke.Reply, error) {
	url, wait := s.toolsURL, backoff.New(250*time.Millisecond, time.Second)
	for n := 1; ; n++ {
		r := &run{
			step: s, call: call, agent: s.w.Project.Agents[call.GetAlias()], token: tooltoken.New(s.tokens.holder),
			jobs: map[string]*job{}, gathered: make(chan struct{}),
		}
		reply, err := r.send(ctx, url, t, c)
		if reply.Answer != meshv1.Result_KIND_APPLICATION_ERROR {
			return reply, err
		}
		var outage error
		url, outage = s.tokens.url(ctx, s.w.Project, []*meshv1.Call{call})
		if outage != nil {
			return invoke.Reply{Charges: reply.Charges}, outage
		}
		if n == maxRuns || !r.recap.owes() || !backoff.Sleep(ctx, wait.Next()) {
			return reply, err
		}
		s.mu.Lock()
		s.w.Charge(reply.Charges...)
		s.w.Audit(reply.Audit...)
		s.mu.Unlock()
	}
}

// send calls the agent. The reply has no result if the agent needs another run: it has asked for side
// effects, or may have been cut off from its tools.
func (r *run) send(ctx context.Context, url string, t *task, c invoke.Call) (invoke.Reply, error) {
	s := r.step
	r.ctx, r.end = context.WithCancel(ctx)
	defer r.end()
	if err := r.begin(ctx, t, &c); err != nil {
		return invoke.Reply{}, err
	}
	c.ToolAccess = &child.ToolAccess{URL: url, Token: r.token}
	revoke, err := s.tokens.open(r)
	if err != nil {
		return invoke.Reply{}, err
	}
	defer revoke()
	cutOff := s.tokens.watchLink()
	reply, err := s.invoker.Call(r.ctx, s.w, c)
	revoke()
	r.end()
	r.working.Wait()
	if len(r.asked) == 0 && !cutOff() || ctx.Err() != nil {
		return reply, err
	}
	if err != nil || reply.Answer == meshv1.Result_KIND_INPUT_REQUIRED {
		r.dismiss(ctx, t.id)
	}
	r.suspend(t, reply)
	return invoke.Reply{Charges: reply.Charges}, nil
}

// begin makes c the run's request. Only the first try at a reply goes on with the agent's task. Any other task
// of the agent's has a token that has ended, so it begins again with all that it has been sent.
func (r *run) begin(ctx context.Context, t *task, c *invoke.Call) error {
	s, call := r.step, r.call
	goesOn := call.GetReply() && !call.GetInterrupted()
	if !goesOn {
		r.dismiss(ctx, t.id)
		t.id, t.noted = "", ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	env := s.w.Env
	r.opens = &meshv1.AccessReply{
		Tenant: env.GetTenant(), User: env.GetUser(), ConfigDigest: env.GetConfigDigest(), Agent: call.GetAlias(),
		Language: env.GetLanguage(),
	}
	if goesOn {
		r.recap = newRecap(s.w.Project, env.TaskCalls(), nil)
		call.Interrupted = true
		return s.w.Note(s.w.Uninterrupted())
	}
	var made []*meshv1.Call
	whole := new(sluicev1.Message)
	for _, part := range env.TaskCalls() {
		if part.GetId() == call.GetId() {
			made = append(made, part.GetMade()...)
			parts := part.GetInput().GetParts()
			if len(whole.GetParts()) == 0 {
				whole.Metadata = part.GetInput().GetMetadata()
			} else if len(parts) > 0 && parts[0].IsText() {
				parts = slices.Concat([]*sluicev1.Part{sluicev1.TextPart("\n")}, parts)
			}
			whole.Parts = append(whole.Parts, parts...)
		}
	}
	r.recap = newRecap(s.w.Project, env.TaskCalls(), made)
	call.ChildTaskId = ""
	c.Message, c.TaskID, c.Reply, c.Follows = whole, "", false, false
	// An agent may answer a message id that it knows from memory.
	c.MessageID = child.StableID(c.MessageID, string(tooltoken.Digest(r.token)))
	return nil
}

// dismiss cancels a task of the agent's that nobody will follow.
func (r *run) dismiss(ctx context.Context, taskID string) {
	if taskID == "" {
		return
	}
	if err := r.step.invoker.Cancel(ctx, r.agent, r.call.GetAddress(), taskID); err != nil {
		r.step.w.Log.Debug("the child's task was not canceled", "agent", r.call.GetAlias(), "error", err)
	}
}

// suspend drops what the agent has said without its results, and adds the calls that it waits on to the step.
func (r *run) suspend(t *task, reply invoke.Reply) {
	s := r.step
	s.mu.Lock()
	defer s.mu.Unlock()
	t.over = true
	r.call.ChildTaskId = ""
	s.w.Audit(reply.Audit...)
	s.w.Env.Calls = append(s.w.Env.Calls, r.asked...)
	s.pending--
}

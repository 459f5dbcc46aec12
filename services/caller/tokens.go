package caller

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/base/tooltoken"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
)

const (
	// jobWait is how long a gateway's request is held for a call's answer. It then asks again, and so
	// finds out if this process has gone.
	jobWait = time.Second
	// addressTimeout is how long a gateway may take to say where it is.
	addressTimeout = 2 * time.Second
)

var errNoGateway = errors.New("an agent reaches its tools through the gateway, and none is ready")

// tokens are those that this process has given to agents, each for as long as the agent's call lasts.
type tokens struct {
	bus    *bus.Bus
	holder string

	mu   sync.Mutex
	runs map[string]*run
	// stop is nil until the first token is given out.
	stop func()
}

// A job is one call of a tool, whose answer the gateway fetches in pieces.
type job struct {
	done   chan struct{}
	answer []byte
}

func newTokens(b *bus.Bus) *tokens {
	return &tokens{bus: b, holder: tooltoken.NewHolder(), runs: map[string]*run{}}
}

// url asks a gateway where agents reach it, if one of the calls is to an agent with tools. Without a gateway
// the step waits, as it would for any other service.
func (ts *tokens) url(ctx context.Context, project *config.Project, calls []*meshv1.Call) (string, error) {
	hasTools := func(call *meshv1.Call) bool {
		agent := project.Agents[call.GetAlias()]
		return agent != nil && len(agent.Tools) > 0
	}
	if !slices.ContainsFunc(calls, hasTools) {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, addressTimeout)
	defer cancel()
	reply := new(meshv1.AddressReply)
	err := ts.bus.Ask(ctx, bus.AddressTopic, new(meshv1.AddressRequest), reply)
	if reply.GetUrl() == "" {
		return "", fault.Outage(errors.Join(errNoGateway, err))
	}
	return reply.GetUrl(), nil
}

// watchLink returns a function that reports whether the gateways may have lost their way to this process since.
func (ts *tokens) watchLink() (broke func() bool) {
	conn := ts.bus.JS.Conn()
	before := conn.Stats().Reconnects
	return func() bool { return !conn.IsConnected() || conn.Stats().Reconnects != before }
}

// open makes a run's token work until the returned function is called.
func (ts *tokens) open(r *run) (end func(), err error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.stop == nil {
		if ts.stop, err = bus.Answer(ts.bus, bus.AccessTopic(ts.holder), ts.answer); err != nil {
			return nil, fault.Outage(err)
		}
	}
	digest := string(tooltoken.Digest(r.token))
	ts.runs[digest] = r
	return func() {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		delete(ts.runs, digest)
	}, nil
}

func (ts *tokens) close() {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.stop != nil {
		ts.stop()
	}
}

func (ts *tokens) answer(req *meshv1.AccessRequest) proto.Message {
	r, j := ts.find(req)
	if r == nil {
		return new(meshv1.AccessReply)
	}
	reply := proto.CloneOf(r.opens)
	if j == nil {
		return reply
	}
	select {
	case <-j.done:
	case <-time.After(jobWait):
		return reply
	}
	rest := j.answer[min(max(0, int(req.GetOffset())), len(j.answer)):]
	reply.Piece, reply.Last = rest[:min(len(rest), subjects.ChunkBytes)], len(rest) <= subjects.ChunkBytes
	if reply.GetLast() {
		// If this reply is lost, the job is done anew. No side effect follows from that.
		ts.mu.Lock()
		defer ts.mu.Unlock()
		delete(r.jobs, req.GetJob())
	}
	return reply
}

// find returns the run that a request's token belongs to, and its job, which it starts if that is new.
func (ts *tokens) find(req *meshv1.AccessRequest) (*run, *job) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	r := ts.runs[string(req.GetTokenDigest())]
	if r == nil || r.ctx.Err() != nil {
		return nil, nil
	}
	j := r.jobs[req.GetJob()]
	switch {
	case j != nil, req.GetJob() == "":
		return r, j
	case req.GetOffset() > 0:
		return nil, nil // The start of another answer would not fit the pieces that the gateway has.
	}
	j = &job{done: make(chan struct{})}
	r.jobs[req.GetJob()] = j
	r.working.Go(func() {
		defer close(j.done)
		defer r.step.recover()
		j.answer, _ = proto.Marshal(r.answer(req.GetAlias(), req.GetArguments())) // Its parts were stored before.
	})
	return r, j
}

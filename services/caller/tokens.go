package caller

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/base/tooltoken"
	"github.com/sluice/sluice/internal/bus"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// jobWait is how long a gateway's request is held for a call's answer. It then asks again, and so
	// finds out if this process has gone.
	jobWait = time.Second
	// gatewayWait is how long a gateway may take to come back.
	gatewayWait = 5 * time.Second
)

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

// url asks a gateway where agents reach it.
func (ts *tokens) url(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, gatewayWait)
	defer cancel()
	for {
		try, done := context.WithTimeout(ctx, jobWait)
		reply := new(meshv1.AddressReply)
		err := ts.bus.Ask(try, bus.AddressTopic, new(meshv1.AddressRequest), reply)
		done()
		if err == nil && reply.GetUrl() != "" {
			return reply.GetUrl(), nil
		}
		if !backoff.Sleep(ctx, bus.RetryPause) {
			failure := fault.Detailed(sluicev1.CodeUpstreamUnavailable,
				"An agent reaches its tools through the gateway, and none is running.")
			failure.Cause = errors.Join(err, ctx.Err())
			return "", failure
		}
	}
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

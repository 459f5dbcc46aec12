// Package child calls a project's agents, and returns their answers in one form.
//
// It belongs to layer 2. This package has what all calls share, and its folders have a Transport for
// each protocol. No service asks which protocol a child speaks: config.Protocol says what it can do.
package child

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// ErrNotSent is in the chain of Ask's error if the request provably never left. After any
// other error the child may or may not have acted on it.
var ErrNotSent = errors.New("not sent")

// ErrTurnedAway is in the chain of Ask's error if the child refused each try that reached it
// for its rate or its credentials, and so has not acted on it.
var ErrTurnedAway = errors.New("turned away")

// Pool has a transport for each protocol. It is safe for concurrent use.
type Pool struct{ transports map[config.Protocol]Transport }

// NewPool returns a pool of the transports, which must be closed.
func NewPool(transports map[config.Protocol]Transport) *Pool { return &Pool{transports} }

// Close ends the transports' connections, and the processes behind them.
func (p *Pool) Close() {
	for _, transport := range p.transports {
		transport.Close()
	}
}

// transport returns the way to a child. Only an A2A child asks questions, so a call that has kept the
// address of one goes there, whatever has become of its agent since.
func (p *Pool) transport(agent *config.Agent, kept *meshv1.Address) Transport {
	if kept != nil {
		return p.transports[config.ProtocolA2A]
	}
	return p.transports[agent.Protocol]
}

// Ask makes a call and waits for its result, within the agent's timeout for all tries
// together. The result is of any kind but KIND_FAILED: a call that could not be made is
// an error, and not worth trying again at once. That error has a *fault.Error in its
// chain unless it came from Write or is an outage of the registry.
func (p *Pool) Ask(ctx context.Context, project *config.Project, req Request) (result *meshv1.Result, err error) {
	agent, err := Agent(project, req.Alias)
	if err != nil {
		return nil, err
	}
	if req.Log == nil {
		req.Log = slog.Default()
	}
	transport := p.transport(agent, req.Address)
	ctx, measured := measure(ctx, agent, transport)
	defer func() { measured(result, err) }()
	ctx, cancel := context.WithTimeout(ctx, agent.Timeout)
	defer cancel()
	c := &Call{Request: req, Agent: agent}
	c.Sent.Store(req.TaskID != "" && !req.Reply)
	result, err = transport.Ask(ctx, c)
	c.hideToken(result)
	usage.Charge(ctx, c.charges(project)...)
	switch {
	case err == nil:
		return result, nil
	case errors.Is(err, ErrUnregistered):
		req.Log.Warn("the agent's target is an id that is not registered; see 'sluice agents list'", "agent", req.Alias,
			"target", agent.Target)
		return &meshv1.Result{Kind: meshv1.Result_KIND_UNAVAILABLE, Failure: ErrUnregistered.Failure()}, nil
	case ctx.Err() != nil:
		err = fault.Transport(ctx.Err())
	}
	if !c.Sent.Load() {
		err = fmt.Errorf("%w: %w", ErrNotSent, err)
	} else if turnedAway(err) && !c.mayHaveRun {
		err = fmt.Errorf("%w: %w", ErrTurnedAway, err)
	}
	return nil, fmt.Errorf("agent %s: %w", req.Alias, err)
}

// Describe returns a child's description, usually from the cache. A registry id that is
// not registered has an empty one.
func (p *Pool) Describe(ctx context.Context, project *config.Project, alias string) (Description, error) {
	agent, err := Agent(project, alias)
	if err != nil {
		return Description{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, agent.Timeout)
	defer cancel()
	var description Description
	err = fault.Retry(ctx, func() (err error) {
		description, err = p.transport(agent, nil).Describe(ctx, agent)
		return err
	})
	return description, err
}

// Target returns a digest of where an agent's calls go now, with variables expanded and
// the registry read. A URL may hold a secret, so it is not returned itself.
func (p *Pool) Target(ctx context.Context, agent *config.Agent, kept *meshv1.Address) (string, error) {
	return p.transport(agent, kept).Target(ctx, agent, kept)
}

// Cancel asks a child to stop a task, at the kept address or else at the agent's. It takes its own
// short time, even if ctx is done. With a kept address, the agent may be nil.
func (p *Pool) Cancel(ctx context.Context, agent *config.Agent, kept *meshv1.Address, taskID string) error {
	return p.transport(agent, kept).Cancel(ctx, agent, kept, taskID)
}

// Agent returns the agent with an alias, which a task that was paused may find gone.
func Agent(project *config.Project, alias string) (*config.Agent, error) {
	agent, ok := project.Agents[alias]
	if !ok {
		return nil, fault.Detailed(sluicev1.CodeNoRoute, "The agent %q is no longer configured.", alias)
	}
	return agent, nil
}

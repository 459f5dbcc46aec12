// Package mesh puts the services together: it applies a project, runs any set of services
// in one process, and embeds a NATS server.
package mesh

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/extension"
	"github.com/sluice/sluice/internal/store/postgres"
)

// Options says what a process runs.
type Options struct {
	// Orchestrator may be empty where the NATS account has only one.
	Orchestrator string
	// Services are names from Services.
	Services []string
	// Concurrency is the number of slots of each stage; 0 means bus.DefaultSlots.
	Concurrency int
	// Grace is how long running work may go on after the context has ended; 0 means 25 s.
	Grace time.Duration
	// HTTP is where the gateway serves, and is closed when it stops.
	HTTP net.Listener
	// Console, if set, is where hitl serves staff. ConsoleToken admits to it without [auth].
	Console      net.Listener
	ConsoleToken string
	// PostgresDSN overrides the environment.
	PostgresDSN string
	// Code is what the program has added to this binary, or nil.
	Code *extension.Code
	Log  *slog.Logger
	Hook bus.Hook
}

// Process is a set of services on one connection.
type Process struct {
	nc      *nats.Conn
	options Options
	started chan struct{}
	// state is why the process is not ready, or nil.
	state  atomic.Pointer[error]
	stores *stores
}

// New returns a process that is yet to be run.
func New(nc *nats.Conn, o Options) (*Process, error) {
	for _, name := range o.Services {
		if !slices.Contains(Services, name) {
			return nil, fmt.Errorf("there is no service %q; the services are %s", name, strings.Join(Services, ", "))
		}
	}
	if slices.Contains(o.Services, "gateway") && o.HTTP == nil {
		return nil, errors.New("the gateway needs a listener")
	}
	p := &Process{nc: nc, options: o, started: make(chan struct{})}
	p.state.Store(new(errors.New("starting")))
	return p, nil
}

// Started is closed once every stage is taking work.
func (p *Process) Started() <-chan struct{} { return p.started }

// Ready returns why the process cannot work at the moment, or nil.
func (p *Process) Ready(ctx context.Context) error {
	if why := p.state.Load(); why != nil {
		return *why
	}
	if !p.nc.IsConnected() {
		return errors.New("not connected to NATS")
	}
	if p.stores != nil && p.stores.ping(ctx) != nil {
		return errors.New("the store cannot be reached")
	}
	return nil
}

// Run waits for what the services need and runs them until ctx ends. It returns once
// their work is finished or given back.
func (p *Process) Run(ctx context.Context) error {
	// Flags are watched for as long as work goes on, which is longer than ctx.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	b, err := p.attach(ctx, watching)
	if err == nil && (slices.Contains(p.options.Services, "memory") || slices.Contains(p.options.Services, "hitl")) {
		p.stores = &stores{bus: b, dsn: p.options.PostgresDSN}
		defer p.stores.close()
		err = p.await(ctx, "the store", func() error { return p.stores.ping(ctx) })
	}
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return err
	}

	var ready sync.WaitGroup
	group, ctx := errgroup.WithContext(ctx)
	start := func(what string, run func(ready func()) error) {
		ready.Add(1)
		group.Go(func() error {
			done := sync.OnceFunc(ready.Done)
			defer done()
			return p.await(ctx, what, func() error { return run(done) })
		})
	}
	for _, name := range p.options.Services {
		s := p.build(b, name)
		defer s.close()
		for stage, handler := range s.handlers {
			start("the stage "+string(stage), func(ready func()) error {
				return b.Run(ctx, stage, handler, bus.Options{Slots: p.options.Concurrency, Grace: p.options.Grace, Hook: p.options.Hook, Ready: ready})
			})
		}
		for _, run := range append(s.background, p.announce(b.Orchestrator, name)) {
			start(name, func(ready func()) error { return run(ctx, ready) })
		}
	}
	if ready.Wait(); ctx.Err() == nil {
		p.state.Store(nil)
		close(p.started)
	}
	<-ctx.Done()
	p.state.Store(new(errors.New("stopping")))
	err = group.Wait()
	// The last acknowledgements are still in the connection's buffer.
	if p.nc.IsConnected() {
		_ = p.nc.FlushTimeout(2 * time.Second)
	}
	return err
}

var errSeveral = errors.New("name one with --orchestrator")

// Only returns the id of the account's one orchestrator. With none, its error is bus.ErrNoMesh.
func Only(ctx context.Context, nc *nats.Conn) (string, error) {
	ids, err := bus.Orchestrators(ctx, nc)
	switch {
	case err != nil:
		return "", err
	case len(ids) == 0:
		return "", bus.ErrNoMesh
	case len(ids) > 1:
		return "", fmt.Errorf("there are several orchestrators (%s); %w", strings.Join(ids, ", "), errSeveral)
	}
	return ids[0], nil
}

func (p *Process) attach(ctx, watching context.Context) (b *bus.Bus, err error) {
	err = p.await(ctx, "the mesh", func() (err error) {
		orch := p.options.Orchestrator
		if orch == "" {
			if orch, err = Only(ctx, p.nc); err != nil {
				return err
			}
		}
		if b, err = bus.Attach(ctx, p.nc, orch, p.options.Log); err != nil {
			return err
		}
		b.Bundles.Code = p.options.Code
		// The pointer is the last thing that an apply writes.
		if _, err = b.Bundles.Current(ctx); err != nil {
			return err
		}
		return b.Watch(watching)
	})
	return b, err
}

// await repeats try until it succeeds, the context ends, or it fails in a way that no wait mends.
func (p *Process) await(ctx context.Context, what string, try func() error) error {
	var said time.Time
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := try()
		if err == nil || errors.Is(err, errSeveral) || errors.Is(err, ErrNoDSN) || errors.Is(err, postgres.ErrBadDSN) {
			return err
		}
		if ctx.Err() == nil && time.Since(said) > 15*time.Second {
			p.options.Log.Info("waiting for "+what, "reason", err)
			said = time.Now()
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil
		}
	}
}

// Package app puts the services together: it applies a project, runs any set of services
// in one process, and embeds a NATS server.
//
// It is layer 6. Its folders hold the commands and what only they use, such as backups and the files
// for Kubernetes.
package app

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

	"github.com/sluice/sluice/internal/base/keyring"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/extension"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/services/memory"
)

// Options says what a process runs.
type Options struct {
	// Orchestrator may be empty where the NATS account has only one.
	Orchestrator string
	// Services are names from Services.
	Services []string
	// Concurrency is the number of slots of each stage; 0 means runner.DefaultSlots.
	Concurrency int
	// Grace is how long running work may go on after the context has ended; 0 means 25 s.
	Grace time.Duration
	// HTTP is where the gateway serves, and is closed when it stops.
	HTTP net.Listener
	// Advertise is the URL at which agents reach the gateway, if that is not the listener's.
	Advertise string
	// Console, if set, is where hitl serves staff. ConsoleToken admits to it without [auth].
	Console      net.Listener
	ConsoleToken string
	// PostgresDSN overrides the environment.
	PostgresDSN string
	// Keys seal and open tokenized values. Only KeyHolders get them.
	Keys keyring.Ring
	// ServerError, if set, says what keeps a NATS server inside this process from working.
	ServerError func() error
	// Code is what the program has added to this binary, or nil.
	Code *extension.Code
	Log  *slog.Logger
	Hook runner.Hook
	// WriteEveryHandOver lets a test see in one process what services do that run apart.
	WriteEveryHandOver bool
}

// Process is a set of services on one connection.
type Process struct {
	nc      *nats.Conn
	options Options
	started chan struct{}
	// state is why the process is not ready, or nil.
	state atomic.Pointer[error]
	// projects is set once the process has attached.
	projects *config.Projects
	stores   *stores
	link     *link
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
	p := &Process{nc: nc, options: o, started: make(chan struct{}), link: newLink(nc, o.Log)}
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
	return p.trouble(ctx)
}

// trouble returns what is wrong with NATS or the store, or nil.
func (p *Process) trouble(ctx context.Context) error {
	if p.options.ServerError != nil {
		if err := p.options.ServerError(); err != nil {
			return err
		}
	}
	if err := p.link.err(); err != nil {
		return err
	}
	if p.stores != nil && p.stores.ping(ctx) != nil {
		return errors.New("the store cannot be reached")
	}
	return nil
}

// Run waits for what the services need and runs them until ctx ends. It returns once
// their work is finished or given back.
func (p *Process) Run(ctx context.Context) error {
	// NATS and the flags are watched for as long as work goes on, which is longer than ctx.
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	b, err := p.attach(ctx)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return err
	}
	b.RefuseStaleReads()
	p.giveKeys(ctx, b)
	servers := b.Servers()
	go b.Flags.Watch(watching)
	p.link.watch(watching, p.probe(b))
	if slices.Contains(p.options.Services, "memory") || slices.Contains(p.options.Services, "hitl") {
		p.stores = &stores{bus: b, projects: p.projects, dsn: p.options.PostgresDSN}
		defer p.stores.close()
		err = p.await(ctx, "the store", func() error { return p.stores.ping(ctx) })
	}
	if err == nil && slices.Contains(p.options.Services, "memory") {
		// No stage may act on a store or streams that have gone back in time unnoticed.
		err = p.await(ctx, "the store", func() error {
			return memory.New(b, p.projects, p.stores.current).Compare(ctx)
		})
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
	stages := runner.Runner{
		Bus: b, Projects: p.projects, Slots: p.options.Concurrency, Grace: p.options.Grace, Hook: p.options.Hook,
	}
	if !p.options.WriteEveryHandOver {
		stages.Local = new(runner.Local)
	}
	for _, name := range p.options.Services {
		s := p.build(b, name)
		defer s.close()
		for stage, handler := range s.handlers {
			start("the stage "+string(stage), func(ready func()) error {
				return stages.Run(ctx, stage, handler, ready)
			})
		}
		for _, run := range append(s.background, p.announce(b.Orchestrator, name, servers)) {
			start(name, func(ready func()) error { return run(ctx, ready) })
		}
	}
	ready.Wait()
	if ctx.Err() == nil {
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

// giveKeys only warns if they are missing, since most requests need none and the project may change.
func (p *Process) giveKeys(ctx context.Context, b *bus.Bus) {
	if !slices.ContainsFunc(p.options.Services, func(s string) bool { return slices.Contains(KeyHolders, s) }) {
		return
	}
	b.Vault.Keys = p.options.Keys
	project, err := p.projects.Current(ctx)
	if err == nil && project.Tokenizes() && p.options.Keys.Current() == "" {
		b.Log.Warn("the project tokenizes and " + keyring.Variable + " is not set, so a turn with a value will fail")
	}
}

// probe returns the test of NATS that this process repeats. Only memory may look for a
// stream that the server has closed to writes. guard-in empties the inbox, so it adds the ballast.
func (p *Process) probe(b *bus.Bus) func(context.Context) error {
	prober := bus.NewProber(b.JS, b.Orchestrator)
	return func(ctx context.Context) error {
		if slices.Contains(p.options.Services, "guard-in") {
			go func() { _ = b.AddBallast(ctx) }() // A full inbox needs none, and the probe tells of any other fault.
		}
		if slices.Contains(p.options.Services, "memory") {
			if err := bus.StorageError(ctx, b.JS, b.Orchestrator); err != nil {
				return err
			}
		}
		return prober.Probe(ctx)
	}
}

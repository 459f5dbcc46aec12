// Package meshtest runs a whole mesh inside a test, on a real NATS server.
package meshtest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/base/keyring"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/extension"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/turn"
)

// Tenant and User are who a test's messages come from, unless it says otherwise.
const (
	Tenant = "default"
	User   = "kim"

	patience = time.Minute
)

// Files is a project folder, by path. In orchestrator.toml, {{id}} stands for an id that no
// other mesh has, and a file without an [orchestrator] table gets one with that id.
type Files map[string]string

// Options tune a mesh. The zero value runs every service once, on a server of its own.
type Options struct {
	// NATS lets meshes share a server or a cluster. Streams get one replica per server.
	NATS *natstest.Cluster
	// PostgresDSN is for a project whose state_backend is "postgres".
	PostgresDSN string
	// AckWait is how soon a crashed worker's entry comes back. It defaults to the product's.
	AckWait      time.Duration
	JournalBytes int64
	Concurrency  int
	// Grace is how long a replica that is stopped may finish its work. It defaults to almost none.
	Grace time.Duration
	// Hook stops or crashes workers; see CrashOnce.
	Hook runner.Hook
	// Direct runs the services as one process does, with direct hand-overs, even with a Hook or SLUICE_TEST_APART.
	Direct bool
	// Code is what a program has added to the binary that applies the project and serves it.
	Code *extension.Code
	// Keys are those of the vault, as each replica finds them when it starts. They default to a new one.
	Keys *keyring.Ring
	// Without leaves services out, for the test to start with Serve.
	Without []string
}

// Mesh is a running mesh. It stops with the test, and shows its log if that failed.
type Mesh struct {
	T        testing.TB
	ID       string
	NATS     *natstest.Cluster
	Conn     *nats.Conn
	Bus      *bus.Bus
	Projects *config.Projects
	// GatewayURL is that of the gateway which Start ran.
	GatewayURL string

	options Options
	log     logBuffer
	store   func() store.Store
}

var meshes atomic.Int64

// Start applies the project and starts its services.
func Start(t testing.TB, files Files, options ...Options) *Mesh {
	t.Helper()
	m := &Mesh{T: t, ID: fmt.Sprintf("mesh%d", meshes.Add(1))}
	if len(options) > 0 {
		m.options = options[0]
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the mesh's log:\n%.4000s", m.Log())
		}
	})
	if m.options.Keys == nil {
		keys, err := keyring.Parse(keyring.NewKey())
		m.must(err)
		m.options.Keys = &keys
	}
	m.NATS = m.options.NATS
	if m.NATS == nil {
		m.NATS = natstest.Single(t)
	}
	m.Conn = m.NATS.Connect(t)
	project := m.Apply(files)
	m.store = sync.OnceValue(func() store.Store {
		st, err := app.OpenStore(m.Context(), m.Bus, project, m.options.PostgresDSN)
		m.must(err)
		t.Cleanup(st.Close)
		return st
	})
	m.GatewayURL = m.Serve(slices.DeleteFunc(slices.Clone(app.Services),
		func(s string) bool { return slices.Contains(m.options.Without, s) })...).GatewayURL
	return m
}

// Apply makes the files the current configuration. The services see it a moment later.
func (m *Mesh) Apply(files Files) *config.Project {
	m.T.Helper()
	folder := fstest.MapFS{}
	for path, text := range files {
		if path == "orchestrator.toml" {
			if !strings.Contains(text, "[orchestrator]") {
				text += "\n[orchestrator]\nid = \"{{id}}\"\n"
			}
			text = strings.ReplaceAll(text, "{{id}}", m.ID)
		}
		folder[path] = &fstest.MapFile{Data: []byte(text)}
	}
	project, err := config.LoadFS(folder, m.options.Code)
	m.must(err)
	m.ID = project.Orchestrator.ID
	layout := bus.Layout{
		Replicas: len(m.NATS.Servers), AckWait: m.options.AckWait, JournalBytes: m.options.JournalBytes,
	}
	_, err = app.Apply(m.Context(), m.Conn, project, app.ApplyOptions{Layout: layout, Actor: "test"})
	m.must(err)
	if m.Bus == nil {
		m.Bus, err = bus.Attach(m.Context(), m.Conn, m.ID, m.logger())
		m.must(err)
		m.Projects = config.NewProjects(m.Bus.Bundles, nil)
	}
	return project
}

// Change applies the files, and returns once new turns pin them.
func (m *Mesh) Change(files Files) {
	m.T.Helper()
	digest := m.Apply(files).Digest
	natstest.Eventually(m.T, "the new configuration", func() bool {
		// An empty message is refused at once, under the configuration of the moment.
		probe := Text("")
		m.Send(probe)
		trace := m.Trace(probe.GetTaskId())
		return len(trace) > 0 && trace[0].Envelope.GetConfigDigest() == digest
	})
}

// Replica is one process's worth of services.
type Replica struct {
	// GatewayURL is empty unless the replica runs the gateway.
	GatewayURL string

	conns []*nats.Conn
	stop  func()
}

// Serve starts one more replica of the services, on a connection of its own.
func (m *Mesh) Serve(services ...string) *Replica {
	m.T.Helper()
	if apart && len(services) > 1 && !m.options.Direct {
		return m.serveApart(services)
	}
	conn := m.connect(services)
	var gateway net.Listener
	if slices.Contains(services, "gateway") {
		var err error
		gateway, err = net.Listen("tcp", "127.0.0.1:0")
		m.must(err)
	}
	process, err := app.New(conn, app.Options{
		Orchestrator: m.ID, Services: services, Concurrency: m.options.Concurrency,
		Grace:       cmp.Or(m.options.Grace, 50*time.Millisecond),
		PostgresDSN: m.options.PostgresDSN, Log: m.logger(), Hook: m.options.Hook, Code: m.options.Code, HTTP: gateway,
		Keys: *m.options.Keys, WriteEveryHandOver: m.options.Hook != nil && !m.options.Direct,
	})
	m.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- process.Run(ctx) }()
	r := &Replica{conns: []*nats.Conn{conn}, stop: sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			m.T.Errorf("running %v: %v", services, err)
		}
	})}
	m.T.Cleanup(r.stop)
	if gateway != nil {
		r.GatewayURL = "http://" + gateway.Addr().String()
	}
	select {
	case <-process.Started():
	case err := <-ended:
		ended <- nil
		m.T.Fatalf("starting %v: %v", services, err)
	case <-time.After(patience):
		m.T.Fatalf("%v did not start", services)
	}
	return r
}

// RunStage has a handler of the test's own work on a stage, until the test ends.
func (m *Mesh) RunStage(stages runner.Runner, stage turn.Stage, handler runner.Handler) {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := stages.Run(ctx, stage, handler, func() {}); err != nil && ctx.Err() == nil {
			m.T.Error(err)
		}
	})
	m.T.Cleanup(func() {
		stop()
		running.Wait()
	})
}

// Stop ends the replica as SIGTERM would.
func (r *Replica) Stop() { r.stop() }

// Kill ends the replica as the bus sees kill -9: nothing more is heard from it.
func (r *Replica) Kill() {
	for _, conn := range r.conns {
		conn.Close()
	}
	r.stop()
}

// Keys returns those of the vault.
func (m *Mesh) Keys() keyring.Ring { return *m.options.Keys }

// Store returns a handle of the test's own on the mesh's store.
func (m *Mesh) Store() store.Store { return m.store() }

// Context returns a context that ends with the test, or after a minute.
func (m *Mesh) Context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	m.T.Cleanup(cancel)
	return ctx
}

// Log returns all that the services have logged.
func (m *Mesh) Log() string {
	m.log.mu.Lock()
	defer m.log.mu.Unlock()
	return m.log.text.String()
}

func (m *Mesh) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(&m.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (m *Mesh) must(err error) {
	m.T.Helper()
	if err != nil {
		m.T.Fatal(err)
	}
}

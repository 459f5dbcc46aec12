//go:build chaos && linux

package chaos

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

const (
	orchestrator = "chaos"
	journal      = "sluice_chaos_journal"
)

var (
	services     = []string{"guard-in", "memory", "router", "caller", "hitl", "finalizer", "guard-out"}
	everyService = append(slices.Clone(services), "gateway")
	tenants      = []string{"default", "acme", "zenith"}
)

// token returns the token of a tenant's "user" or "staff". It is in the variable WHO_TENANT.
func token(who, tenant string) string { return who + "-of-" + tenant + "-for-the-fault-tests-only" }

// site is a deployment on this machine: NATS, PostgreSQL, and a process for each replica.
type site struct {
	t        testing.TB
	dir, dsn string
	url      string
	// login and env are how the test and the commands reach a NATS that asks for credentials.
	login []nats.Option
	env   []string
	// readEvery is how often the witness reads the journal, if not each second.
	readEvery time.Duration
	nodes     []*node
	replicas  map[string][]*process
	// consoles are the addresses of the staff API, and gateways those of A2A.
	consoles, gateways []string

	nc *nats.Conn
	js jetstream.JetStream
	// client is that of the default tenant.
	client  *client.Client
	clients map[string]*client.Client
}

// newFolder returns a temporary folder, which is kept if the test fails.
func newFolder(t testing.TB) string {
	dir, err := os.MkdirTemp("", "sluice-chaos-") //nolint:usetesting // TempDir is removed after a failure too.
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the logs and the data are in %s", dir)
		} else {
			must(t, os.RemoveAll(dir))
		}
	})
	return dir
}

// newBareSite builds the programs, and starts nothing.
func newBareSite(t testing.TB, edits ...edit) *site {
	dir := newFolder(t)
	build(t, dir, edits)
	return &site{t: t, dir: dir, replicas: map[string][]*process{}}
}

// newSite starts the servers, and no service yet.
func newSite(t testing.TB, nodes int, edits ...edit) *site {
	s := newBareSite(t, edits...)
	s.dsn = pgtest.DSN(t)
	s.startNodes(nodes)
	var urls []string
	for _, node := range s.nodes {
		urls = append(urls, "nats://"+node.address)
	}
	s.url = strings.Join(urls, ",")
	s.js = s.connect()
	s.nc = s.js.Conn()
	s.awaitPlacement()
	s.makeClients()
	return s
}

func (s *site) makeClients() {
	s.clients = map[string]*client.Client{}
	for _, tenant := range tenants {
		c, err := client.New(s.nc, orchestrator, client.WithTenant(tenant))
		must(s.t, err)
		s.clients[tenant] = c
	}
	s.client = s.clients[tenants[0]]
}

func (s *site) connect(options ...nats.Option) jetstream.JetStream {
	nc, err := nats.Connect(s.url, slices.Concat([]nats.Option{
		nats.MaxReconnects(-1), nats.ReconnectWait(limit(250 * time.Millisecond)),
		nats.PingInterval(limit(3 * time.Second)), nats.Timeout(limit(5 * time.Second)),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // The default prints each broken write.
	}, s.login, options)...)
	must(s.t, err)
	s.t.Cleanup(nc.Close)
	js, err := jetstream.New(nc)
	must(s.t, err)
	return js
}

func (s *site) write(path, text string) {
	path = filepath.Join(s.dir, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		s.t.Error(err)
	} else if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.t.Error(err)
	}
}

func (s *site) launch(name, probe string, args ...string) *process {
	p := &process{
		t: s.t, name: name, dir: s.dir, args: args, probe: probe,
		env: []string{"POSTGRES_ORCH_DSN=" + s.dsn},
	}
	for _, tenant := range tenants {
		p.env = append(p.env, "USER_"+strings.ToUpper(tenant)+"="+token("user", tenant),
			"STAFF_"+strings.ToUpper(tenant)+"="+token("staff", tenant))
	}
	p.start()
	s.t.Cleanup(func() { p.stop(syscall.SIGKILL) })
	return p
}

// sluice runs a command to its end.
func (s *site) sluice(args ...string) (string, error) {
	cmd := exec.Command(filepath.Join(s.dir, "sluice"), append(args, "--nats", s.url)...)
	cmd.Env = append([]string{}, s.env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("sluice %s: %w: %s", args[0], err, out)
	}
	return string(out), err
}

// apply writes files over the project, and applies it.
func (s *site) apply(files map[string]string, flags ...string) error {
	for path, text := range files {
		s.write(filepath.Join("project", path), text)
	}
	_, err := s.sluice(append([]string{
		"apply", filepath.Join(s.dir, "project"), "--replicas", fmt.Sprint(len(s.nodes)),
	}, flags...)...)
	return err
}

// serve starts n more replicas of each service, and waits until they are ready.
func (s *site) serve(n int, services []string, flags ...string) {
	var started []*process
	for _, service := range services {
		for range n {
			admin := freeAddress()
			url, wires := s.wiredURL()
			args := slices.Concat([]string{filepath.Join(s.dir, "sluice"), "serve"}, strings.Fields(service),
				[]string{"--nats", url, "--admin", admin}, flags)
			if service == "gateway" {
				address := freeAddress()
				s.gateways, args = append(s.gateways, address), append(args, "--http", address)
			}
			if service == "hitl" {
				console := freeAddress()
				s.consoles, args = append(s.consoles, console), append(args, "--console", console)
			}
			p := s.launch(fmt.Sprint(service, len(s.replicas[service])), "http://"+admin+"/readyz", args...)
			p.wires = wires
			s.replicas[service], started = append(s.replicas[service], p), append(started, p)
		}
	}
	for _, p := range started {
		p.awaitReady()
	}
}

// wiredURL gives a replica its own wires to a cluster. A single server is for measuring, and has none.
func (s *site) wiredURL() (url string, wires []*natstest.Wire) {
	if len(s.nodes) == 1 {
		return s.url, nil
	}
	var urls []string
	for _, node := range s.nodes {
		wire := natstest.NewWire(s.t, node.address)
		wires = append(wires, wire)
		urls = append(urls, "nats://"+wire.Address)
	}
	return strings.Join(urls, ","), wires
}

// backlog returns the stages that have work left, by sluice status.
func (s *site) backlog() (left string) {
	out, err := s.sluice("status", "--json")
	if err != nil {
		return err.Error()
	}
	for _, stage := range gjson.Get(out, "stages").Array() {
		if stage.Get("waiting").Int()+stage.Get("running").Int() > 0 {
			left += stage.Raw
		}
	}
	return left
}

func (s *site) drain() {
	natstest.Eventually(s.t, "the backlog to drain", func() bool { return s.backlog() == "" })
}

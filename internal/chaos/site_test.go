//go:build chaos && linux

package chaos

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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
	staffToken   = "a-token-for-the-fault-tests-only"
)

var services = []string{"guard-in", "memory", "router", "caller", "hitl", "finalizer", "guard-out"}

// site is a deployment on this machine: NATS, PostgreSQL, and a process for each replica.
type site struct {
	t        testing.TB
	dir, dsn string
	url      string
	nodes    []*process
	replicas map[string][]*process
	// consoles are the addresses of the staff API.
	consoles []string

	nc     *nats.Conn
	js     jetstream.JetStream
	client *client.Client
}

// newSite starts the servers, and no service yet. The folder of a test that fails is kept.
func newSite(t testing.TB, nodes int, edits ...edit) *site {
	dir, err := os.MkdirTemp("", "sluice-chaos-") //nolint:usetesting // TempDir is removed after a failure too.
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the logs and the data are in %s", dir)
		} else {
			must(t, os.RemoveAll(dir))
		}
	})
	build(t, dir, edits)
	s := &site{t: t, dir: dir, dsn: pgtest.DSN(t), replicas: map[string][]*process{}}
	var urls, routes []string
	for range nodes {
		urls, routes = append(urls, freeAddress()), append(routes, freeAddress())
	}
	for i := range nodes {
		name, monitor := fmt.Sprint("nats", i), freeAddress()
		config := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\njetstream { store_dir: %q }\n", name, urls[i], monitor, filepath.Join(dir, name))
		if nodes > 1 {
			config += fmt.Sprintf("cluster { name: chaos, listen: %q, routes: [\"nats://%s\"] }\n", routes[i], strings.Join(routes, `", "nats://`))
		}
		s.write(name+".conf", config)
		s.nodes = append(s.nodes, s.launch(name, "http://"+monitor+"/healthz", filepath.Join(dir, "natsd"), filepath.Join(dir, name+".conf")))
	}
	for _, node := range s.nodes {
		node.awaitReady()
	}
	s.url = "nats://" + strings.Join(urls, ",nats://")
	s.nc, err = nats.Connect(s.url, nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond), nats.Timeout(time.Minute),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})) // The default prints each broken write.
	must(t, err)
	t.Cleanup(s.nc.Close)
	s.js, err = jetstream.New(s.nc)
	must(t, err)
	s.client, err = client.New(s.nc, orchestrator)
	must(t, err)
	return s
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
		env: []string{"POSTGRES_ORCH_DSN=" + s.dsn, "STAFF_TOKEN=" + staffToken},
	}
	p.start()
	s.t.Cleanup(func() { p.stop(syscall.SIGKILL) })
	return p
}

// sluice runs a command to its end.
func (s *site) sluice(args ...string) (string, error) {
	cmd := exec.Command(filepath.Join(s.dir, "sluice"), append(args, "--nats", s.url)...)
	cmd.Env = []string{}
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
	_, err := s.sluice(append([]string{"apply", filepath.Join(s.dir, "project"), "--replicas", fmt.Sprint(len(s.nodes))}, flags...)...)
	return err
}

// serve starts n more replicas of each service, and waits until they are ready.
func (s *site) serve(n int, services []string, flags ...string) {
	var started []*process
	for _, service := range services {
		for range n {
			admin := freeAddress()
			args := append([]string{filepath.Join(s.dir, "sluice"), "serve", service, "--nats", s.url, "--admin", admin}, flags...)
			if service == "hitl" {
				console := freeAddress()
				s.consoles, args = append(s.consoles, console), append(args, "--console", console)
			}
			p := s.launch(fmt.Sprint(service, len(s.replicas[service])), "http://"+admin+"/readyz", args...)
			s.replicas[service], started = append(s.replicas[service], p), append(started, p)
		}
	}
	for _, p := range started {
		p.awaitReady()
	}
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

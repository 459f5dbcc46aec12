// Package natstest runs real NATS servers on loopback for tests.
package natstest

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/testkit/natstest/node"
)

const patience = time.Minute

// Cluster is one server or several, with JetStream on. It stops with the test.
type Cluster struct{ Servers []*Server }

// Server is one server of a Cluster.
type Server struct {
	settings node.Settings
	stop     func()
}

// StoreDir returns the folder of the server's streams.
func (s *Server) StoreDir() string { return filepath.Join(s.settings.Dir, server.JetStreamStoreDir) }

func (s *Server) address() string { return fmt.Sprintf("127.0.0.1:%d", s.settings.Ports.Client) }

// Subscribers counts the subscriptions that a message on the subject would reach.
func (s *Server) Subscribers(t testing.TB, subject string) int {
	t.Helper()
	query := url.Values{"subs": {"1"}, "test": {subject}}
	response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/subsz?%s", s.settings.Ports.Monitor, query.Encode()))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var listed server.Subsz
	if err := json.NewDecoder(response.Body).Decode(&listed); err != nil {
		t.Fatal(err)
	}
	return len(listed.Subs)
}

// Single starts one server.
func Single(t testing.TB) *Cluster { return Start(t, 1) }

// Start starts n servers and returns once they can place a stream with n replicas.
func Start(t testing.TB, n int) *Cluster {
	t.Helper()
	return start(t, n, false)
}

func start(t testing.TB, n int, flush bool) *Cluster {
	t.Helper()
	c := &Cluster{}
	for i := range n {
		settings := node.Settings{
			Name: fmt.Sprintf("n%d", i), Dir: t.TempDir(), Flush: flush,
			Ports: node.Ports{Client: server.RANDOM_PORT, Cluster: server.RANDOM_PORT},
		}
		if n > 1 {
			c.seed(t, &settings)
		}
		c.Servers = append(c.Servers, &Server{settings: settings})
		c.Restart(t, i)
	}
	if n > 1 {
		c.awaitPlacement(t)
	}
	return c
}

// seed sets the route to the first server. JetStream wants one on that server too,
// so its port is picked beforehand.
func (c *Cluster) seed(t testing.TB, settings *node.Settings) {
	if len(c.Servers) > 0 {
		settings.Route = c.Servers[0].settings.Route
		return
	}
	l, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = l.Close() }()
	settings.Ports.Cluster = l.Addr().(*net.TCPAddr).Port
	settings.Route = "nats://" + l.Addr().String()
}

func (c *Cluster) awaitPlacement(t testing.TB) {
	js := c.JetStream(t)
	Eventually(t, "the cluster to place a stream", func() bool {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{
			Name: "probe", Replicas: len(c.Servers), Storage: jetstream.MemoryStorage,
		})
		return err == nil
	})
}

// Stop shuts server i down.
func (c *Cluster) Stop(i int) { c.Servers[i].stop() }

// Restart starts server i, which is not running, on its ports and with its data.
func (c *Cluster) Restart(t testing.TB, i int) {
	t.Helper()
	s := c.Servers[i]
	ports, stop, err := startNode(s.settings)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	s.settings.Ports, s.stop = ports, stop
}

// URL lists all servers, as nats.Connect takes them.
func (c *Cluster) URL() string {
	urls := make([]string, len(c.Servers))
	for i, s := range c.Servers {
		urls[i] = "nats://" + s.address()
	}
	return strings.Join(urls, ",")
}

// Connect returns a connection that closes with the test.
func (c *Cluster) Connect(t testing.TB, options ...nats.Option) *nats.Conn {
	t.Helper()
	nc, err := nats.Connect(c.URL(),
		append(options, nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond), nats.Timeout(patience))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(nc.Close)
	return nc
}

// JetStream returns JetStream on a new connection.
func (c *Cluster) JetStream(t testing.TB) jetstream.JetStream {
	t.Helper()
	js, err := jetstream.New(c.Connect(t))
	if err != nil {
		t.Fatal(err)
	}
	return js
}

// Eventually polls for a condition that no event announces, and fails the test if it
// does not come about within a minute.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	tick := time.NewTicker(10 * time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(patience); !holds(); <-tick.C {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

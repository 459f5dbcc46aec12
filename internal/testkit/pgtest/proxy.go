package pgtest

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// Proxy stands between a client and PostgreSQL, to count round trips and to fail.
type Proxy struct {
	// DSN leads to the same database through the proxy.
	DSN string

	trips atomic.Int64
	mu    sync.Mutex
	link  context.Context // done while the proxy is cut
	cut   context.CancelFunc
}

// NewProxy starts a proxy on loopback, which stops with the test.
func NewProxy(t testing.TB, dsn string) *Proxy {
	t.Helper()
	cfg, err := pgconn.ParseConfig(dsn)
	if err != nil {
		t.Fatal(err)
	}
	network, address := pgconn.NetworkAddress(cfg.Host, cfg.Port)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	host, port, _ := net.SplitHostPort(l.Addr().String())
	p := &Proxy{DSN: with(with(dsn, "host", host), "port", port)}
	p.Restore()

	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			relays.Go(func() { p.relay(client, network, address) })
		}
	})
	t.Cleanup(func() {
		l.Close()
		p.Cut()
		relays.Wait()
	})
	return p
}

// RoundTrips returns how often a client has spoken and the server has answered,
// counting those that set a connection up.
func (p *Proxy) RoundTrips() int { return int(p.trips.Load()) }

// Cut breaks every connection, and refuses new ones until Restore.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
}

// Restore lets clients connect again after Cut.
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.link == nil || p.link.Err() != nil {
		p.link, p.cut = context.WithCancel(context.Background())
	}
}

func (p *Proxy) relay(client net.Conn, network, address string) {
	defer client.Close()
	p.mu.Lock()
	link := p.link
	p.mu.Unlock()
	server, err := new(net.Dialer).DialContext(link, network, address)
	if err != nil {
		return
	}
	var asked atomic.Bool
	ctx, end := context.WithCancel(link)
	defer end()
	pump := func(to, from net.Conn, note func()) {
		_, _ = io.Copy(gate{link, to, note}, from) // Any end of either side ends both.
		end()
	}
	go pump(server, client, func() { asked.Store(true) })
	go pump(client, server, func() {
		if asked.Swap(false) {
			p.trips.Add(1)
		}
	})
	<-ctx.Done()
	server.Close()
}

// A gate notes each write before passing it on, and passes none once the link is cut.
type gate struct {
	link context.Context
	to   io.Writer
	note func()
}

func (g gate) Write(b []byte) (int, error) {
	if err := g.link.Err(); err != nil {
		return 0, err
	}
	g.note()
	return g.to.Write(b)
}

package natstest

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

// Direction is a set of the two ways along a wire.
type Direction int

// Out is from whoever dials to the wire's target.
const (
	Out Direction = 1 << iota
	Back
	BothWays = Out | Back
)

// Wire is a TCP proxy on loopback that a test can break. It stops with the test.
type Wire struct {
	// Address is where to dial.
	Address string
	target  string

	mu      sync.Mutex
	changed *sync.Cond
	cut     bool
	held    Direction
	open    map[net.Conn]bool
}

// NewWire returns a sound wire to the target's address.
func NewWire(t testing.TB, target string) *Wire {
	t.Helper()
	l, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	w := &Wire{Address: l.Addr().String(), target: target, open: map[net.Conn]bool{}}
	w.changed = sync.NewCond(&w.mu)
	t.Cleanup(func() {
		_ = l.Close()
		w.Cut()
	})
	go func() {
		for {
			near, err := l.Accept()
			if err != nil {
				return
			}
			go w.carry(near)
		}
	}()
	return w
}

// Cut closes every connection, and each new one.
func (w *Wire) Cut() { w.set(true, 0) }

// Hold lets nothing pass in a direction, not even a close. As with TCP, what was held
// arrives once the wire is mended.
func (w *Wire) Hold(d Direction) { w.set(false, d) }

// Mend undoes Cut and Hold.
func (w *Wire) Mend() { w.set(false, 0) }

func (w *Wire) set(cut bool, held Direction) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cut, w.held = cut, held
	w.changed.Broadcast()
	if cut {
		for conn := range w.open {
			_ = conn.Close()
		}
	}
}

func (w *Wire) carry(near net.Conn) {
	defer near.Close()
	if !w.add(near) {
		return
	}
	defer w.remove(near)
	far, err := new(net.Dialer).DialContext(context.Background(), "tcp", w.target)
	if err != nil {
		return
	}
	defer far.Close()
	ended := make(chan struct{}, 2)
	go w.pump(near, far, Out, ended)
	go w.pump(far, near, Back, ended)
	<-ended
}

func (w *Wire) add(conn net.Conn) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.cut {
		w.open[conn] = true
	}
	return !w.cut
}

func (w *Wire) remove(conn net.Conn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.open, conn)
}

func (w *Wire) pump(from, to net.Conn, d Direction, ended chan<- struct{}) {
	defer func() { ended <- struct{}{} }()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if !w.passes(d) || err != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// passes waits while the direction is held, and reports false if the wire is cut.
func (w *Wire) passes(d Direction) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.held&d != 0 {
		w.changed.Wait()
	}
	return !w.cut
}

// ConnectThrough returns a connection to the first server, and the wire that carries it.
func (c *Cluster) ConnectThrough(t testing.TB, options ...nats.Option) (*nats.Conn, *Wire) {
	t.Helper()
	w := NewWire(t, c.Servers[0].address())
	options = append(options, nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond),
		nats.IgnoreDiscoveredServers())
	nc, err := nats.Connect("nats://"+w.Address, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		w.Cut() // A close would wait for a held wire.
		nc.Close()
	})
	return nc, w
}

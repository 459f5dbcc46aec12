package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"time"
)

// A Client is the end in the test. It outlasts a broken port-forward, though the connections in that end.
type Client struct {
	t         testing.TB
	control   string
	transport *http.Transport
}

// NewClient returns the client of the relay whose control port is forwarded to the address.
func NewClient(t testing.TB, control string) *Client {
	pings := &http.HTTP2Config{SendPingTimeout: 15 * time.Second, PingTimeout: 45 * time.Second}
	return &Client{t, control, &http.Transport{Protocols: protocols(), HTTP2: pings}}
}

// Inward returns an address on loopback that leads to one in the cluster.
func (c *Client) Inward(address string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = listener.Close() })
	go each(listener, func(conn net.Conn) {
		defer conn.Close()
		if s, err := c.open(c.t.Context(), "/dial/"+address); err == nil {
			s.join(conn)
		}
	})
	return listener.Addr().String()
}

// Outward leads one of the relay's ports to an address on this machine.
func (c *Client) Outward(port, network, address string) {
	ctx := c.t.Context()
	go func() {
		for ctx.Err() == nil {
			s, err := c.open(ctx, "/accept/"+port)
			if err != nil {
				time.Sleep(time.Second)
				continue
			}
			go func() {
				defer s.close()
				if conn, err := net.Dial(network, address); err == nil {
					s.join(conn)
				}
			}()
		}
	}()
}

type stream struct {
	in  io.ReadCloser
	out io.WriteCloser
}

func (c *Client) open(ctx context.Context, path string) (stream, error) {
	body, out := io.Pipe()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.control+path, body)
	if err != nil {
		return stream{}, err
	}
	response, err := c.transport.RoundTrip(request) //nolint:bodyclose // The stream closes it.
	if err != nil {
		return stream{}, err
	}
	s := stream{response.Body, out}
	if response.StatusCode != http.StatusOK {
		s.close()
		return stream{}, errors.New(response.Status)
	}
	return s, nil
}

func (s stream) close() {
	_ = s.out.Close()
	_ = s.in.Close()
}

// join returns once either side has closed, and closes the other.
func (s stream) join(conn net.Conn) {
	defer conn.Close()
	defer s.close()
	go func() {
		_, _ = io.Copy(s.out, conn)
		_ = s.out.Close()
	}()
	_, _ = io.Copy(conn, s.in)
}

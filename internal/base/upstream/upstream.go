// Package upstream is the HTTP client for services outside the mesh: models, children and
// guard endpoints. It talks to one origin, bounds what it reads, and sorts failures into
// error codes.
package upstream

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/internal/base/fault"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// excerptBytes is how much of an error reply is kept. Its code may follow a long message.
	excerptBytes = 4 << 10
	// Close waits this long, and reads this much, for the end of a reply.
	drainTime  = 20 * time.Millisecond
	drainBytes = 4 << 10
)

// pool is shared by all clients. The default of two idle connections per host would make
// a busy stage dial for nearly every call.
var pool = func() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 1024, 256
	return t
}()

// unshared keeps no connection, and speaks only HTTP/1.1. When a connection that was used before breaks,
// net/http silently sends a GET again, and any request with an Idempotency-Key; so does its HTTP/2 after
// some resets. A new connection also cannot be one that the server is just closing as idle.
var unshared = &http.Transport{
	Proxy: pool.Proxy, DialContext: pool.DialContext, TLSHandshakeTimeout: pool.TLSHandshakeTimeout,
	DisableKeepAlives: true,
}

// StatusError is the cause of the error for a reply that is not a success.
type StatusError struct {
	Status  int
	Excerpt string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("HTTP status %d: %q", e.Status, fault.Quote(e.Excerpt))
}

// HasStatus reports whether err came from a reply with the given status.
func HasStatus(err error, status int) bool {
	e, ok := errors.AsType[*StatusError](err)
	return ok && e.Status == status
}

// Secret reads the environment variable that holds a token. No name means no token.
func Secret(name string) (string, error) {
	if name == "" {
		return "", nil
	}
	token := strings.TrimSpace(os.Getenv(name))
	if token == "" {
		return "", fault.New(sluicev1.CodeAuthRequired, fmt.Errorf("the environment variable %s is not set", name))
	}
	return token, nil
}

// Client returns a client for the origin of base, which sends token, if there is one, as
// a bearer token. It refuses any other origin, redirects included, so neither the token
// nor a user's content goes anywhere that the project does not name.
//
// A status of 400 or more is returned as a *fault.Error, with the code otherwise if the
// error table does not name it. Reading more than maxBytes of a reply is an error too.
func Client(base, token string, maxBytes int64, otherwise string, options ...Option) (*http.Client, error) {
	origin, err := url.Parse(base)
	if err != nil || origin.Host == "" || origin.Scheme != "http" && origin.Scheme != "https" {
		// The URL is left out because it may hold a password.
		return nil, fault.New(sluicev1.CodeInternalError, errors.New("the configured address is not an http(s) URL"))
	}
	t := &transport{origin, token, maxBytes, otherwise, pool, func(int) bool { return false }}
	for _, option := range options {
		option(t)
	}
	return &http.Client{Transport: t}, nil
}

// An Option changes what Client returns.
type Option func(*transport)

// Once has each request written at most once, to a connection of its own.
func Once(t *transport) { t.connections = unshared }

// Passing has a reply whose status passes returned whole, and not as an error.
func Passing(passes func(status int) bool) Option { return func(t *transport) { t.passes = passes } }

// SameOrigin reports whether two URLs have one scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

var usualPorts = map[string]string{"http": "80", "https": "443"}

func port(u *url.URL) string { return cmp.Or(u.Port(), usualPorts[u.Scheme]) }

type transport struct {
	origin    *url.URL
	token     string
	maxBytes  int64
	otherwise string

	connections http.RoundTripper
	passes      func(status int) bool
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !SameOrigin(req.URL, t.origin) {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, fault.New(t.otherwise, fmt.Errorf("refused to go from %s to %s", t.origin.Host, req.URL.Host))
	}
	if t.token != "" || trace.SpanContextFromContext(req.Context()).IsValid() {
		req = req.Clone(req.Context())
		propagation.TraceContext{}.Inject(req.Context(), propagation.HeaderCarrier(req.Header))
	}
	if t.token != "" {
		req.Header.Set("Authorization", "Bearer "+t.token)
	}
	res, err := t.connections.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if res.StatusCode >= http.StatusBadRequest && !t.passes(res.StatusCode) {
		excerpt, _ := io.ReadAll(io.LimitReader(res.Body, excerptBytes))
		_ = res.Body.Close()
		failure := fault.Status(res, t.otherwise)
		failure.Cause = &StatusError{res.StatusCode, string(excerpt)}
		return nil, failure
	}
	res.Body = body{http.MaxBytesReader(nil, res.Body, t.maxBytes), res.Body}
	return res, nil
}

// body sorts its read errors, so that they can be told from a library's decoding errors.
type body struct {
	bounded io.Reader
	raw     io.ReadCloser
}

func (b body) Read(p []byte) (int, error) {
	n, err := b.bounded.Read(p)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return n, fault.New(sluicev1.CodeContractViolation, fmt.Errorf("the reply is over %d bytes", tooLarge.Limit))
	}
	return n, fault.Transport(err)
}

// Close reads on to the end of the reply if that is near. A stream is closed at its last
// event, just before its end, which would otherwise cost the connection.
func (b body) Close() error {
	giveUp := time.AfterFunc(drainTime, func() { _ = b.raw.Close() })
	defer giveUp.Stop()
	_, _ = io.CopyN(io.Discard, b.raw, drainBytes)
	return b.raw.Close()
}

// Package agenttest runs scripted children for tests: A2A agents and MCP servers, both on
// the official SDKs and on loopback.
package agenttest

import (
	"bytes"
	"context"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/tidwall/gjson"
)

// patience is how long a test waits for a child to be called.
const patience = 30 * time.Second

// Agent is a running A2A child.
type Agent struct {
	// URL is the value for the agent's target.
	URL string

	t          testing.TB
	script     Script
	card       a2a.AgentCard
	legacy     bool
	rest       bool
	noCard     bool
	middleware []func(http.Handler) http.Handler
	proxy      func(address string) (url string)

	mu       sync.Mutex
	calls    []*Call
	requests []Request
	called   chan struct{} // closed and replaced at each call
}

// Request is an HTTP request that an agent received.
type Request struct {
	// Method is the JSON-RPC method, or else the HTTP method and the path.
	Method string
	Header http.Header
	Body   string
}

// Option changes how an agent is served. With none it speaks A2A 1.0 over JSON-RPC,
// serves a card and does not stream.
type Option func(*Agent)

// Streaming has the card offer streaming.
func Streaming(a *Agent) { a.card.Capabilities.Streaming = true }

// Legacy speaks A2A 0.3.
func Legacy(a *Agent) { a.legacy = true }

// REST speaks A2A 1.0 over HTTP+JSON.
func REST(a *Agent) { a.rest = true }

// NoCard serves no agent card.
func NoCard(a *Agent) { a.noCard = true }

// Described sets the card's description.
func Described(text string) Option { return func(a *Agent) { a.card.Description = text } }

// Behind has the agent reached through a proxy, which is told the agent's address and returns its own URL.
func Behind(proxy func(address string) (url string)) Option {
	return func(a *Agent) { a.proxy = proxy }
}

// Wrap puts a handler in front of the agent's protocol endpoint, to break things.
func Wrap(middleware func(next http.Handler) http.Handler) Option {
	return func(a *Agent) { a.middleware = append(a.middleware, middleware) }
}

// FailFirst answers the first n protocol requests with an HTTP status.
func FailFirst(n, status int) Option {
	return Wrap(func(next http.Handler) http.Handler {
		failures := make(chan struct{}, n)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			select {
			case failures <- struct{}{}:
				http.Error(w, "scripted failure", status)
			default:
				next.ServeHTTP(w, r)
			}
		})
	})
}

// Start serves an agent that runs script for every message, until the test ends.
func Start(t testing.TB, script Script, options ...Option) *Agent {
	a := &Agent{t: t, script: script, card: a2a.AgentCard{Name: "scripted", Version: "1"}, called: make(chan struct{})}
	for _, option := range options {
		option(a)
	}
	mux := http.NewServeMux()
	server := httptest.NewServer(a.recording(mux))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	a.URL = server.URL
	if a.proxy != nil {
		a.URL = a.proxy(server.Listener.Addr().String())
	}

	agent := a2asrv.NewHandler(executor{a}, a2asrv.WithLogger(slog.New(slog.DiscardHandler)))
	endpoint := a2a.NewAgentInterface(a.URL, a2a.TransportProtocolJSONRPC)
	a.card.SupportedInterfaces = []*a2a.AgentInterface{endpoint}
	handler := a2asrv.NewJSONRPCHandler(agent)
	switch {
	case a.legacy:
		endpoint.ProtocolVersion, handler = a2av0.Version, a2av0.NewJSONRPCHandler(agent)
	case a.rest:
		endpoint.ProtocolBinding, handler = a2a.TransportProtocolHTTPJSON, a2asrv.NewRESTHandler(agent)
	}
	for _, wrap := range a.middleware {
		handler = wrap(handler)
	}
	mux.Handle("/", handler)
	switch {
	case a.noCard:
		mux.Handle("/.well-known/", http.NotFoundHandler())
	case a.legacy:
		mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewAgentCardHandler(a2av0.NewStaticAgentCardProducer(&a.card)))
	default:
		mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(&a.card))
	}
	return a
}

// Calls returns the messages that have reached the script so far.
func (a *Agent) Calls() []*Call {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.calls)
}

// Requests returns the HTTP requests so far, those for the card included.
func (a *Agent) Requests() []Request {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.requests)
}

// Await waits for the nth call, counting from 1, and returns it.
func (a *Agent) Await(n int) *Call {
	a.t.Helper()
	timeout := time.After(patience)
	for {
		a.mu.Lock()
		calls, called := a.calls, a.called
		a.mu.Unlock()
		if len(calls) >= n {
			return calls[n-1]
		}
		select {
		case <-called:
		case <-timeout:
			a.t.Fatalf("the agent got %d calls, want %d", len(calls), n)
		}
	}
}

func (a *Agent) recording(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		method := gjson.GetBytes(body, "method").Str
		if method == "" {
			method = r.Method + " " + r.URL.Path
		}
		a.mu.Lock()
		a.requests = append(a.requests, Request{Method: method, Header: r.Header, Body: string(body)})
		a.mu.Unlock()
		next.ServeHTTP(w, r)
	})
}

type executor struct{ *Agent }

func (e executor) Execute(_ context.Context, exec *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		c := &Call{
			Message: exec.Message, TaskID: string(exec.TaskID),
			t: e.t, exec: exec, yield: yield, isTask: exec.StoredTask != nil, canceled: make(chan struct{}),
		}
		c.cancel = sync.OnceFunc(func() { close(c.canceled) })
		e.mu.Lock()
		c.N = len(e.calls)
		e.calls = append(e.calls, c)
		close(e.called)
		e.called = make(chan struct{})
		e.mu.Unlock()
		e.script(c)
		if !c.ended {
			c.End(a2a.TaskStateCompleted)
		}
	}
}

func (e executor) Cancel(_ context.Context, exec *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(exec, a2a.TaskStateCanceled, nil), nil)
		for _, c := range e.Calls() {
			if c.TaskID == string(exec.TaskID) {
				c.cancel()
			}
		}
	}
}

// Package core is all of the gateway that does not depend on a protocol. It admits a request, sends
// a message, resumes a paused task and follows a task, in Sluice's own types. Every door so gets the
// same authentication, limits and shares of memory.
package core

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/sluice/sluice/internal/base/httpserve"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
)

const (
	defaultPeerTimeout = 10 * time.Second
	idleTimeout        = 2 * time.Minute
	maxHeaderBytes     = 64 << 10
	// PollInterval makes a silent stream ask for missed events about twice a minute.
	PollInterval = 4 * time.Second
)

// A Door translates one protocol. It is safe for concurrent use.
type Door interface {
	// Extras names what the protocol's requests may have besides the usual.
	Extras() Extras
	// ServePublic answers a request that needs no token, and reports whether it was one.
	ServePublic(w http.ResponseWriter, r *http.Request, p *config.Project, table config.Gateway) (bool, *Refusal)
	// Serve answers a request that has been admitted. Its body is JSON, or empty.
	Serve(w http.ResponseWriter, r *http.Request, c *Call, body []byte)
	// Refuse words a refusal as the protocol does.
	Refuse(w http.ResponseWriter, r *http.Request, refusal *Refusal)
}

// Extras are what a protocol's requests may have besides the usual.
type Extras struct {
	// Headers may be sent by a page of another origin, and MediaTypes are JSON.
	Headers, MediaTypes []string
	// ToolTokens admits an agent: by the token that it was given with a task, or by one that is tools_only.
	ToolTokens bool
}

// Gateway is what one replica shares among its requests. Set its fields before it is served.
type Gateway struct {
	// PeerTimeout is how long a peer may keep us waiting for a header, a piece of a body or an answer.
	PeerTimeout time.Duration
	Room        *Room

	bus      *bus.Bus
	projects *config.Projects
	rates    rates
	// streams and tasks count what each user has open.
	streams, tasks     tally
	feeds              feeds
	lookUps, downloads singleflight.Group
	// stopping ends when the replica stops taking requests.
	stopping context.Context
}

// New returns a gateway. Of the bus it uses only the connection and the log.
func New(b *bus.Bus, projects *config.Projects) *Gateway {
	return &Gateway{PeerTimeout: defaultPeerTimeout, Room: NewRoom(roomBytes), bus: b, projects: projects}
}

// Serve passes each request that it admits to its door, until the context ends.
func (g *Gateway) Serve(
	ctx context.Context, l net.Listener, grace time.Duration, doorFor func(*http.Request) Door,
) error {
	p, err := g.projects.Current(ctx)
	if err == nil && p.Auth == nil && !loopback(l.Addr().String()) {
		g.bus.Log.Warn("the project has no [auth], so the gateway refuses every request from another machine",
			"address", l.Addr())
	}
	g.stopping = ctx
	requests, interrupt := context.WithCancel(context.WithoutCancel(ctx))
	defer interrupt()
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			g.serveHTTP(w, r, doorFor(r))
		}),
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: g.PeerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(g.bus.Log.Handler(), slog.LevelWarn),
	}
	return httpserve.Until(ctx, server, l, grace)
}

type settingsKey struct{}

// Settings returns the current project, and its [gateway] table with the variables expanded.
func (g *Gateway) Settings(ctx context.Context) (*config.Project, config.Gateway, error) {
	p, err := g.projects.Current(ctx)
	if err != nil {
		return nil, config.Gateway{}, err
	}
	table, err := config.Derive(p, settingsKey{}, p.Gateway.Resolve)
	return p, table, err
}

// Package gateway is the service that end users reach over HTTP. It keeps no task: it is a client
// of the public subjects, so any replica serves any request.
//
// Its core admits requests, sends messages and follows tasks. A door translates one protocol to that.
package gateway

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/services/gateway/internal/a2adoor"
	"github.com/sluice/sluice/services/gateway/internal/aguidoor"
	"github.com/sluice/sluice/services/gateway/internal/completionsdoor"
	"github.com/sluice/sluice/services/gateway/internal/conversationsdoor"
	"github.com/sluice/sluice/services/gateway/internal/core"
	"github.com/sluice/sluice/services/gateway/internal/mcpdoor"
	"github.com/sluice/sluice/services/gateway/internal/pagedoor"
)

// Service is the gateway.
type Service struct {
	// Advertised, if set, is the URL at which agents reach any replica.
	Advertised string

	core *core.Gateway
	a2a  *a2adoor.Door
	mcp  *mcpdoor.Door

	completions, agui, conversations core.Door
}

// New returns the service.
func New(b *bus.Bus, projects *config.Projects) *Service {
	gateway := core.New(b, projects)
	return &Service{
		core: gateway, a2a: a2adoor.New(gateway, b), mcp: mcpdoor.New(gateway, b),
		completions: completionsdoor.New(b.Log), agui: aguidoor.New(b.Log), conversations: conversationsdoor.New(b.Log),
	}
}

// Serve answers requests until the context ends. Subscriptions are then told to come back,
// and other requests are cut off if they have not finished within grace.
func (s *Service) Serve(ctx context.Context, l net.Listener, grace time.Duration) error {
	stop, err := s.mcp.Announce(l.Addr(), s.Advertised)
	if err != nil {
		return errors.Join(err, l.Close())
	}
	defer context.AfterFunc(ctx, stop)()
	return s.core.Serve(ctx, l, grace, s.doorFor)
}

// doorFor chooses a request's door. A2A takes every path that no other door does.
func (s *Service) doorFor(r *http.Request) core.Door {
	switch path := r.URL.Path; {
	case completionsdoor.Serves(path):
		return s.completions
	case mcpdoor.Serves(path):
		return s.mcp
	case path == aguidoor.Path:
		return s.agui
	case conversationsdoor.Serves(path):
		return s.conversations
	case path == pagedoor.Path:
		return pagedoor.Door{}
	}
	return s.a2a
}

// Notify sends A2A's push notifications until the context ends.
func (s *Service) Notify(ctx context.Context, ready func()) error { return s.a2a.Notify(ctx, ready) }

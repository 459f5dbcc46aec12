package core

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/api/auth"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/base/tooltoken"
)

// anonymous is everyone's user where the project has no [auth].
const anonymous = "anonymous"

func (g *Gateway) serveHTTP(plain http.ResponseWriter, r *http.Request, door Door) {
	w := newPacedWriter(plain, g.PeerTimeout)
	defer w.extend() // for the server's own last flush
	if r.ContentLength != 0 {
		// The server reads on a little into a body that was refused unread.
		_ = w.control.SetReadDeadline(time.Now().Add(g.PeerTimeout))
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	c := &Call{gateway: g, writer: w, Identity: auth.Identity{User: anonymous, Tenant: subjects.DefaultTenant}}
	if refused := g.admit(w, r, door, c); refused != nil {
		refusals.WithLabelValues(strconv.Itoa(refused.Status)).Inc()
		if refused.Status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		door.Refuse(w, r, &Refusal{refused.Status, c.Language.Translate(refused.Sentence)})
	}
}

// admit makes the cheap checks first, and serves the request if it passes them all.
func (g *Gateway) admit(w *pacedWriter, r *http.Request, door Door, c *Call) *Refusal {
	project, table, err := g.Settings(r.Context())
	c.Project, c.Table = project, table
	c.Language = LanguageOf(r, project)
	if err != nil {
		g.bus.Log.Error("the gateway cannot use the configuration", "error", err)
		return Refuse(http.StatusServiceUnavailable, "gateway.not_ready")
	}
	byAgent := tooltoken.Is(auth.Bearer(r))
	if byAgent && !door.Extras().ToolTokens {
		return Refuse(http.StatusUnauthorized, "gateway.needs_token")
	}
	if project.Auth == nil && !byAgent && !local(r) {
		return Refuse(http.StatusForbidden, "gateway.local_only")
	}
	if preflight, refused := crossOrigin(w, r, table, door.Extras().Headers); preflight || refused != nil {
		return refused
	}
	if served, refused := door.ServePublic(w, r, project, table); served {
		return refused
	}
	identify := g.admitUser
	if byAgent {
		identify = g.admitAgent
	}
	if refused := identify(w, r, door, c); refused != nil {
		return refused
	}
	if err := c.connect(); err != nil {
		g.bus.Log.Error("the gateway has no client for a tenant", "error", err)
		return Refuse(http.StatusForbidden, "gateway.tenant")
	}
	defer c.body.release()
	defer c.reply.release()
	body, refused := c.readBody(w, r, door.Extras().MediaTypes)
	if refused != nil {
		return refused
	}
	w.Header().Set("Cache-Control", "no-store")
	// A tracestate is left behind: it is free text that would reach children unguarded.
	ctx := client.WithTrace(r.Context(), r.Header.Get("Traceparent"), "")
	door.Serve(w, r.WithContext(ctx), c, body)
	return w.refused.Swap(nil)
}

// admitUser identifies the caller, and counts the request against their rate.
func (g *Gateway) admitUser(w http.ResponseWriter, r *http.Request, door Door, c *Call) *Refusal {
	if c.Project.Auth != nil {
		identify := auth.Request
		if door.Extras().ToolTokens {
			identify = auth.ToolRequest
		}
		var err error
		if c.Identity, err = identify(c.Project, r); err != nil {
			g.bus.Log.Debug("a caller was not identified", "error", err)
			return unidentified(err)
		}
	}
	if wait := g.rates.take(c.Tenant, c.User, c.Table.RateLimit, time.Now()); wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(wait/time.Second)+1))
		return Refuse(http.StatusTooManyRequests, "gateway.rate_limit", "limit", c.Table.RateLimit)
	}
	return nil
}

func unidentified(err error) *Refusal {
	switch status, _ := auth.Status(err); {
	case errors.Is(err, auth.ErrToolsOnly):
		return Refuse(status, "gateway.tools_only")
	case errors.Is(err, auth.ErrCannotAct):
		return Refuse(status, "gateway.cannot_act")
	case errors.Is(err, auth.ErrNoUser):
		return Refuse(status, "gateway.needs_user", "limit", subjects.MaxNameLength)
	case errors.Is(err, auth.ErrUnavailable):
		return Refuse(status, "gateway.no_issuer")
	default:
		return Refuse(status, "gateway.needs_token")
	}
}

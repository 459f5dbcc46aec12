// Package staff is how people reach the pauses that wait for them: a JSON API, a web
// console on the same operations, and a webhook that announces each new pause.
package staff

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/httpserve"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/services/hitl/desk"
)

const (
	// requestTime bounds the work for one request, so that an outage gets an answer.
	requestTime = 20 * time.Second
	// bodyBytes has room for the console's form with a long draft.
	bodyBytes = 4 << 20
)

// Server serves staff. It keeps nothing that another replica would need.
type Server struct {
	bus        *bus.Bus
	projects   *config.Projects
	store      func(context.Context) (store.Store, error)
	desk       *desk.Desk
	localToken string
	sessions   atomic.Pointer[bus.Bucket]
}

// New returns a server. While the project has no [auth], localToken, unless it is empty,
// admits its holder to the default tenant with every role.
func New(
	b *bus.Bus, projects *config.Projects, store func(context.Context) (store.Store, error), localToken string,
) *Server {
	return &Server{bus: b, projects: projects, store: store, desk: desk.New(b, projects, store), localToken: localToken}
}

// Handler serves the API under /api/ and the console everywhere else.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/api/", s.api())
	mux.Handle("/", s.console())
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy",
			"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "+
				"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'")
		h.Set("X-Content-Type-Options", "nosniff")
		// With no-referrer, a browser would not name the origin of our own forms.
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		ctx, cancel := context.WithTimeout(r.Context(), requestTime)
		defer cancel()
		mux.ServeHTTP(w, r.WithContext(ctx))
	}), bodyBytes)
}

// Serve serves Handler until the context ends, and then finishes the requests in hand.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	for err := s.noteTokens(ctx); err != nil; err = s.noteTokens(ctx) {
		s.bus.Log.Warn("the console cannot start yet", "error", err)
		if !backoff.Sleep(ctx, time.Second) {
			return l.Close()
		}
	}
	server := &http.Server{
		Handler: s.Handler(), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute,
		IdleTimeout: 2 * time.Minute,
	}
	return httpserve.Until(ctx, server, l, 2*time.Second)
}

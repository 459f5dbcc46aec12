package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/a2apart"
	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/internal/config"
)

// anonymous is everyone's user where the project has no [auth].
const anonymous = "anonymous"

// rpcPath serves JSON-RPC. Every other path but the card's belongs to HTTP+JSON.
const rpcPath = "/"

func (s *Service) serveHTTP(plain http.ResponseWriter, r *http.Request) {
	w := newPacedWriter(plain, s.patience)
	defer w.extend() // for the server's own last flush
	if r.ContentLength != 0 {
		// The server reads on a little into a body that was refused unread.
		_ = w.control.SetReadDeadline(time.Now().Add(s.patience))
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if refused := s.admit(w, r); refused != nil {
		refused.write(w, r)
	}
}

// admit makes the cheap checks first, and serves the request if it passes them all.
func (s *Service) admit(w *pacedWriter, r *http.Request) *refusal {
	project, table, err := s.settings(r.Context())
	if err != nil {
		s.bus.Log.Error("the gateway cannot use the configuration", "error", err)
		return refuse(http.StatusServiceUnavailable, "The gateway is not ready. Try again later.")
	}
	if project.Auth == nil && !local(r) {
		return refuse(http.StatusForbidden, "This gateway has no [auth], so it serves only its own machine, at a loopback address and with no proxy.")
	}
	if preflight, refused := crossOrigin(w, r, table); preflight || refused != nil {
		return refused
	}
	if r.URL.Path == a2asrv.WellKnownAgentCardPath {
		return serveCard(w, r, project, table)
	}
	c := &call{Service: s, table: table, Identity: auth.Identity{User: anonymous, Tenant: config.DefaultTenant}}
	if project.Auth != nil {
		if c.Identity, err = auth.Request(project, r); err != nil {
			s.bus.Log.Debug("a caller was not identified", "error", err)
			status, sentence := auth.Status(err)
			return refuse(status, "Refused: %s.", sentence)
		}
	}
	if wait := s.rates.take(c.Tenant, c.User, table.RateLimit, time.Now()); wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(wait/time.Second)+1))
		return refuse(http.StatusTooManyRequests, "The limit is %d requests a minute. Try again later.", table.RateLimit)
	}
	body, refused := readBody(w, r, int64(project.Limits.MaxRequestBytes))
	if refused != nil {
		return refused
	}
	if c.mesh, err = s.client(c.Tenant); err != nil {
		s.bus.Log.Error("the gateway has no client for a tenant", "error", err)
		return refuse(http.StatusForbidden, "The tenant is not valid.")
	}
	s.dispatch(w, r.WithContext(client.WithTrace(r.Context(), r.Header.Get("Traceparent"), r.Header.Get("Tracestate"))), c, body)
	return nil
}

// dispatch hands a request to the SDK's transport for its binding and version. What is wrong
// with its content travels in the call, so that the transport words it as the binding requires.
func (s *Service) dispatch(w http.ResponseWriter, r *http.Request, c *call, body []byte) {
	transport, served := s.rest, a2a.Version
	asked := version(r)
	if r.URL.Path == rpcPath {
		// Only the method names of 0.3 have a slash.
		if c.legacy = asked != a2a.Version && strings.Contains(gjson.GetBytes(body, "method").Str, "/"); c.legacy {
			transport, served = s.legacy, a2av0.Version
			w.Header().Set("Content-Type", "application/json") // which it leaves out of an error
		} else {
			transport = s.rpc
		}
	}
	// This makes a stream's refusal a plain reply, not an event inside a 200.
	r.Header.Add("Accept", "application/json")
	switch {
	case asked != served:
		c.unfit = a2a.NewError(a2a.ErrVersionNotSupported,
			"Send the header A2A-Version: 1.0. Without it a request is read as 0.3, which is served over JSON-RPC only.")
	case !utf8.Valid(body):
		c.unfit = a2a.NewError(a2a.ErrParseError, "The body is not valid UTF-8.")
	case a2apart.Rounds(body):
		c.unfit = invalid("The request has an integer that would be rounded, since A2A holds numbers as doubles. Send it as a string.")
	}
	w.Header().Set("Cache-Control", "no-store")
	// A tracestate is left behind: it is free text that would reach children unguarded.
	ctx := client.WithTrace(r.Context(), r.Header.Get("Traceparent"), "")
	r = r.WithContext(context.WithValue(ctx, callKey{}, c))
	r.Body = io.NopCloser(bytes.NewReader(body))
	transport.ServeHTTP(w, r)
}

// version returns the protocol version that a request asks for, without its patch number.
func version(r *http.Request) a2a.ProtocolVersion {
	asked := cmp.Or(r.Header.Get(a2a.SvcParamVersion), r.URL.Query().Get(a2a.SvcParamVersion), string(a2av0.Version))
	numbers := strings.SplitN(asked, ".", 3)
	return a2a.ProtocolVersion(strings.Join(numbers[:min(2, len(numbers))], "."))
}

// local reports whether a request both comes from this machine and is meant for it. A web
// page can point its own name at loopback, but cannot choose the Host header.
func local(r *http.Request) bool {
	proxied := slices.ContainsFunc([]string{"Forwarded", "X-Forwarded-For", "X-Real-Ip", "Via"}, func(name string) bool {
		return r.Header.Get(name) != ""
	})
	return !proxied && loopback(r.RemoteAddr) && loopback(r.Host)
}

func loopback(address string) bool {
	host := (&url.URL{Host: address}).Hostname()
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// crossOrigin refuses a page that cors_origins does not name, and answers a preflight.
func crossOrigin(w http.ResponseWriter, r *http.Request, table config.Gateway) (preflight bool, _ *refusal) {
	header, origin := w.Header(), r.Header.Get("Origin")
	header.Add("Vary", "Origin")
	if origin == "" {
		return false, nil
	}
	from, err := url.Parse(origin)
	if err != nil || !slices.ContainsFunc(append([]string{baseURL(r, table)}, table.CORSOrigins...), func(allowed string) bool {
		u, err := url.Parse(allowed)
		return err == nil && sameOrigin(u, from)
	}) {
		return false, refuse(http.StatusForbidden, "The page's origin is not in the gateway's cors_origins.")
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", "Retry-After, WWW-Authenticate")
	if r.Method != http.MethodOptions {
		return false, nil
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Cache-Control, A2A-Version, A2A-Extensions, X-A2A-Extensions, Traceparent, Tracestate")
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true, nil
}

func sameOrigin(a, b *url.URL) bool {
	usual := map[string]string{"http": "80", "https": "443"}[a.Scheme]
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && cmp.Or(a.Port(), usual) == cmp.Or(b.Port(), usual)
}

// readBody returns the whole body, which has to be JSON if there is one.
func readBody(w *pacedWriter, r *http.Request, limit int64) ([]byte, *refusal) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	media, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if media != "application/json" && media != "application/a2a+json" ||
		!strings.EqualFold(cmp.Or(params["charset"], "utf-8"), "utf-8") || cmp.Or(r.Header.Get("Content-Encoding"), "identity") != "identity" {
		return nil, refuse(http.StatusUnsupportedMediaType, "Send uncompressed JSON in UTF-8, with Content-Type: application/json.")
	}
	var body bytes.Buffer
	var err error
	for err == nil && max(r.ContentLength, int64(body.Len())) <= limit {
		_ = w.control.SetReadDeadline(time.Now().Add(w.patience))
		_, err = io.CopyN(&body, r.Body, pieceBytes)
	}
	switch {
	case err == nil, int64(body.Len()) > limit:
		return nil, refuse(http.StatusRequestEntityTooLarge, "The request is larger than the limit of %d bytes.", limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, refuse(http.StatusRequestTimeout, "The request's body came too slowly.")
	case !errors.Is(err, io.EOF):
		return nil, refuse(http.StatusBadRequest, "The request's body broke off.")
	}
	// A deadline that stayed would end a stream.
	_ = w.control.SetReadDeadline(time.Time{})
	return bytes.TrimPrefix(body.Bytes(), []byte("\uFEFF")), nil
}

package core

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/base/upstream"
	"github.com/sluice/sluice/internal/project/config"
)

// local reports whether a request both comes from this machine and is meant for it. A web
// page can point its own name at loopback, but cannot choose the Host header.
func local(r *http.Request) bool {
	proxied := slices.ContainsFunc([]string{"Forwarded", "X-Forwarded-For", "X-Real-Ip", "Via"},
		func(name string) bool {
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
func crossOrigin(
	w http.ResponseWriter, r *http.Request, table config.Gateway, extraHeaders []string,
) (preflight bool, _ *Refusal) {
	header, origin := w.Header(), r.Header.Get("Origin")
	header.Add("Vary", "Origin")
	if origin == "" {
		return false, nil
	}
	from, err := url.Parse(origin)
	if err != nil ||
		!slices.ContainsFunc(append([]string{BaseURL(r, table)}, table.CORSOrigins...), func(allowed string) bool {
			u, err := url.Parse(allowed)
			return err == nil && upstream.SameOrigin(u, from)
		}) {
		return false, Refuse(http.StatusForbidden, "gateway.origin")
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", "Retry-After, WWW-Authenticate, X-Should-Retry")
	if r.Method != http.MethodOptions {
		return false, nil
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	allowed := append([]string{"Authorization", "Content-Type", "Cache-Control", "Traceparent", "Tracestate"},
		extraHeaders...)
	header.Set("Access-Control-Allow-Headers", strings.Join(allowed, ", "))
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
	return true, nil
}

// BaseURL returns the address at which clients reach the gateway.
func BaseURL(r *http.Request, table config.Gateway) string {
	return strings.TrimSuffix(cmp.Or(table.PublicURL, "http://"+r.Host), "/")
}

// Package a2adoor is the gateway's door for A2A 1.0, over JSON-RPC and HTTP+JSON, and for A2A 0.3.
package a2adoor

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	a2alog "github.com/a2aproject/a2a-go/v2/log"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/child/a2apart"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

const (
	// rpcPath serves JSON-RPC.
	rpcPath   = "/"
	keepAlive = 15 * time.Second
)

// The SDK logs only that a client has gone away.
var sdkLog = slog.New(slog.DiscardHandler)

// Door implements core.Door.
type Door struct {
	gateway           *core.Gateway
	push              *bus.Bucket
	log               *slog.Logger
	rpc, legacy, rest http.Handler
}

// New returns the door. Of the bus it uses only the log and the bucket of push configs.
func New(gateway *core.Gateway, b *bus.Bus) *Door {
	options := []a2asrv.TransportOption{
		a2asrv.WithTransportKeepAlive(keepAlive),
		a2asrv.WithTransportPanicHandler(func(r any) error {
			b.Log.Error("a gateway request panicked", "panic", r, "stack", string(debug.Stack()))
			return a2a.ErrInternalError
		}),
	}
	return &Door{
		gateway: gateway, push: b.Push, log: b.Log,
		rpc:    a2asrv.NewJSONRPCHandler(handler{}, options...),
		legacy: a2av0.NewJSONRPCHandler(handler{}, options...),
		rest:   a2asrv.NewRESTHandler(handler{}, options...),
	}
}

var extras = core.Extras{
	Headers:    []string{"A2A-Version", "A2A-Extensions", "X-A2A-Extensions"},
	MediaTypes: []string{"application/a2a+json"},
}

// Extras implements core.Door.
func (*Door) Extras() core.Extras { return extras }

// ServePublic serves the agent card, and tells a request that no door takes where the doors are.
func (*Door) ServePublic(
	w http.ResponseWriter, r *http.Request, p *config.Project, table config.Gateway,
) (bool, *core.Refusal) {
	switch {
	case r.URL.Path == a2asrv.WellKnownAgentCardPath:
		return true, serveCard(w, r, p, table)
	case isA2A(r):
		return false, nil
	}
	return true, core.Refuse(http.StatusNotFound, "gateway.no_path")
}

// isA2A reports whether a request is for either binding. A GET of the root is from a browser.
func isA2A(r *http.Request) bool {
	if r.URL.Path == rpcPath {
		return r.Method != http.MethodGet
	}
	first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	return slices.Contains([]string{"message:send", "message:stream", "tasks", "extendedAgentCard"}, first)
}

// Serve hands a request to the SDK's transport for its binding and version. What is wrong
// with its content travels in the call, so that the transport words it as the binding requires.
func (d *Door) Serve(w http.ResponseWriter, r *http.Request, admitted *core.Call, body []byte) {
	c := &call{Call: admitted, door: d, base: core.BaseURL(r, admitted.Table)}
	transport, served := d.rest, a2a.Version
	asked := version(r)
	if r.URL.Path == rpcPath {
		c.protoLength = protoHistoryLength(body)
		// Only the method names of 0.3 have a slash.
		c.legacy = asked != a2a.Version && strings.Contains(gjson.GetBytes(body, "method").Str, "/")
		if c.legacy {
			transport, served = d.legacy, a2av0.Version
			w.Header().Set("Content-Type", "application/json") // which it leaves out of an error
		} else {
			transport = d.rpc
		}
	}
	// This makes a stream's refusal a plain reply, not an event inside a 200.
	r.Header.Add("Accept", "application/json")
	switch {
	case asked != served:
		c.unfit = a2a.NewError(a2a.ErrVersionNotSupported, say.English("a2a.version"))
	case !utf8.Valid(body):
		c.unfit = a2a.NewError(a2a.ErrParseError, say.English("a2a.not_utf8"))
	case a2apart.Rounds(body):
		c.unfit = invalid("a2a.large_integer")
	}
	ctx := a2alog.AttachLogger(r.Context(), sdkLog)
	r = r.WithContext(context.WithValue(ctx, callKey{}, c))
	// Buffers lets go of the body once it is read, while a request may wait for minutes.
	r.Body = io.NopCloser(&net.Buffers{body})
	transport.ServeHTTP(w, r)
}

// version returns the protocol version that a request asks for, without its patch number.
func version(r *http.Request) a2a.ProtocolVersion {
	asked := cmp.Or(r.Header.Get(a2a.SvcParamVersion), r.URL.Query().Get(a2a.SvcParamVersion), string(a2av0.Version))
	numbers := strings.SplitN(asked, ".", 3)
	return a2a.ProtocolVersion(strings.Join(numbers[:min(2, len(numbers))], "."))
}

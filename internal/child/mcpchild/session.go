package mcpchild

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/cache"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/upstream"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/child/a2apart"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// inherited are the variables that a stdio server gets besides its token. The rest of our
// environment holds the secrets of other services.
var inherited = []string{"PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR", "SYSTEMROOT"}

// maxTools bounds a listing, whose pages a server could otherwise turn for ever.
const maxTools = 10_000

// headersSince is the first revision in which a tool can ask for arguments as HTTP headers too.
const headersSince = "2026-07-28"

// session is a connection to an MCP server, shared by all calls to its tools.
type session struct {
	*mcp.ClientSession
	ended    atomic.Bool
	listings cache.Map[listing]
}

// sessionKey tells servers apart, and the credentials that are used at each.
type sessionKey struct{ server, token, headers string }

type listing struct {
	tools   map[string]child.Description
	fetched time.Time
}

func (t *Transport) session(ctx context.Context, server *config.MCPServer) (*session, error) {
	token, err := upstream.Secret(server.TokenEnv)
	if err != nil {
		return nil, err
	}
	words, err := expand(server)
	if err != nil {
		return nil, err
	}
	grant, err := clientCredentials(server.OAuth, words[0])
	if err != nil {
		return nil, err
	}
	headers, err := server.Headers.Resolve()
	if err != nil {
		return nil, err
	}
	key := sessionKey{strings.Join(words, "\x00"), token, fmt.Sprintf("%q", headers)}
	if grant != nil {
		key.token = child.StableID(grant.TokenURL, grant.ClientID, grant.ClientSecret,
			fmt.Sprint(grant.Scopes, grant.EndpointParams))
	}
	return t.sessions.Get(ctx, key, func(s *session) bool { return !s.ended.Load() }, func() (*session, error) {
		if server.URL == "" {
			s, err := connect(ctx, stdio(words[1:], server.TokenEnv))
			return s, explainStart(server, err)
		}
		client, err := upstream.Client(words[0], token, child.MaxReplyBytes, sluicev1.CodeChildFailed)
		if err != nil {
			return nil, err
		}
		upstream.AddHeaders(client, headers)
		if grant != nil {
			client.Transport = &authorizing{next: client.Transport, grant: grant}
		}
		s, err := connect(ctx, &mcp.StreamableClientTransport{
			Endpoint: words[0], HTTPClient: &http.Client{Transport: a2apart.ExactNumbers{Next: client.Transport}},
			DisableStandaloneSSE: true, MaxRetries: 1, MaxEventSize: child.MaxReplyBytes,
		})
		return s, explainLegacy(ctx, server, words[0], client, err)
	})
}

// expand returns a server's URL and then its command, with their variables filled in.
func expand(server *config.MCPServer) (words []string, _ error) {
	for _, word := range append([]string{server.URL}, server.Command...) {
		expanded, err := config.Expand(word)
		if err != nil {
			return nil, fault.New(sluicev1.CodeInternalError, err)
		}
		words = append(words, expanded)
	}
	return words, nil
}

func connect(ctx context.Context, transport mcp.Transport) (*session, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "sluice", Version: "1"}, &mcp.ClientOptions{
		Capabilities:   &mcp.ClientCapabilities{},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	connected, err := client.Connect(ctx, transport, nil)
	if err != nil {
		return nil, fault.Transport(err)
	}
	s := &session{ClientSession: connected}
	go func() {
		_ = s.Wait()
		s.end()
	}()
	return s, nil
}

// end retires the session. Calls that are under way finish first.
func (s *session) end() {
	if !s.ended.Swap(true) {
		go s.Close()
	}
}

// sort gives an error of the SDK its code, and retires a session that is of no more use.
func (s *session) sort(ctx context.Context, err error) *fault.Error {
	status, answered := errors.AsType[*upstream.StatusError](err)
	if answered && gjson.Get(status.Excerpt, "error.code").Int() == jsonrpc.CodeInvalidParams {
		// The newest protocol refuses a tool or its arguments with an HTTP error.
		return fault.New(sluicev1.CodeChildFailed, fault.Quoted(&jsonrpc.Error{
			Code: jsonrpc.CodeInvalidParams, Message: status.Excerpt,
		}))
	}
	if upstream.HasStatus(err, http.StatusNotFound) || upstream.HasStatus(err, http.StatusBadRequest) {
		// A server that has restarted answers so to a session that it does not know.
		s.end()
		return fault.New(sluicev1.CodeUpstreamUnavailable, fault.Of(err).Cause)
	}
	// The SDK's own errors are JSON-RPC errors too, with codes from -32005 to -32003.
	if refused, ok := errors.AsType[*jsonrpc.Error](err); ok && (refused.Code < -32005 || refused.Code > -32003) {
		return fault.New(sluicev1.CodeChildFailed, fault.Quoted(refused))
	}
	if !answered && ctx.Err() == nil {
		s.end()
	}
	return fault.Transport(err)
}

func stdio(words []string, tokenEnv string) mcp.Transport {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env = []string{}
	for _, name := range append(slices.Clone(inherited), tokenEnv) {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return exactTransport{&mcp.CommandTransport{Command: cmd}}
}

// explainStart says which server did not start, and how to see why.
func explainStart(server *config.MCPServer, err error) error {
	if err == nil {
		return nil
	}
	failed := fault.Of(err)
	if missing, ok := errors.AsType[*exec.Error](err); ok {
		return fault.New(failed.Code, fmt.Errorf("the MCP server %s did not start: %w", server.Name, missing))
	}
	dir, _ := os.Getwd()
	return fault.New(failed.Code, fmt.Errorf("the MCP server %s did not start; to see why, run '%s' in %s: %w",
		server.Name, strings.Join(server.Command, " "), dir, failed.Cause))
}

// exactTransport does for stdio what a2apart.ExactNumbers does for HTTP.
type exactTransport struct{ mcp.Transport }

func (t exactTransport) Connect(ctx context.Context) (mcp.Connection, error) {
	connection, err := t.Transport.Connect(ctx)
	return exactConnection{connection}, err
}

type exactConnection struct{ mcp.Connection }

func (c exactConnection) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := c.Connection.Read(ctx)
	if response, ok := message.(*jsonrpc.Response); ok {
		response.Result = a2apart.MarkNumbers(response.Result)
	}
	return message, err
}

// list returns the server's tools, from the cache if that has the wanted one.
func (s *session) list(ctx context.Context, wanted string) (listing, error) {
	good := func(l listing) bool {
		_, listed := l.tools[wanted]
		return listed && time.Since(l.fetched) < child.DescriptionLife
	}
	return s.listings.Get(ctx, "tools", good, func() (listing, error) {
		l := listing{map[string]child.Description{}, time.Now()}
		for tool, err := range s.Tools(ctx, nil) {
			if err != nil {
				return l, s.sort(ctx, err)
			}
			l.tools[tool.Name] = (child.Description{
				Text: tool.Description, InputSchema: a2apart.Encode(tool.InputSchema),
			})
			if len(l.tools) == maxTools {
				break
			}
		}
		return l, nil
	})
}

// prepare does what has to come before a call over HTTP.
func (s *session) prepare(ctx context.Context, tool string, atMostOnce bool) error {
	if s.InitializeResult().ProtocolVersion >= headersSince {
		// The SDK sets a tool's headers only if it has seen the tool in a listing.
		_, err := s.list(ctx, tool)
		return err
	}
	if atMostOnce && s.ID() != "" {
		// If the call itself met an expired session, staff would have to say whether it ran.
		if err := s.Ping(ctx, nil); err != nil {
			failure := s.sort(ctx, err)
			if s.ended.Load() {
				return failure
			}
		}
	}
	return nil
}

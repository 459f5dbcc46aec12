package config

import (
	"errors"
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/project/document"
)

// Gateway is the [gateway] table. Its URLs may hold ${VAR}: see Resolve.
type Gateway struct {
	// PublicURL is empty if the card names the address that it was asked at.
	PublicURL   string
	CORSOrigins []string
	// PushAllow is empty if push notifications are off.
	PushAllow []string
	// RateLimit is in requests a minute for each user, or 0 for no limit.
	RateLimit int
	// MaxOpenTasks and MaxStreams are for each user, and 0 unless the project states them.
	MaxOpenTasks, MaxStreams int
	// ChatPage says that /chat is served.
	ChatPage bool
	MCP      GatewayMCP
}

// GatewayMCP is the [gateway.mcp] table.
type GatewayMCP struct {
	Tools Tools
	// Wait is how long a call is held before it is told that it is pending. Keep is how long equal
	// calls get the one result.
	Wait, Keep time.Duration
	// URL is where agents reach the door. It is empty if that follows from the gateway's address.
	URL string
}

func (l *loader) gateway() {
	n := l.root.Get("gateway")
	list := func(n *document.Node, check func(string) error) (all []string) {
		for _, item := range n.Items() {
			all = append(all, expandable(item, check))
		}
		return all
	}
	l.Gateway = Gateway{
		PublicURL:    expandable(n.Get("public_url"), checkBaseURL),
		CORSOrigins:  list(n.Get("cors_origins"), checkOrigin),
		PushAllow:    list(n.Get("push_allow"), checkBaseURL),
		RateLimit:    n.Get("rate_limit").Int(0, 1, math.MaxInt32),
		MaxOpenTasks: n.Get("max_open_tasks").Int(0, 1, math.MaxInt32),
		MaxStreams:   n.Get("max_streams").Int(0, 1, math.MaxInt32),
		ChatPage:     n.Get("chat_page").Bool(false),
	}
	mcp := n.Get("mcp")
	l.Gateway.MCP = GatewayMCP{
		Tools: l.mcpTools,
		Wait:  mcp.Get("wait").Duration(4*time.Second, time.Millisecond),
		Keep:  mcp.Get("keep").Duration(24*time.Hour, time.Millisecond),
		URL:   expandable(mcp.Get("url"), checkBaseURL),
	}
}

// Resolve returns the table with its variables expanded and checked. An entry that
// expands to nothing is left out.
func (g Gateway) Resolve() (Gateway, error) {
	var problems error
	resolve := func(check func(string) error, texts ...string) (all []string) {
		for _, text := range texts {
			text, err := Expand(text)
			if text != "" {
				all, err = append(all, text), check(text)
			}
			problems = errors.Join(problems, err)
		}
		return all
	}
	g.PublicURL = strings.Join(resolve(checkBaseURL, g.PublicURL), "")
	g.MCP.URL = strings.Join(resolve(checkBaseURL, g.MCP.URL), "")
	g.CORSOrigins, g.PushAllow = resolve(checkOrigin, g.CORSOrigins...), resolve(checkBaseURL, g.PushAllow...)
	return g, problems
}

func checkBaseURL(address string) error {
	if err := checkURL(address); err != nil {
		return err
	}
	if u, _ := url.Parse(address); u.User != nil || strings.ContainsAny(address, "?#*") {
		return errors.New("the URL can have no user, query, fragment or wildcard")
	}
	return nil
}

func checkOrigin(origin string) error {
	if u, err := url.Parse(origin); err != nil || checkBaseURL(origin) != nil || u.Path != "" {
		return errors.New("an origin is written in full and with no path, such as https://app.example.com")
	}
	return nil
}

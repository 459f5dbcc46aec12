package config

import (
	"strings"

	"github.com/sluice/sluice/internal/project/document"
)

// MCPServer is one [mcp.<server>] table. It has a URL or a Command, both still to be
// expanded.
type MCPServer struct {
	Name string
	URL  string
	// Command is the program and its arguments. No shell is involved.
	Command  []string
	TokenEnv string
	Headers  Headers
	// OAuth is set if the server takes access tokens of the client credentials grant.
	OAuth *OAuth
}

// OAuth is an [mcp.<server>.oauth] table. TokenURL and ClientID are still to be expanded.
type OAuth struct {
	TokenURL, ClientID, ClientSecretEnv string
	Scopes                              []string
	// Params, unless it is nil, is sent with the request for a token in place of the resource.
	Params map[string]string
}

func (l *loader) mcp() {
	l.MCP = map[string]*MCPServer{}
	for _, n := range l.root.Get("mcp").Fields() {
		url, command := n.Get("url"), n.Get("command")
		s := &MCPServer{Name: name(n), URL: expandable(url, checkURL), TokenEnv: envName(n.Get("token_env"))}
		l.MCP[s.Name] = s
		url.Excludes(command)
		n.Get("oauth").Excludes(command, n.Peek("token_env"))
		s.OAuth = oauth(n.Peek("oauth"))
		n.Get("headers").Excludes(command)
		s.Headers = headers(n.Get("headers"), n.Peek("token_env"), n.Peek("oauth"))
		if command.IsString() {
			s.Command = strings.Fields(command.Text(""))
			if strings.ContainsAny(command.Text(""), `"'`) {
				command.Errorf(`no shell reads this command; write it as a list, such as ["server", "an argument"]`)
			}
		} else {
			for _, word := range command.Items() {
				s.Command = append(s.Command, expandable(word, func(string) error { return nil }))
			}
		}
		if !url.Exists() && len(s.Command) == 0 {
			n.Errorf("the MCP server %q needs a url or a command", s.Name)
		}
	}
}

func oauth(n *document.Node) *OAuth {
	if !n.Exists() {
		return nil
	}
	o := &OAuth{
		TokenURL:        expandable(n.Get("token_url").Required(), checkURL),
		ClientID:        expandable(n.Get("client_id").Required(), func(string) error { return nil }),
		ClientSecretEnv: envName(n.Get("client_secret_env").Required()),
	}
	for _, scope := range n.Get("scopes").Items() {
		o.Scopes = append(o.Scopes, scope.Text(""))
	}
	if params := n.Get("params"); params.Exists() {
		o.Params = map[string]string{}
		for _, param := range params.Fields() {
			o.Params[param.Key()] = param.Text("")
		}
	}
	return o
}

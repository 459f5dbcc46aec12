package config

import (
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/project/document"
)

// Auth is the [auth] table. It has at least one token, or OIDC.
type Auth struct {
	Tokens []*Token
	OIDC   *OIDC
}

// Token is one [[auth.tokens]] table.
type Token struct {
	TokenEnv string
	// User may be empty only with ActAsUser.
	User      string
	Tenant    string
	Roles     []string
	ActAsUser bool
	// ToolsOnly is for a token that an agent holds: it calls tools over MCP, and decides nothing.
	ToolsOnly bool
}

// OIDC is the [auth.oidc] table.
type OIDC struct {
	// Issuer is still to be expanded.
	Issuer, Audience string
	// UserClaim and RolesClaim are empty if the token's own form is to decide.
	UserClaim, RolesClaim string
	// Without a TenantClaim, everyone belongs to Tenant.
	TenantClaim, Tenant string
	// ClientID turns on the console's login through the issuer.
	ClientID, ClientSecretEnv string
	Scopes                    []string
}

// Staff is the [staff] table.
type Staff struct {
	// Role admits its holder to the staff API and the console.
	Role string
	// ConversationRole lets its holder read what users have said and been told.
	ConversationRole string
	// PublicURL, the console's address, and WebhookURL are still to be expanded.
	PublicURL, WebhookURL string
	WebhookSecretEnv      string
}

func (l *loader) auth() {
	n := l.root.Get("auth")
	if !n.Exists() {
		return
	}
	l.Auth = &Auth{OIDC: oidc(n.Get("oidc"))}
	seen := map[string]bool{}
	for _, item := range n.Get("tokens").Items() {
		if value := item.Peek("token"); value.Exists() {
			value.Errorf("token would put a secret in the project; name a variable in token_env")
		}
		t := &Token{
			TokenEnv:  envName(item.Get("token_env").Required()),
			User:      shortName(item.Get("user"), ""),
			Tenant:    tenant(item.Get("tenant")),
			Roles:     shortNames(item.Get("roles")),
			ActAsUser: item.Get("act_as_user").Bool(false),
			ToolsOnly: item.Get("tools_only").Bool(false),
		}
		if !t.ActAsUser {
			item.Get("user").Required()
		}
		if t.TokenEnv != "" && seen[t.TokenEnv] {
			item.Get("token_env").Errorf("%s already holds another token", t.TokenEnv)
		}
		seen[t.TokenEnv] = true
		l.Auth.Tokens = append(l.Auth.Tokens, t)
	}
	if n.IsTable() && len(l.Auth.Tokens) == 0 && l.Auth.OIDC == nil {
		n.Errorf("[auth] would admit nobody; add [[auth.tokens]] or [auth.oidc]")
	}
}

func oidc(n *document.Node) *OIDC {
	if !n.Exists() {
		return nil
	}
	if value := n.Peek("client_secret"); value.Exists() {
		value.Errorf("client_secret would put a secret in the project; name a variable in client_secret_env")
	}
	n.Get("tenant_claim").Excludes(n.Get("tenant"))
	n.Get("client_secret_env").Needs(n.Get("client_id"))
	n.Get("scopes").Needs(n.Get("client_id"))
	return &OIDC{
		Issuer:          expandable(n.Get("issuer").Required(), CheckIssuer),
		Audience:        n.Get("audience").Required().Text(""),
		UserClaim:       n.Get("user_claim").Text(""),
		RolesClaim:      n.Get("roles_claim").Text(""),
		TenantClaim:     n.Get("tenant_claim").Text(""),
		Tenant:          tenant(n.Get("tenant")),
		ClientID:        n.Get("client_id").Text(""),
		ClientSecretEnv: envName(n.Get("client_secret_env")),
		Scopes:          shortNames(n.Get("scopes")),
	}
}

// CheckIssuer refuses an issuer whose keys anyone on the way could replace.
func CheckIssuer(address string) error {
	if u, err := url.Parse(address); err == nil && u.Scheme == "http" {
		if ip, _ := netip.ParseAddr(u.Hostname()); !ip.IsLoopback() && u.Hostname() != "localhost" {
			return errors.New("an issuer that is not on loopback needs https://")
		}
	}
	return checkURL(address)
}

func (l *loader) staff() {
	n := l.root.Get("staff")
	hook, secret := n.Get("webhook_url"), n.Get("webhook_secret_env")
	hook.Needs(secret)
	secret.Needs(hook)
	l.Staff = Staff{
		Role:             shortName(n.Get("role"), "reviewer"),
		ConversationRole: shortName(n.Get("conversation_role"), "conversation_reader"),
		PublicURL:        expandable(n.Get("public_url"), checkURL),
		WebhookURL:       expandable(hook, checkURL),
		WebhookSecretEnv: envName(secret),
	}
}

func tenant(n *document.Node) string {
	id := n.Text(subjects.DefaultTenant)
	if !subjects.ValidID(id) {
		n.Errorf("tenant must be 1 to 64 of A-Z, a-z, 0-9, _ and -, not %q", id)
	}
	return id
}

func shortName(n *document.Node, otherwise string) string {
	text := n.Text(otherwise)
	if utf8.RuneCountInString(text) > subjects.MaxNameLength {
		n.Errorf("%s is longer than %d characters", n.Key(), subjects.MaxNameLength)
	}
	return text
}

func shortNames(n *document.Node) (names []string) {
	for _, item := range n.Items() {
		names = append(names, shortName(item, ""))
	}
	if len(names) > subjects.MaxRoles {
		n.Errorf("%s has more than %d entries", n.Key(), subjects.MaxRoles)
	}
	return names
}

// StaffRoles returns every role that makes its holder staff: those of [staff], and each
// that a pause can ask for.
func (p *Project) StaffRoles() []string {
	roles := []string{p.Staff.Role, p.Staff.ConversationRole}
	for _, agent := range p.Agents {
		roles = append(roles, agent.Approval.Role)
		for _, tier := range agent.Approval.Tiers {
			roles = append(roles, rolesOf(tier.Approvers)...)
		}
	}
	for _, program := range p.Programs {
		roles = append(roles, program.Review.Role)
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}

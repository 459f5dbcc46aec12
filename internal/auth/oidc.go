package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/subjects"
)

// keysLast is how long a key that the issuer has withdrawn can still be believed.
const keysLast = time.Hour

// An issuer is the OIDC provider of one project.
type issuer struct {
	*config.OIDC
	url    string
	client *http.Client
	latest atomic.Pointer[discovery]
}

type discovery struct {
	provider   *oidc.Provider
	keys       oidc.KeySet
	algorithms []string
	time       time.Time
}

type issuerKey struct{}

func issuerOf(p *config.Project) (*issuer, error) {
	if p.Auth == nil || p.Auth.OIDC == nil {
		return nil, ErrUnauthenticated
	}
	return config.Derive(p, issuerKey{}, func() (*issuer, error) {
		address, err := config.Expand(p.Auth.OIDC.Issuer)
		if err == nil {
			err = config.CheckIssuer(address)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		return &issuer{OIDC: p.Auth.OIDC, url: address, client: &http.Client{Transport: new(sparing), Timeout: issuerTimeout}}, nil
	})
}

func (i *issuer) discover(ctx context.Context) (*discovery, error) {
	if d := i.latest.Load(); d != nil && time.Since(d.time) < keysLast {
		return d, nil
	}
	ctx = oidc.ClientContext(ctx, i.client)
	provider, err := oidc.NewProvider(ctx, i.url)
	var metadata struct {
		Keys       string   `json:"jwks_uri"`
		Algorithms []string `json:"id_token_signing_alg_values_supported"`
	}
	if err == nil {
		err = provider.Claims(&metadata)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	d := &discovery{provider, oidc.NewRemoteKeySet(ctx, metadata.Keys), metadata.Algorithms, time.Now()}
	i.latest.Store(d)
	return d, nil
}

func fromIssuer(ctx context.Context, p *config.Project, token string) (Identity, error) {
	if strings.Count(token, ".") != 2 {
		return Identity{}, ErrUnauthenticated
	}
	i, err := issuerOf(p)
	if err != nil {
		return Identity{}, err
	}
	verified, err := i.verify(ctx, token, i.Audience)
	if err != nil {
		return Identity{}, err
	}
	return i.identity(verified)
}

// watchedKeys keeps the key set's error, which the verifier flattens into text.
type watchedKeys struct {
	oidc.KeySet
	err error
}

func (k *watchedKeys) VerifySignature(ctx context.Context, token string) (payload []byte, err error) {
	payload, k.err = k.KeySet.VerifySignature(ctx, token)
	return payload, k.err
}

func (i *issuer) verify(ctx context.Context, token, audience string) (*oidc.IDToken, error) {
	d, err := i.discover(ctx)
	if err != nil {
		return nil, err
	}
	keys := &watchedKeys{KeySet: d.keys}
	verified, err := oidc.NewVerifier(i.url, keys, &oidc.Config{ClientID: audience, SupportedSigningAlgs: d.algorithms}).Verify(ctx, token)
	switch {
	case errors.Is(keys.err, ErrUnavailable):
		return nil, keys.err
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrUnauthenticated, err)
	}
	return verified, nil
}

func (i *issuer) identity(token *oidc.IDToken) (Identity, error) {
	refuse := func(name string) (Identity, error) {
		return Identity{}, fmt.Errorf("%w: the claim %q is missing or not valid", ErrUnauthenticated, name)
	}
	var claims json.RawMessage
	if err := token.Claims(&claims); err != nil {
		return Identity{}, fmt.Errorf("%w: %w", ErrUnauthenticated, err)
	}
	id := Identity{User: claim(claims, i.UserClaim).Str, Tenant: i.Tenant, Expires: token.Expiry}
	if !subjects.ValidName(id.User) {
		return refuse(i.UserClaim)
	}
	// Many issuers let people type in any address.
	if verified := claim(claims, "email_verified"); i.UserClaim == "email" && verified.Exists() && !verified.Bool() {
		return refuse("email_verified")
	}
	if i.TenantClaim != "" {
		if id.Tenant = claim(claims, i.TenantClaim).Str; !subjects.ValidID(id.Tenant) {
			return refuse(i.TenantClaim)
		}
	}
	for _, role := range claim(claims, i.RolesClaim).Array() {
		if subjects.ValidName(role.Str) {
			id.Roles = append(id.Roles, role.Str)
		}
	}
	if len(id.Roles) > subjects.MaxRoles {
		return refuse(i.RolesClaim)
	}
	return id, nil
}

// claim reads a name as it stands, since it may be a URL, and otherwise as a dotted path.
func claim(claims []byte, name string) gjson.Result {
	if value := gjson.GetBytes(claims, gjson.Escape(name)); value.Exists() {
		return value
	}
	value := gjson.ParseBytes(claims)
	for key := range strings.SplitSeq(name, ".") {
		value = value.Get(gjson.Escape(key))
	}
	return value
}

// Package auth says who sent an HTTP request, by a project's [auth] table.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/project/config"
)

// UserHeader is where a backend with act_as_user names its user, in UTF-8.
const UserHeader = "Sluice-User"

// Every error of this package wraps one of these, whose text may be shown to the caller.
// The rest of the error is for the log.
var (
	ErrUnauthenticated = errors.New("a valid bearer token is needed")
	ErrCannotAct       = errors.New("this token may not name a user in " + UserHeader)
	ErrNoUser          = fmt.Errorf("this token needs one %s header of 1 to %d characters", UserHeader,
		subjects.MaxNameLength)
	ErrUnavailable = errors.New("the identity provider cannot be reached")
	ErrToolsOnly   = errors.New("this token only calls tools, at the gateway's /mcp")
)

// Identity is who a caller is.
type Identity struct {
	User, Tenant string
	// Roles must not be changed.
	Roles      []string
	Credential Credential
	// ToolsOnly means that the caller is an agent of the user's, who cannot decide for them.
	ToolsOnly bool
}

// Status returns the HTTP status for an error of this package, and what the caller is told.
func Status(err error) (status int, public string) {
	for known, status := range map[error]int{
		ErrCannotAct: http.StatusForbidden, ErrNoUser: http.StatusBadRequest,
		ErrUnavailable: http.StatusServiceUnavailable, ErrToolsOnly: http.StatusForbidden,
	} {
		if errors.Is(err, known) {
			return status, known.Error()
		}
	}
	return http.StatusUnauthorized, ErrUnauthenticated.Error()
}

// Bearer returns the request's bearer token, or "".
func Bearer(r *http.Request) string {
	values := r.Header.Values("Authorization")
	if len(values) != 1 {
		return ""
	}
	scheme, token, _ := strings.Cut(values[0], " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// Request identifies the sender of r. A project without [auth] identifies nobody.
func Request(p *config.Project, r *http.Request) (Identity, error) {
	return inPerson(ToolRequest(p, r))
}

// ToolRequest is Request for a call of a tool, which alone takes a token that is tools_only.
func ToolRequest(p *config.Project, r *http.Request) (Identity, error) {
	return identify(r.Context(), p, Bearer(r), r.Header.Values(UserHeader))
}

func inPerson(id Identity, err error) (Identity, error) {
	if id.ToolsOnly {
		return Identity{}, ErrToolsOnly
	}
	return id, err
}

// Token identifies the holder of a token who acts for nobody else.
func Token(ctx context.Context, p *config.Project, token string) (Identity, error) {
	return inPerson(identify(ctx, p, token, nil))
}

func identify(ctx context.Context, p *config.Project, token string, named []string) (Identity, error) {
	if p.Auth == nil || token == "" {
		return Identity{}, ErrUnauthenticated
	}
	digest := sha256.Sum256([]byte(token))
	t, err := match(p, digest[:])
	if err != nil {
		return Identity{}, err
	}
	if t == nil {
		id, err := fromIssuer(ctx, p, token)
		if err == nil && len(named) > 0 {
			return Identity{}, ErrCannotAct
		}
		return id, err
	}
	user := t.User
	switch {
	case len(named) > 0 && !t.ActAsUser:
		return Identity{}, ErrCannotAct
	case len(named) > 0:
		user = named[0]
	}
	if len(named) > 1 || !subjects.ValidName(user) {
		return Identity{}, ErrNoUser
	}
	return Identity{
		User: user, Tenant: t.Tenant, Roles: t.Roles, Credential: Credential{Digest: digest[:]}, ToolsOnly: t.ToolsOnly,
	}, nil
}

type tokensKey struct{}

// match compares digests, and all of them, so that its time tells nothing of any token.
func match(p *config.Project, given []byte) (found *config.Token, err error) {
	digests, _ := config.Derive(p, tokensKey{}, func() (map[*config.Token][sha256.Size]byte, error) {
		digests := map[*config.Token][sha256.Size]byte{}
		for _, t := range p.Auth.Tokens {
			if value := strings.TrimSpace(os.Getenv(t.TokenEnv)); value != "" {
				digests[t] = sha256.Sum256([]byte(value))
			} else {
				// Not an error: a service is given only the tokens of its own callers.
				slog.Warn("a token's variable is not set, so this process admits nobody by it", "variable", t.TokenEnv)
			}
		}
		return digests, nil
	})
	for t, digest := range digests {
		if subtle.ConstantTimeCompare(given, digest[:]) == 1 {
			if found != nil {
				err = fmt.Errorf("%w: %s and %s hold the same token", ErrUnauthenticated, found.TokenEnv, t.TokenEnv)
			}
			found = t
		}
	}
	return found, err
}

// SessionLife is how long a login to the console lasts.
const SessionLife = 8 * time.Hour

package staff

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"os"
	"reflect"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/store"
)

// A token is withdrawn by an apply, or by a restart with another value in its variable. Both leave a trace,
// so that its sessions end even if it is back before their next request.

// holder returns whom a project takes a session for, or errWithdrawn.
func (s *Server) holder(ctx context.Context, p *config.Project, login session) (member, error) {
	if login.Issuer != nil {
		if p.Auth == nil || !reflect.DeepEqual(login.Issuer, p.Auth.OIDC) {
			return member{}, errWithdrawn
		}
		return admit(p, login.Identity, nil)
	}
	who, err := s.byToken(ctx, p, login.Token)
	if hasStatus(err, http.StatusUnauthorized) {
		return member{}, errWithdrawn
	}
	return who, err
}

// checkPast returns errWithdrawn if the session's token has been away at any time since the login.
func (s *Server) checkPast(ctx context.Context, current *config.Project, l *locker, login session) error {
	epoch, err := s.epochOf(ctx, current, login.Token)
	if err != nil {
		return err
	}
	if epoch != "" && epoch != login.Epoch {
		return errWithdrawn
	}
	latest, err := s.bus.Bundles.Revision(ctx)
	if err != nil || latest <= login.Applied {
		return err
	}
	for revision := login.Applied; revision <= latest; revision++ {
		if err := s.checkApply(ctx, revision, login); err != nil {
			return err
		}
	}
	login.Applied = latest
	_ = l.put(ctx, login) // It only spares the next request this work.
	return nil
}

func (s *Server) checkApply(ctx context.Context, revision uint64, login session) error {
	digest, err := s.bus.Bundles.At(ctx, revision)
	if err != nil {
		return err
	}
	if digest == "" {
		return errEnded
	}
	p, err := s.projects.Load(ctx, digest)
	if err != nil {
		return err
	}
	if _, err = s.holder(ctx, p, login); hasStatus(err, http.StatusForbidden) {
		return nil // Only today's roles count.
	}
	return err
}

// A variable is what the last replica to start found in a token's variable.
type variable struct {
	// Hint tells values apart, and is too short to confirm a guess at one.
	Hint string
	// Epoch is new each time that the value is. It is kept for as long as a session from before could be.
	Epoch string
}

func variableKey(t *config.Token) string { return "token." + store.Hash(t.TokenEnv) }

func valueOf(t *config.Token) string { return strings.TrimSpace(os.Getenv(t.TokenEnv)) }

func tokensOf(p *config.Project) []*config.Token {
	if p.Auth == nil {
		return nil
	}
	return p.Auth.Tokens
}

// epochOf returns "" unless the token is one of the project's, and its variable has changed of late.
func (s *Server) epochOf(ctx context.Context, p *config.Project, token string) (string, error) {
	for _, t := range tokensOf(p) {
		if token != "" && valueOf(t) == token {
			var last variable
			_, err := s.shared(ctx, variableKey(t), &last)
			return last.Epoch, err
		}
	}
	return "", nil
}

// noteTokens begins a new epoch for each token whose variable differs from the last replica's.
func (s *Server) noteTokens(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	p, err := s.projects.Current(ctx)
	if err != nil {
		return err
	}
	for _, t := range tokensOf(p) {
		var last variable
		revision, err := s.shared(ctx, variableKey(t), &last)
		if err != nil {
			return err
		}
		now := variable{Hint: store.Hash(t.TokenEnv, valueOf(t))[:3], Epoch: last.Epoch}
		if revision != 0 && now.Hint != last.Hint {
			now.Epoch = rand.Text()
		}
		// Written even if it is the same, so that it outlasts a restart that follows soon.
		err = s.share(ctx, variableKey(t), now, revision)
		if err != nil && !errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
			return err
		}
	}
	return nil
}

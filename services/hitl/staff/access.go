package staff

import (
	"context"
	"crypto/subtle"
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/api/auth"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/project/config"
)

// localUser is who the audit log names for the holder of the local token.
const localUser = "console"

// A member is a caller who has been admitted as staff.
type member struct {
	auth.Identity
	// Overseer says that they may read the audit log and any task's timeline.
	Overseer bool
	// Reader says that they may read conversations, and the tasks that lead to them.
	Reader bool
}

// admit takes the result of identifying a caller, and wants a role that staff have.
func admit(p *config.Project, id auth.Identity, err error) (member, error) {
	if err != nil {
		return member{}, unidentified(err)
	}
	if !slices.ContainsFunc(p.StaffRoles(), func(role string) bool { return slices.Contains(id.Roles, role) }) {
		return member{}, refuse(http.StatusForbidden, "You need the role %q, or one that a kind of pause asks for.",
			p.Staff.Role)
	}
	return member{
		Identity: id, Overseer: slices.Contains(id.Roles, p.Staff.Role),
		Reader: slices.Contains(id.Roles, p.Staff.ConversationRole),
	}, nil
}

func (s *Server) isLocal(p *config.Project, token string) bool {
	return p.Auth == nil && s.localToken != "" && subtle.ConstantTimeCompare([]byte(token), []byte(s.localToken)) == 1
}

func (s *Server) byToken(ctx context.Context, p *config.Project, token string) (member, error) {
	if s.isLocal(p, token) {
		return admit(p, auth.Identity{User: localUser, Tenant: subjects.DefaultTenant, Roles: p.StaffRoles()}, nil)
	}
	id, err := auth.Token(ctx, p, token)
	return admit(p, id, err)
}

// byHeaders identifies a caller of the API, which takes no cookie.
func (s *Server) byHeaders(r *http.Request) (member, error) {
	p, err := s.projects.Current(r.Context())
	if err != nil {
		return member{}, err
	}
	if p.Auth == nil {
		return s.byToken(r.Context(), p, auth.Bearer(r))
	}
	id, err := auth.Request(p, r)
	return admit(p, id, err)
}

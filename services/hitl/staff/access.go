package staff

import (
	"context"
	"crypto/subtle"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/api/auth"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn/pause"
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
	// overseerRole is the role that would make them one.
	overseerRole string
}

// Person names a member to the browser, which keeps their drafts under it.
func (m member) Person() string { return store.Hash(m.Tenant, m.User) }

// Mark changes whenever what a member may see does.
func (m member) Mark() string {
	return store.Hash(append([]string{m.Person(), fmt.Sprint(m.Overseer, m.Reader)}, m.Roles...)...)
}

// mayOpen returns why a member cannot see a pause's content, or nil.
func (m member) mayOpen(record *meshv1.PauseRecord) error {
	switch p := record.GetPause(); {
	case !p.GetStaff():
		return store.ErrNoPause
	case !slices.Contains(m.Roles, p.GetRole()):
		return refusal(http.StatusForbidden, "refusal.role", "role", p.GetRole())
	// The owner of a task must not see its draft, even if they are staff.
	case record.GetUser() == m.User:
		return refusal(http.StatusForbidden, "refusal.own_task")
	}
	return nil
}

// barred returns the key of the sentence that says why a member leaves a pause of their role to others, or "".
func (m member) barred(record *meshv1.PauseRecord) string {
	switch {
	case record.GetUser() == m.User:
		return "queue.own"
	case pause.HasAgreed(record.GetPause(), record.GetUser(), m.User):
		return "queue.agreed"
	}
	return ""
}

// admit takes the result of identifying a caller, and wants a role that staff have.
func admit(p *config.Project, id auth.Identity, err error) (member, error) {
	if err != nil {
		return member{}, unidentified(err)
	}
	if !slices.ContainsFunc(p.StaffRoles(), func(role string) bool { return slices.Contains(id.Roles, role) }) {
		return member{}, refusal(http.StatusForbidden, "refusal.not_staff", "user", id.User,
			"roles", strings.Trim(strings.Join(p.StaffRoles(), ", "), ", "))
	}
	return member{
		Identity: id, Overseer: slices.Contains(id.Roles, p.Staff.Role), overseerRole: p.Staff.Role,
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

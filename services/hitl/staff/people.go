package staff

import (
	"slices"

	"github.com/sluice/sluice/internal/store"
)

// These are the ids that a filter offers. They are of the viewer's tenant, and the other filters do not narrow them.

// How many of the newest tasks and audit records are read for their ids.
const recentTasks, recentRecords = 50, 200

// recentUsers returns the users of the newest tasks.
func (s *Server) recentUsers(v *visit) ([]string, error) {
	st, err := s.taskStore(v.Request, v.who)
	if err != nil {
		return nil, err
	}
	records, _, err := st.Search(v.Context(), store.SearchQuery{Tenant: v.who.Tenant, Limit: recentTasks})
	var users []string
	for _, record := range records {
		users = append(users, record.GetTask().GetUser())
	}
	return distinct(users), err
}

// knownActors returns the viewer, the staff who have a token, and the actors of the newest audit records.
func (s *Server) knownActors(v *visit) ([]string, error) {
	page, err := s.records(v.Context(), store.AuditQuery{Tenant: v.who.Tenant, NewestFirst: true, Limit: recentRecords})
	actors := []string{v.who.User}
	for _, record := range page.Records {
		actors = append(actors, record.Actor)
	}
	if v.project.Auth != nil {
		roles := v.project.StaffRoles()
		ofStaff := func(role string) bool { return slices.Contains(roles, role) }
		for _, token := range v.project.Auth.Tokens {
			if token.Tenant == v.who.Tenant && slices.ContainsFunc(token.Roles, ofStaff) {
				actors = append(actors, token.User)
			}
		}
	}
	return distinct(actors), err
}

func distinct(ids []string) []string {
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return id == "" })
}

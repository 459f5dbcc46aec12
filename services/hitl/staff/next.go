package staff

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/sluice/sluice/internal/base/meshv1"
)

const (
	// decidedName is the parameter with the pause that the visitor has just decided.
	decidedName = "decided"
	// pagesAhead is how far the queue is searched for a pause that the visitor can take.
	pagesAhead = 10
)

// afterPause returns the address of the pause that follows one in the visitor's queue, or of the queue if no
// other waits. It passes over those that a colleague has open, unless there are no others.
func (s *Server) afterPause(v *visit, current *meshv1.PauseRecord, pairs ...string) (string, error) {
	st, err := s.store(v.Context())
	if err != nil {
		return "", err
	}
	open, _, err := s.presences(v.Context(), v.who)
	if err != nil {
		return "", err
	}
	query := v.queueQuery()
	filter, err := pauseFilter(queryFrom(query, zoneOf(v.Request)), v.who)
	if err != nil {
		return "", err
	}
	if !filter.Pending() {
		filter.State, filter.PageToken = meshv1.PauseRecord_STATE_PENDING, ""
		query = url.Values{"kind": query["kind"], "search": query["search"]}
	}
	var taken string
	// The first round starts behind the current pause, and the second at the head of the queue.
	for _, passed := range []bool{false, true} {
		for range pagesAhead {
			records, next, err := st.ListPauses(v.Context(), filter)
			if err != nil {
				return "", err
			}
			for _, record := range records {
				p, was := record.GetPause(), current.GetPause()
				later := p.GetCreatedAt().AsTime().After(was.GetCreatedAt().AsTime())
				passed = passed || later || p.GetId() == was.GetId()
				if !passed || p.GetId() == was.GetId() || v.who.barred(record) != "" {
					continue
				}
				address := link(pausePath(p.GetId()), query, pairs...)
				if len(open.colleagues(p.GetId(), v.who)) == 0 {
					return address, nil
				}
				taken = cmp.Or(taken, address)
			}
			if next == "" {
				break
			}
			query.Set(trailName, strings.TrimSpace(query.Get(trailName)+" "+filter.PageToken))
			query.Set("pageToken", next)
			filter.PageToken = next
		}
		filter.PageToken = ""
		query.Del("pageToken")
		query.Del(trailName)
	}
	return cmp.Or(taken, link("/", query, pairs...)), nil
}

func (s *Server) skipPause(v *visit) error {
	record, err := s.record(v, v.PathValue("id"))
	if err != nil {
		return err
	}
	address, err := s.afterPause(v, record)
	if err != nil {
		return err
	}
	return v.redirect(address)
}

// record returns a pause that the visitor may open, without its content.
func (s *Server) record(v *visit, id string) (*meshv1.PauseRecord, error) {
	st, err := s.store(v.Context())
	if err != nil {
		return nil, err
	}
	record, err := st.Pause(v.Context(), v.who.Tenant, id)
	if err != nil {
		return nil, err
	}
	return record, v.who.mayOpen(record)
}

// A receipt tells the visitor, on the page that follows, what they have just decided.
type receipt struct{ ID, Text, Address string }

// receipt returns nil unless the stored decision is the visitor's, whatever the address says.
func (s *Server) receipt(v *visit) *receipt {
	id := v.URL.Query().Get(decidedName)
	if id == "" {
		return nil
	}
	record, err := s.record(v, id)
	if err != nil || record.GetDecision().GetActor() != v.who.User {
		return nil
	}
	subject := cmp.Or(record.GetPause().GetTool(), v.say("pause.the_answer"))
	return &receipt{id, v.say("pause.receipt", "action", v.word("decided", record.GetDecision().GetAction()),
		"subject", subject, "user", record.GetUser()), v.inQueue(pausePath(id))}
}

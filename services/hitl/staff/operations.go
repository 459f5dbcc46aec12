package staff

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/api/timeline"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/hitl/desk"
)

// The API and the console both go through these, which hold every rule of access.

var errNoOverseer = errors.New("this needs the role that [staff] names")

// longestSearch has room for a user's name, a task's id and a tool.
const longestSearch = 400

// The first of each is the default.
var (
	pauseStates = []string{"pending", "decided", "expired", "closed", "all"}
	pauseKinds  = []string{"all", "approval", "review", "unknown_outcome"}
)

func pauseFilter(q *query, who member) (store.PauseQuery, error) {
	state, kind := q.oneOf("state", pauseStates...), q.oneOf("kind", pauseKinds...)
	filter := store.PauseQuery{
		// A member has a role, so this filter is never empty.
		Tenant: who.Tenant, Roles: who.Roles, Search: q.text("search"),
		State: meshv1.PauseRecord_State(meshv1.PauseRecord_State_value["STATE_"+strings.ToUpper(state)]),
		Kind:  meshv1.Pause_Kind(meshv1.Pause_Kind_value["KIND_"+strings.ToUpper(kind)]),
	}
	q.check(utf8.RuneCountInString(filter.Search) <= longestSearch, "query.search", "limit", longestSearch)
	filter.Limit, filter.PageToken = q.page()
	return filter, q.done()
}

func (s *Server) list(r *http.Request, who member) (staffapi.Pauses, error) {
	filter, err := pauseFilter(queryOf(r), who)
	if err != nil {
		return staffapi.Pauses{}, err
	}
	st, err := s.store(r.Context())
	if err != nil {
		return staffapi.Pauses{}, err
	}
	records, next, err := st.ListPauses(r.Context(), filter)
	return staffapi.Pauses{Pauses: each(records, pauseOf), NextPageToken: next}, err
}

// open returns the pause that a request names.
func (s *Server) open(r *http.Request, who member) (*desk.Case, error) {
	c, err := s.desk.Show(r.Context(), who.Tenant, r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	if err := who.mayOpen(c.Record); err != nil {
		return c, err
	}
	return c, s.desk.AuditShown(r.Context(), c, who.User)
}

func (s *Server) show(r *http.Request, who member) (staffapi.Case, error) {
	c, err := s.open(r, who)
	if err != nil {
		return staffapi.Case{}, err
	}
	audit, err := s.auditOfTask(r.Context(), who, c.Record.GetTaskId())
	return caseOf(c, audit), err
}

func (s *Server) decide(r *http.Request, who member, d staffapi.Decision) (staffapi.Pause, error) {
	record, err := s.desk.Decide(r.Context(), who.Tenant, &meshv1.Decision{
		PauseId: r.PathValue("id"), DecisionId: d.DecisionID, Action: d.Action, Text: d.Text, Arguments: d.Arguments,
		Actor: who.User,
	}, who.Roles)
	return pauseOf(record), err
}

func (s *Server) timeline(r *http.Request, who member) (staffapi.Timeline, error) {
	ctx, id := r.Context(), r.PathValue("id")
	if !who.Overseer {
		return staffapi.Timeline{}, errNoOverseer
	}
	if !subjects.ValidID(id) {
		return staffapi.Timeline{}, store.ErrNoTask
	}
	st, err := s.store(ctx)
	if err != nil {
		return staffapi.Timeline{}, err
	}
	record, err := st.Task(ctx, who.Tenant, id)
	if err != nil {
		return staffapi.Timeline{}, err
	}
	entries, err := s.bus.Journal.Trace(ctx, who.Tenant, id)
	if err != nil {
		return staffapi.Timeline{}, err
	}
	state := record.GetTask().GetStatus().GetState()
	if record.GetTurn() != "" {
		state = sluicev1.State_STATE_WORKING
	}
	audit, err := s.auditOfTask(ctx, who, id)
	return staffapi.Timeline{
		TaskID: id, User: record.GetTask().GetUser(), State: meshv1.Word(state),
		Steps: append([]timeline.Step{}, timeline.Steps(entries)...), Audit: audit,
	}, err
}

func (s *Server) audit(r *http.Request, who member) (staffapi.Records, error) {
	filter, err := auditFilter(r, who)
	if err != nil {
		return staffapi.Records{}, err
	}
	return s.records(r.Context(), filter)
}

func auditFilter(r *http.Request, who member) (store.AuditQuery, error) {
	if !who.Overseer {
		return store.AuditQuery{}, errNoOverseer
	}
	q := queryOf(r)
	filter := store.AuditQuery{
		Tenant: who.Tenant, Shared: true, TaskID: q.text("taskId"),
		Kind: q.oneOf("kind", append([]string{""}, meshv1.AuditKinds...)...), Actor: q.text("actor"),
	}
	filter.Since, filter.Until = q.period()
	filter.NewestFirst = q.oneOf("order", "newest", "oldest") == "newest"
	filter.Limit, filter.PageToken = q.page()
	return filter, q.done()
}

func (s *Server) auditOfTask(ctx context.Context, who member, task string) ([]staffapi.Record, error) {
	page, err := s.records(ctx, store.AuditQuery{
		Tenant: who.Tenant, TaskID: task, NewestFirst: true, Limit: staffapi.MaxPageSize,
	})
	slices.Reverse(page.Records)
	return page.Records, err
}

func (s *Server) records(ctx context.Context, filter store.AuditQuery) (staffapi.Records, error) {
	st, err := s.store(ctx)
	if err != nil {
		return staffapi.Records{}, err
	}
	records, next, err := st.Audit(ctx, filter)
	return staffapi.Records{Records: each(records, staffapi.RecordOf), NextPageToken: next}, err
}

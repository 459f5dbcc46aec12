package staff

import (
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/api/explanation"
	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// These are the operations on tasks, which the API and the console share as they do those on pauses.

var taskStates = []string{"working", "input_required", "completed", "failed", "canceled"}

// mostExchanges is the longest page of a conversation that memory gives.
const mostExchanges = 200

// taskStore returns the store to a member who may look at tasks.
func (s *Server) taskStore(r *http.Request, who member) (store.Store, error) {
	if who.Overseer || who.Reader {
		return s.store(r.Context())
	}
	p, err := s.projects.Current(r.Context())
	if err != nil {
		return nil, err
	}
	return nil, refusal(http.StatusForbidden, "tasks.no_role", "role", p.Staff.Role)
}

func (s *Server) tasks(r *http.Request, who member) (staffapi.Tasks, error) {
	st, err := s.taskStore(r, who)
	if err != nil {
		return staffapi.Tasks{}, err
	}
	q := queryOf(r)
	filter := store.SearchQuery{Tenant: who.Tenant}
	if user := q.text("user"); user != "" {
		// An id may itself end in a space, and Hangul that was copied may have come apart into its letters.
		filter.Users = slices.Compact([]string{q.values.Get("user"), user, norm.NFC.String(user)})
	}
	state := q.oneOf("state", append([]string{""}, taskStates...)...)
	filter.State = sluicev1.State(sluicev1.State_value["STATE_"+strings.ToUpper(state)])
	filter.ErrorCode = q.oneOf("errorCode", append([]string{""}, explanation.ErrorCodes()...)...)
	filter.Since, filter.Until = q.period()
	filter.Limit, filter.PageToken = q.page()
	if err := q.done(); err != nil {
		return staffapi.Tasks{}, err
	}
	records, next, err := st.Search(r.Context(), filter)
	return staffapi.Tasks{Tasks: each(records, explanation.TaskOf), NextPageToken: next}, err
}

// task returns the task that the path names.
func (s *Server) task(r *http.Request, who member) (store.Store, *meshv1.TaskRecord, error) {
	st, err := s.taskStore(r, who)
	if err != nil {
		return nil, nil, err
	}
	id := strings.TrimSpace(r.PathValue("id"))
	if !subjects.ValidID(id) {
		return nil, nil, store.ErrNoTask
	}
	record, err := st.Task(r.Context(), who.Tenant, id)
	return st, record, err
}

func (s *Server) explainTask(r *http.Request, who member) (staffapi.Explanation, error) {
	st, record, err := s.task(r, who)
	if err != nil {
		return staffapi.Explanation{}, err
	}
	return explanation.Of(r.Context(), s.bus, st, record)
}

// conversation returns nothing before the audit log has the reading.
func (s *Server) conversation(r *http.Request, who member) (staffapi.Conversation, error) {
	ctx := r.Context()
	if !who.Reader {
		p, err := s.projects.Current(ctx)
		if err != nil {
			return staffapi.Conversation{}, err
		}
		return staffapi.Conversation{}, refusal(http.StatusForbidden, "conversation.no_role",
			"role", p.Staff.ConversationRole)
	}
	q := queryOf(r)
	size, token := q.page()
	if err := q.done(); err != nil {
		return staffapi.Conversation{}, err
	}
	st, record, err := s.task(r, who)
	if err != nil {
		return staffapi.Conversation{}, err
	}
	conversation, err := s.transcript(r, record, &sluicev1.HistoryRequest{
		TaskId: record.GetTask().GetTaskId(), PageSize: uint32(min(size, mostExchanges)), PageToken: token,
	})
	if err != nil {
		return staffapi.Conversation{}, err
	}
	err = st.Record(ctx, &meshv1.AuditRecord{
		Id: rand.Text(), Time: timestamppb.Now(), Tenant: who.Tenant, TaskId: record.GetTask().GetTaskId(),
		Kind: meshv1.AuditReading, Actor: who.User,
	})
	if err != nil {
		unaudited := refusal(http.StatusServiceUnavailable, "conversation.not_audited")
		unaudited.cause = err
		return staffapi.Conversation{}, unaudited
	}
	return conversation, nil
}

// transcript asks memory, so that staff read what the user's own client would, but for sealed values.
func (s *Server) transcript(
	r *http.Request, record *meshv1.TaskRecord, request *sluicev1.HistoryRequest,
) (staffapi.Conversation, error) {
	ctx, tenant := r.Context(), record.GetTenant()
	var page sluicev1.Transcript
	err := bus.Ask(ctx, s.bus.JS.Conn(), subjects.Export(s.bus.Orchestrator, tenant, "conversation"), request, &page)
	switch refused, _ := errors.AsType[*sluicev1.Failure](err); {
	case refused.GetErrorCode() == sluicev1.CodeNotFound:
		return staffapi.Conversation{}, store.ErrNoTask
	case refused.GetErrorCode() == sluicev1.CodeInvalidRequest:
		return staffapi.Conversation{}, store.ErrBadPageToken
	case err != nil:
		return staffapi.Conversation{}, err
	}
	inline := func(parts []*sluicev1.Part) staffapi.Parts {
		loaded, failed := s.bus.Blobs.Load(ctx, tenant, parts, false)
		if fault.IsOutage(failed) {
			err = failed
		}
		if failed != nil {
			return parts // The blob has gone with its task.
		}
		return loaded
	}
	exchanges := each(page.GetExchanges(), func(e *sluicev1.Exchange) staffapi.TaskExchange {
		out := staffapi.TaskExchange{
			TaskID: e.GetTaskId(), ErrorCode: e.GetFailure().GetErrorCode(), Told: e.GetFailure().GetMessage(),
			Exchange: staffapi.Exchange{Request: inline(e.GetRequest()), Answer: inline(e.GetAnswer())},
		}
		if e.GetTime() != nil {
			out.Time = e.GetTime().AsTime()
		}
		if e.GetState() != sluicev1.State_STATE_UNSPECIFIED {
			out.State = meshv1.Word(e.GetState())
		}
		return out
	})
	return staffapi.Conversation{
		User: record.GetTask().GetUser(), ContextID: record.GetTask().GetContextId(), Exchanges: exchanges,
		NextPageToken: page.GetNextPageToken(),
	}, err
}

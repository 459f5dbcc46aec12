package staff

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/hitl/desk"
)

// localUser is who the audit log names for the holder of the local token.
const localUser = "console"

// A member is a caller who has been admitted as staff.
type member struct {
	auth.Identity
	// Overseer says that they may read the audit log and any task's timeline.
	Overseer bool
}

// admit takes the result of identifying a caller, and wants a role that staff have.
func admit(p *config.Project, id auth.Identity, err error) (member, error) {
	if err != nil {
		return member{}, unidentified(err)
	}
	if !slices.ContainsFunc(p.StaffRoles(), func(role string) bool { return slices.Contains(id.Roles, role) }) {
		return member{}, refuse(http.StatusForbidden, "You need the role %q, or one that a kind of pause asks for.", p.Staff.Role)
	}
	return member{Identity: id, Overseer: slices.Contains(id.Roles, p.Staff.Role)}, nil
}

func (s *Server) isLocal(p *config.Project, token string) bool {
	return p.Auth == nil && s.localToken != "" && subtle.ConstantTimeCompare([]byte(token), []byte(s.localToken)) == 1
}

func (s *Server) byToken(ctx context.Context, p *config.Project, token string) (member, error) {
	if s.isLocal(p, token) {
		return admit(p, auth.Identity{User: localUser, Tenant: config.DefaultTenant, Roles: p.StaffRoles()}, nil)
	}
	id, err := auth.Token(ctx, p, token)
	return admit(p, id, err)
}

// byHeaders identifies a caller of the API, which takes no cookie.
func (s *Server) byHeaders(r *http.Request) (member, error) {
	p, err := s.bus.Bundles.Current(r.Context())
	if err != nil {
		return member{}, err
	}
	if p.Auth == nil {
		return s.byToken(r.Context(), p, auth.Bearer(r))
	}
	id, err := auth.Request(p, r)
	return admit(p, id, err)
}

// Refusal is what a caller is told when a request fails.
type Refusal struct {
	Code    string `json:"errorCode"`
	Message string `json:"message"`

	status int
	cause  error
}

func (r *Refusal) Error() string { return r.Message }

var codes = map[int]string{
	http.StatusBadRequest:            sluicev1.CodeInvalidRequest,
	http.StatusRequestEntityTooLarge: sluicev1.CodeInvalidRequest,
	http.StatusMethodNotAllowed:      sluicev1.CodeInvalidRequest,
	http.StatusUnauthorized:          sluicev1.CodeAuthRequired,
	http.StatusForbidden:             "FORBIDDEN",
	http.StatusNotFound:              sluicev1.CodeNotFound,
	http.StatusConflict:              "CONFLICT",
	http.StatusGone:                  sluicev1.CodePauseExpired,
	http.StatusServiceUnavailable:    sluicev1.CodeUpstreamUnavailable,
}

func refuse(status int, format string, args ...any) *Refusal {
	return &Refusal{Code: codes[status], Message: fmt.Sprintf(format, args...), status: status}
}

func unidentified(err error) *Refusal {
	status, public := auth.Status(err)
	r := refuse(status, "Not admitted: %s.", public)
	r.cause = err
	return r
}

// explain sorts an error into what the caller is told, and logs what they are not.
func (s *Server) explain(r *http.Request, err error) *Refusal {
	refusal := sorted(err)
	if refusal.status >= http.StatusInternalServerError {
		s.bus.Log.Warn("a request of staff failed", "route", r.Pattern, "error", refusal.cause)
	} else if refusal.cause != nil {
		s.bus.Log.Debug("a request of staff was refused", "route", r.Pattern, "error", refusal.cause)
	}
	return refusal
}

func sorted(err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, "The request is over %d bytes.", bodyBytes)
	}
	switch f := fault.Of(err); {
	case errors.Is(err, store.ErrNoPause):
		return refuse(http.StatusNotFound, "There is no such pause.")
	case errors.Is(err, store.ErrNoTask):
		return refuse(http.StatusNotFound, "There is no such task.")
	case errors.Is(err, store.ErrBadPageToken):
		return refuse(http.StatusBadRequest, "The pageToken is not valid.")
	case errors.Is(err, desk.ErrForbidden):
		return refuse(http.StatusForbidden, "This pause needs a role that you lack, or is of a task of your own.")
	case errors.Is(err, desk.ErrConflict):
		return refuse(http.StatusConflict, "This pause has already been settled another way. Your decision was not applied.")
	case errors.Is(err, desk.ErrExpired):
		return refuse(http.StatusGone, "This pause has expired. Your decision was not applied.")
	case f.Code == sluicev1.CodeInvalidRequest:
		return refuse(http.StatusBadRequest, "%s", f.Failure().GetMessage())
	}
	refusal := refuse(http.StatusServiceUnavailable, "The mesh cannot be reached. Try again; a repeated decision applies once.")
	refusal.cause = err
	return refusal
}

package staff

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/api/auth"
	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/hitl/desk"
)

// A refusalError is what a caller is told when a request fails, and what they are not.
type refusalError struct {
	staffapi.Refusal
	status int
	cause  error
	// key and values are those of the message in the console's words, if it is there.
	key    string
	values []any
}

func (r *refusalError) Error() string { return r.Message }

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

// in returns the message in a speaker's language.
func (r *refusalError) in(s speaker) string {
	if r.key == "" {
		return s.language.Translate(r.Message)
	}
	return s.say(r.key, r.values...)
}

// refusal takes the key of a sentence in the console's words. The API says it in English.
func refusal(status int, key string, values ...any) *refusalError {
	r := refuse(status, "%s", speakerFor("").say(key, values...))
	r.key, r.values = key, values
	return r
}

// refuse is for what only the API says.
func refuse(status int, format string, args ...any) *refusalError {
	return &refusalError{
		Refusal: staffapi.Refusal{Code: codes[status], Message: fmt.Sprintf(format, args...)}, status: status,
	}
}

// because notes the cause, for the log.
func (r *refusalError) because(cause error) *refusalError {
	r.cause = cause
	return r
}

func hasStatus(err error, status int) bool {
	r, ok := errors.AsType[*refusalError](err)
	return ok && r.status == status
}

func unidentified(err error) *refusalError {
	status, public := auth.Status(err)
	if errors.Is(err, auth.ErrUnavailable) {
		return refusal(status, "login.issuer_away").because(err)
	}
	return refuse(status, "Not admitted: %s.", public).because(err)
}

// explain sorts an error into what the caller is told, and logs what they are not.
func (s *Server) explain(r *http.Request, who member, err error) *refusalError {
	told := sorted(who, err)
	if told.status >= http.StatusInternalServerError {
		s.bus.Log.Warn("a request of staff failed", "route", r.Pattern, "error", told.cause)
	} else if told.cause != nil {
		s.bus.Log.Debug("a request of staff was refused", "route", r.Pattern, "error", told.cause)
	}
	return told
}

func sorted(who member, err error) *refusalError {
	if told, ok := errors.AsType[*refusalError](err); ok {
		return told
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, "The request is over %d bytes.", bodyBytes)
	}
	if blocked, ok := errors.AsType[*desk.BlockedError](err); ok {
		key := "refusal.blocked_output"
		if blocked.ToolInput {
			key = "refusal.blocked_input"
		}
		return refusal(http.StatusBadRequest, key, "rules", strings.Join(blocked.Rules, ", "))
	}
	switch f := fault.Of(err); {
	case errors.Is(err, store.ErrNoPause):
		return refusal(http.StatusNotFound, "refusal.no_pause", "tenant", who.Tenant)
	case errors.Is(err, store.ErrNoTask):
		return refusal(http.StatusNotFound, "refusal.no_task", "tenant", who.Tenant)
	case errors.Is(err, store.ErrBadPageToken):
		return refusal(http.StatusBadRequest, "refusal.page_token")
	case errors.Is(err, errNoOverseer):
		return refusal(http.StatusForbidden, "refusal.no_overseer", "role", who.overseerRole)
	case errors.Is(err, desk.ErrForbidden):
		return refusal(http.StatusForbidden, "refusal.forbidden")
	case errors.Is(err, desk.ErrAgreed):
		return refusal(http.StatusForbidden, "refusal.agreed")
	case errors.Is(err, desk.ErrConflict):
		return refusal(http.StatusConflict, "refusal.conflict")
	case errors.Is(err, desk.ErrExpired):
		return refusal(http.StatusGone, "refusal.expired")
	case errors.Is(err, desk.ErrUnscreened):
		return refusal(http.StatusServiceUnavailable, "refusal.unscreened").because(err)
	case f.Code == sluicev1.CodeInvalidRequest:
		return refuse(http.StatusBadRequest, "%s", f.Failure().GetMessage())
	}
	return refusal(http.StatusServiceUnavailable, "refusal.outage").because(err)
}

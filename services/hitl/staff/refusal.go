package staff

import (
	"errors"
	"fmt"
	"net/http"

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

func unidentified(err error) *refusalError {
	status, public := auth.Status(err)
	r := refuse(status, "Not admitted: %s.", public)
	r.cause = err
	return r
}

// explain sorts an error into what the caller is told, and logs what they are not.
func (s *Server) explain(r *http.Request, err error) *refusalError {
	told := sorted(err)
	if told.status >= http.StatusInternalServerError {
		s.bus.Log.Warn("a request of staff failed", "route", r.Pattern, "error", told.cause)
	} else if told.cause != nil {
		s.bus.Log.Debug("a request of staff was refused", "route", r.Pattern, "error", told.cause)
	}
	return told
}

func sorted(err error) *refusalError {
	if told, ok := errors.AsType[*refusalError](err); ok {
		return told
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
	case errors.Is(err, desk.ErrAgreed):
		return refuse(http.StatusForbidden,
			"You have had your part in this approval. Each step needs a different person.")
	case errors.Is(err, desk.ErrConflict):
		return refuse(http.StatusConflict,
			"This pause has already been settled another way. Your decision was not applied.")
	case errors.Is(err, desk.ErrExpired):
		return refuse(http.StatusGone, "This pause has expired. Your decision was not applied.")
	case errors.Is(err, desk.ErrUnscreened):
		told := refuse(http.StatusServiceUnavailable,
			"A policy could not check this, so nothing is decided. Try again.")
		told.cause = err
		return told
	case f.Code == sluicev1.CodeInvalidRequest:
		return refuse(http.StatusBadRequest, "%s", f.Failure().GetMessage())
	}
	told := refuse(http.StatusServiceUnavailable,
		"The mesh cannot be reached. Try again; a repeated decision applies once.")
	told.cause = err
	return told
}

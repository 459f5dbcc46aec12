// Package fault keeps what a user is told about an error apart from its cause, and holds
// the one table that sorts upstream errors into error codes.
package fault

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/base/say"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Error is an error that ends a task with a known code.
type Error struct {
	// Code is one of the sluicev1 error codes.
	Code string
	// Public replaces the code's fixed sentence. It must hold no upstream or user text.
	Public string
	// Detail tells the project's authors what to mend, in the log and the task's trace. It may
	// name what the project configures and places in its source, and must hold no content.
	Detail string
	// RetryAfter is how long the upstream asked us to wait; zero if it did not.
	RetryAfter time.Duration
	// Cause is for the log.
	Cause error
}

var codes = map[string]struct {
	retryable bool
	sentence  say.Key
}{
	sluicev1.CodeGuardrailBlocked:        {false, "error.guardrail_blocked"},
	sluicev1.CodeUpstreamUnavailable:     {true, "error.upstream_unavailable"},
	sluicev1.CodeUpstreamTimeout:         {true, "error.upstream_timeout"},
	sluicev1.CodeRateLimited:             {true, "error.rate_limited"},
	sluicev1.CodeAuthRequired:            {false, "error.auth_required"},
	sluicev1.CodeInternalError:           {false, "error.internal_error"},
	sluicev1.CodeResponseGuardrailFailed: {false, "error.response_guardrail_failed"},
	sluicev1.CodeContractViolation:       {false, "error.contract_violation"},
	sluicev1.CodeInvalidRequest:          {false, "error.invalid_request"},
	sluicev1.CodeNoRoute:                 {false, "error.no_route"},
	sluicev1.CodeChildFailed:             {false, "error.child_failed"},
	sluicev1.CodeChildUnresolved:         {true, "error.child_unresolved"},
	sluicev1.CodeConversationBusy:        {true, "error.conversation_busy"},
	sluicev1.CodePauseExpired:            {false, "error.pause_expired"},
	sluicev1.CodeBudgetExceeded:          {false, "error.budget_exceeded"},
	sluicev1.CodeNotFound:                {false, "error.not_found"},
	sluicev1.CodeNotCancelable:           {false, "error.not_cancelable"},
}

// New returns an error with the code's fixed sentence. The cause may be nil.
func New(code string, cause error) *Error { return &Error{Code: code, Cause: cause} }

// Public returns an error with a more exact sentence than the code's. The values are pairs of a name
// and its value.
func Public(code string, sentence say.Key, values ...any) *Error {
	return &Error{Code: code, Public: say.English(sentence, values...)}
}

// Detailed returns an error with the code's fixed sentence, and a formatted detail.
func Detailed(code, format string, args ...any) *Error {
	return &Error{Code: code, Detail: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	text := e.Code
	if e.Public != "" {
		text += ": " + e.Public
	}
	if e.Detail != "" {
		text += ": " + e.Detail
	}
	if e.Cause != nil {
		text += ": " + e.Cause.Error()
	}
	return text
}

func (e *Error) Unwrap() error { return e.Cause }

// Why returns what may be logged of the error besides its code. That leaves out the public
// sentence, which may name what the sender wrote.
func (e *Error) Why() error {
	switch {
	case e.Detail == "":
		return e.Cause
	case e.Cause == nil:
		return errors.New(e.Detail)
	}
	return fmt.Errorf("%s: %w", e.Detail, e.Cause)
}

// Retryable reports whether the same request may succeed later.
func (e *Error) Retryable() bool { return codes[e.Code].retryable }

// Failure returns what the user is told, before it is put into their language.
func (e *Error) Failure() *sluicev1.Failure {
	sentence := e.Public
	if sentence == "" {
		sentence = say.English(codes[e.Code].sentence)
	}
	return &sluicev1.Failure{ErrorCode: e.Code, Retryable: e.Retryable(), Message: sentence}
}

// Of returns the Error in err's chain. Any other error is a bug: INTERNAL_ERROR.
func Of(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return New(sluicev1.CodeInternalError, err)
}

// Transport sorts an error from sending a request or reading its reply.
func Transport(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	e := New(sluicev1.CodeUpstreamUnavailable, Quoted(err))
	if ne, ok := errors.AsType[net.Error](err); ok && ne.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		e.Code = sluicev1.CodeUpstreamTimeout
	}
	// A library's error may quote the reply. The network's own holds only addresses.
	if op, ok := errors.AsType[*net.OpError](err); ok && strings.HasSuffix(err.Error(), op.Error()) {
		e.Cause = err
	}
	return e
}

// Status sorts an HTTP reply that is not a success. A status that the table does not
// name gets the code otherwise.
func Status(res *http.Response, otherwise string) *Error {
	e := New(otherwise, fmt.Errorf("HTTP status %d", res.StatusCode))
	switch status := res.StatusCode; {
	case status == http.StatusTooManyRequests:
		e.Code = sluicev1.CodeRateLimited
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		e.Code = sluicev1.CodeAuthRequired
	case status == http.StatusRequestTimeout:
		e.Code = sluicev1.CodeUpstreamTimeout
	case status >= http.StatusInternalServerError:
		e.Code = sluicev1.CodeUpstreamUnavailable
	}
	e.RetryAfter = retryAfter(res.Header)
	return e
}

package dialog

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/fault"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

// CodeCanceled is the error code of a task that was canceled, which has no failure of its own.
const CodeCanceled = "CANCELED"

// FailureOf returns what a user is told of a request's error. A cause that is not theirs goes to the log.
func FailureOf(ctx context.Context, call *core.Call, log *slog.Logger, err error) *sluicev1.Failure {
	failure, _ := errors.AsType[*sluicev1.Failure](err)
	code := sluicev1.CodeUpstreamUnavailable
	switch {
	case failure == core.ErrNoRoom, failure == core.ErrTokenEnded,
		failure.GetErrorCode() == sluicev1.CodeInvalidRequest:
		return call.Language.Failure(failure)
	case errors.Is(err, client.ErrNotFound):
		code = sluicev1.CodeNotFound
	case errors.Is(err, client.ErrInboxFull):
		code = sluicev1.CodeRateLimited
	case ctx.Err() != nil:
		// The client has gone, or the replica is going.
	case failure != nil && !failure.GetRetryable():
		code = sluicev1.CodeInternalError
		fallthrough
	default:
		log.Warn("a gateway request failed", "task", call.TaskID, "error", err)
	}
	return call.Language.Failure(fault.New(code, nil).Failure())
}

// FailureOfRefusal gives a refusal the error code that goes with its status.
func FailureOfRefusal(refusal *core.Refusal) *sluicev1.Failure {
	code := sluicev1.CodeInvalidRequest
	switch refusal.Status {
	case http.StatusUnauthorized, http.StatusForbidden:
		code = sluicev1.CodeAuthRequired
	case http.StatusNotFound:
		code = sluicev1.CodeNotFound
	case http.StatusTooManyRequests:
		code = sluicev1.CodeRateLimited
	case http.StatusServiceUnavailable:
		code = sluicev1.CodeUpstreamUnavailable
	}
	return &sluicev1.Failure{ErrorCode: code, Retryable: fault.New(code, nil).Retryable(), Message: refusal.Sentence}
}

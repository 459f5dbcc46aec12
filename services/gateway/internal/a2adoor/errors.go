package a2adoor

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/errordetails"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/say"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

// wording is what the two bindings call a status. The SDK keeps its own table private.
type wording struct {
	kind      error
	rpc       int
	rest      string
	errorCode string
}

var wordings = map[int]wording{
	http.StatusUnauthorized: {a2a.ErrUnauthenticated, -31401, "UNAUTHENTICATED", sluicev1.CodeAuthRequired},
	http.StatusForbidden:    {a2a.ErrUnauthorized, -31403, "PERMISSION_DENIED", sluicev1.CodeAuthRequired},
	http.StatusNotFound:     {a2a.ErrMethodNotFound, -32601, "NOT_FOUND", sluicev1.CodeNotFound},
	http.StatusUnsupportedMediaType: {
		a2a.ErrUnsupportedContentType, -32005, "INVALID_ARGUMENT", sluicev1.CodeInvalidRequest,
	},
	http.StatusTooManyRequests:    {a2a.ErrServerError, -32000, "RESOURCE_EXHAUSTED", sluicev1.CodeRateLimited},
	http.StatusServiceUnavailable: {a2a.ErrServerError, -32000, "UNAVAILABLE", sluicev1.CodeUpstreamUnavailable},
}

// Refuse implements core.Door.
func (*Door) Refuse(w http.ResponseWriter, r *http.Request, f *core.Refusal) {
	words, ok := wordings[f.Status]
	if !ok {
		words = wording{a2a.ErrInvalidRequest, -32600, "INVALID_ARGUMENT", sluicev1.CodeInvalidRequest}
	}
	details := []any{
		errordetails.NewErrorInfo(a2a.ErrorReason(words.kind), a2a.ProtocolDomain, codeOf(words.errorCode)),
	}
	body := map[string]any{
		"error": map[string]any{"code": f.Status, "status": words.rest, "message": f.Sentence, "details": details},
	}
	if r.URL.Path == rpcPath {
		body = map[string]any{
			"jsonrpc": "2.0", "id": nil,
			"error": map[string]any{"code": words.rpc, "message": f.Sentence, "data": details},
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(f.Status)
	_ = json.NewEncoder(w).Encode(body) // Nobody is left to tell.
}

func codeOf(errorCode string) map[string]string {
	return map[string]string{
		"errorCode": errorCode, "retryable": strconv.FormatBool(fault.New(errorCode, nil).Retryable()),
	}
}

func invalid(sentence say.Key, values ...any) error {
	return a2a.NewError(a2a.ErrInvalidParams, say.English(sentence, values...))
}

// public returns what the caller is told of an error. The SDK sends an error's text as
// it is, so every error of a method passes through here.
func (c *call) public(ctx context.Context, err error) error {
	err = c.inEnglish(ctx, err)
	if worded, ok := errors.AsType[*a2a.Error](err); ok {
		translated := *worded
		translated.Message = c.Language.Translate(worded.Message)
		return &translated
	}
	return err
}

func (c *call) inEnglish(ctx context.Context, err error) error {
	if worded, ok := errors.AsType[*a2a.Error](err); ok {
		return worded
	}
	if refused, ok := errors.AsType[*core.Refusal](err); ok {
		c.Refuse(refused)
		return a2a.ErrServerError
	}
	failure, _ := errors.AsType[*sluicev1.Failure](err)
	kind, code := a2a.ErrServerError, sluicev1.CodeUpstreamUnavailable
	switch {
	case err == nil:
		return nil
	case errors.Is(err, client.ErrNotFound):
		return a2a.NewError(a2a.ErrTaskNotFound, say.English("error.not_found"))
	case errors.Is(err, client.ErrFinished):
		return a2a.NewError(a2a.ErrUnsupportedOperation, say.English("error.not_cancelable"))
	case failure == core.ErrNoRoom:
		return a2a.NewError(a2a.ErrServerError, failure.GetMessage()).WithErrorInfoMeta(codeOf(failure.GetErrorCode()))
	case failure == core.ErrTokenEnded:
		return a2a.NewError(a2a.ErrUnauthenticated, failure.GetMessage()).
			WithErrorInfoMeta(codeOf(failure.GetErrorCode()))
	case errors.Is(err, core.ErrOtherConversation):
		return invalid("a2a.other_context")
	case errors.Is(err, client.ErrRunning):
		return a2a.NewError(a2a.ErrUnsupportedOperation, say.English("gateway.running"))
	case errors.Is(err, client.ErrTaskIDTaken):
		return invalid("a2a.message_id_taken")
	case failure.GetErrorCode() == sluicev1.CodeInvalidRequest:
		return a2a.NewError(a2a.ErrInvalidParams, failure.GetMessage())
	case errors.Is(err, client.ErrInboxFull):
		code = sluicev1.CodeRateLimited
	case ctx.Err() != nil:
		// The client has gone, or the replica is going.
	case failure != nil && !failure.GetRetryable():
		kind, code = a2a.ErrInternalError, sluicev1.CodeInternalError
		fallthrough
	default:
		c.door.log.Warn("a gateway request failed", "task", c.TaskID, "error", err)
	}
	return a2a.NewError(kind, fault.New(code, nil).Failure().GetMessage()).WithErrorInfoMeta(codeOf(code))
}

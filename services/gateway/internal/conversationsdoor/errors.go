package conversationsdoor

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/fault"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

var codes = map[int]string{
	http.StatusUnauthorized:       sluicev1.CodeAuthRequired,
	http.StatusForbidden:          sluicev1.CodeAuthRequired,
	http.StatusNotFound:           sluicev1.CodeNotFound,
	http.StatusTooManyRequests:    sluicev1.CodeRateLimited,
	http.StatusServiceUnavailable: sluicev1.CodeUpstreamUnavailable,
}

// Refuse implements core.Door.
func (*Door) Refuse(w http.ResponseWriter, _ *http.Request, f *core.Refusal) {
	code := cmp.Or(codes[f.Status], sluicev1.CodeInvalidRequest)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(f.Status)
	failure := map[string]any{"errorCode": code, "message": f.Sentence, "retryable": fault.New(code, nil).Retryable()}
	_ = json.NewEncoder(w).Encode(map[string]any{"error": failure}) // Nobody is left to tell.
}

// fail turns a request away with what its sender may know of an error.
func (d *Door) fail(q *request, err error) {
	refusal, worded := errors.AsType[*core.Refusal](err)
	failure, _ := errors.AsType[*sluicev1.Failure](err)
	switch {
	case worded:
	case errors.Is(err, client.ErrNoConversation):
		refusal = core.Refuse(http.StatusNotFound, "api.no_conversation")
	case errors.Is(err, client.ErrNotFound):
		refusal = core.Refuse(http.StatusNotFound, "gateway.no_file")
	case failure == core.ErrTokenEnded:
		refusal = core.Refuse(http.StatusUnauthorized, "gateway.token_ended")
	case failure == core.ErrNoRoom:
		refusal = core.Refuse(http.StatusTooManyRequests, "gateway.no_room")
	case failure.GetErrorCode() == sluicev1.CodeInvalidRequest:
		refusal = &core.Refusal{Status: http.StatusBadRequest, Sentence: failure.GetMessage()}
	default:
		if q.r.Context().Err() == nil {
			d.log.Warn("a request for a conversation failed", "error", err)
		}
		refusal = core.Refuse(http.StatusServiceUnavailable, "error.upstream_unavailable")
	}
	q.Refuse(refusal)
}

// Package completionsdoor is the gateway's door for OpenAI's chat completions API. The model is the orchestrator.
package completionsdoor

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
	"github.com/sluice/sluice/services/gateway/internal/dialog"
)

const (
	completionsPath = "/v1/chat/completions"
	modelsPath      = "/v1/models"

	conversationHeader = "Sluice-Conversation"
	// retryHeader is where OpenAI's libraries count their automatic retries.
	retryHeader = "X-Stainless-Retry-Count"
)

// Door implements core.Door.
type Door struct{ log *slog.Logger }

// New returns the door.
func New(log *slog.Logger) *Door { return &Door{log} }

// Serves reports whether a path is this door's. That includes some of the API that it only turns away.
func Serves(path string) bool {
	switch path {
	case completionsPath, modelsPath, "/v1/responses", "/v1/completions", "/v1/embeddings":
		return true
	}
	return strings.HasPrefix(path, modelsPath+"/")
}

// The headers that OpenAI's JavaScript library sends from a browser.
var extras = core.Extras{Headers: []string{
	conversationHeader, dialog.TentativeHeader,
	retryHeader, "User-Agent", "OpenAI-Organization", "OpenAI-Project", "X-Stainless-Arch",
	"X-Stainless-Helper-Method", "X-Stainless-Lang", "X-Stainless-OS", "X-Stainless-Package-Version",
	"X-Stainless-Runtime", "X-Stainless-Runtime-Version", "X-Stainless-Timeout",
}}

// Extras implements core.Door.
func (*Door) Extras() core.Extras { return extras }

// ServePublic implements core.Door. Every request needs a token.
func (*Door) ServePublic(http.ResponseWriter, *http.Request, *config.Project, config.Gateway) (bool, *core.Refusal) {
	return false, nil
}

// Serve implements core.Door.
func (d *Door) Serve(w http.ResponseWriter, r *http.Request, c *core.Call, body []byte) {
	id := c.Project.Orchestrator.ID
	model := map[string]any{"id": id, "object": "model", "created": 0, "owned_by": "sluice"}
	switch path := r.URL.Path; {
	case path == completionsPath:
		d.complete(w, r, c, body)
	case !strings.HasPrefix(path, modelsPath):
		c.Refuse(core.Refuse(http.StatusNotFound, "chat.other_api"))
	case r.Method != http.MethodGet:
		c.Refuse(core.Refuse(http.StatusMethodNotAllowed, "chat.method", "method", http.MethodGet))
	case path == modelsPath:
		writeJSON(w, http.StatusOK, map[string]any{"object": "list", "data": []any{model}})
	case path == modelsPath+"/"+id:
		writeJSON(w, http.StatusOK, model)
	default:
		c.Refuse(core.Refuse(http.StatusNotFound, "chat.no_model", "id", id))
	}
}

// Refuse implements core.Door.
func (*Door) Refuse(w http.ResponseWriter, _ *http.Request, refusal *core.Refusal) {
	writeJSON(w, refusal.Status, errorObject(refusal.Status, dialog.FailureOfRefusal(refusal)))
}

// statuses has the HTTP status of each error code for which that is not 502.
var statuses = map[string]int{
	sluicev1.CodeInvalidRequest:      http.StatusBadRequest,
	sluicev1.CodeNotFound:            http.StatusNotFound,
	dialog.CodeCanceled:              http.StatusConflict,
	sluicev1.CodeContractViolation:   http.StatusUnprocessableEntity,
	sluicev1.CodeNoRoute:             http.StatusUnprocessableEntity,
	sluicev1.CodeRateLimited:         http.StatusTooManyRequests,
	sluicev1.CodeConversationBusy:    http.StatusTooManyRequests,
	sluicev1.CodeBudgetExceeded:      http.StatusTooManyRequests,
	sluicev1.CodeInternalError:       http.StatusInternalServerError,
	sluicev1.CodeUpstreamUnavailable: http.StatusServiceUnavailable,
	sluicev1.CodeUpstreamTimeout:     http.StatusGatewayTimeout,
}

func statusOf(failure *sluicev1.Failure) int {
	if status, listed := statuses[failure.GetErrorCode()]; listed {
		return status
	}
	return http.StatusBadGateway
}

func writeFailure(w http.ResponseWriter, failure *sluicev1.Failure) {
	// OpenAI's libraries would otherwise go by the status alone.
	w.Header().Set("X-Should-Retry", strconv.FormatBool(failure.GetRetryable()))
	writeJSON(w, statusOf(failure), errorObject(statusOf(failure), failure))
}

func errorObject(status int, failure *sluicev1.Failure) any {
	kind := "invalid_request_error"
	switch {
	case status == http.StatusTooManyRequests:
		kind = "rate_limit_error"
	case status >= http.StatusInternalServerError:
		kind = "server_error"
	}
	return map[string]any{"error": map[string]any{
		"message": failure.GetMessage(), "type": kind, "param": nil, "code": failure.GetErrorCode(),
		"retryable": failure.GetRetryable(),
	}}
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // Nobody is left to tell.
}

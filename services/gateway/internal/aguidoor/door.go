// Package aguidoor is the gateway's door for AG-UI 1.0. A thread is a conversation, and a pause is an interrupt.
package aguidoor

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"

	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/services/gateway/internal/core"
	"github.com/sluice/sluice/services/gateway/internal/dialog"
)

// Path is where runs are posted.
const Path = "/ag-ui"

type object = map[string]any

// Door implements core.Door.
type Door struct{ log *slog.Logger }

// New returns the door.
func New(log *slog.Logger) *Door { return &Door{log} }

// Extras implements core.Door.
func (*Door) Extras() core.Extras { return core.Extras{Headers: []string{dialog.TentativeHeader}} }

// ServePublic implements core.Door. Every request needs a token.
func (*Door) ServePublic(http.ResponseWriter, *http.Request, *config.Project, config.Gateway) (bool, *core.Refusal) {
	return false, nil
}

// Refuse implements core.Door.
func (*Door) Refuse(w http.ResponseWriter, _ *http.Request, refusal *core.Refusal) {
	failure := dialog.FailureOfRefusal(refusal)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refusal.Status)
	// Nobody is left to tell of an error.
	_ = json.NewEncoder(w).Encode(object{"code": failure.GetErrorCode(), "message": failure.GetMessage()})
}

// Serve implements core.Door.
func (d *Door) Serve(_ http.ResponseWriter, r *http.Request, call *core.Call, body []byte) {
	in := new(input)
	refusal := in.read(r, body)
	call.HeedLanguage(in.ForwardedProps)
	if refusal != nil {
		call.Refuse(refusal)
		return
	}
	run := &run{call: call, input: in, tentative: dialog.WantsTentative(r)}
	var last object
	err := call.WhileTokenHolds(r.Context(), func(ctx context.Context) error {
		return call.Streaming(func() (err error) {
			last, err = run.serve(ctx)
			return err
		})
	})
	if refusal, refused := errors.AsType[*core.Refusal](err); refused {
		call.Refuse(refusal)
		return
	}
	if err != nil {
		last = runError(dialog.FailureOf(r.Context(), call, d.log, err))
	}
	if run.events == nil {
		_ = run.start(r.Context()) // If the token has ended, the error is the only event.
	}
	run.events.Close(core.Data(last))
}

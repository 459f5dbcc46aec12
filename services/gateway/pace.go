package gateway

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/metrics"
)

// pieceBytes is how much a client has to send or take within the service's patience.
const pieceBytes = 64 << 10

var stalled = metrics.Factory.NewCounter(prometheus.CounterOpts{
	Name: "sluice_gateway_stalled_total", Help: "Clients that were dropped because they stopped reading.",
})

// pacedWriter drops a client that stops reading: the server ends a request's context
// when a write fails.
type pacedWriter struct {
	http.ResponseWriter
	control  *http.ResponseController
	patience time.Duration
	dropped  bool
}

func newPacedWriter(w http.ResponseWriter, patience time.Duration) *pacedWriter {
	return &pacedWriter{ResponseWriter: w, control: http.NewResponseController(w), patience: patience}
}

// extend fails only on a closed connection, which the next write reports.
func (w *pacedWriter) extend() { _ = w.control.SetWriteDeadline(time.Now().Add(w.patience)) }

func (w *pacedWriter) Write(p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, pieceBytes) {
		w.extend()
		n, err := w.ResponseWriter.Write(piece)
		if written += n; err != nil {
			w.count(err)
			return written, err
		}
	}
	return written, nil
}

func (w *pacedWriter) Flush() {
	w.extend()
	w.count(w.control.Flush())
}

func (w *pacedWriter) count(err error) {
	if errors.Is(err, os.ErrDeadlineExceeded) && !w.dropped {
		w.dropped = true
		stalled.Inc()
	}
}

// readBody returns the whole body, which has to be JSON if there is one.
func readBody(w *pacedWriter, r *http.Request, limit int64) ([]byte, *refusal) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	media, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if media != "application/json" && media != "application/a2a+json" ||
		!strings.EqualFold(cmp.Or(params["charset"], "utf-8"), "utf-8") || cmp.Or(r.Header.Get("Content-Encoding"), "identity") != "identity" {
		return nil, refuse(http.StatusUnsupportedMediaType, "Send uncompressed JSON in UTF-8, with Content-Type: application/json.")
	}
	var body bytes.Buffer
	var err error
	for err == nil && max(r.ContentLength, int64(body.Len())) <= limit {
		_ = w.control.SetReadDeadline(time.Now().Add(w.patience))
		_, err = io.CopyN(&body, r.Body, pieceBytes)
	}
	switch {
	case err == nil, int64(body.Len()) > limit:
		return nil, refuse(http.StatusRequestEntityTooLarge, "The request is larger than the limit of %d bytes.", limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, refuse(http.StatusRequestTimeout, "The request's body came too slowly.")
	case !errors.Is(err, io.EOF):
		return nil, refuse(http.StatusBadRequest, "The request's body broke off.")
	}
	// A deadline that stayed would end a stream.
	_ = w.control.SetReadDeadline(time.Time{})
	return bytes.TrimPrefix(body.Bytes(), []byte("\uFEFF")), nil
}

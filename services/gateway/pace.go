package gateway

import (
	"errors"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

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

// rates holds a token bucket for each user who has lately made a request of this replica.
type rates struct {
	mu        sync.Mutex
	perMinute int
	users     map[[2]string]*rate.Limiter
	swept     time.Time
}

// take counts a request, or returns how long the user has to wait.
func (r *rates) take(tenant, user string, perMinute int, now time.Time) time.Duration {
	if perMinute == 0 {
		return 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.perMinute != perMinute {
		r.perMinute, r.users = perMinute, map[[2]string]*rate.Limiter{}
	}
	if now.Sub(r.swept) > time.Minute {
		r.swept = now
		for key, bucket := range r.users {
			if bucket.TokensAt(now) >= float64(perMinute) {
				delete(r.users, key)
			}
		}
	}
	key := [2]string{tenant, user}
	if r.users[key] == nil {
		r.users[key] = rate.NewLimiter(rate.Limit(perMinute)/60, perMinute)
	}
	reservation := r.users[key].ReserveN(now, 1)
	wait := reservation.DelayFrom(now)
	if wait > 0 {
		reservation.CancelAt(now)
	}
	return wait
}

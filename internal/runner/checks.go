package runner

import (
	"sync"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
)

// A tally holds an attempt's checks. Like its charges, they join the envelope at each append, and so count only
// if the append wins.
type tally struct {
	mu     sync.Mutex
	checks []*meshv1.Checks
}

// Count notes that a policy was given something to check, for close to store. It is safe for concurrent use.
func (w *Work) Count(checks *meshv1.Checks) {
	checks.Time = timestamppb.Now()
	w.tally.mu.Lock()
	defer w.tally.mu.Unlock()
	w.tally.checks = meshv1.AddChecks(w.tally.checks, checks)
}

func (w *Work) foldChecks() {
	w.tally.mu.Lock()
	defer w.tally.mu.Unlock()
	w.Env.Checks = meshv1.AddChecks(w.Env.GetChecks(), w.tally.checks...)
	w.tally.checks = nil
}

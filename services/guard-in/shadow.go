package guardin

import (
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/runner/shadow"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// checked counts the check of a request, and gives it to the shadow. refusal is why it may not go on.
func (s *Service) checked(w runner.Intake, sent, screened *sluicev1.Message, refusal error) {
	if g, _ := guardrail.Input(w.Project); g != nil { // The check itself has reported the error.
		w.Count(g.Checks())
	}
	if refusal != nil {
		screened = nil
	}
	sample := guardrail.Sample{Content: sent, Passed: screened, Values: w.Unsealed.Values()}
	s.shadows.Watch(w.Work, "request", shadow.Sample{Sample: sample})
}

// checkedHistory counts a history as one check, as it has one set of audit records.
func checkedHistory(w runner.Intake) {
	if g, _ := guardrail.Input(w.Project); g != nil {
		checks := g.Checks()
		checks.Place = meshv1.PlaceHistory
		w.Count(checks)
	}
}

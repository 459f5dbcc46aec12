package memory

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// verdictLabels take only names that the project or Sluice has, so their number is bounded.
var verdictLabels = []string{"place", "action", "policy", "rule"}

var (
	turns = metrics.Factory.NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_turns_total", Help: "Turns that have closed, by the state and error code that they ended in.",
	}, []string{"state", "code"})
	reflectionsFailed = metrics.Factory.NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_reflections_failed_total",
		Help: "Summaries, extractions of facts and hooks after an answer that were given up, by error code.",
	}, []string{"job", "code"})
	turnSeconds = metrics.Factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "sluice_turn_seconds", Help: "Time from a message's arrival in the inbox to the close of its turn.",
		Buckets: metrics.Seconds,
	}, []string{"state"})
	verdicts = metrics.Factory.NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_verdicts_total", Help: "Blocks and masks, one for each rule that acted.",
	}, verdictLabels)
	shadowVerdicts = metrics.Factory.NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_shadow_verdicts_total",
		Help: "What shadows would have blocked and masked, one for each rule, and their undecided and skipped checks.",
	}, verdictLabels)
	pauses = metrics.Factory.NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_pauses_total", Help: "Pauses that have opened.",
	}, []string{"kind"})
	sideEffects = metrics.Factory.NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_side_effects_total", Help: "Claimed calls, by what is known of their side effect.",
	}, []string{"agent", "outcome"})
)

func countVerdict(counter *prometheus.CounterVec, r *meshv1.AuditRecord) {
	counter.WithLabelValues(r.GetPlace(), r.Action(), r.GetPolicy(), meshv1.FullRule(r.GetRule(), r.GetSubRule())).Inc()
}

// storeRecords stores the audit records that have come outside any turn, and counts those of shadows.
func storeRecords(ctx context.Context, st store.Store, records []*meshv1.AuditRecord) error {
	if err := st.Record(ctx, records...); err != nil {
		return fault.Outage(err)
	}
	for _, r := range records {
		if r.GetKind() == meshv1.AuditShadow {
			countVerdict(shadowVerdicts, r)
		}
	}
	return nil
}

// count reads a closed turn's metrics from its envelope, so that what several attempts
// at a stage have done counts once.
func count(env *meshv1.Envelope) {
	state := env.GetTask().GetStatus().GetState()
	turns.WithLabelValues(meshv1.Word(state), env.GetTask().GetStatus().GetFailure().GetErrorCode()).Inc()
	if at := env.GetSubmittedAt(); at != nil {
		turnSeconds.WithLabelValues(meshv1.Word(state)).Observe(max(0, time.Since(at.AsTime()).Seconds()))
	}
	for _, c := range env.GetChecks() {
		if c.GetSkipped() > 0 {
			shadowVerdicts.WithLabelValues(c.GetPlace(), "skipped", c.GetPolicy(), "").Add(float64(c.GetSkipped()))
		}
	}
	var opened []string
	for _, record := range env.GetAudit() {
		switch kind := record.GetKind(); {
		case kind == meshv1.AuditBlock, kind == meshv1.AuditMask:
			countVerdict(verdicts, record)
		case kind == meshv1.AuditPause:
			opened = append(opened, record.GetPauseId())
		case kind == meshv1.AuditSideEffect &&
			slices.Contains(slices.Collect(maps.Values(meshv1.OutcomeReasons)), record.GetReason()):
			sideEffects.WithLabelValues(record.GetRule(), strings.ReplaceAll(record.GetReason(), " ", "_")).Inc()
		}
	}
	if state != sluicev1.State_STATE_INPUT_REQUIRED || env.GetOutcome().GetRefused() {
		return
	}
	for _, p := range env.GetPauses() {
		if slices.Contains(opened, p.GetId()) {
			pauses.WithLabelValues(meshv1.Word(p.GetKind())).Inc()
		}
	}
}

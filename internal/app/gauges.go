package app

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/bus"
)

var (
	backlog = metrics.Factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "sluice_stage_backlog", Help: "Entries that the stage has not finished, in the whole mesh.",
	}, []string{"stage"})
	oldest = metrics.Factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "sluice_stage_oldest_seconds",
		Help: "The age of the oldest entry that the stage has not finished, in the whole mesh.",
	}, []string{"stage"})
	// A vector without labels is absent until it is set.
	fullness = metrics.Factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "sluice_journal_fullness", Help: "The share of the journal's budget in use. Submits are refused from 1.",
	}, nil)
)

// gauges reads the whole mesh's backlog at each scrape. One service does it for all
// stages, so that a stage with no replica has its figures too. A figure that cannot be
// read is absent, never stale.
func gauges(b *bus.Bus) loop {
	return func(ctx context.Context, ready func()) error {
		defer metrics.OnScrape(func(ctx context.Context) {
			backlog.Reset()
			oldest.Reset()
			fullness.Reset()
			measureCertificate(b.JS.Conn())
			if share, err := b.Journal.Fullness(ctx); err == nil {
				fullness.WithLabelValues().Set(share)
			}
			all, err := b.Backlogs(ctx)
			if err != nil {
				b.Log.Warn("cannot read the backlog", "error", err)
			}
			for _, one := range all {
				backlog.WithLabelValues(string(one.Stage)).Set(float64(one.Waiting + one.Running))
				oldest.WithLabelValues(string(one.Stage)).Set(one.Age(time.Now()).Seconds())
			}
		})()
		ready()
		<-ctx.Done()
		return nil
	}
}

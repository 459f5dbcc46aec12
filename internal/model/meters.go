package model

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/base/telemetry"
	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/model/provider"
)

var (
	callSeconds = metrics.Factory.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "sluice_model_call_seconds",
		Help:    "Calls to models, with all their tries. The result is ok or an error code.",
		Buckets: metrics.Seconds,
	}, []string{"model", "result"})
	tokens = metrics.Factory.NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_model_tokens_total", Help: "Input and output tokens, as the models' servers report them.",
	}, []string{"model", "type"})
)

// measure starts the span and the clock of a call. At its end, it charges the context's meter with what
// the provider was asked under the context that it returns.
func (c *Client) measure(ctx context.Context) (context.Context, func(provider.Usage, error)) {
	started := time.Now()
	ctx, span := telemetry.Call(ctx, "chat", c.model.Model)
	if span.IsRecording() {
		span.SetAttributes(semconv.GenAIOperationNameChat, semconv.GenAIRequestModel(c.model.Model),
			semconv.GenAIProviderNameKey.String(c.provider.Traits().Name))
	}
	asked := new(tally)
	return context.WithValue(ctx, tallyKey{}, asked), func(used provider.Usage, err error) {
		usage.Charge(ctx, asked.charges(c.model)...)
		var code string
		if err != nil {
			code = fault.Of(err).Code
		}
		if in, out := max(used.Input, 0), max(used.Output, 0); in+out > 0 {
			tokens.WithLabelValues(c.model.ID, "input").Add(float64(in))
			tokens.WithLabelValues(c.model.ID, "output").Add(float64(out))
			span.SetAttributes(semconv.GenAIUsageInputTokens(in), semconv.GenAIUsageOutputTokens(out))
		}
		callSeconds.WithLabelValues(c.model.ID, cmp.Or(code, "ok")).Observe(time.Since(started).Seconds())
		telemetry.End(span, code)
	}
}

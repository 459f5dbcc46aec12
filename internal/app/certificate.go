package app

import (
	"crypto/x509"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/base/metrics"
)

var certificateExpiry = metrics.Factory.NewGaugeVec(prometheus.GaugeOpts{
	Name: "sluice_nats_certificate_expiry_seconds",
	Help: "When the NATS server's certificate or one of its authorities expires, in Unix time.",
}, nil)

// measureCertificate leaves the gauge absent on a connection without TLS.
func measureCertificate(nc *nats.Conn) {
	certificateExpiry.Reset()
	state, err := nc.TLSConnectionState()
	if err != nil || len(state.VerifiedChains) == 0 {
		return
	}
	first := slices.MinFunc(state.VerifiedChains[0], func(a, b *x509.Certificate) int {
		return a.NotAfter.Compare(b.NotAfter)
	})
	certificateExpiry.WithLabelValues().Set(float64(first.NotAfter.Unix()))
}

package bus

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// NATS 2.15 flushes a replicated stream's files at a Raft snapshot and every two minutes, and deletes a file as soon
// as its messages are gone. If the snapshot's file has gone and no later one is flushed, a power cut leaves the
// replica behind its own snapshot. If it leaves all three so, none can ever lead. Two streams would run that
// risk all the time, so on a cluster the inbox gets ballast, and the probes are kept.
const (
	// ballastLife outlasts the next flush.
	ballastLife = 3 * time.Minute
	// keptProbeBytes outlasts the next snapshot, which comes after 8 MB at the latest.
	keptProbeBytes = 24 << 20
)

// Ballast returns the subject of the inbox's messages that nobody reads.
func (n Names) Ballast() string { return n.Subject("ballast") }

// AddBallast keeps the inbox's present file for a while. Its size makes an idle server go on to
// the next file, and so be rid of the submits that it has finished with.
func (b *Bus) AddBallast(ctx context.Context) error {
	if b.JS.Conn().ConnectedClusterName() == "" {
		return nil
	}
	ctx, cancel := bounded(ctx)
	defer cancel()
	if !b.used.Load() {
		// Until the first submit, the inbox has to show that the mesh is unused.
		if last, err := b.LastSubmit(ctx); last == 0 {
			return err
		}
		b.used.Store(true)
	}
	_, err := b.JS.Publish(ctx, b.names.Ballast(), make([]byte, probeBytes),
		jetstream.WithMsgTTL(ballastLife), jetstream.WithRetryAttempts(0))
	return err
}

package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// NATS 2.15 flushes a replicated stream's files at a Raft snapshot and every two minutes, and deletes a file as soon
// as its messages are gone. If the snapshot's file has gone and no later one is flushed, a power cut leaves the
// replica behind its own snapshot. If it leaves all three so, none can ever lead. Three streams would run that
// risk often, so on a cluster the inbox and the drafts get ballast, and the probes are kept.
const (
	// ballastLife outlasts the next flush, as a draft's own life does.
	ballastLife = 3 * time.Minute
	// keptProbeBytes outlasts the next snapshot, which comes after 8 MB at the latest.
	keptProbeBytes = 24 << 20
)

// Ballast returns the subject of a stream's messages that nobody reads.
func (n Names) Ballast(stream string) string { return n.Subject("ballast", stream) }

// AddBallast keeps those streams' present files for a while. Its size makes an idle server go on to
// the next file, and so be rid of the text that it has finished with.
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
	ballast, once := make([]byte, probeBytes), jetstream.WithRetryAttempts(0)
	_, inbox := b.JS.Publish(ctx, b.names.Ballast("inbox"), ballast, once, jetstream.WithMsgTTL(ballastLife))
	_, drafts := b.JS.Publish(ctx, b.names.Ballast("drafts"), ballast, once)
	return errors.Join(inbox, drafts)
}

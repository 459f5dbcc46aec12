// Package bus is Sluice's use of JetStream: the inbox and the journal, and beside them events, drafts,
// flags, blobs and configuration bundles. It is in layer 3, the lowest that may import NATS. It keeps
// streams, and decides nothing about a turn or a project.
//
// A turn has an append-only log. Appending an envelope to it is the checkpoint and the
// hand-over in one write, and every append is a compare-and-set on the log's last entry,
// so each entry has one successor however often it is delivered.
package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// ErrNoMesh means that no project has been applied under the orchestrator id.
var ErrNoMesh = errors.New("no project has been applied")

// Bus is one process's handle on the streams of one orchestrator.
type Bus struct {
	Orchestrator string
	JS           jetstream.JetStream
	Log          *slog.Logger

	Journal  *Journal
	Events   *Events
	Drafts   *Drafts
	Flags    *Flags
	Blobs    *Blobs
	Bundles  *Bundles
	Registry *Registry
	Restores *Restores
	Vault    *Vault
	Push     *Bucket

	names Names
	lease *lease
	inbox jetstream.Stream
	acks  acks
	// used is set once the inbox is known to have had a submit.
	used atomic.Bool
}

// Attach opens what Setup has created. It starts nothing: a process that runs stages
// calls Flags.Watch as well.
func Attach(ctx context.Context, nc *nats.Conn, orch string, log *slog.Logger) (*Bus, error) {
	plain, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	n := Names(orch)
	js := leased{plain, &lease{js: plain, probe: n.Subject("probe")}}
	// The first error stops the rest, and is looked at once.
	stream := func(what string) (s jetstream.Stream) {
		if err == nil {
			s, err = js.Stream(ctx, n.Of(what))
		}
		return s
	}
	kv := func(what string) (b jetstream.KeyValue) {
		if err == nil {
			b, err = js.KeyValue(ctx, n.Of(what))
		}
		return b
	}
	b := &Bus{Orchestrator: orch, JS: js, Log: log, names: n, lease: js.lease, inbox: stream("inbox")}
	b.Blobs = &Blobs{js: js, names: n, stream: stream("blobs"), prefix: workPrefix}
	b.Restores = &Restores{js: js, names: n, stream: stream("bundles")}
	b.Journal = &Journal{log: casLog{js, stream("journal"), log}, names: n, blobs: b.Blobs, restores: b.Restores}
	b.Events = &Events{log: casLog{js, stream("events"), log}, names: n}
	b.Drafts = &Drafts{log: casLog{js, stream("drafts"), log}, names: n, journal: b.Journal}
	b.Flags = newFlags(js, kv("flags"))
	b.Bundles = newBundles(js, n, b.Restores.stream, kv("config"))
	b.Registry = &Registry{kv: kv("registry")}
	b.Vault = &Vault{bus: b}
	b.Push = &Bucket{kv(PushBucket), js}
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrBucketNotFound) {
		return nil, fmt.Errorf("orchestrator %q: %w", orch, ErrNoMesh)
	}
	if err != nil {
		return nil, fmt.Errorf("orchestrator %q: %w", orch, err)
	}
	if stored := b.storedFormat(); stored > format {
		return nil, fmt.Errorf("orchestrator %q is stored in format %d, and this program reads format %d: use a "+
			"newer sluice", orch, stored, format)
	}
	return b, nil
}

// storedFormat is as it was when the bus was attached.
func (b *Bus) storedFormat() int {
	stored, _ := strconv.Atoi(b.Journal.log.stream.CachedInfo().Config.Metadata[formatKey])
	return stored
}

// CheckApplied refuses a mesh that lacks what this release's services need. Commands can read one all the same.
func (b *Bus) CheckApplied() error {
	if b.storedFormat() < format {
		return fmt.Errorf("orchestrator %q was last applied by an earlier release: run 'sluice apply'", b.Orchestrator)
	}
	return nil
}

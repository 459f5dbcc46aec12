package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// probeBytes is a block of a disk, so that each probe needs new room.
	probeBytes = 4 << 10
	// leadersEvery spaces out what would otherwise be most of an idle mesh's requests.
	leadersEvery = 10 * time.Second
	// missingAfter is how long a server may be silent to its peers, who hear from it each second.
	missingAfter = 3 * time.Second
)

// A Prober finds out whether a mesh can work through a connection.
type Prober struct {
	js    jetstream.JetStream
	names Names
	// answered is the last round in which each leader answered.
	answered atomic.Pointer[round]
}

type round struct {
	server string
	ended  time.Time
}

// NewProber returns a Prober for an orchestrator.
func NewProber(js jetstream.JetStream, orch string) *Prober {
	return &Prober{js: js, names: Names(orch)}
}

// Probe returns why the mesh cannot work, or nil. It writes, since a server that is cut off or has no
// room still answers pings and reads. In a cluster it also wants each stream's leader to have answered lately.
func (p *Prober) Probe(ctx context.Context) error {
	ctx, cancel := bounded(ctx)
	defer cancel()
	js, n := p.js, p.names
	if err := CheckServer(js.Conn()); err != nil {
		return err
	}
	_, err := js.Publish(ctx, n.Subject("probe"), make([]byte, probeBytes), jetstream.WithRetryAttempts(0))
	switch {
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		return explained{"no stream takes a write: JetStream has no leader or no room, " +
			"or the project has not been applied with this release", err}
	case errors.Is(err, context.DeadlineExceeded):
		return explained{"a write is not acknowledged", err}
	case err != nil || js.Conn().ConnectedClusterName() == "":
		return Explain(err)
	}
	return p.askLeaders(ctx)
}

func (p *Prober) askLeaders(ctx context.Context) error {
	server, last := p.js.Conn().ConnectedServerId(), p.answered.Load()
	if last != nil && last.server == server && time.Since(last.ended) < leadersEvery {
		return nil
	}
	for _, name := range p.names.replicated() {
		stream, err := p.js.Stream(ctx, name)
		if err != nil {
			return fmt.Errorf("the stream %s does not answer: %w", name, Explain(err))
		}
		cluster := stream.CachedInfo().Cluster
		if cluster != nil && cluster.Leader == "" {
			return fmt.Errorf("the stream %s has no leader", name)
		}
	}
	p.answered.Store(&round{server, time.Now()})
	return nil
}

// replicated lists the streams that every turn needs, and whose state every process may read.
func (n Names) replicated() []string {
	all := []string{"KV_" + n.Of("config"), "KV_" + n.Of("flags")}
	for _, stream := range n.Streams(Layout{}, Lifetimes{}) {
		all = append(all, stream.Name)
	}
	return all
}

// Written lists the streams that turns and probes write to. A bucket would refuse any deletion.
func (n Names) Written() []string {
	return []string{n.Of("journal"), n.Of("inbox"), n.Of("events"), n.Of("drafts"), n.Of("blobs"), n.Of("probes")}
}

// StorageError returns the write error for which a single server has closed a stream, or nil.
// Such a server answers no more writes to that stream until it is restarted, and tells the
// cause only to a deletion. So this deletes a message that cannot exist. In a cluster, the
// other servers take the stream over.
func StorageError(ctx context.Context, js jetstream.JetStream, orch string) error {
	if js.Conn().ConnectedClusterName() != "" {
		return nil
	}
	ctx, cancel := bounded(ctx)
	defer cancel()
	request := fmt.Appendf(nil, `{"seq":%d,"no_erase":true}`, int64(math.MaxInt64))
	for _, name := range Names(orch).Written() {
		reply, err := js.Conn().RequestWithContext(ctx, "$JS.API.STREAM.MSG.DELETE."+name, request)
		if err != nil {
			return nil //nolint:nilerr // Probe says so if NATS does not answer.
		}
		var answer struct {
			Error jetstream.APIError `json:"error"`
		}
		// A write error names its file. A sound stream says only that it has no such message.
		refused := json.Unmarshal(reply.Data, &answer) == nil && answer.Error.ErrorCode == codeDeleteFailed
		if refused && strings.ContainsAny(answer.Error.Description, `/\`) {
			return fmt.Errorf("the stream %s takes no writes until NATS is restarted: %s", name,
				answer.Error.Description)
		}
	}
	return nil
}

// MissingServers names the members of a cluster that the mesh's streams have no contact
// with, as far as the streams answer before the context ends.
func MissingServers(ctx context.Context, js jetstream.JetStream, orch string) []string {
	var mu sync.Mutex
	var missing []string
	var asking sync.WaitGroup
	connected := js.Conn().ConnectedServerName()
	for _, name := range Names(orch).replicated() {
		asking.Go(func() {
			stream, err := js.Stream(ctx, name)
			if err != nil || stream.CachedInfo().Cluster == nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			for _, peer := range stream.CachedInfo().Cluster.Replicas {
				neverHeard := peer.Active == 0 && !peer.Current
				if peer.Name != connected && (peer.Offline || neverHeard || peer.Active > missingAfter) {
					missing = append(missing, peer.Name)
				}
			}
		})
	}
	asking.Wait()
	slices.Sort(missing)
	return slices.Compact(missing)
}

// Servers names the members of the cluster that held the journal when the bus was attached.
func (b *Bus) Servers() []string {
	cluster := b.Journal.log.stream.CachedInfo().Cluster
	if cluster == nil || len(cluster.Replicas) == 0 {
		return nil
	}
	var servers []string
	if cluster.Leader != "" {
		servers = append(servers, cluster.Leader)
	}
	for _, peer := range cluster.Replicas {
		servers = append(servers, peer.Name)
	}
	return servers
}

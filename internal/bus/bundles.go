package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/extension"
	"github.com/sluice/sluice/internal/subjects"
)

const (
	currentKey = "current"
	// cachedProjects is enough for the turns in flight across several quick applies.
	cachedProjects = 8
)

// Bundles keeps every applied configuration under its digest, and points at the current one.
type Bundles struct {
	// Code is what the program has added to this binary, or nil. Set it before the first Load.
	Code *extension.Code

	js      jetstream.JetStream
	names   names
	stream  jetstream.Stream
	pointer jetstream.KeyValue

	watched atomic.Pointer[string]
	mu      sync.Mutex
	cache   []*config.Project
}

func (b *Bundles) subject(digest string, chunk int) string {
	return b.names.subject("bundle", digest, strconv.Itoa(chunk))
}

// Apply stores a project and makes it the one that new turns pin. It returns the
// pointer's revision.
func (b *Bundles) Apply(ctx context.Context, p *config.Project) (uint64, error) {
	// A bundle ends at its first chunk that is not full, which may be empty.
	for i, rest := 0, p.Bundle(); ; i++ {
		n := min(len(rest), subjects.ChunkBytes)
		if _, err := b.js.Publish(ctx, b.subject(p.Digest, i), rest[:n]); err != nil {
			return 0, fmt.Errorf("storing the bundle: %w", err)
		}
		if rest = rest[n:]; n < subjects.ChunkBytes {
			return b.pointer.PutString(ctx, currentKey, p.Digest)
		}
	}
}

// Load returns the project with the given digest. Its error is an Outage if a retry may help.
func (b *Bundles) Load(ctx context.Context, digest string) (*config.Project, error) {
	if p := b.cached(digest); p != nil {
		return p, nil
	}
	if !subjects.ValidID(digest) {
		return nil, fmt.Errorf("%q is not a digest", digest)
	}
	var bundle []byte
	for i := 0; len(bundle) == i*subjects.ChunkBytes; i++ {
		msg, err := lastMessage(ctx, b.stream, b.subject(digest, i))
		if err != nil {
			return nil, err
		}
		if msg == nil {
			return nil, fmt.Errorf("no configuration has the digest %s", digest)
		}
		if bundle = append(bundle, msg.Data...); len(msg.Data) == 0 {
			break
		}
	}
	p, err := config.Open(bundle, b.Code)
	if err != nil {
		return nil, fmt.Errorf("configuration %s: %w", digest, err)
	}
	if p.Digest != digest {
		return nil, fmt.Errorf("configuration %s is damaged", digest)
	}
	return b.remember(p), nil
}

func (b *Bundles) cached(digest string) *config.Project {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := b.index(digest); i >= 0 {
		return b.cache[i]
	}
	return nil
}

func (b *Bundles) index(digest string) int {
	return slices.IndexFunc(b.cache, func(p *config.Project) bool { return p.Digest == digest })
}

// remember returns the one Project of a digest, so that what is derived from it is shared.
func (b *Bundles) remember(p *config.Project) *config.Project {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := b.index(p.Digest); i >= 0 {
		return b.cache[i]
	}
	b.cache = slices.Insert(b.cache[:min(len(b.cache), cachedProjects-1)], 0, p)
	return p
}

// Current returns the project that a new turn pins, or ErrNoMesh.
func (b *Bundles) Current(ctx context.Context) (*config.Project, error) {
	if digest := b.watched.Load(); digest != nil {
		return b.Load(ctx, *digest)
	}
	entry, err := b.pointer.Get(ctx, currentKey)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		err = ErrNoMesh
	}
	if err != nil {
		return nil, Outage(err)
	}
	return b.Load(ctx, string(entry.Value()))
}

func (b *Bundles) update(entry jetstream.KeyValueEntry) {
	if entry.Operation() == jetstream.KeyValuePut {
		b.watched.Store(new(string(entry.Value())))
	}
}

// Applied is one move of the pointer.
type Applied struct {
	Digest string
	Time   time.Time
}

// History returns the last 64 applies, newest first.
func (b *Bundles) History(ctx context.Context) ([]Applied, error) {
	entries, err := b.pointer.History(ctx, currentKey)
	if err != nil && !errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, err
	}
	var applied []Applied
	for _, e := range slices.Backward(entries) {
		applied = append(applied, Applied{Digest: string(e.Value()), Time: e.Created()})
	}
	return applied, nil
}

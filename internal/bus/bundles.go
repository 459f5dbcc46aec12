package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/subjects"
)

const (
	currentKey = "current"
	// pointerLife is how long a reading of the pointer is used, from when it was asked for.
	// An apply waits as long before it returns. A watcher could not promise that: it learns
	// only after many seconds that it has missed something.
	pointerLife = 100 * time.Millisecond
)

// Bundles keeps every applied configuration under its digest, and points at the current one.
type Bundles struct {
	js      jetstream.JetStream
	names   Names
	stream  jetstream.Stream
	pointer jetstream.KeyValue

	// reading is the latest of the pointer. Whoever has taken it out of the channel may renew it.
	reading chan pointerReading
}

type pointerReading struct {
	digest   string
	revision uint64
	err      error
	asked    time.Time
}

func newBundles(js jetstream.JetStream, n Names, stream jetstream.Stream, pointer jetstream.KeyValue) *Bundles {
	b := &Bundles{js: js, names: n, stream: stream, pointer: pointer, reading: make(chan pointerReading, 1)}
	b.reading <- pointerReading{}
	return b
}

func (b *Bundles) subject(digest string, chunk int) string {
	return b.names.Subject("bundle", digest, strconv.Itoa(chunk))
}

// Apply stores a bundle and makes it the one that new turns pin. It returns the
// pointer's revision, once no process can take the previous project for the current one.
func (b *Bundles) Apply(ctx context.Context, digest string, bundle []byte) (uint64, error) {
	// A bundle ends at its first chunk that is not full, which may be empty.
	for i, rest := 0, bundle; ; i++ {
		n := min(len(rest), subjects.ChunkBytes)
		if _, err := b.js.Publish(ctx, b.subject(digest, i), rest[:n]); err != nil {
			return 0, fmt.Errorf("storing the bundle: %w", err)
		}
		rest = rest[n:]
		if n < subjects.ChunkBytes {
			break
		}
	}
	revision, err := b.pointer.PutString(ctx, currentKey, digest)
	if err == nil && revision > 1 {
		time.Sleep(pointerLife)
	}
	return revision, err
}

// Read returns the bundle with the given digest. Its error is an outage if a retry may help.
func (b *Bundles) Read(ctx context.Context, digest string) ([]byte, error) {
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
		bundle = append(bundle, msg.Data...)
		if len(msg.Data) == 0 {
			break
		}
	}
	return bundle, nil
}

// Current returns the digest that a new turn pins, or ErrNoMesh. It is never one that a finished apply
// has replaced: while NATS is away, the error is an outage. All who ask at about the same time share
// one request.
func (b *Bundles) Current(ctx context.Context) (string, error) {
	last := b.read(ctx)
	return last.digest, fault.Outage(last.err)
}

// Revision returns the number of the apply that Current stands for. Each apply's is one higher.
func (b *Bundles) Revision(ctx context.Context) (uint64, error) {
	last := b.read(ctx)
	return last.revision, fault.Outage(last.err)
}

// At returns the digest that an apply made current, or "" if it is not among the last 64.
func (b *Bundles) At(ctx context.Context, revision uint64) (string, error) {
	entry, err := b.pointer.GetRevision(ctx, currentKey, revision)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return "", nil
	}
	if err != nil {
		return "", fault.Outage(err)
	}
	return string(entry.Value()), nil
}

func (b *Bundles) read(ctx context.Context) pointerReading {
	oldest := time.Now().Add(-pointerLife)
	ctx, cancel := bounded(ctx)
	defer cancel()
	var last pointerReading
	select {
	case last = <-b.reading:
	case <-ctx.Done():
		return pointerReading{err: ctx.Err()}
	}
	defer func() { b.reading <- last }()
	if last.err != nil || last.asked.Before(oldest) {
		last = b.readPointer(ctx)
	}
	return last
}

// readPointer asks the bucket's leader. It tries until the context ends, to outlast an election.
func (b *Bundles) readPointer(ctx context.Context) pointerReading {
	for {
		r := pointerReading{asked: time.Now()}
		try, cancel := context.WithTimeout(ctx, 2*time.Second)
		entry, err := b.pointer.Get(try, currentKey)
		cancel()
		switch {
		case err == nil:
			r.digest, r.revision = string(entry.Value()), entry.Revision()
			return r
		case errors.Is(err, jetstream.ErrKeyNotFound):
			return pointerReading{err: ErrNoMesh}
		case !Unanswered(err) || !backoff.Sleep(ctx, pointerLife):
			return pointerReading{err: err}
		}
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

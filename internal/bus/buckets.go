package bus

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/fault"
)

// The buckets whose values belong to one service. The bus only creates them.
const (
	// PushBucket is the gateway's. Its keys begin <tenant>.<task>., so that they can go with their task.
	PushBucket = "push"
	// SessionsBucket is the console's.
	SessionsBucket = "sessions"
	// VerdictsBucket is guard-in's. Whatever is lost of it is only judged again.
	VerdictsBucket = "verdicts"
)

// Bucket is a key-value bucket of one service.
type Bucket struct {
	jetstream.KeyValue
	js jetstream.JetStream
}

// Bucket opens a bucket that not every service is allowed to reach.
func (b *Bus) Bucket(ctx context.Context, name string) (*Bucket, error) {
	kv, err := b.JS.KeyValue(ctx, b.names.Of(name))
	return &Bucket{kv, b.JS}, err
}

// Follow passes every entry to update: those that exist before it returns, and later ones in the
// background until the context ends. A watcher that the library gives up is made again.
func (b *Bucket) Follow(ctx context.Context, update func(jetstream.KeyValueEntry)) error {
	watcher, err := b.WatchAll(ctx)
	if err != nil {
		return err
	}
	for entry := range watcher.Updates() {
		if entry == nil {
			break
		}
		update(entry)
	}
	go func() {
		for entry := range watcher.Updates() {
			if entry != nil {
				update(entry)
			}
		}
		for backoff.Sleep(ctx, RetryPause) && b.Follow(ctx, update) != nil {
			continue
		}
	}()
	return ctx.Err()
}

// PurgeTask deletes a task's keys, and leaves no marker. Its error is an outage.
func (b *Bucket) PurgeTask(ctx context.Context, tenant, task string) error {
	stream, err := b.js.Stream(ctx, "KV_"+b.Bucket())
	if err == nil {
		err = stream.Purge(ctx, jetstream.WithPurgeSubject("$KV."+b.Bucket()+"."+tenant+"."+task+".*"))
	}
	return fault.Outage(err)
}

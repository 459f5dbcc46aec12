package bus

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/subjects"
)

// The buckets whose values belong to one service. The bus only creates them.
const (
	// PushBucket is the gateway's. Its keys begin <tenant>.<task>., so that they can go with their task.
	PushBucket = "push"
	// SessionsBucket is the console's.
	SessionsBucket = "sessions"
	// VerdictsBucket is guard-in's. Its keys begin with [VerdictsOf]. Whatever is lost of it is only judged again.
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
	return b.purgeKeys(ctx, tenant+"."+task+".")
}

// VerdictsOf returns how the keys of a user's verdicts begin.
func VerdictsOf(tenant, user string) string { return subjects.ID(tenant, user) + "." }

// EraseVerdicts deletes all of a user's verdicts, which would confirm a guess at what they wrote.
func (b *Bus) EraseVerdicts(ctx context.Context, tenant, user string) error {
	verdicts, err := b.Bucket(ctx, VerdictsBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return nil
	}
	if err != nil {
		return fault.Outage(err)
	}
	return verdicts.purgeKeys(ctx, VerdictsOf(tenant, user))
}

func (b *Bucket) purgeKeys(ctx context.Context, prefix string) error {
	stream, err := b.js.Stream(ctx, "KV_"+b.Bucket())
	if err == nil {
		err = stream.Purge(ctx, jetstream.WithPurgeSubject("$KV."+b.Bucket()+"."+prefix+"*"))
	}
	return fault.Outage(err)
}

package bus

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// longestWebhook is how long an untouched webhook lasts where tasks are kept for ever.
const longestWebhook = 365 * 24 * time.Hour

// Webhooks holds the gateway's push notification configs, under keys that begin
// <tenant>.<task>., so that they can be deleted with their task.
type Webhooks struct {
	kv jetstream.KeyValue
	js jetstream.JetStream
}

// Bucket returns the bucket, whose values only the gateway reads.
func (w *Webhooks) Bucket() jetstream.KeyValue { return w.kv }

// Watch passes every entry to update: those that exist before it returns, and later ones
// in the background until the context ends.
func (w *Webhooks) Watch(ctx context.Context, update func(jetstream.KeyValueEntry)) error {
	return follow(ctx, w.kv, jetstream.AllKeys, update)
}

// Purge deletes a task's webhooks, and leaves no marker. Its error is an Outage.
func (w *Webhooks) Purge(ctx context.Context, tenant, task string) error {
	stream, err := w.js.Stream(ctx, "KV_"+w.kv.Bucket())
	if err == nil {
		err = stream.Purge(ctx, jetstream.WithPurgeSubject("$KV."+w.kv.Bucket()+"."+tenant+"."+task+".*"))
	}
	return Outage(err)
}

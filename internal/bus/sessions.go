package bus

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// SessionLife is how long a login to the console lasts.
const SessionLife = 8 * time.Hour

// Sessions opens the bucket of the console's logins, which only hitl may need to reach.
func (b *Bus) Sessions(ctx context.Context) (jetstream.KeyValue, error) {
	return b.JS.KeyValue(ctx, b.names.of("sessions"))
}

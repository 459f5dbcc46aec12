package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/turn"
)

// A pull that a new leader never heard of costs this much waiting, so it is short.
const pullExpiry = 2 * time.Second

// A Queue is one process's handle on the consumer of a stage.
type Queue struct {
	bus      *Bus
	stage    turn.Stage
	consumer jetstream.Consumer
	order    *order
}

// Queue finds a stage's consumer.
func (b *Bus) Queue(ctx context.Context, stage turn.Stage) (*Queue, error) {
	consumer, err := b.JS.Consumer(ctx, b.names.StreamOf(stage), string(stage))
	if err != nil {
		return nil, fmt.Errorf("stage %s: %w", stage, err)
	}
	return &Queue{bus: b, stage: stage, consumer: consumer, order: newOrder(b, stage)}, nil
}

// AckWait is how long a silent worker keeps a delivery.
func (q *Queue) AckWait() time.Duration { return q.consumer.CachedInfo().Config.AckWait }

// Fetch makes one pull for up to n deliveries, and passes each to take as it comes. It returns after
// a short while if there are fewer. life has to last as long as the work on them.
func (q *Queue) Fetch(ctx, life context.Context, n int, take func(*Delivery)) error {
	pulled := time.Now()
	pull, cancel := context.WithTimeout(ctx, pullExpiry)
	defer cancel()
	batch, err := q.consumer.Fetch(n, jetstream.FetchContext(pull))
	if err == nil {
		for msg := range batch.Messages() {
			meta, err := msg.Metadata()
			if err != nil {
				q.bus.Log.Error("a delivery has no metadata", "stage", q.stage, "error", err)
				continue
			}
			take(&Delivery{queue: q, msg: msg, meta: meta, pulled: pulled, place: q.order.arrive(life, msg, meta)})
		}
		err = batch.Error()
	}
	if pull.Err() != nil || errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}

// Flush sends the acknowledgements that are waiting for their group.
func (q *Queue) Flush() { q.bus.acks.flush() }

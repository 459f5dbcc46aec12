package bus

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn"
)

// mostClosing bounds what Closing reads.
const mostClosing = 16

// Closing returns a tenant's turns that have ended, and that close may not have stored yet. It returns
// none while close has more than a few entries before it, since reading them would only slow it down.
func (j *Journal) Closing(ctx context.Context, tenant string) (turns []*meshv1.Envelope, _ error) {
	consumer, err := j.log.stream.Consumer(ctx, string(turn.Close))
	if err != nil {
		return nil, fault.Outage(err)
	}
	info := consumer.CachedInfo()
	left := info.NumPending + uint64(info.NumAckPending)
	if left == 0 || left > mostClosing {
		return nil, nil
	}
	after := info.AckFloor.Stream
	for range mostClosing {
		msg, err := j.log.next(ctx, j.names.Subject("journal", tenant, "*.*", string(turn.Close)), after)
		if msg == nil {
			return turns, err
		}
		after = msg.Sequence
		env, err := j.decode(ctx, msg.Subject, msg.Data)
		if err == nil {
			turns = append(turns, env)
		} else if !errors.Is(err, ErrUndecodable) {
			return nil, err
		}
	}
	return turns, nil
}

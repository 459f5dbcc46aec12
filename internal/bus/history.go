package bus

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// History returns an envelope's history with its text and data inline. A conversation may outlive a
// task, and so that task's blobs: keep is how long tasks last, or 0 for ever.
func (b *Blobs) History(ctx context.Context, env *meshv1.Envelope, keep time.Duration) ([]*meshv1.Exchange, error) {
	var history []*meshv1.Exchange
	for _, e := range env.GetHistory() {
		parts := slices.Concat(e.GetRequest(), e.GetAnswer())
		if keep > 0 && e.GetTime().AsTime().Add(keep).Before(env.GetDeadline().AsTime()) {
			dropBlobs(parts)
		}
		parts, err := b.Load(ctx, env.GetTenant(), parts, false)
		if _, gone := errors.AsType[*fault.Error](err); gone {
			continue
		} else if err != nil {
			return nil, err
		}
		n := len(e.GetRequest())
		history = append(history, &meshv1.Exchange{TaskId: e.GetTaskId(), Request: parts[:n:n], Answer: parts[n:]})
	}
	return history, nil
}

// dropBlobs leaves only the name of each part that is a blob.
func dropBlobs(parts []*sluicev1.Part) {
	for i, part := range parts {
		if part.GetBlob() != nil {
			parts[i] = &sluicev1.Part{Filename: part.GetFilename(), MediaType: part.GetMediaType()}
		}
	}
}

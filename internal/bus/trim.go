package bus

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/turn"
)

// Fullness returns the share of the journal's budget that is in use. It can exceed 1.
func (j *Journal) Fullness(ctx context.Context) (float64, error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	info, err := j.log.stream.Info(ctx)
	if err != nil {
		return 0, fault.Outage(err)
	}
	return fullness(info), nil
}

func fullness(info *jetstream.StreamInfo) float64 {
	return float64(info.State.Bytes) / float64(budget(info.Config))
}

const (
	// crowded is the fullness above which finished work goes early, so that the journal's
	// budget limits the backlog and not the throughput.
	crowded = 0.5
	// logsAtOnce is how many logs are being deleted at a time.
	logsAtOnce = 8
)

// Trim removes finished work that is older than keep. A keep of zero is for ever, or until
// the journal is crowded. All that lies before the oldest unfinished entry goes in one purge,
// and finished logs that lie behind it go one by one.
func (j *Journal) Trim(ctx context.Context, keep time.Duration) error {
	info, err := j.log.stream.Info(ctx)
	if err != nil || info.State.Msgs == 0 {
		return err
	}
	end, err := j.trimEnd(ctx, info, keep)
	if err != nil || end <= info.State.FirstSeq {
		return err
	}
	return j.trimBefore(ctx, info.State.FirstSeq, end)
}

// trimBefore removes the finished work from the journal's first sequence up to end.
func (j *Journal) trimBefore(ctx context.Context, first, end uint64) (err error) {
	floors := map[turn.Stage]uint64{}
	prefix := end
	for _, stage := range turn.Stages {
		if stage == turn.Inbox {
			continue
		}
		consumer, waiting, err := backlog(ctx, j.log.stream, j.names, stage)
		if err != nil {
			return err
		}
		floors[stage] = end
		if waiting != nil {
			floors[stage] = min(end, waiting.Sequence)
		} else if consumer.NumPending > 0 || consumer.NumAckPending > 0 {
			// NATS also answers that there is no message when its store fails, so the consumer has to agree.
			floors[stage] = min(end, consumer.AckFloor.Stream+1)
		}
		prefix = min(prefix, floors[stage])
	}
	if prefix > first {
		err = j.log.stream.Purge(ctx, jetstream.WithPurgeSequence(prefix))
	}
	if err != nil || prefix == end {
		return err
	}
	closed, err := j.log.next(ctx, j.names.Filter(turn.Close), prefix-1)
	if closed == nil || closed.Sequence >= floors[turn.Close] {
		return err
	}
	return j.deleteFinished(ctx, end, floors)
}

// trimEnd returns the first sequence that is too young to go.
func (j *Journal) trimEnd(ctx context.Context, info *jetstream.StreamInfo, keep time.Duration) (uint64, error) {
	first, end := info.State.FirstSeq, info.State.LastSeq+1
	switch {
	case fullness(info) > crowded:
		// The older half of the finished work. What lies before the first close is unfinished or gone.
		closed, err := j.log.next(ctx, j.names.Filter(turn.Close), first-1)
		if closed != nil {
			first = min(closed.Sequence, end)
		}
		return first + (end-first+1)/2, err
	case keep == 0, time.Since(info.State.FirstTime) < keep+keep/20:
		// A trim reads by wildcard, so it waits until there is a batch to remove.
		return first, nil
	}
	return j.firstSince(ctx, first, end, time.Now().Add(-keep))
}

// firstSince finds, by bisection, the first sequence that was not written before t.
func (j *Journal) firstSince(ctx context.Context, low, high uint64, t time.Time) (uint64, error) {
	for low < high {
		mid := low + (high-low)/2
		msg, err := j.log.next(ctx, ">", mid-1)
		if err != nil {
			return 0, err
		}
		if msg != nil && msg.Time.Before(t) {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low, nil
}

// deleteFinished deletes each log whose last entry lies below its stage's floor, which is
// the first sequence that the stage may not have acknowledged. It deletes by sequence, because
// a purge by subject reads the whole stream and holds up its writers meanwhile.
func (j *Journal) deleteFinished(ctx context.Context, end uint64, floors map[turn.Stage]uint64) error {
	deletes, ctx := errgroup.WithContext(ctx)
	deletes.SetLimit(logsAtOnce)
	// The scan runs in the group, so that a failure on either side stops the other.
	deletes.Go(func() error {
		logs := map[string][]uint64{}
		for after := uint64(0); ; {
			msg, err := j.log.next(ctx, ">", after)
			if msg == nil || msg.Sequence >= end {
				return err
			}
			after = msg.Sequence
			stage := stageOf(msg.Subject)
			log := strings.TrimSuffix(msg.Subject, string(stage)) + "*"
			logs[log] = append(logs[log], msg.Sequence)
			entries := logs[log]
			if stage.Row().LeadsTo(turn.Done) && msg.Sequence < floors[stage] {
				deletes.Go(func() error { return j.deleteLog(ctx, log, entries) })
			}
		}
	})
	return deletes.Wait()
}

// deleteLog deletes the entries if they are all of a log. The last one goes last: without it,
// the one before would be the head again, and a late worker could append a second successor.
func (j *Journal) deleteLog(ctx context.Context, log string, entries []uint64) error {
	head, err := j.log.last(ctx, log)
	if head == nil || head.Sequence != entries[len(entries)-1] {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for _, sequence := range entries {
		if err := j.deleteEntry(ctx, sequence); err != nil {
			return err
		}
	}
	return nil
}

func (j *Journal) deleteEntry(ctx context.Context, sequence uint64) error {
	ctx, cancel := bounded(ctx)
	defer cancel()
	failed := j.log.stream.DeleteMsg(ctx, sequence)
	if failed == nil {
		return nil
	}
	// Another replica may have been first.
	if left, err := found(j.log.stream.GetMsg(ctx, sequence)); left != nil || err != nil {
		return failed
	}
	return nil
}

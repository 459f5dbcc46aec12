package guardout

import (
	"math"
	"slices"
	"time"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Each event is a flushed write, so under eager release the pieces that follow each other closely share one.
const (
	// longestWait is how long a piece waits for company. The time for which a rule has held it back counts.
	longestWait = 100 * time.Millisecond
	// shortestGap spaces the events of a policy that always holds text back for longer than that.
	shortestGap = 40 * time.Millisecond
)

// A pacer says when a draft's pieces are to be verified and released.
type pacer struct {
	eager bool
	// wake fires when the waiting parts are due.
	wake    *time.Timer
	waiting []*sluicev1.Part
	// unreleased has the frames that the events do not yet reach the end of.
	unreleased []arrival
	// taken is when parts last left the pacer, and released when they last led to an event.
	taken, released time.Time
}

type arrival struct {
	end int
	at  time.Time
}

func newPacer(eager bool) *pacer { return &pacer{eager: eager, wake: time.NewTimer(math.MaxInt64)} }

// restart forgets what the producer has taken back.
func (p *pacer) restart() { *p = pacer{eager: p.eager, wake: p.wake} }

// add takes in a frame that ends at a reach, or none. It returns the parts that are due.
func (p *pacer) add(parts []*sluicev1.Part, end int, now time.Time) []*sluicev1.Part {
	if !p.eager {
		return parts
	}
	if len(parts) > 0 {
		p.waiting, p.unreleased = append(p.waiting, parts...), append(p.unreleased, arrival{end, now})
	}
	if len(p.waiting) == 0 {
		return nil
	}
	since := p.released
	if len(p.unreleased) > 0 && p.unreleased[0].at.Before(since) {
		since = p.unreleased[0].at
	}
	// Nothing waits before the first event.
	wait := max(since.Add(longestWait).Sub(now), p.released.Add(shortestGap).Sub(now))
	if wait > 0 {
		p.wake.Reset(wait)
		return nil
	}
	p.taken = now
	return p.rest()
}

// rest returns the waiting parts, due or not.
func (p *pacer) rest() (parts []*sluicev1.Part) {
	p.wake.Stop()
	parts, p.waiting = p.waiting, nil
	return parts
}

// reached notes an event.
func (p *pacer) reached(reach int) {
	p.released = p.taken
	p.unreleased = slices.DeleteFunc(p.unreleased, func(a arrival) bool { return a.end <= reach })
}

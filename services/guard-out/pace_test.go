package guardout

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// The rule of this test holds back the last few pieces, each of which is one byte.
func TestAPieceWaitsLittleAndEventsAreSpaced(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		held := rapid.IntRange(0, 8).Draw(t, "held")
		gaps := rapid.SliceOfN(rapid.IntRange(1, 150), 1, 60).Draw(t, "milliseconds before each piece")
		p, now := newPacer(true), time.Unix(1, 0)
		var came []time.Time
		var lastEvent time.Time
		verified, released := 0, 0
		tick := func(parts ...*sluicev1.Part) {
			verified += len(p.add(parts, len(came), now))
			if verified-held <= released {
				return
			}
			if now.Sub(lastEvent) < shortestGap {
				t.Fatalf("two events are %v apart", now.Sub(lastEvent))
			}
			for ; released < verified-held; released++ {
				free := came[released+held]
				if now.Sub(came[released]) > longestWait && now.Sub(free) > shortestGap {
					t.Fatalf("a piece waited %v, %v of it for no rule", now.Sub(came[released]), now.Sub(free))
				}
				if released == 0 && !now.Equal(free) {
					t.Fatal("the first event has waited")
				}
			}
			p.reached(released)
			lastEvent = now
		}
		pass := func(milliseconds int) {
			for range milliseconds {
				now = now.Add(time.Millisecond)
				tick()
			}
		}
		for _, gap := range gaps {
			pass(gap)
			came = append(came, now)
			tick(sluicev1.TextPart("x"))
		}
		pass(int(longestWait.Milliseconds()))
		if verified != len(came) {
			t.Fatalf("%d of %d pieces were let go", verified, len(came))
		}
	})
}

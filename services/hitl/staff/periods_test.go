package staff

import (
	"net/url"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestPeriodsAreTheViewersHoursAndDays(t *testing.T) {
	// These have half hours, and clocks that change at midnight or by half an hour.
	zones := []string{"Asia/Seoul", "Asia/Kathmandu", "America/Santiago", "America/New_York", "Australia/Lord_Howe"}
	rapid.Check(t, func(t *rapid.T) {
		zone, err := time.LoadLocation(rapid.SampledFrom(zones).Draw(t, "zone"))
		if err != nil {
			t.Fatal(err)
		}
		now := time.Unix(rapid.Int64Range(1_760_000_000, 1_800_000_000).Draw(t, "now"), 0)
		for span, want := range map[string]int{"": 7, "24h": 24, "30d": 30, "90d": 90} {
			q := &query{values: url.Values{"span": {span}}, zone: zone}
			c := q.calendar(now)
			if last, within := c.Of(now); q.done() != nil || len(c.Periods) != want+1 || last != want-1 || !within {
				t.Fatalf("%q at %v: %v, %v", span, now, c.Periods, q.err)
			}
			for _, start := range c.Periods {
				if c.Unit == "day" && start.Add(-time.Second).Day() == start.Day() {
					t.Fatalf("%v does not begin a day", start)
				}
			}
			if c.Unit == "hour" && c.Until().Minute() != 0 && zone.String() != "Australia/Lord_Howe" {
				t.Fatalf("%v does not begin an hour", c.Until())
			}
		}
	})
}

func TestAScaleReachesItsTallestColumn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		most := float64(rapid.Int64Range(1, 1e12).Draw(t, "most"))
		whole := rapid.Bool().Draw(t, "whole")
		if !whole {
			most /= 1e6
		}
		step, steps := scale(most, whole)
		top := step * float64(steps)
		if steps < 1 || steps > 4 || top < most*0.999999 || top > 2.1*most || len(compact(top)) > 8 {
			t.Fatalf("%d steps of %v (%s) for %v", steps, step, compact(top), most)
		}
	})
}

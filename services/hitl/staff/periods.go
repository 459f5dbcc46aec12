package staff

import (
	"cmp"
	"net/url"
	"time"

	"github.com/sluice/sluice/internal/store"
)

// spans are the overview's ready-made times. The first is the default.
var spans = []string{"7d", "24h", "30d", "90d"}

const (
	// A time is cut into the smallest of hours, days and weeks that it is not too long for.
	longestHourly = 49 * time.Hour
	longestDaily  = 93 * 24 * time.Hour
	longestWeekly = 372 * 24 * time.Hour

	hourLayout = "2006-01-02 15:04"
)

// A calendar cuts a time into the hours, days or weeks of the viewer's zone.
type calendar struct {
	store.Periods
	// Unit is hour, day or week, and Span the ready-made time that was chosen, if any.
	Unit, Span string
}

// calendar reads a span, or else a period. An open end is today's, and an open start a week before the end.
func (q *query) calendar(now time.Time) calendar {
	now = now.In(q.zone)
	span := q.oneOf("span", spans...)
	since, until := q.period()
	if !since.IsZero() || !until.IsZero() {
		span = ""
	}
	if span == "24h" {
		// Some zones' hours do not begin with those of UTC.
		_, offset := now.Zone()
		shift := time.Duration(offset) * time.Second
		until = now.Add(shift).Truncate(time.Hour).Add(time.Hour - shift)
		since = until.Add(-24 * time.Hour)
	}
	if until.IsZero() {
		until = daysLater(now, 1)
	}
	if since.IsZero() {
		since = daysLater(until.In(q.zone), -cmp.Or(map[string]int{"30d": 30, "90d": 90}[span], 7))
	}
	c := calendar{Periods: store.Periods{since.In(q.zone)}, Unit: "week", Span: span}
	length := until.Sub(since)
	q.check(0 < length && length <= longestWeekly, "overview.bad_time")
	next := func(t time.Time) time.Time { return daysLater(t, 7) }
	switch {
	case length <= longestHourly:
		c.Unit, next = "hour", func(t time.Time) time.Time { return t.Add(time.Hour) }
	case length <= longestDaily:
		c.Unit, next = "day", func(t time.Time) time.Time { return daysLater(t, 1) }
	}
	for at := next(c.Since()); q.err == nil && at.Before(until); at = next(at) {
		c.Periods = append(c.Periods, at)
	}
	c.Periods = append(c.Periods, until.In(q.zone))
	return c
}

// daysLater returns the start of a day that is counted from a moment's, in that moment's zone.
func daysLater(t time.Time, days int) time.Time {
	return startOfDay(time.Date(t.Year(), t.Month(), t.Day()+days, 0, 0, 0, 0, time.UTC), t.Location())
}

// stacks returns one for each period, with room for so many values.
func (c calendar) stacks(values int) []stack {
	short, long := "1/2", time.DateOnly
	if c.Unit == "hour" {
		short, long = "15:04", hourLayout
	}
	stacks := make([]stack, len(c.Periods)-1)
	for i := range stacks {
		stacks[i] = stack{c.Periods[i].Format(short), c.Periods[i].Format(long), make([]float64, values)}
	}
	return stacks
}

// tasksLink returns the address of the tasks that were created in a time, with more filters as pairs.
func tasksLink(since, until time.Time, pairs ...string) string {
	query := url.Values{"since": {since.Format(time.RFC3339)}, "until": {until.Format(time.RFC3339)}}
	if since.Equal(daysLater(since, 0)) && until.Equal(daysLater(until, 0)) {
		query = url.Values{
			"since": {since.Format(time.DateOnly)}, "through": {daysLater(until, -1).Format(time.DateOnly)},
		}
	}
	return link("/tasks", query, pairs...)
}

package staff

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/api/staffapi"
)

const defaultPageSize = 50

// A query reads a request's parameters and keeps the first mistake. An empty one is absent.
type query struct {
	values url.Values
	zone   *time.Location
	known  []string
	err    error
}

func queryOf(r *http.Request) *query {
	values, err := url.ParseQuery(r.URL.RawQuery)
	q := queryFrom(values, zoneOf(r))
	q.check(err == nil, "query.unreadable")
	return q
}

func queryFrom(values url.Values, zone *time.Location) *query {
	q := &query{values: maps.Clone(values), zone: zone}
	q.values.Del(trailName)
	return q
}

// check notes a mistake, by the key of its sentence, unless all is well.
func (q *query) check(ok bool, key string, values ...any) {
	if !ok && q.err == nil {
		q.err = refusal(http.StatusBadRequest, key, values...)
	}
}

// text returns a value without the spaces that copying leaves around it.
func (q *query) text(name string) string {
	q.known = append(q.known, name)
	text := q.values.Get(name)
	q.check(len(q.values[name]) <= 1 && utf8.ValidString(text), "query.one_value", "name", name)
	return strings.TrimSpace(text)
}

// oneOf returns one of the choices. The first is the default, and may be empty.
func (q *query) oneOf(name string, choices ...string) string {
	text := q.text(name)
	i := slices.IndexFunc(choices, func(choice string) bool { return sameChoice(choice, text) })
	q.check(i >= 0 || text == "", "query.one_of", "name", name,
		"choices", strings.TrimPrefix(strings.Join(choices, ", "), ", "))
	return choices[max(i, 0)]
}

// sameChoice takes "Side effect" for side_effect.
func sameChoice(choice, typed string) bool {
	return strings.EqualFold(choice, strings.Join(strings.Fields(typed), "_"))
}

// time returns a moment, or the start of a date in the viewer's zone.
func (q *query) time(name string) time.Time {
	text := q.text(name)
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		return startOfDay(date, q.zone)
	}
	t, err := time.Parse(time.RFC3339, text)
	q.check(text == "" || err == nil, "query.time", "name", name)
	return t
}

// period returns the first moment that matches and the first that does not; a zero one sets no bound.
// The template of that name gives the end as through, the last day that matches.
func (q *query) period() (since, until time.Time) {
	since, until = q.time("since"), q.time("until")
	if text := q.text("through"); text != "" {
		date, err := time.Parse(time.DateOnly, text)
		q.check(err == nil && until.IsZero(), "query.through")
		until = startOfDay(date.AddDate(0, 0, 1), q.zone)
	}
	return since, until
}

func (q *query) page() (size int, token string) {
	size = defaultPageSize
	if text := q.text("pageSize"); text != "" {
		size, _ = strconv.Atoi(text)
		q.check(1 <= size && size <= staffapi.MaxPageSize, "query.page_size", "limit", staffapi.MaxPageSize)
	}
	return size, q.text("pageToken")
}

// done also refuses what nothing has asked for: a misspelt filter would match everything.
func (q *query) done() error {
	for name := range q.values {
		q.check(slices.Contains(q.known, name), "query.unknown", "name", strconv.Quote(clip(name, 40)),
			"known", strings.Join(q.known, ", "))
	}
	return q.err
}

// clip shortens a text to a number of characters.
func clip(text string, limit int) string {
	for at := range text {
		if limit == 0 {
			return text[:at] + "…"
		}
		limit--
	}
	return text
}

package staff

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn/pause"
)

const (
	// readers is how many rows have their content read at a time.
	readers = 4
	// gistValues and gistLength bound a row's line.
	gistValues, gistLength = 6, 160
)

// queueParameters go along from the queue to a pause, on to the next one, and back.
var queueParameters = []string{"state", "kind", "search", "pageSize", "pageToken", trailName}

// queueQuery returns the filters and the page of the queue that the visitor came from.
func (v *visit) queueQuery() url.Values {
	query, own := url.Values{}, v.URL.Query()
	for _, name := range queueParameters {
		query.Set(name, own.Get(name))
	}
	return query
}

// inQueue returns an address that keeps the visitor's place in the queue.
func (v *visit) inQueue(path string, pairs ...string) string {
	return link(path, v.queueQuery(), pairs...)
}

type queueView struct {
	State, Kind, Search, Address, NextPageToken string
	States, Kinds                               []tab
	Total                                       int
	Rows                                        []row
	Decided                                     *receipt
}

// A tab is one choice of a filter.
type tab struct {
	Value   string
	Count   int
	Counted bool
}

type row struct {
	staffapi.Pause
	Address, Gist, Actor string
	// Barred is the key of the sentence that says why the viewer cannot decide it.
	Barred     string
	Colleagues []string
}

func (s *Server) queuePage(v *visit) error {
	q := queryOf(v.Request)
	q.values.Del(decidedName)
	filter, err := pauseFilter(q, v.who)
	if err != nil {
		return err
	}
	st, err := s.store(v.Context())
	if err != nil {
		return err
	}
	view := queueView{State: wordOrAll(filter.State), Kind: wordOrAll(filter.Kind), Search: filter.Search}
	group, ctx := errgroup.WithContext(v.Context())
	group.Go(func() error { return view.count(ctx, st, filter) })
	group.Go(func() error {
		records, next, err := st.ListPauses(ctx, filter)
		if err == nil {
			view.NextPageToken = next
			view.Rows, err = s.rows(ctx, v, records)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	if len(view.Rows) == 0 && filter.PageToken != "" {
		// All on this page have been decided.
		return v.redirect(v.pager("").Previous)
	}
	view.Decided, view.Address = s.receipt(v), v.inQueue("/")
	// The receipt is for this page alone, and not for its links.
	v.URL.RawQuery = v.queueQuery().Encode()
	s.render(v, "queue", v.say("frame.queue"), view, nil)
	return nil
}

func wordOrAll(value fmt.Stringer) string {
	return strings.Replace(meshv1.Word(value), "unspecified", "all", 1)
}

// count fills in the tabs. Settled pauses pile up, so other states are counted only to show where a search has
// found something.
func (view *queueView) count(ctx context.Context, st store.Store, filter store.PauseQuery) error {
	filter.Kind = meshv1.Pause_KIND_UNSPECIFIED
	if filter.Search != "" {
		filter.State = meshv1.PauseRecord_STATE_UNSPECIFIED
	}
	counts, err := st.CountPauses(ctx, filter)
	sum := func(state, kind string) (n int) {
		for group, count := range counts {
			inState := state == "all" || state == meshv1.Word(group.State)
			if inState && (kind == "all" || kind == meshv1.Word(group.Kind)) {
				n += count
			}
		}
		return n
	}
	for _, state := range pauseStates {
		counted := filter.State == meshv1.PauseRecord_STATE_UNSPECIFIED || state == view.State
		view.States = append(view.States, tab{state, sum(state, view.Kind), counted})
	}
	for _, kind := range pauseKinds {
		view.Kinds = append(view.Kinds, tab{kind, sum(view.State, kind), true})
	}
	view.Total = sum(view.State, view.Kind)
	return err
}

func (s *Server) rows(ctx context.Context, v *visit, records []*meshv1.PauseRecord) ([]row, error) {
	open, _, err := s.presences(ctx, v.who)
	if err != nil {
		return nil, err
	}
	rows, query := make([]row, len(records)), v.queueQuery()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for i, record := range records {
		id := record.GetPause().GetId()
		rows[i] = row{
			Pause: pauseOf(record), Address: link(pausePath(id), query), Actor: record.GetDecision().GetActor(),
		}
		if record.GetState() == meshv1.PauseRecord_STATE_PENDING {
			rows[i].Barred, rows[i].Colleagues = v.who.barred(record), open.colleagues(id, v.who)
		}
		if v.who.mayOpen(record) != nil {
			continue
		}
		group.Go(func() error {
			rows[i].Gist = s.line(ctx, v.speaker, record)
			return nil
		})
	}
	return rows, group.Wait()
}

// line returns a row's line of substance. It ignores errors, since one task that cannot be read must not hide the
// queue. Its own page says what is wrong.
func (s *Server) line(ctx context.Context, words speaker, record *meshv1.PauseRecord) string {
	shown, _ := s.desk.Substance(ctx, record)
	line := gist(shown)
	if line != "" || record.GetPause().GetKind() != meshv1.Pause_KIND_REVIEW {
		return line
	}
	aliases, _ := s.desk.Consulted(ctx, record)
	if len(aliases) == 0 {
		return ""
	}
	return clip(words.say("queue.consulted", "tools", strings.Join(aliases, ", ")), gistLength)
}

// gist puts a call on one line. Numbers come first, since an amount matters most.
func gist(shown pause.Shown) string {
	var numbers, others []string
	for level := []gjson.Result{gjson.ParseBytes(shown.Input)}; len(level) > 0 && len(numbers) < gistValues; {
		var deeper []gjson.Result
		for _, outer := range level {
			for key, value := range outer.ForEach {
				words := strings.TrimSpace(clip(key.Str, 24) + " " + clip(cmp.Or(value.Str, value.Raw), 48))
				switch {
				case value.Type == gjson.JSON:
					deeper = append(deeper, value)
				case value.Type == gjson.Number:
					numbers = append(numbers, words)
				case key.Str != "schema" && value.Type != gjson.Null && value.Raw != `""`:
					others = append(others, words)
				}
			}
		}
		level = deeper
	}
	// Half of the room is the other values', if they need it.
	numbers = numbers[:min(len(numbers), max(gistValues/2, gistValues-len(others)))]
	values := slices.Concat(numbers, others)
	values = values[:min(len(values), gistValues)]
	if shown.Text != "" {
		values = append(values, "“"+clip(shown.Text, gistLength)+"”")
	}
	return clip(strings.Join(strings.Fields(strings.Join(values, " · ")), " "), gistLength)
}

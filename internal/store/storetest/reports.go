package storetest

import (
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const failed = sluicev1.State_STATE_FAILED

// End takes a turn to a state, with a failure if there is an error code.
func (d *Driver) End(o store.Open, state sluicev1.State, errorCode string) store.Close {
	d.Helper()
	d.Open(o, store.Run)
	c := d.Ending(o, state)
	if errorCode != "" {
		c.Task.Status.Failure = &sluicev1.Failure{ErrorCode: errorCode, Retryable: true, Message: "실패"}
		// What lies before the failure is long enough for a length of several bytes.
		c.Task.Status.Parts = []*sluicev1.Part{sluicev1.TextPart(strings.Repeat("가", 6000))}
	}
	d.Close(c, nil)
	return c
}

// Search checks which tasks a search finds, through all of its pages.
func (d *Driver) Search(q store.SearchQuery, want ...string) {
	d.Helper()
	d.Equal("the search", d.found(q), want)
}

func (d *Driver) found(q store.SearchQuery) []string {
	d.Helper()
	q.Limit = 2
	return each(pages(d, q.Limit, func(token string) ([]*meshv1.TaskRecord, string, error) {
		q.PageToken = token
		return d.Store.Search(d.Context(), q)
	}), taskID)
}

// mixedTasks stores a task of each standing and one of another tenant, and returns when they were created.
func (d *Driver) mixedTasks() map[string]time.Time {
	created := map[string]time.Time{}
	turn := func(task, tenant, user string) store.Open {
		o := d.Turn(task, "1", "")
		o.Envelope.Tenant, o.Envelope.User = tenant, user
		created[task] = o.Now
		return o
	}
	d.End(turn("done", Tenant, "kim"), completed, "")
	d.End(turn("late", Tenant, "이서연\x00"), failed, sluicev1.CodeUpstreamTimeout)
	d.End(turn("other", "globex", "kim"), failed, sluicev1.CodeUpstreamTimeout)
	d.End(turn("blocked", Tenant, "kim"), failed, sluicev1.CodeGuardrailBlocked)
	// A refused reply leaves a failure on a task that has not failed.
	d.End(turn("waits", Tenant, "lee"), paused, sluicev1.CodeGuardrailBlocked)
	d.End(turn("resumed", Tenant, "kim"), paused, "")
	d.Open(d.Turn("resumed", "2", ""), store.Run)
	return created
}

func search(d *Driver) {
	at := d.mixedTasks()
	d.Search(store.SearchQuery{Tenant: Tenant}, "resumed", "waits", "blocked", "late", "done")
	d.Search(store.SearchQuery{Tenant: "globex"}, "other")
	d.Search(store.SearchQuery{Tenant: Tenant, Users: []string{"lee", "이서연\x00"}}, "waits", "late")
	d.Search(store.SearchQuery{Tenant: Tenant, State: failed}, "blocked", "late")
	d.Search(store.SearchQuery{Tenant: Tenant, State: working}, "resumed")
	d.Search(store.SearchQuery{Tenant: Tenant, State: paused}, "waits")
	d.Search(store.SearchQuery{Tenant: Tenant, ErrorCode: sluicev1.CodeGuardrailBlocked}, "blocked")
	d.Search(store.SearchQuery{Tenant: Tenant, ErrorCode: sluicev1.CodeUpstreamTimeout, Users: []string{"kim"}})
	d.Search(store.SearchQuery{Tenant: Tenant, ErrorCode: sluicev1.CodeUpstreamTimeout, State: completed})
	d.Search(store.SearchQuery{Tenant: Tenant, Since: at["late"], Until: at["waits"]}, "blocked", "late")
	d.OK(d.Store.EraseTask(d.Context(), Tenant, "late"))
	d.Search(store.SearchQuery{Tenant: Tenant, State: failed}, "blocked")

	moment := d.Now()
	for _, task := range []string{"a", "b", "c", "d", "e"} {
		o := d.Turn(task, "1", "")
		o.Now = moment
		d.Finish(o, completed)
	}
	together := d.found(store.SearchQuery{Tenant: Tenant, Since: moment})
	d.Equal("the tasks of one moment", slices.Sorted(slices.Values(together)), "[a b c d e]")
	_, _, err := d.Store.Search(d.Context(), store.SearchQuery{Tenant: Tenant, Limit: 1, PageToken: "7"})
	d.Equal("a made-up token is refused", errors.Is(err, store.ErrBadPageToken), true)
}

func tallies(d *Driver) {
	at := d.mixedTasks()
	periods := store.Periods{at["late"], at["waits"], d.Now()}
	count := func(want map[store.TaskGroup]int64) {
		d.Helper()
		counts, err := d.Store.CountTasks(d.Context(), Tenant, periods)
		d.OK(err)
		d.Equal("the counts", counts, want)
	}
	timedOut := store.TaskGroup{State: failed, ErrorCode: sluicev1.CodeUpstreamTimeout}
	want := map[store.TaskGroup]int64{
		timedOut: 1, {State: failed, ErrorCode: sluicev1.CodeGuardrailBlocked}: 1,
		{Period: 1, State: paused}: 1, {Period: 1, State: working}: 1,
	}
	count(want)
	d.OK(d.Store.EraseTask(d.Context(), Tenant, "late"))
	delete(want, timedOut)
	count(want)

	d.OK(d.Store.Charge(d.Context(), charge("more", Tenant, "kim", "large", 5, at["waits"])))
	sums, err := d.Store.SumCharges(d.Context(), Tenant, periods)
	d.OK(err)
	one, other := charge("", "", "", "", 9, at["done"]), charge("", "", "", "", 5, at["done"])
	d.Equal("the groups of charges", len(sums), 3)
	d.Equal("the first period's input", sums[store.ChargeGroup{Model: "m"}].Input, 2*one.GetInputTokens())
	d.Equal("the other model's cost", sums[store.ChargeGroup{Period: 1, Model: "large"}].Cost, other.GetCost())

	for _, kind := range []string{meshv1.AuditBlock, meshv1.AuditPause} {
		d.OK(d.Store.Record(d.Context(),
			&meshv1.AuditRecord{Id: kind, Tenant: Tenant, Kind: kind, Time: timestamppb.New(at["waits"])}))
	}
	verdicts := func(want map[string]int) {
		d.Helper()
		kinds := map[string]int{}
		d.OK(d.Store.Verdicts(d.Context(), Tenant, periods, func(r *meshv1.AuditRecord) { kinds[r.GetKind()]++ }))
		d.Equal("the verdicts", kinds, want)
	}
	verdicts(map[string]int{meshv1.AuditMask: 4, meshv1.AuditBlock: 1})
	d.OK(d.Store.Expire(d.Context(), store.Cutoffs{Audit: d.Now()}))
	verdicts(nil)
}

func scores(d *Driver) {
	o := d.Turn("t", "1", "")
	o.Now = o.Now.Add(123456789 * time.Nanosecond)
	d.Open(o, store.Run)
	c := d.Ending(o, completed)
	verified, judged := &meshv1.Score{Evaluator: "a", Verification: true}, &meshv1.Score{Evaluator: "b", Value: 0.5}
	c.History = store.Scored([]*meshv1.Score{verified}).GetHistory()
	d.Close(c, nil)

	earlier := d.Ending(d.Turn("t", "1", ""), completed).Task
	d.OK(d.Store.AddScores(d.Context(), Tenant, earlier, []*meshv1.Score{{Evaluator: "of another task with this id"}}))
	for range 2 {
		d.OK(d.Store.AddScores(d.Context(), Tenant, c.Task, []*meshv1.Score{judged}))
	}
	d.same("the history", d.task("t").GetHistory(), store.Scored([]*meshv1.Score{verified, judged}).GetHistory())
	d.same("the snapshot", d.task("t").GetTask(), c.Task)

	d.OK(d.Store.Expire(d.Context(), store.Cutoffs{Tasks: d.Now()}))
	d.OK(d.Store.AddScores(d.Context(), Tenant, c.Task, []*meshv1.Score{verified}))
	d.Search(store.SearchQuery{Tenant: Tenant})
}

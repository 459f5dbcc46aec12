package storetest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

func list(d *Driver) {
	d.List(store.ListQuery{Tenant: Tenant, Limit: 1})
	d.Finish(d.Turn("resumed", "1", "c"), paused)
	d.Finish(d.Turn("paused", "1", "c"), paused)
	var lees []string
	for i := range 30 {
		o := d.Turn(fmt.Sprint("t", i), "1", "d")
		o.Envelope.User = "lee"
		d.Finish(o, completed)
		lees = slices.Insert(lees, 0, o.Envelope.GetTaskId())
	}
	d.Finish(d.Turn("done", "1", "d"), completed)
	abroad := d.Turn("abroad", "1", "c")
	abroad.Envelope.Tenant = "globex"
	d.Finish(abroad, completed)
	d.Open(d.Turn("resumed", "2", ""), store.Run)

	for _, limit := range []int{1, 3, 50} {
		d.List(store.ListQuery{Tenant: Tenant, Limit: limit},
			slices.Concat([]string{"done"}, lees, []string{"paused", "resumed"})...)
		d.List(store.ListQuery{Tenant: Tenant, Limit: limit, User: "kim"}, "done", "paused", "resumed")
		d.List(store.ListQuery{Tenant: Tenant, Limit: limit, ContextID: "c"}, "paused", "resumed")
		d.List(store.ListQuery{Tenant: Tenant, Limit: limit, User: "lee", ContextID: "d"}, lees...)
		d.List(store.ListQuery{Tenant: Tenant, Limit: limit, State: paused}, "paused")
		d.List(store.ListQuery{Tenant: Tenant, Limit: limit, State: working}, "resumed")
		d.List(store.ListQuery{Tenant: Tenant, Limit: limit, User: "kim", State: completed}, "done")
	}
	for _, token := range []string{"x", "-1", "0", "99999999999999999999"} {
		_, _, err := d.Store.List(d.Context(), store.ListQuery{Tenant: Tenant, Limit: 1, PageToken: token})
		if !errors.Is(err, store.ErrBadPageToken) {
			d.Errorf("the token %q: got %v, want ErrBadPageToken", token, err)
		}
	}
}

func overdue(d *Driver) {
	d.Finish(d.Turn("done", "1", ""), completed)
	d.Finish(d.Turn("paused", "1", ""), paused)
	holder, waiter, other := d.Turn("holder", "1", "c"), d.Turn("waiter", "1", "c"), d.Turn("other", "1", "")
	d.Open(holder, store.Run)
	d.Open(waiter, store.Parked)
	d.Open(other, store.Run)
	d.Overdue(holder.Now, 10)
	d.Overdue(other.Now, 10, "holder")
	d.Overdue(d.Now(), 10, "holder", "other")
	d.Overdue(d.Now(), 1, "holder")

	beforeWaking := d.Now()
	d.Close(d.Ending(holder, completed), waiter.Envelope)
	d.Overdue(beforeWaking, 10, "other")
	d.Open(d.Turn("paused", "2", ""), store.Run)
	d.Overdue(d.Now(), 10, "waiter", "other", "paused")
}

func audit(d *Driver) {
	record := func(id, tenant, task, kind string) *meshv1.AuditRecord {
		return &meshv1.AuditRecord{
			Id: id, Tenant: tenant, TaskId: task, Kind: kind, Actor: "by " + id, Time: timestamppb.New(d.Now()),
		}
	}
	a, b, c := record("a", Tenant, "t", "mask"), record("b", Tenant, "u", "block"), record("c", "", "", "apply")
	d.OK(d.Store.Record(d.Context()))
	d.OK(d.Store.Record(d.Context(), c, a, a))
	d.OK(d.Store.Record(d.Context(), b, record("a", Tenant, "other", "changed"), record("a", "globex", "t", "mask")))

	d.Audit(store.AuditQuery{}, "a", "b", "c", "a")
	d.Audit(store.AuditQuery{Limit: 3}, "a", "b", "c", "a")
	d.Audit(store.AuditQuery{Tenant: Tenant, Shared: true, NewestFirst: true, Limit: 1}, "c", "b", "a")
	d.Audit(store.AuditQuery{Actor: "by a"}, "a", "a")
	d.Audit(store.AuditQuery{Until: b.GetTime().AsTime()}, "a")
	d.Audit(store.AuditQuery{Tenant: Tenant}, "a", "b")
	d.Audit(store.AuditQuery{Kind: "block"}, "b")
	d.Audit(store.AuditQuery{Since: b.GetTime().AsTime()}, "b", "c", "a")
	got, _, err := d.Store.Audit(d.Context(), store.AuditQuery{Tenant: Tenant, TaskID: "t"})
	d.OK(err)
	d.Equal("the task's records", len(got), 1)
	d.same("the record", got[0], a)

	// Records of one moment keep the order in which they were given.
	at := timestamppb.New(d.Now())
	d.OK(d.Store.Record(d.Context(), &meshv1.AuditRecord{Id: "z", Time: at}, &meshv1.AuditRecord{Id: "y", Time: at}))
	d.Audit(store.AuditQuery{Since: at.AsTime(), Limit: 1}, "z", "y")
	d.Audit(store.AuditQuery{Since: at.AsTime(), Limit: 1, NewestFirst: true}, "y", "z")
	_, _, err = d.Store.Audit(d.Context(), store.AuditQuery{PageToken: "7"})
	d.Equal("a bad token", err, store.ErrBadPageToken)
}

// auditOfATurn wants each record once, though a close comes again with more of them.
func auditOfATurn(d *Driver) {
	turn := d.Turn("t", "1", "")
	d.Open(turn, store.Run)
	end := d.Ending(turn, completed)
	var all []*meshv1.AuditRecord
	var ids []string
	for n := range 70 {
		r := proto.CloneOf(end.Audit[0])
		r.Id, r.Kind = fmt.Sprint("r", n), []string{"mask", "call"}[min(1, n%60)]
		all, ids = append(all, r), append(ids, r.GetId())
	}
	all[40].Kind = meshv1.AuditExpiry
	d.OK(d.Store.Record(d.Context(), all[0]))
	for _, n := range []int{3, 3, 70, 4} {
		end.Audit = all[:n]
		d.Close(end, nil)
	}
	d.OK(d.Store.Record(d.Context(), all[:5]...))
	d.OK(d.Store.Record(d.Context(), all[40]))

	d.Audit(store.AuditQuery{Tenant: Tenant, Limit: 7}, ids...)
	d.Audit(store.AuditQuery{Tenant: Tenant, TaskID: "t", Limit: 9}, ids...)
	d.Audit(store.AuditQuery{Kind: "mask", NewestFirst: true, Limit: 1}, "r60", "r0")
	got, _, err := d.Store.Audit(d.Context(), store.AuditQuery{Tenant: Tenant, TaskID: "t"})
	d.OK(err)
	for i, r := range got {
		d.same("a record", r, all[i])
	}
	d.OK(d.Store.Expire(d.Context(), store.Cutoffs{Audit: d.Now()}))
	d.Audit(store.AuditQuery{Tenant: Tenant, Limit: 7})
}

func expire(d *Driver) {
	all := store.ListQuery{Tenant: Tenant, Limit: 10}
	everything := func(at time.Time) store.Cutoffs { return store.Cutoffs{Tasks: at, Conversations: at, Audit: at} }
	d.Finish(d.Turn("paused", "1", ""), paused)
	d.Finish(d.Turn("old", "1", "held"), completed)
	running := d.Turn("running", "1", "held")
	d.Open(running, store.Run)
	cutoff := d.Now()
	d.Finish(d.Turn("new", "1", ""), completed)

	d.OK(d.Store.Expire(d.Context(), store.Cutoffs{}))
	d.List(all, "new", "running", "old", "paused")
	d.OK(d.Store.Expire(d.Context(), store.Cutoffs{Tasks: cutoff}))
	d.List(all, "new", "running", "paused")
	d.noTask("old")
	d.History("paused", "paused")
	d.Audit(store.AuditQuery{}, "paused/1", "old/1", "new/1")

	d.OK(d.Store.Expire(d.Context(), everything(cutoff)))
	d.History("paused")
	d.History("held", "old")
	d.History("new", "new")
	d.Audit(store.AuditQuery{}, "new/1")

	// What was kept expires once it has ended, and an expired task's id is free again.
	d.Close(d.Ending(running, completed), nil)
	d.Finish(d.Turn("paused", "2", ""), completed)
	d.Finish(d.Turn("old", "1", "held"), completed)
	d.History("held", "old", "running", "old")
	d.List(all, "old", "new", "running", "paused")
	d.Audit(store.AuditQuery{TaskID: "old"}, "old/1")
	d.OK(d.Store.Expire(d.Context(), everything(d.Now())))
	d.List(all)
	d.History("held")
	d.Audit(store.AuditQuery{})
}

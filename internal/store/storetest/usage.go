package storetest

import (
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

var midnight = time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC)

// charge returns a charge for tokens of input, one of output and a cost of a quarter, in the task id.
func charge(id, tenant, user, model string, input int64, at time.Time) *meshv1.Charge {
	return &meshv1.Charge{
		Id: id, Tenant: tenant, User: user, TaskId: id, Model: model, InputTokens: input, OutputTokens: 1, Cost: 0.25,
		Time: timestamppb.New(at), Began: timestamppb.New(at.Add(-time.Minute)),
	}
}

// Usage checks the rows of a query, each as "tenant/user/model input+output cost".
func (d *Driver) Usage(q store.UsageQuery, want ...string) {
	d.Helper()
	rows, err := d.Store.Usage(d.Context(), q)
	d.OK(err)
	d.Equal("the usage", each(rows, func(r store.UsageRow) string {
		return fmt.Sprintf("%s/%s/%s %d+%d %v", r.Tenant, r.User, r.Model, r.Input, r.Output, r.Cost)
	}), want)
}

// spent checks what an open is told at a moment.
func (d *Driver) spent(tenant, user string, at time.Time, want store.Spent) {
	d.Helper()
	o := d.Turn(fmt.Sprint("asking", d.ticks.Add(1)), "1", "")
	o.Envelope.Tenant, o.Envelope.User = tenant, user
	o.Now, o.Spent = at, true
	d.Equal("spent by "+user, d.Open(o, store.Run).Spent, want)
}

func usageQueries(d *Driver) {
	const odd = "김\x00 *.>'"
	d.Usage(store.UsageQuery{})
	guess := charge("d", "other", "kim", "작은 모델", 8000, midnight.Add(25*time.Hour))
	guess.EstimatedTokens, guess.UnpricedTokens = 7, 9
	d.OK(d.Store.Charge(d.Context(),
		charge("a", Tenant, "kim", "big", 1, midnight.Add(-time.Second)),
		charge("b", Tenant, "kim", "small", 20, midnight),
		charge("c", Tenant, odd, "big", 300, midnight.Add(time.Hour)),
		guess,
	))
	d.Usage(store.UsageQuery{}, "// 8321+4 1")
	d.Usage(store.UsageQuery{ByTenant: true, ByUser: true, ByModel: true}, "acme/kim/big 1+1 0.25",
		"acme/kim/small 20+1 0.25", "acme/"+odd+"/big 300+1 0.25", "other/kim/작은 모델 8000+1 0.25")
	d.Usage(store.UsageQuery{ByTenant: true}, "acme// 321+3 0.75", "other// 8000+1 0.25")
	d.Usage(store.UsageQuery{ByModel: true, Tenant: Tenant}, "//big 301+2 0.5", "//small 20+1 0.25")
	d.Usage(store.UsageQuery{ByUser: true, User: "kim"}, "/kim/ 8021+3 0.75")
	d.Usage(store.UsageQuery{Tenant: Tenant, User: odd}, "// 300+1 0.25")
	d.Usage(store.UsageQuery{TaskID: "b"}, "// 20+1 0.25")
	d.Usage(store.UsageQuery{Since: midnight}, "// 8320+3 0.75")
	d.Usage(store.UsageQuery{Until: midnight}, "// 1+1 0.25")
	d.Usage(store.UsageQuery{Since: midnight.Add(time.Second), Until: midnight.Add(26 * time.Hour)}, "// 8300+2 0.5")
	rows, err := d.Store.Usage(d.Context(), store.UsageQuery{})
	d.OK(err)
	d.Equal("estimated and unpriced", []int64{rows[0].Estimated, rows[0].Unpriced}, []int64{7, 9})

	seoul := time.FixedZone("KST", 9*60*60)
	d.spent(Tenant, "kim", midnight.Add(-time.Millisecond).In(seoul), store.Spent{User: 2, Tenant: 2})
	d.spent(Tenant, "kim", midnight.In(seoul), store.Spent{User: 21, Tenant: 322})
	d.spent(Tenant, "lee", midnight.Add(23*time.Hour), store.Spent{Tenant: 322})
	d.spent("other", "kim", midnight, store.Spent{})
	d.spent(Tenant, "kim", midnight.Add(24*time.Hour), store.Spent{})

	d.OK(d.Store.Expire(d.Context(), store.Cutoffs{Charges: midnight}))
	d.Usage(store.UsageQuery{}, "// 8320+3 0.75")
	d.spent(Tenant, "kim", midnight, store.Spent{User: 21, Tenant: 322})
}

// Closes and late charges race, and each is repeated, once with other counts and on another day.
func chargedOnce(d *Driver) {
	const turns = 12
	var writers errgroup.Group
	for i := range turns {
		o := d.Turn(fmt.Sprint("t", i), "1", "")
		d.Open(o, store.Run)
		end := d.Ending(o, completed)
		own := charge(fmt.Sprint("own", i), Tenant, "kim", "m", 9, midnight)
		late := charge(fmt.Sprint("late", i), Tenant, fmt.Sprint("user", i%2), "m", 99, midnight)
		end.Charges = []*meshv1.Charge{own, late}
		for range 2 {
			writers.Go(func() error { return d.Store.Charge(d.Context(), late, own, late) })
			writers.Go(func() error {
				_, err := d.Store.CloseTurn(d.Context(), end)
				return err
			})
		}
	}
	d.OK(writers.Wait())
	d.OK(d.Store.Charge(d.Context(), charge("own0", Tenant, "kim", "m", 5000, midnight.Add(24*time.Hour))))
	d.Usage(store.UsageQuery{ByUser: true}, "/kim/ 108+12 3", "/user0/ 594+6 1.5", "/user1/ 594+6 1.5")
	d.spent(Tenant, "kim", midnight, store.Spent{User: 10 * turns, Tenant: 110 * turns})
	d.spent(Tenant, "kim", midnight.Add(24*time.Hour), store.Spent{})
}

func erasedCharges(d *Driver) {
	first := charge("a", Tenant, "kim", "m", 9, midnight.Add(time.Hour))
	d.OK(d.Store.Charge(d.Context(), first,
		charge("b", Tenant, "kim", "m", 99, midnight.Add(2*time.Hour)),
		charge("c", Tenant, "lee", "m", 999, midnight.Add(time.Hour)),
		charge("d", "other", "kim", "m", 9999, midnight.Add(time.Hour)),
	))
	d.spent(Tenant, "kim", midnight, store.Spent{User: 110, Tenant: 1110})
	for range 2 {
		d.OK(d.Store.EraseCharges(d.Context(), Tenant, "kim", first.GetBegan().AsTime()))
		d.OK(d.Store.Charge(d.Context(), first))
		d.Usage(store.UsageQuery{ByTenant: true, ByUser: true},
			"acme// 9+1 0.25", "acme/kim/ 99+1 0.25", "acme/lee/ 999+1 0.25", "other/kim/ 9999+1 0.25")
		d.Usage(store.UsageQuery{Tenant: Tenant, User: "kim"}, "// 99+1 0.25")
		d.Usage(store.UsageQuery{TaskID: "a"})
		d.spent(Tenant, "kim", midnight, store.Spent{User: 110, Tenant: 1110})
	}
}

package storetest

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func checks(d *Driver) {
	finish := func(o store.Open, state sluicev1.State, policy string, shadow bool) {
		d.Open(o, store.Run)
		c := d.Ending(o, state)
		c.History = &meshv1.TaskHistory{Checks: []*meshv1.Checks{
			{Place: "input", Policy: policy, Shadow: shadow, Made: 2, Skipped: 1, Time: timestamppb.New(c.Now)},
		}}
		d.Close(c, nil)
		d.Close(c, nil)
	}
	expect := func(q store.ChecksQuery, want ...string) {
		d.Helper()
		sums, err := d.Store.Checks(d.Context(), q)
		d.OK(err)
		got := each(sums, func(c *meshv1.Checks) string {
			return fmt.Sprintf("%s %v %d %d", c.GetPolicy(), c.GetShadow(), c.GetMade(), c.GetSkipped())
		})
		d.Equal("the checks", slices.Sorted(slices.Values(got)), want)
	}
	finish(d.Turn("old", "1", ""), completed, "a", false)
	middle := d.Now()
	finish(d.Turn("waits", "1", ""), paused, "a", false)
	finish(d.Turn("resumed", "1", ""), paused, "a", true)
	d.Open(d.Turn("resumed", "2", ""), store.Run)
	d.Open(d.Turn("running", "1", ""), store.Run)
	stranger := d.Turn("new", "1", "")
	stranger.Envelope.Tenant = "other"
	finish(stranger, completed, "b", false)

	expect(store.ChecksQuery{}, "a false 4 2", "a true 2 1", "b false 2 1")
	expect(store.ChecksQuery{Tenant: "other"}, "b false 2 1")
	expect(store.ChecksQuery{Tenant: Tenant, Since: middle}, "a false 2 1", "a true 2 1")
	expect(store.ChecksQuery{Until: middle}, "a false 2 1")
	expect(store.ChecksQuery{Since: d.Now()})
}

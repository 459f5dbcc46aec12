package storetest

import (
	"fmt"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

func searchPauses(d *Driver) {
	for i, user := range []string{"Kim Min", "이서연", `100%_"o'k\`, "nul\x00", "kim abroad", "kim own"} {
		turn, p := d.Turn(fmt.Sprint("task-", i), "1", ""), d.Approval(fmt.Sprint("p", i), "lead")
		turn.Envelope.User, p.Tool, p.Staff = user, []string{"refund", "ship"}[i%2], user != "kim own"
		if user == "kim abroad" {
			turn.Envelope.Tenant = "globex"
		}
		d.Pause(turn, p)
	}
	count := func(q store.PauseQuery, waiting, over int) {
		d.Helper()
		q.Tenant = Tenant
		counts, err := d.Store.CountPauses(d.Context(), q)
		d.OK(err)
		d.Equal("the counts for "+q.Search, []int{
			counts[store.PauseGroup{State: pending, Kind: meshv1.Pause_KIND_APPROVAL}],
			counts[store.PauseGroup{State: closed, Kind: meshv1.Pause_KIND_APPROVAL}],
		}, []int{waiting, over})
	}
	for search, want := range map[string][]string{
		" kim ": {"p0"}, "MIN\trefund": {"p0"}, "kim ship": nil, "서연": {"p1"}, "\u110b\u1175": {"p1"},
		"ship": {"p1", "p3"}, "ＴＡＳＫ-２": {"p2"}, "%": {"p2"}, "_": {"p2"}, `"o'k\`: {"p2"}, "k_m": nil, "\x00": {"p3"},
		"lead": nil, " ": {"p0", "p1", "p2", "p3"},
	} {
		d.Pauses(store.PauseQuery{Limit: 1, State: pending, Search: search}, want...)
		count(store.PauseQuery{Search: search}, len(want), 0)
	}
	end := d.Turn("task-1", "2", "")
	end.Envelope.User = "이서연"
	d.Finish(end, completed)
	d.Pauses(store.PauseQuery{Limit: 1, Search: "ship"}, "p3", "p1")
	count(store.PauseQuery{Search: "ship"}, 1, 1)
	count(store.PauseQuery{State: closed}, 0, 1)
	count(store.PauseQuery{Roles: []string{"other"}}, 0, 0)
}

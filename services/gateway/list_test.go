package gateway_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/sluice/sluice/internal/testkit/meshtest"
)

// TestList runs alone. The default store finds a full window in 200 requests, one after another, and beside other
// meshes under the race detector those can outlast the API's ten seconds.
func TestList(t *testing.T) {
	d := startDesk(t, "")
	c := dial(t, d.GatewayURL, "rest")
	list := func(req a2a.ListTasksRequest) (ids []a2a.TaskID, last *a2a.ListTasksResponse) {
		for last == nil || req.PageToken != "" {
			last = must(c.ListTasks(deadline(t), &req))(t)
			for _, task := range last.Tasks {
				ids = append(ids, task.ID)
			}
			req.PageToken = last.NextPageToken
		}
		return ids, last
	}
	elsewhere := say("second")
	elsewhere.Message.ContextID = "elsewhere"
	first, second, third := send(t, c, say("ask")), send(t, c, elsewhere), send(t, c, say("ask"))
	send(t, c, replyTo(first, "answered last"))
	d.Drain()
	for i, want := range []struct {
		req a2a.ListTasksRequest
		ids []a2a.TaskID
	}{
		{a2a.ListTasksRequest{PageSize: 1}, []a2a.TaskID{first.ID, third.ID, second.ID}},
		{a2a.ListTasksRequest{ContextID: "elsewhere"}, []a2a.TaskID{second.ID}},
		{a2a.ListTasksRequest{Status: a2a.TaskStateInputRequired}, []a2a.TaskID{third.ID}},
		{a2a.ListTasksRequest{Status: a2a.TaskStateRejected}, nil},
		{a2a.ListTasksRequest{StatusTimestampAfter: third.Status.Timestamp}, []a2a.TaskID{first.ID, third.ID}},
		{a2a.ListTasksRequest{StatusTimestampAfter: new(time.Now().Add(time.Hour))}, nil},
	} {
		if ids, last := list(want.req); !slices.Equal(ids, want.ids) || last.TotalSize != len(ids) {
			t.Errorf("case %d: got %v of %d, want %v", i, ids, last.TotalSize, want.ids)
		}
	}
	for include, want := range map[bool]string{false: "COMPLETED||", true: "COMPLETED|second|"} {
		_, page := list(a2a.ListTasksRequest{ContextID: "elsewhere", IncludeArtifacts: include})
		expect(t, page.Tasks[0], want)
	}
	for _, query := range []string{"pageSize=101", "pageSize=-1", "pageToken=nonsense", "historyLength=-1"} {
		raw(t, http.MethodGet, d.GatewayURL+"/tasks?"+query, "").expect(t, 400, "INVALID_PARAMS")
	}

	// More than one window. An empty message fails at once, which makes a task cheaply.
	for range 200 {
		submit := meshtest.Text("")
		submit.User = "anonymous"
		d.Publish(submit)
	}
	d.Drain()
	ids, last := list(a2a.ListTasksRequest{PageSize: 70})
	distinct := len(slices.Compact(slices.Sorted(slices.Values(ids))))
	if len(ids) != 203 || distinct != 203 || last.TotalSize != 203 {
		t.Errorf("got %d tasks, %d distinct, of %d", len(ids), distinct, last.TotalSize)
	}
}

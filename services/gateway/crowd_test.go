package gateway_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/services/gateway"
)

// listeners counts the subscriptions to a task's events that NATS has.
func (d *desk) listeners(t testing.TB, id a2a.TaskID) int {
	live := subjects.Live(d.ID, meshtest.Tenant, string(id))
	return d.NATS.Servers[0].Subscribers(t, live)
}

func TestATaskIsFollowedOnceForAllItsReaders(t *testing.T) {
	t.Parallel()
	d := startDesk(t, streamed)
	c := dial(t, d.GatewayURL, "rest")
	id := send(t, c, early(say("hold crowd"))).ID
	var readers []*reader
	for i := range 30 {
		if i == 15 {
			d.AwaitEvents(string(id), 1) // These join in mid-answer.
		}
		readers = append(readers, subscribe(t, dial(t, d.GatewayURL, bindings[i%3]), id))
	}
	natstest.Eventually(t, "one listener", func() bool { return d.listeners(t, id) == 1 })
	close(d.gate("crowd"))
	for _, r := range readers {
		expect(t, r.rest(), "COMPLETED|one two three four, from [REDACTED]|")
	}

	paused := send(t, c, say("ask"))
	conn := begin(t, d.GatewayURL, "GET /tasks/"+string(paused.ID)+":subscribe", "", "")
	natstest.Eventually(t, "the task to be followed", func() bool { return d.listeners(t, paused.ID) == 1 })
	conn.Close()
	natstest.Eventually(t, "the last reader to end that", func() bool { return d.listeners(t, paused.ID) == 0 })
}

func TestSlowReadersWaitForRoomAndHoldNobodyUp(t *testing.T) {
	t.Parallel()
	const room, readers = 32 << 20, 8
	d := startDesk(t, "", meshtest.Options{Without: []string{"gateway"}})
	var s *gateway.Service
	r := d.replica(t, time.Hour, func(service *gateway.Service) {
		s = service
		s.SetRoom(room)
	})
	c := dial(t, r.URL, "jsonrpc")
	long := strings.Repeat("가", 1<<20/3)
	file := say("file")
	file.Message.Parts = append(file.Message.Parts, a2a.NewRawPart(make([]byte, 1<<20)))
	large := []*a2a.Task{send(t, c, say(long)), send(t, c, file)}
	expect(t, large[0], "COMPLETED|"+long+"|")

	var slow []net.Conn
	for i := range readers {
		slow = append(slow, begin(t, r.URL, "GET /tasks/"+string(large[i%2].ID), "Connection: close\r\n", ""))
	}
	natstest.Eventually(t, "all but two to wait", func() bool {
		used, waiting := s.Room()
		return waiting == readers-2 && used <= room/2
	})
	middling := strings.Repeat("a", 100<<10)
	expect(t, send(t, c, say(middling)), "COMPLETED|"+middling+"|")

	sizes := make(chan int64)
	for _, conn := range slow {
		go func() {
			n, _ := io.Copy(io.Discard, conn)
			sizes <- n
		}()
	}
	for range slow {
		if n := <-sizes; n < 1<<20 {
			t.Errorf("a reader got %d bytes", n)
		}
	}
	natstest.Eventually(t, "the room to empty", func() bool {
		used, _ := s.Room()
		return used == 0
	})
}

func TestAPageOfLargeArtifactsEndsEarly(t *testing.T) {
	t.Parallel()
	d := startDesk(t, "")
	c := dial(t, d.GatewayURL, "rest")
	for range 3 {
		send(t, c, say(strings.Repeat("a", 3<<19)))
	}
	first := must(c.ListTasks(deadline(t), &a2a.ListTasksRequest{IncludeArtifacts: true}))(t)
	second := must(c.ListTasks(deadline(t), &a2a.ListTasksRequest{
		IncludeArtifacts: true, PageToken: first.NextPageToken,
	}))(t)
	seen := map[a2a.TaskID]bool{}
	for _, task := range append(first.Tasks, second.Tasks...) {
		seen[task.ID] = len(task.Artifacts) > 0
	}
	if len(first.Tasks) != 2 || len(second.Tasks) != 1 || len(seen) != 3 || second.NextPageToken != "" {
		t.Errorf("pages of %d and %d tasks: %v", len(first.Tasks), len(second.Tasks), seen)
	}
}

func TestARequestOfVeryManyPiecesIsRefused(t *testing.T) {
	t.Parallel()
	url := startDesk(t, "").GatewayURL + "/message:send"
	repeat := func(piece string, n int) string { return strings.Repeat(piece+",", n-1) + piece }
	raw(t, http.MethodPost, url, message(repeat("{}", 1_000_000))).expect(t, 413, "JSON values")
	raw(t, http.MethodPost, url, message(repeat(`{"text":"a"}`, 110_000))).expect(t, 400, "256 parts")
	raw(t, http.MethodPost, url, message(fmt.Sprintf(`{"text":%q}`, repeat(`"{[`, 400_000)))).
		expect(t, 200, "COMPLETED")
}

func TestEachUserHasLimitsOnOpenTasksAndStreams(t *testing.T) {
	t.Parallel()
	d := startDesk(t, "[gateway]\nmax_open_tasks = 2\nmax_streams = 1\n"+tokens)
	kim, url := dial(t, d.GatewayURL, "rest", as("KIM")...), d.GatewayURL+"/message:send"
	hello := func(who string) answer { return raw(t, http.MethodPost, url, message(`{"text":"hello"}`), as(who)...) }
	for range 3 {
		send(t, kim, say("ask")) // A paused task is not counted.
	}
	first := early(say("wait first"))
	task := send(t, kim, first)
	send(t, kim, early(say("wait second")))
	hello("KIM").expect(t, 429, "2 open tasks", "RATE_LIMITED")
	raw(t, http.MethodPost, d.GatewayURL, rpc("SendStreamingMessage", message(`{"text":"hello"}`)), as("KIM")...).
		expect(t, 429, "2 open tasks")
	hello("LEE").expect(t, 200, "COMPLETED")
	hello("ACME").expect(t, 200, "COMPLETED")
	if again := send(t, kim, first); again.ID != task.ID {
		t.Errorf("a repeat became task %s", again.ID)
	}

	stream := subscribe(t, kim, task.ID)
	raw(t, http.MethodGet, d.GatewayURL+"/tasks/"+string(task.ID)+":subscribe", "", as("KIM")...).
		expect(t, 429, "1 open streams")
	close(d.gate("first"))
	expect(t, stream.rest(), "COMPLETED|done|")
	natstest.Eventually(t, "a place for a task and its stream", func() bool {
		return raw(t, http.MethodPost, d.GatewayURL+"/message:stream", message(`{"text":"hello"}`), as("KIM")...).
			status == 200
	})
}

func TestForgetEndsTheRequestsWhoseMessagesItDeletes(t *testing.T) {
	t.Parallel()
	d := startDesk(t, "", meshtest.Options{Without: []string{"guard-in"}})
	var waiting []net.Conn
	for _, path := range []string{"/message:send", "/message:stream"} {
		body := message(`{"text":"hello"}`)
		conn := begin(t, d.GatewayURL, "POST "+path, fmt.Sprintf("Content-Length: %d\r\n", len(body)), body)
		must(0, conn.SetDeadline(time.Now().Add(time.Minute)))(t)
		waiting = append(waiting, conn)
	}
	natstest.Eventually(t, "both to be in the inbox", func() bool {
		return must(d.Bus.Backlogs(d.Context()))(t)[0].Waiting == 2
	})
	must(0, must(client.New(d.Conn, d.ID))(t).Forget(d.Context(), "anonymous"))(t)
	for _, conn := range waiting {
		finish(t, conn).expect(t, 200, "TASK_STATE_CANCELED")
	}
}

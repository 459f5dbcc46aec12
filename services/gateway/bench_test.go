package gateway_test

import (
	"fmt"
	"net"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/testkit/meshtest"
)

// BenchmarkSend sends the simple turn through the gateway and through the Go client in turn.
func BenchmarkSend(b *testing.B) {
	d := startDesk(b, meshtest.Masked)
	web, direct := dial(b, d.GatewayURL, "jsonrpc"), must(client.New(d.Conn, d.ID))(b)
	var overHTTP, overNATS []time.Duration
	for b.Loop() {
		submit, start := meshtest.Text("hi"), time.Now()
		submit.TaskId = ""
		must(direct.Send(b.Context(), submit))(b)
		overNATS, start = append(overNATS, time.Since(start)), time.Now()
		must(web.SendMessage(b.Context(), say("hi")))(b)
		overHTTP = append(overHTTP, time.Since(start))
	}
	median := func(all []time.Duration) float64 {
		return slices.Sorted(slices.Values(all))[len(all)/2].Seconds() * 1000
	}
	b.ReportMetric(median(overHTTP), "median-ms")
	b.ReportMetric(median(overHTTP)/median(overNATS), "x-client")
}

// BenchmarkOpenStreams holds 5,000 subscriptions to as many paused tasks on one replica.
// The memory is the whole process's, so it includes the NATS server's and the clients' share.
func BenchmarkOpenStreams(b *testing.B) {
	const streams, idle = 5000, 32 * time.Second
	d := startDesk(b, "")
	c := dial(b, d.GatewayURL, "rest")
	each := func(do func(i int) error) {
		var group errgroup.Group
		group.SetLimit(32)
		for i := range streams {
			group.Go(func() error { return do(i) })
		}
		must(0, group.Wait())(b)
	}
	measure := func() (memory float64, consumers int) {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc + m.StackInuse), must(d.Bus.JS.AccountInfo(b.Context()))(b).Consumers
	}
	for b.Loop() {
		ids, conns := make([]a2a.TaskID, streams), make([]net.Conn, streams)
		each(func(i int) error {
			task, err := c.SendMessage(b.Context(), say("ask"))
			if err == nil {
				ids[i] = task.TaskInfo().TaskID
			}
			return err
		})
		d.Drain()
		memoryBefore, consumersBefore := measure()
		for i, id := range ids {
			body := rpc("SubscribeToTask", fmt.Sprintf(`{"id":%q}`, id))
			conns[i] = begin(b, d.GatewayURL, "POST /", fmt.Sprintf("Content-Length: %d\r\n", len(body)), body)
			must(0, readUntil(conns[i], "Which order?"))(b)
		}
		memory, consumers := measure()
		perStream := (memory - memoryBefore) / streams / 1024
		b.ReportMetric(perStream, "KiB/stream")
		b.ReportMetric(float64(consumers-consumersBefore), "consumers")
		if perStream >= 100 || consumers > consumersBefore {
			b.Errorf("%.0f KiB for each stream, and %d more consumers", perStream, consumers-consumersBefore)
		}

		time.Sleep(idle) // for the polls to slow down
		var polls atomic.Int64
		watch := must(d.Conn.Subscribe(subjects.API(d.ID, "*", "events"), func(*nats.Msg) { polls.Add(1) }))(b)
		time.Sleep(idle)
		must(0, watch.Unsubscribe())(b)
		b.ReportMetric(float64(polls.Load())/idle.Seconds(), "idle-polls/s")

		each(func(i int) error {
			if _, err := c.SendMessage(b.Context(), replyTo(&a2a.Task{ID: ids[i]}, "A-17")); err != nil {
				return err
			}
			defer conns[i].Close()
			return readUntil(conns[i], "TASK_STATE_COMPLETED")
		})
	}
}

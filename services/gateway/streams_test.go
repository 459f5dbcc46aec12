package gateway_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/subjects"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
)

func stalledClients(t testing.TB) int {
	page := httptest.NewRecorder()
	metrics.Handler().ServeHTTP(page, httptest.NewRequest("GET", "/", nil))
	return must(strconv.Atoi(regexp.MustCompile(`(?m)^sluice_gateway_stalled_total (\d+)`).FindStringSubmatch(page.Body.String())[1]))(t)
}

// readUntil reads a raw stream up to a piece of text, or to its end.
func readUntil(conn net.Conn, text string) error {
	var seen []byte
	for piece := make([]byte, 4096); !bytes.Contains(seen, []byte(text)); {
		n, err := conn.Read(piece)
		if err != nil {
			return err
		}
		seen = append(seen[max(0, len(seen)-len(text)):], piece[:n]...)
	}
	return nil
}

func TestAStalledReaderIsDroppedAndHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	d := startDesk(t, "")
	patient, hasty := d.replica(t, time.Hour), d.replica(t, time.Second)
	c := dial(t, patient.URL, "rest")
	task := send(t, c, say("ask"))
	var stalled []net.Conn
	for _, r := range []*replica{patient, hasty} {
		conn := begin(t, r.URL, "GET /tasks/"+string(task.ID)+":subscribe", "", "")
		must(0, conn.(*net.TCPConn).SetReadBuffer(64<<10))(t)
		must(0, readUntil(conn, "Which order?"))(t)
		stalled = append(stalled, conn)
	}
	reading, before := subscribe(t, c, task.ID), stalledClients(t)
	reply := early(replyTo(task, "echo"))
	reply.Message.Parts = append(reply.Message.Parts, a2a.NewRawPart(make([]byte, 1<<20)))
	send(t, c, reply)

	// This replica would wait an hour for its stalled reader.
	expect(t, reading.rest(), "COMPLETED|echo|")
	natstest.Eventually(t, "the other to drop its own", func() bool { return stalledClients(t) > before })
	if err := readUntil(stalled[1], "TASK_STATE_COMPLETED"); err != io.EOF { //nolint:errorlint // Read returns it bare
		t.Errorf("the dropped connection gave %v", err)
	}
	must(0, readUntil(stalled[0], "TASK_STATE_COMPLETED"))(t)
}

func TestAStreamOutlastsThePatienceAndIsToldOfAStop(t *testing.T) {
	t.Parallel()
	d := startDesk(t, "", meshtest.Options{Without: []string{"gateway"}})
	r, stopping := d.replica(t, time.Second), d.replica(t, time.Minute)
	task := send(t, dial(t, stopping.URL, "rest"), say("ask"))
	quiet := subscribe(t, dial(t, r.URL, "jsonrpc"), task.ID)
	// A connection that is made later and sends nothing shows when the patience has run out.
	idle := must(net.Dial("tcp", r.Addr().String()))(t)
	defer idle.Close()
	must(io.ReadAll(idle))(t)

	c := dial(t, stopping.URL, "jsonrpc")
	told, sending := subscribe(t, c, task.ID), read(t, c.SendStreamingMessage(deadline(t), replyTo(task, "wait stop")))
	stopping.stop()
	if _, err, _ := told.next(); err == nil || !strings.Contains(err.Error(), "Try again") {
		t.Errorf("a subscription got %v", err)
	}
	close(d.gate("stop"))
	expect(t, sending.rest(), "COMPLETED|done|")
	expect(t, quiet.rest(), "COMPLETED|done|")
}

func TestASubscriberCatchesUpPastExpiredEvents(t *testing.T) {
	t.Parallel()
	d := startDesk(t, "")
	c := dial(t, d.GatewayURL, "rest")
	task := send(t, c, say("ask"))
	stream := subscribe(t, c, task.ID)
	events := must(d.Bus.JS.Stream(d.Context(), "sluice_"+d.ID+"_events"))(t)
	// With the live subject elsewhere, the stream hears nothing.
	config := events.CachedInfo().Config
	config.RePublish = nil
	must(d.Bus.JS.UpdateStream(d.Context(), config))(t)
	reply := meshtest.Text("A-17")
	reply.TaskId, reply.User = string(task.ID), "anonymous"
	d.Send(reply)
	must(0, events.Purge(d.Context()))(t)
	expect(t, stream.rest(), "COMPLETED|A-17|")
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

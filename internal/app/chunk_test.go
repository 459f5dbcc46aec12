package app_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
)

// bareHops returns a function that times a chain of hops with no work in them: a delivery,
// an acknowledged write of the next 1 KB message, and an ack. It returns the time of one.
func bareHops(b *testing.B, m *meshtest.Mesh) func() time.Duration {
	const hops = 7
	js, err := jetstream.New(m.NATS.Connect(b))
	must(b, err)
	stream, err := js.CreateStream(b.Context(), jetstream.StreamConfig{Name: "bare", Subjects: []string{"bare.*"}})
	must(b, err)
	write := func(to int) {
		if _, err := js.Publish(b.Context(), "bare."+strconv.Itoa(to), make([]byte, 1024)); err != nil {
			b.Error(err)
		}
	}
	arrived := make(chan time.Time, 1)
	for hop := range hops {
		consumer, err := stream.CreateConsumer(b.Context(), jetstream.ConsumerConfig{
			FilterSubject: "bare." + strconv.Itoa(hop),
		})
		must(b, err)
		consuming, err := consumer.Consume(func(msg jetstream.Msg) {
			if hop < hops-1 {
				write(hop + 1)
			} else {
				arrived <- time.Now()
			}
			_ = msg.Ack()
		})
		must(b, err)
		b.Cleanup(consuming.Stop)
	}
	return func() time.Duration {
		start := time.Now()
		write(0)
		return (<-arrived).Sub(start) / hops
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// BenchmarkChunk reports the median time from a child's write to the client's update under
// eager release, as a multiple of one bare hop. The two take turns.
func BenchmarkChunk(b *testing.B) {
	// Chunks that came closer together would wait to share a frame.
	const perAnswer, apart = 20, 100 * time.Millisecond
	next, written := make(chan bool), make(chan time.Time, 1)
	// The child is a bare handler, so that its own SDK is not timed.
	child := agenttest.Start(b, nil, agenttest.Streaming, agenttest.Wrap(func(card http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodPost {
				card.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Content-Type", "text/event-stream")
			send := func(kind, fields string) {
				fmt.Fprintf(w, `data: {"jsonrpc":"2.0","id":"1","result":{%q:{"taskId":"t","contextId":"c",%s}}}`+
					"\n\n", kind, fields)
				_ = http.NewResponseController(w).Flush()
			}
			for <-next {
				written <- time.Now()
				send("artifactUpdate", `"append":true,"artifact":{"artifactId":"a","parts":[{"text":"Your parcel has `+
					`left our warehouse today. "}]}`)
			}
			send("statusUpdate", `"status":{"state":"TASK_STATE_COMPLETED"}`)
		})
	}))
	m := meshtest.Start(b, meshtest.Desk(child.URL,
		"[guardrails.output]\nid = 'all'\npii_action = 'mask'\nmode = 'stream'\nrelease = 'eager'\n").
		With("policies/all.toml", "[sensitive_info]\ntypes = 'all'\n"))
	c, err := client.New(m.NATS.Connect(b), m.ID)
	must(b, err)
	hop := bareHops(b, m)
	var chunks, hops []time.Duration
	for b.Loop() {
		turn, err := c.Submit(b.Context(), meshtest.Text("Where is my parcel?"))
		must(b, err)
		next <- true
		n := 0
		for update, err := range turn.Updates(b.Context()) {
			must(b, err)
			n++
			if n > perAnswer {
				continue
			}
			if update.Event.GetArtifact() == nil {
				b.Fatalf("not a segment: %v", update.Event)
			}
			// The first chunk also waits for the hand-over to guard-out.
			took := time.Since(<-written)
			if n > 1 {
				chunks, hops = append(chunks, took), append(hops, hop())
			}
			time.Sleep(apart)
			next <- n < perAnswer
		}
	}
	slices.Sort(chunks)
	slices.Sort(hops)
	chunk, bare := chunks[len(chunks)/2], hops[len(hops)/2]
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(chunk.Microseconds()), "µs/chunk")
	b.ReportMetric(float64(bare.Microseconds()), "µs/hop")
	b.ReportMetric(float64(chunk)/float64(bare), "ratio")
}

package app_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

var (
	request = "I was charged twice; the receipt went to dana@example.com. " +
		strings.Repeat("Please have a look at it. ", 9)
	reply = "Write to refunds@example.org or call +1 202-555-0143. " +
		strings.Repeat("The second payment is on its way back to you. ", 20)
)

func simpleTurn(
	t testing.TB, settings string, child agenttest.Script, options meshtest.Options,
) (*meshtest.Mesh, func() error) {
	settings += meshtest.Masked
	if options.PostgresDSN != "" {
		settings += meshtest.Orchestrator(`state_backend = "postgres"`)
	}
	m := meshtest.Start(t, meshtest.Desk(agenttest.Start(t, child).URL, settings), options)
	c, err := client.New(m.NATS.Connect(t), m.ID, client.WithPollInterval(time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	return m, func() error {
		task, err := c.Send(context.Background(), &sluicev1.Submit{
			User: meshtest.User, Message: &sluicev1.Message{Parts: []*sluicev1.Part{sluicev1.TextPart(request)}},
		})
		if err == nil &&
			!strings.HasPrefix(sluicev1.Text(task.GetArtifact().GetParts()),
				"Write to [REDACTED] or call [REDACTED].") {
			err = fmt.Errorf("not the masked answer: %v", task)
		}
		return err
	}
}

func TestTheSimpleTurnIsFiveWritesAndTwoRoundTrips(t *testing.T) {
	t.Run("without usage", func(t *testing.T) { countSimpleTurn(t, "", agenttest.Say(reply), 5) })
	t.Run("and seven if the services run apart", func(t *testing.T) {
		countSimpleTurn(t, "", agenttest.Say(reply), 7)
	})
	t.Run("with shadows that allow", func(t *testing.T) {
		const shadow = "[guardrails.%s.shadow]\nid = 'pii'\ninspect_parts = ['data']\n"
		m := countSimpleTurn(t, fmt.Sprintf(shadow+shadow, "input", "output"), agenttest.Say(reply), 5)
		checks, err := m.Store().Checks(m.Context(), store.ChecksQuery{})
		if len(checks) != 4 || slices.ContainsFunc(checks, func(c *meshv1.Checks) bool { return c.GetMade() != 6 }) {
			t.Errorf("six turns have counted %v, %v", checks, err)
		}
	})
	t.Run("and six with usage and a budget", func(t *testing.T) {
		const budget = "[budgets]\ntokens_per_user_per_day = 1000\n"
		m := countSimpleTurn(t, budget, agenttest.Using("", 10, 1, reply), 6)
		if rows, err := m.Store().Usage(m.Context(), store.UsageQuery{}); len(rows) != 1 || rows[0].Input != 60 {
			t.Errorf("six turns have stored %v, %v", rows, err)
		}
	})
}

// countSimpleTurn runs the services apart if seven writes are wanted.
func countSimpleTurn(t *testing.T, settings string, child agenttest.Script, want uint64) *meshtest.Mesh {
	proxy := pgtest.NewProxy(t, pgtest.DSN(t))
	m, turn := simpleTurn(t, settings, child, meshtest.Options{
		PostgresDSN: proxy.DSN, Without: app.Services, Direct: true,
	})
	// hitl is left out, since its sweep asks the store all the time.
	services := []string{"guard-in", "memory", "router", "caller", "guard-out"}
	if want == 7 {
		for _, service := range services {
			m.Serve(service)
		}
	} else {
		m.Serve(services...)
	}
	run := func() {
		if err := turn(); err != nil {
			t.Fatal(err)
		}
		m.Drain()
	}
	writes := func() (n uint64) {
		for info := range m.Bus.JS.ListStreams(m.Context()).Info() {
			if !strings.HasSuffix(info.Config.Name, "_probes") {
				n += info.State.LastSeq
			}
		}
		return n
	}
	run() // Connections are made and statements prepared.

	// A pool's ping or a janitor's query or write may fall into one turn, but not into each.
	var written []uint64
	var trips []int
	for range 5 {
		writesBefore, tripsBefore := writes(), proxy.RoundTrips()
		run()
		written, trips = append(written, writes()-writesBefore), append(trips, proxy.RoundTrips()-tripsBefore)
	}
	if slices.Min(written) != want || slices.Min(trips) != 2 {
		t.Errorf("the turns made %v writes to JetStream and %v round trips to PostgreSQL, want %d and 2",
			written, trips, want)
	}
	// Those writes have stored the explanation too.
	records, _, err := m.Store().Search(m.Context(), store.SearchQuery{Tenant: meshtest.Tenant, Limit: 1})
	if err != nil || len(records[0].GetHistory().GetExplanation().GetCalls()) != 1 {
		t.Errorf("the last task is %v, %v", records, err)
	}
	return m
}

func TestAJSONSubmitFromAPlainClient(t *testing.T) {
	desk := agenttest.Start(t, agenttest.Echo)
	m := meshtest.Start(t, meshtest.Desk(desk.URL, meshtest.Masked))
	live, err := m.Conn.SubscribeSync("sluice." + m.ID + ".live.default.t-1")
	if err != nil {
		t.Fatal(err)
	}
	const submit = `{"taskId": "t-1", "user": "kim", "contextId": "c-1",
 "message": {"messageId": "m-1", "parts": [{"text": "환불해 주세요"}, {"data": {"schema": "refund.v1", "order": "A-17"}}]}}`
	json := nats.Header{"Content-Type": {"application/json"}}
	if err := m.Conn.PublishMsg(&nats.Msg{
		Subject: "sluice." + m.ID + ".submit.default", Header: json, Data: []byte(submit),
	}); err != nil {
		t.Fatal(err)
	}
	if _, err := live.NextMsgWithContext(m.Context()); err != nil {
		t.Fatal(err)
	}
	got, err := m.Conn.RequestMsgWithContext(m.Context(), &nats.Msg{
		Subject: "sluice." + m.ID + ".api.default.get", Header: json, Data: []byte(`{"taskId": "t-1"}`),
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`"STATE_COMPLETED"`, `"name":"response"`, `{"text":"환불해 주세요"}`, `"order":"A-17"`} {
		if !strings.Contains(string(got.Data), want) {
			t.Errorf("the task lacks %s: %s", want, got.Data)
		}
	}
	m.Drain()
	if got, want := m.Stages("t-1"),
		[]turn.Stage{turn.Open, turn.Route, turn.Call, turn.Release, turn.Close}; !slices.Equal(got, want) {
		t.Errorf("the turn went through %v, want %v", got, want)
	}
}

// BenchmarkTurn reports the simple turn from submit to answer, with NATS, every service,
// the child and the client in one process.
func BenchmarkTurn(b *testing.B) {
	for _, backend := range []string{"jetstream", "postgres"} {
		for _, clients := range []int{1, 32} {
			b.Run(fmt.Sprintf("%s/clients=%d", backend, clients), func(b *testing.B) {
				dsn := ""
				if backend == "postgres" {
					dsn = pgtest.DSN(b)
				}
				_, turn := simpleTurn(b, "", agenttest.Say(reply), meshtest.Options{PostgresDSN: dsn})
				var started atomic.Int64
				var group errgroup.Group
				b.ReportAllocs()
				b.ResetTimer()
				for range clients {
					group.Go(func() (err error) {
						for err == nil && started.Add(1) <= int64(b.N) {
							err = turn()
						}
						return err
					})
				}
				if err := group.Wait(); err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "turns/s")
			})
		}
	}
}

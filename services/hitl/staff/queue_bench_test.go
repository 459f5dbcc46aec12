package staff_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/storetest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

// storePause stores a task with an approval and an audit record. One in ten still waits.
func storePause(d *storetest.Driver, i int) error {
	o, p := d.Turn(fmt.Sprint("t", i), "1", ""), d.Approval(fmt.Sprint("p", i), "finance")
	o.Envelope.Tenant, o.Envelope.User, o.History = meshtest.Tenant, fmt.Sprint("customer-", i%20_000), false
	p.Tool, p.CallId = "refund", "c"
	c := d.Pausing(o, p)
	c.Checkpoint.Calls = []*meshv1.Call{{Id: "c", Input: refund("please").GetMessage()}}
	c.Charges = nil
	if err := openAndClose(d, o, c); err != nil {
		return err
	}
	r, err := d.Store.Pause(d.Context(), meshtest.Tenant, p.GetId())
	if err != nil {
		return err
	}
	r.DueAt = nil
	if i%10 != 0 {
		r.State, r.Decision = meshv1.PauseRecord_STATE_DECIDED, &meshv1.Decision{Action: "approve", Actor: "han"}
		r.Shown = []byte(`{"input":{"schema":"refund.v1","order":"A-1002","amount":120},"text":"please"}`)
	}
	return d.Store.UpdatePause(d.Context(), r)
}

// BenchmarkQueuePages reports the median time for a whole page, with 100,000 tasks on PostgreSQL that each have a
// pause of the viewer's.
func BenchmarkQueuePages(b *testing.B) {
	dsn := pgtest.DSN(b)
	r := &rig{Mesh: meshtest.Start(b, meshtest.Desk("9101", meshtest.Orchestrator(`state_backend = "postgres"`)+tokens),
		meshtest.Options{PostgresDSN: dsn, Without: []string{"gateway", "hitl"}})}
	d := storetest.NewDriver(b, r.Store())
	var storing errgroup.Group
	storing.SetLimit(128)
	for i := range benchTasks {
		storing.Go(func() error { return storePause(d, i) })
	}
	d.OK(storing.Wait())
	// Autovacuum would have done this while the tasks came in.
	conn, err := pgx.Connect(b.Context(), dsn)
	d.OK(err)
	defer conn.Close(b.Context())
	_, err = conn.Exec(b.Context(), "VACUUM ANALYZE")
	d.OK(err)
	address, park := r.replica(), visitor()
	r.page(park, address+"/login", "token=park-token", 200, queueHeading)
	for _, c := range []struct{ name, path, shows string }{
		{"Waiting", "/", "50 of 10000"},
		{"LatePage", "/?pageToken=" + store.PageToken(99_000), "amount 120"},
		{"Decided", "/?state=decided", "50 of 90000"},
		{"SearchUser", "/?search=customer-19990", "5 of 5"},
		{"SearchTool", "/?state=all&search=refund", "50 of 100000"},
		{"SearchNoMatch", "/?state=all&search=nobody", "No pause matches"},
		{"Next", "/pauses/p0/next", "Approve refund"},
		{"Audit", "/audit", "Masked"},
		{"AuditRareKind", "/audit?kind=block", "No record matches"},
	} {
		b.Run(c.name, func(b *testing.B) {
			var took []time.Duration
			for b.Loop() {
				start := time.Now()
				_, page, _ := r.do(park, http.MethodGet, address+c.path, "")
				took = append(took, time.Since(start))
				if !strings.Contains(page, c.shows) {
					b.Fatalf("the page lacks %q: %.3000s", c.shows, page)
				}
			}
			slices.Sort(took)
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "ms/page")
		})
	}
}

package staff_test

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/storetest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const benchTasks, benchDays = 100_000, 25

// storeMonth stores tasks of one tenant, each with a charge. One user has a fifth of them, and the others five
// each. A tenth have failed, and a fifth have a mask.
func (s *shop) storeMonth() {
	d, first := storetest.NewDriver(s.T, s.Store()), time.Now().AddDate(0, 0, -benchDays)
	explained := s.Send(request("model", "help", "hello"))
	model, err := s.Store().Task(s.Context(), meshtest.Tenant, "model")
	d.OK(err)
	var turns errgroup.Group
	turns.SetLimit(256)
	for i := range benchTasks {
		turns.Go(func() error {
			o := d.Turn(fmt.Sprint("t", i), "1", "")
			o.Envelope.Tenant, o.Envelope.User = meshtest.Tenant, fmt.Sprint("user-", i%20_000*min(1, i%5))
			o.Now, o.History = first.Add(time.Duration(i)*(benchDays*24*time.Hour/benchTasks)), false
			c := d.Ending(o, sluicev1.State_STATE_COMPLETED)
			c.Now, c.History, c.Task.Artifact = time.Now(), model.GetHistory(), explained.GetArtifact()
			c.Charges[0].Time = timestamppb.New(o.Now)
			c.Audit[0].Time = timestamppb.New(o.Now)
			c.Audit[0].Place, c.Audit[0].Rule = meshv1.PlaceInput, "PHONE_NUMBER"
			if i%5 != 1 {
				c.Audit = nil
			}
			if i%10 == 3 {
				c.Task.Status.State = sluicev1.State_STATE_FAILED
				c.Task.Status.Failure = &sluicev1.Failure{ErrorCode: sluicev1.CodeUpstreamTimeout}
			}
			return openAndClose(d, o, c)
		})
	}
	d.OK(turns.Wait())
	// Autovacuum would have done this while the month went by.
	conn, err := pgx.Connect(d.Context(), s.dsn)
	d.OK(err)
	defer conn.Close(d.Context())
	_, err = conn.Exec(d.Context(), "VACUUM ANALYZE")
	d.OK(err)
}

func openAndClose(d *storetest.Driver, o store.Open, c store.Close) error {
	_, err := d.Store.OpenTurn(d.Context(), o)
	if err == nil {
		_, err = d.Store.CloseTurn(d.Context(), c)
	}
	return err
}

// BenchmarkTaskPages reports the median time for a whole page of the console, with 100,000 tasks on PostgreSQL.
func BenchmarkTaskPages(b *testing.B) {
	s := openShop(b, "postgres", meshtest.Options{})
	s.storeMonth()
	jar, _ := cookiejar.New(nil)
	client := &http.Client{Jar: jar}
	s.do(client, http.MethodPost, s.url+"/login", "token=park-token",
		"Content-Type", "application/x-www-form-urlencoded")
	old := time.Now().AddDate(0, 0, 2-benchDays).Format(time.DateOnly)
	for _, c := range []struct{ name, path, shows string }{
		{"All", "/tasks", "t99999"},
		{"User", "/tasks?user=user-7", "t80007"},
		{"BusyUser", "/tasks?user=user-0", "t99995"},
		{"BusyUserNoMatch", "/tasks?user=user-0&state=failed", "No task matches"},
		{"Failed", "/tasks?state=failed", "t99993"},
		{"Working", "/tasks?state=working", "No task matches"},
		{"ErrorCode", "/tasks?errorCode=UPSTREAM_TIMEOUT", "t99993"},
		{"RareErrorCode", "/tasks?errorCode=NO_ROUTE", "No task matches"},
		{"OldDay", "/tasks?state=completed&through=" + old, "user-"},
		{"Task", "/tasks/t5", "Rule help"},
		{"Overview7Days", "/overview", "PHONE_NUMBER"},
		{"Overview30Days", "/overview?span=30d", "100,001"},
	} {
		b.Run(c.name, func(b *testing.B) {
			var took []time.Duration
			for b.Loop() {
				start := time.Now()
				_, page, _ := s.do(client, http.MethodGet, s.url+c.path, "")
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

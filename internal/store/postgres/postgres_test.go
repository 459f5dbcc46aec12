package postgres_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/postgres"
	"github.com/sluice/sluice/internal/store/storetest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const completed = sluicev1.State_STATE_COMPLETED

func open(t testing.TB, dsn, orch string) *postgres.Store {
	t.Helper()
	s, err := postgres.Open(t.Context(), dsn, orch)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// The cases use the same ids in one database, so they also show that orchestrators
// do not see each other.
func TestContract(t *testing.T) {
	dsn := pgtest.DSN(t)
	storetest.Run(t, func(t *testing.T) store.Store { return open(t, dsn, t.Name()) })
}

func TestOpenAndCloseAreOneRoundTripEach(t *testing.T) {
	proxy := pgtest.NewProxy(t, pgtest.DSN(t))
	d := storetest.NewDriver(t, open(t, proxy.DSN, "o"))
	a, b := d.Turn("a", "1", "c"), d.Turn("b", "1", "c")
	b.Spent = true
	for i, step := range []func(){
		func() { d.Open(a, store.Run) },
		func() { d.Open(b, store.Parked) },
		func() { d.Close(d.Ending(a, completed), b.Envelope) },
		func() { d.Open(b, store.Run) },
		func() { d.Close(d.Pausing(b, d.Approval("p", "lead")), nil) },
	} {
		before := proxy.RoundTrips()
		step()
		d.Equal(fmt.Sprint("round trips of step ", i), proxy.RoundTrips()-before, 1)
	}
}

func TestAnOutageIsAnErrorAndPasses(t *testing.T) {
	proxy := pgtest.NewProxy(t, pgtest.DSN(t))
	d := storetest.NewDriver(t, open(t, proxy.DSN, "o"))
	o := d.Turn("t", "1", "c")
	d.Open(o, store.Run)
	proxy.Cut()
	if _, err := d.Store.CloseTurn(t.Context(), d.Ending(o, completed)); err == nil {
		t.Error("a close succeeded during the outage")
	}
	if _, err := d.Store.Task(t.Context(), storetest.Tenant, "t"); err == nil || errors.Is(err, store.ErrNoTask) {
		t.Errorf("a look-up during the outage: %v", err)
	}
	proxy.Restore()
	d.Close(d.Ending(o, completed), nil)
	d.History("c", "t")
}

func TestReplicasMigrateSideBySide(t *testing.T) { migrateSideBySide(t, pgtest.DSN(t)) }

func migrateSideBySide(t *testing.T, dsn string) {
	var replicas errgroup.Group
	for range 4 {
		replicas.Go(func() error {
			s, err := postgres.Open(t.Context(), dsn, "o")
			if err == nil {
				s.Close()
			}
			return err
		})
	}
	if err := replicas.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestAuditRecordsInAnyOrderDoNotDeadlock(t *testing.T) {
	d := storetest.NewDriver(t, open(t, pgtest.DSN(t), "o"))
	for round := range 10 {
		var up, down []*meshv1.AuditRecord
		for i := range 500 {
			up = append(up, &meshv1.AuditRecord{Id: fmt.Sprint(round, "-", i), Time: timestamppb.Now()})
			down = append(down, &meshv1.AuditRecord{Id: fmt.Sprint(round, "-", 499-i), Time: timestamppb.Now()})
		}
		var both errgroup.Group
		both.Go(func() error { return d.Store.Record(t.Context(), up...) })
		both.Go(func() error { return d.Store.Record(t.Context(), down...) })
		d.OK(both.Wait())
	}
	d.OK(d.Store.Expire(t.Context(), store.Cutoffs{Audit: timestamppb.Now().AsTime()}))
	d.Audit(store.AuditQuery{})
}

func TestABadDSNIsNotQuoted(t *testing.T) {
	_, err := postgres.Open(t.Context(), "postgres://kim:hunter2@127.0.0.1:port/db", "o")
	if !errors.Is(err, postgres.ErrBadDSN) || strings.Contains(err.Error(), "hunter2") {
		t.Fatal(err)
	}
}

// The connection makes its plans while the tables are all but empty, as a new
// deployment's does, and keeps them.
func TestATurnReadsNoMoreRowsInLargeTables(t *testing.T) {
	dsn := pgtest.DSN(t)
	d := storetest.NewDriver(t, open(t, dsn, "o"))
	conn, err := pgx.Connect(t.Context(), dsn)
	d.OK(err)
	defer conn.Close(t.Context())
	const turns = 500
	for i := range turns {
		d.Finish(d.Turn(fmt.Sprint("t", i), "1", ""), completed)
		if i == 0 {
			_, err = conn.Exec(t.Context(), "ANALYZE sluice_tasks, sluice_conversations, sluice_exchanges, "+
				"sluice_audit, sluice_charges, sluice_spending")
			d.OK(err)
		}
	}
	d.Store.Close() // A connection reports its counts when it ends.
	var inserted, read int
	natstest.Eventually(t, "the statistics", func() bool {
		d.OK(conn.QueryRow(
			t.Context(), `SELECT sum(n_tup_ins), sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_user_tables`,
		).Scan(&inserted, &read))
		return inserted >= 5*turns
	})
	if read > 20*turns {
		t.Errorf("%d turns read %d rows", turns, read)
	}
}

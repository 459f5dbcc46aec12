package postgres_test

import (
	_ "embed"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/storetest"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func TestTasksFromBeforeTheSearchAreFound(t *testing.T) {
	t.Parallel()
	dsn := pgtest.DSN(t)
	d := storetest.NewDriver(t, open(t, dsn, "o"))
	early := d.Turn("early", "1", "")
	d.End(early, sluicev1.State_STATE_FAILED, sluicev1.CodeNoRoute)
	d.End(d.Turn("late", "1", ""), sluicev1.State_STATE_FAILED, sluicev1.CodeChildFailed)

	conn, err := pgx.Connect(t.Context(), dsn)
	d.OK(err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), `
		DROP FUNCTION sluice_date_task, sluice_code_task, sluice_error_code, sluice_field, sluice_varint CASCADE;
		ALTER TABLE sluice_tasks DROP COLUMN created_at, DROP COLUMN error_code;`)
	d.OK(err)
	_, err = conn.Exec(t.Context(), searchMigration)
	d.OK(err)
	d.Search(store.SearchQuery{Tenant: storetest.Tenant, ErrorCode: sluicev1.CodeNoRoute}, "early")
	d.Search(store.SearchQuery{Tenant: storetest.Tenant, Since: early.Now, Until: early.Now.Add(1000)}, "early")
}

//go:embed migrations/00006_search.sql
var searchMigration string

package compat_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/api/explanation"
	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/meshtest"
)

func findAndExplainTheTasks(t *testing.T, m *meshtest.Mesh) {
	record, err := m.Store().Task(m.Context(), meshtest.Tenant, "refund")
	if err != nil {
		t.Fatal(err)
	}
	created := record.GetTask().GetCreatedAt().AsTime().Truncate(time.Microsecond)
	found, _, err := m.Store().Search(m.Context(), store.SearchQuery{
		Tenant: meshtest.Tenant, Users: []string{meshtest.User}, Since: created, Until: created.Add(time.Microsecond),
		Limit: 10,
	})
	if err != nil || len(found) != 1 || found[0].GetTask().GetTaskId() != "refund" {
		t.Fatalf("a search for the moment of the refund finds %v, %v", found, err)
	}
	e, err := explanation.Of(m.Context(), m.Bus, m.Store(), record)
	if err != nil || len(e.Calls) != 1 || len(e.Pauses) != 1 {
		t.Fatalf("the refund is explained as %+v, %v", e, err)
	}
	got := fmt.Sprintln(e.Route.Rule, e.Calls[0].Outcome, e.Pauses[0].State, len(e.Turns)+e.Omitted.EarlierTurns)
	masked := slices.ContainsFunc(e.Audit, func(r staffapi.Record) bool { return r.Rule == "EMAIL_ADDRESS" })
	if got != "refund waiting pending 1\n" || !masked {
		t.Errorf("the refund is explained as %+v", e)
	}
}

package guardout_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func TestAMaskIsAuditedThoughACrashHasLostItsFrame(t *testing.T) {
	t.Parallel()
	desk := inTwoHalves(t, nil, "Write to kim@example.com about "+words("a", 20), "")
	services := []string{"caller", "guard-out"}
	m := meshtest.Start(t, meshtest.Desk(desk.URL, eager), meshtest.Options{
		AckWait: 2 * time.Second, Without: services,
	})
	crashing, submit := m.Serve(services...), meshtest.Text("hello")
	m.Publish(submit)
	natstest.Eventually(t, "the masked text", func() bool {
		return strings.Contains(appended(m.Events(submit.GetTaskId())), "[REDACTED] about")
	})
	crashing.Kill()
	// As if no frame had been stored yet.
	drafts, err := m.Bus.JS.Stream(t.Context(), bus.Names(m.ID).Of("drafts"))
	if err == nil {
		err = drafts.Purge(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	m.Serve(services...)

	task := m.Await(submit)
	meshtest.Failed(t, task, sluicev1.CodeUpstreamUnavailable)
	m.Drain()
	masks := 0
	for _, record := range m.Audit(submit.GetTaskId()) {
		if record.GetKind() == meshv1.AuditMask {
			masks++
		}
	}
	if masks != 1 || !strings.HasPrefix(text(task), "Write to [REDACTED] about") {
		t.Errorf("the user keeps %q, and the audit log has %d masks", text(task), masks)
	}
}

package backup_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/app/backup"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/hitl/desk"
)

// A site is a mesh whose one agent pays, with approval above 50, and whose services can be stopped.
type site struct {
	*meshtest.Mesh
	t        *testing.T
	bank     *agenttest.Agent
	files    meshtest.Files
	dsn      string
	services *meshtest.Replica
}

func onBothStores(t *testing.T, test func(t *testing.T, backend string)) {
	t.Parallel()
	for _, backend := range []string{"jetstream", "postgres"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			test(t, backend)
		})
	}
}

// newSite takes keys for [orchestrator] and for the agent's approval. It starts no service.
func newSite(t *testing.T, backend, settings, approval string, nats *natstest.Cluster) *site {
	s := &site{t: t, bank: agenttest.Start(t, agenttest.Using("", 10, 1, "paid"))}
	s.files = meshtest.Desk(s.bank.URL,
		fmt.Sprintf("[orchestrator]\nid = \"shop\"\nstate_backend = %q\n%s\n", backend, settings))
	s.files["orchestrator.toml"] = strings.Replace(s.files["orchestrator.toml"], "read_only", "side_effecting", 1) +
		// A restored claim is waited for until this has passed.
		"timeout = \"10s\"\n[agents.desk.approval]\nauto_approve_when = { path = \"input.amount\", op = \"lte\", " +
		"value = 50 }\n" + approval
	if backend == "postgres" {
		s.dsn = pgtest.DSN(t)
	}
	s.attach(nats)
	return s
}

func (s *site) attach(nats *natstest.Cluster) {
	options := meshtest.Options{NATS: nats, PostgresDSN: s.dsn, AckWait: time.Second, Without: app.Services}
	s.Mesh = meshtest.Start(s.t, s.files, options)
}

func (s *site) start() *site {
	s.services = s.Serve(app.Services...)
	return s
}

func (s *site) stop() {
	s.Drain()
	s.services.Stop()
}

func (s *site) backup() *backup.Backup {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "backup.zip")
	_, err := backup.Write(s.Context(), s.Conn, s.ID, s.dsn, path)
	must(s.t, err)
	b, err := backup.Open(path)
	must(s.t, err)
	s.t.Cleanup(b.Close)
	return b
}

// restore returns the site as it is restored to new servers, with the same agent and no service.
func (s *site) restore(b *backup.Backup, nats *natstest.Cluster) *site {
	s.t.Helper()
	restored := &site{t: s.t, bank: s.bank, files: s.files}
	if s.dsn != "" {
		restored.dsn = pgtest.DSN(s.t)
	}
	must(s.t, b.Restore(s.Context(), nats.Connect(s.t), backup.Options{Actor: "lee", DSN: restored.dsn}))
	restored.attach(nats)
	return restored
}

func pay(amount int) *sluicev1.Submit {
	return meshtest.Message(sluicev1.DataPart(fmt.Appendf(nil, `{"amount":%d}`, amount)))
}

func (s *site) wantPaid(times int) {
	s.t.Helper()
	if n := len(s.bank.Calls()); n != times {
		s.t.Fatalf("the bank was called %d times, want %d", n, times)
	}
}

// settled returns a task's record once it has no turn and is as wanted.
func (s *site) settled(task, what string, wanted func(*meshv1.TaskRecord) bool) (record *meshv1.TaskRecord) {
	s.t.Helper()
	ctx := s.Context()
	natstest.Eventually(s.t, what, func() bool {
		record, _ = s.Store().Task(ctx, meshtest.Tenant, task)
		return record != nil && record.GetTurn() == "" && wanted(record)
	})
	return record
}

// waitsIn returns the id of a task's pause, once that is of the given kind.
func (s *site) waitsIn(task string, kind meshv1.Pause_Kind) string {
	s.t.Helper()
	return s.settled(task, kind.String(), func(r *meshv1.TaskRecord) bool {
		pauses := r.GetCheckpoint().GetPauses()
		return len(pauses) == 1 && pauses[0].GetKind() == kind
	}).GetCheckpoint().GetPauses()[0].GetId()
}

func (s *site) unknown(task string) string {
	s.t.Helper()
	return s.waitsIn(task, meshv1.Pause_KIND_UNKNOWN_OUTCOME)
}

func (s *site) ended(task string) *sluicev1.Task {
	s.t.Helper()
	return s.settled(task, "the task's end", func(r *meshv1.TaskRecord) bool {
		return r.GetTask().GetStatus().GetState().Terminal()
	}).GetTask()
}

func (s *site) decide(id, action, text string) {
	s.t.Helper()
	d := desk.New(s.Bus, s.Projects, func(context.Context) (store.Store, error) { return s.Store(), nil })
	decision := &meshv1.Decision{PauseId: id, DecisionId: rand.Text(), Action: action, Text: text, Actor: "park"}
	_, err := d.Decide(s.Context(), meshtest.Tenant, decision, []string{"reviewer"})
	must(s.t, err)
}

// wantAudited waits for a record of the kind "restore".
func (s *site) wantAudited(actor, reason string) {
	s.t.Helper()
	natstest.Eventually(s.t, "the audit record "+reason, func() bool {
		for _, r := range s.Audit("") {
			if r.GetKind() == "restore" && r.GetActor() == actor && strings.HasPrefix(r.GetReason(), reason) {
				return true
			}
		}
		return false
	})
}

func (s *site) awaitStage(task string, stage turn.Stage) {
	s.t.Helper()
	natstest.Eventually(s.t, "the stage "+string(stage), func() bool {
		stages := s.Stages(task)
		return len(stages) > 0 && stages[len(stages)-1] == stage
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

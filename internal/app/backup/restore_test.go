package backup_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/app/backup"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func TestARestoreBringsBackWhatWasStored(t *testing.T) {
	onBothStores(t, func(t *testing.T, backend string) {
		s := newSite(t, backend, "", `total = { of = "input.amount", window = "1h" }`, nil).start()
		must(t, s.Bus.Registry.Register(s.Context(), "carrier", "http://127.0.0.1:1"))
		file := bytes.Repeat([]byte("영수증"), 50_000)
		submit := pay(5)
		submit.Message.Parts = append(submit.Message.Parts, sluicev1.FilePart("receipt", "", file))
		before := s.Send(submit)
		if before.GetStatus().GetState() == sluicev1.State_STATE_INPUT_REQUIRED {
			before = s.Send(meshtest.ReplyTo(before, "yes"))
		}
		s.stop()

		r := s.restore(s.backup(), natstest.Single(t)).start()
		id := before.GetTaskId()
		if !proto.Equal(r.ended(id), before) || len(r.Events(id)) != int(before.GetSequence()) ||
			len(r.Audit(id)) != len(s.Audit(id)) {
			t.Errorf("the task is now %v, with the audit records %v", r.ended(id), r.Audit(id))
		}
		parts, err := r.Bus.Blobs.Load(r.Context(), meshtest.Tenant, r.History(id)[0].GetRequest(), true)
		if err != nil || !bytes.Equal(parts[1].GetRaw(), file) {
			t.Errorf("the conversation's file: %v", err)
		}
		if url, err := r.Bus.Registry.Find(r.Context(), "carrier"); url == "" {
			t.Errorf("the registry has lost its agent: %v", err)
		}
		rows, err := r.Store().Usage(r.Context(), store.UsageQuery{TaskID: id})
		if len(rows) != 1 || rows[0].Input != 10 {
			t.Errorf("the task's usage is now %v, %v", rows, err)
		}
		ledger, err := r.Store().Ledger(r.Context(), meshtest.Tenant, meshtest.User)
		if entries := ledger.GetEntries(); len(entries) != 1 || entries[0].GetAmount() != "5" {
			t.Errorf("the user's ledger is now %v, %v", ledger, err)
		}
		r.wantAudited("lee", "the backup of 20")

		// A repeat is still known, and a new task comes after the restored one.
		r.Publish(submit)
		later := r.Send(pay(80))
		r.Drain()
		r.wantPaid(1)
		list, _, err := r.Store().List(r.Context(), store.ListQuery{Tenant: meshtest.Tenant, Limit: 5})
		if err != nil || len(list) != 2 || list[0].GetTask().GetTaskId() != later.GetTaskId() {
			t.Errorf("listed %v, %v", list, err)
		}
		meshtest.Completed(t, r.Send(meshtest.ReplyTo(later, "yes")), "paid")
	})
}

func TestWhatWaitedForItsUserBecomesAnUnknownOutcome(t *testing.T) {
	onBothStores(t, func(t *testing.T, backend string) {
		s := newSite(t, backend, "", "", nil).start()
		repeated, idle, canceled, unpaid := s.Send(pay(80)), s.Send(pay(81)), s.Send(pay(82)), s.Send(pay(83))
		b := s.backup()
		yes := meshtest.ReplyTo(repeated, "yes")
		for _, reply := range []*sluicev1.Submit{
			yes, meshtest.ReplyTo(idle, "yes"), meshtest.ReplyTo(canceled, "yes"),
		} {
			meshtest.Completed(t, s.Send(reply), "paid")
		}
		s.stop()

		r := s.restore(b, natstest.Single(t))
		r.Publish(yes)
		r.start()
		r.Request("cancel", &sluicev1.CancelRequest{TaskId: canceled.GetTaskId()}, &sluicev1.Task{})
		effects := r.ended(canceled.GetTaskId()).GetStatus().GetSideEffects()
		if len(effects) != 1 || !effects[0].GetUnknown() {
			t.Errorf("the canceled task lists %v", effects)
		}
		for _, task := range []*sluicev1.Task{repeated, idle} {
			r.decide(r.unknown(task.GetTaskId()), "done", "paid before")
			meshtest.Completed(t, r.ended(task.GetTaskId()), "paid before")
		}
		// Staff's word that it did not run is no approval.
		r.decide(r.unknown(unpaid.GetTaskId()), "retry", "")
		r.waitsIn(unpaid.GetTaskId(), meshv1.Pause_KIND_APPROVAL)
		r.wantPaid(3)
		meshtest.Completed(t, r.Send(meshtest.ReplyTo(unpaid, "yes")), "paid")
		r.wantPaid(4)
	})
}

func TestWhatWasDecidedOrRunningBecomesAnUnknownOutcome(t *testing.T) {
	onBothStores(t, func(t *testing.T, backend string) {
		const timeout = 3 * time.Second
		s := newSite(t, backend, `turn_timeout = "3s"`, `approver = "staff"`, nil).start()
		decided, approved := s.Send(pay(80)).GetTaskId(), s.Send(pay(81)).GetTaskId()
		s.stop()
		others := s.Serve(slices.DeleteFunc(slices.Clone(app.Services),
			func(name string) bool { return name == "caller" })...)
		planned, queued := pay(5), pay(6)
		s.Publish(planned)
		s.decide(s.waitsIn(approved, meshv1.Pause_KIND_APPROVAL), "approve", "")
		s.awaitStage(approved, turn.Call)
		s.awaitStage(planned.GetTaskId(), turn.Call)
		deadline := time.After(timeout)
		others.Stop()
		s.decide(s.waitsIn(decided, meshv1.Pause_KIND_APPROVAL), "approve", "")
		s.Publish(queued)

		r := s.restore(s.backup(), natstest.Single(t))
		// Not even with the hold lifted, nor after their turns' time has run out.
		_, err := r.Bus.LiftHold(r.Context(), "lee")
		must(t, err)
		<-deadline
		r.start()
		for _, task := range []string{decided, approved, planned.GetTaskId(), queued.GetTaskId()} {
			r.unknown(task)
		}
		r.wantPaid(0)
		r.decide(r.unknown(approved), "retry", "")
		meshtest.Completed(t, r.ended(approved), "paid")
		r.wantPaid(1)
	})
}

func TestAutomaticApprovalIsHeldUntilItIsLifted(t *testing.T) {
	onBothStores(t, func(t *testing.T, backend string) {
		s := newSite(t, backend, "", "", nil).start()
		b, lost := s.backup(), pay(5)
		meshtest.Completed(t, s.Send(lost), "paid")
		s.stop()

		r := s.restore(b, natstest.Single(t)).start()
		again := r.Send(lost)
		if len(client.Approvals(again.GetStatus())) != 1 {
			t.Fatalf("nobody was asked: %v", again)
		}
		r.wantPaid(1)
		r.Send(meshtest.ReplyTo(again, "yes"))
		if calls := r.bank.Calls(); calls[0].Message.ID != calls[1].Message.ID {
			t.Error("an idempotent agent could not tell the repeat")
		}

		held, err := r.Bus.LiftHold(r.Context(), "lee")
		if !held {
			t.Fatalf("nothing was held: %v", err)
		}
		r.wantAudited("lee", "hold lifted")
		meshtest.Completed(t, r.Send(pay(5)), "paid")
	})
}

func TestAClusterIsRestoredInPlace(t *testing.T) {
	t.Parallel()
	s := newSite(t, "jetstream", "", "", natstest.Start(t, 3)).start()
	paused := s.Send(pay(80))
	b := s.backup()
	s.Send(meshtest.ReplyTo(paused, "yes"))
	s.stop()

	must(t, b.Restore(s.Context(), s.Conn, backup.Options{Replace: true}))
	streams := s.Bus.JS.ListStreams(s.Context())
	for info := range streams.Info() {
		if info.Config.Replicas != 3 {
			t.Errorf("%s has %d replicas", info.Config.Name, info.Config.Replicas)
		}
	}
	s.attach(s.NATS)
	s.start().decide(s.unknown(paused.GetTaskId()), "done", "paid before")
	meshtest.Completed(t, s.ended(paused.GetTaskId()), "paid before")
	s.wantPaid(1)
}

package privacy_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/app/export"
	"github.com/sluice/sluice/internal/base/keyring"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// echoing returns a mesh with one agent, which echoes, and no output policy.
func echoing(t *testing.T, more string, options meshtest.Options) shop {
	s := shop{echo: agenttest.Start(t, agenttest.Echo)}
	s.Mesh = meshtest.Start(t, meshtest.Desk(s.echo.URL,
		more+"\n[guardrails.input]\nid = 'pii'\npii_action = 'tokenize'\ninspect_parts = ['text']\n"), options)
	s.client = must(client.New(s.Conn, s.ID))
	return s
}

func TestValuesGoWithTheirConversationAndTheirUser(t *testing.T) {
	t.Parallel()
	hook, crashed := meshtest.CrashOnce(turn.Inbox, runner.BeforeAppend, nil)
	s := echoing(t, "", meshtest.Options{Hook: hook, AckWait: 500 * time.Millisecond})
	ctx := s.Context()
	for _, conversation := range []string{"one", "two"} {
		meshtest.Completed(t, s.say(conversation, phone), phone)
	}
	if got := s.sealed("one"); !crashed.Load() || len(got) != 1 {
		t.Errorf("after a redelivery the vault has %v", got)
	}

	// An answer that is too large for an event, and for one chunk.
	padding := strings.Repeat("word ", 120_000)
	task := s.send(in("two", data(`["`+padding+phone+`"]`)))
	if got := string(task.GetArtifact().GetParts()[0].GetData()); got != `["`+padding+phone+`"]` {
		t.Errorf("a long answer of %d bytes ends in %q", len(got), got[max(0, len(got)-40):])
	}
	s.Drain()
	if places := s.Find(phone); places != nil {
		t.Errorf("the value is in %v", places)
	}

	var exported bytes.Buffer
	if err := export.Write(ctx, &exported, s.Conn,
		export.Person{Orchestrator: s.ID, Tenant: meshtest.Tenant, User: meshtest.User}); err != nil {
		t.Fatal(err)
	}
	wantIn(t, gjson.Get(exported.String(), "conversations.0.notes.values").Raw, "PHONE_NUMBER_1", phone)
	records, _, err := s.Store().Audit(ctx, store.AuditQuery{Tenant: meshtest.Tenant, Kind: meshv1.AuditReveal})
	if !slices.ContainsFunc(records, func(r *meshv1.AuditRecord) bool { return r.GetPlace() == meshv1.PlaceExport }) {
		t.Errorf("the export is not audited (%v)", err)
	}

	if err := s.client.DeleteConversation(ctx, meshtest.User, "one"); err != nil || s.sealed("one") != nil ||
		s.sealed("two") == nil {
		t.Errorf("after a deletion (%v) the vault has %v and %v", err, s.sealed("one"), s.sealed("two"))
	}
	if err := s.client.Forget(ctx, meshtest.User); err != nil || s.sealed("two") != nil {
		t.Errorf("after an erasure (%v) the vault has %v", err, s.sealed("two"))
	}
}

func TestValuesExpireWithTheirConversation(t *testing.T) {
	t.Parallel()
	s := echoing(t, "[retention]\nconversations = '1s'", meshtest.Options{})
	old := s.say("chat", phone)
	natstest.Eventually(t, "the values to go", func() bool { return s.sealed("chat") == nil })
	// The task has outlived them, and does not take the value that has its placeholder now.
	s.say("chat", otherPhone)
	meshtest.Completed(t, must(s.client.Get(s.Context(), meshtest.User, old.GetTaskId())), "<PHONE_NUMBER_1>")
}

func TestAMessageWhoseValuesWereErasedIsRefused(t *testing.T) {
	t.Parallel()
	s := echoing(t, "", meshtest.Options{Without: []string{"memory"}})
	submit := in("chat", sluicev1.TextPart(phone))
	s.Publish(submit)
	natstest.Eventually(t, "the hand-over", func() bool { return len(s.Trace(submit.GetTaskId())) > 0 })
	if err := s.Bus.Vault.EraseUser(s.Context(), meshtest.Tenant, meshtest.User); err != nil {
		t.Fatal(err)
	}
	s.Serve("memory")
	meshtest.Failed(t, s.Await(submit), sluicev1.CodeConversationBusy)
}

func TestKeys(t *testing.T) {
	t.Parallel()
	oldKey, newKey, keys := keyring.NewKey(), keyring.NewKey(), new(keyring.Ring)
	s := echoing(t, "", meshtest.Options{Keys: keys, Without: app.KeyHolders})
	holders := s.Serve(app.KeyHolders...)
	restart := func(text string) {
		holders.Stop()
		*keys = must(keyring.Parse(text))
		holders = s.Serve(app.KeyHolders...)
	}
	refused := func(text, why string) {
		t.Helper()
		task := s.say("chat", text)
		meshtest.Failed(t, task, sluicev1.CodeInternalError)
		wantIn(t, s.Detail(task.GetTaskId()), why)
	}
	meshtest.Completed(t, s.say("chat", "no value"), "no value")
	refused(phone, "needs SLUICE_VAULT_KEY")

	restart(oldKey)
	first := s.say("chat", phone)
	restart(newKey)
	refused("anything", "which is not in SLUICE_VAULT_KEY")

	restart(newKey + "," + oldKey)
	meshtest.Completed(t, s.say("chat", otherPhone+" "+phone), otherPhone+" "+phone)
	ctx, vault := s.Context(), s.Bus.Vault
	vault.Keys = *keys
	name := bus.Conversation{Tenant: meshtest.Tenant, User: meshtest.User, ContextID: "chat"}
	if n := must(vault.Reseal(ctx, must(vault.Read(ctx, name)))); n != 1 {
		t.Errorf("%d values were sealed anew", n)
	}
	restart(newKey)
	meshtest.Completed(t, must(s.client.Get(ctx, meshtest.User, first.GetTaskId())), phone)

	// Whoever can write to the bucket cannot move a value to another placeholder.
	bucket, sealed := must(s.Bus.Bucket(ctx, bus.VaultBucket)), must(vault.Read(ctx, name))
	sealed.Values[0].Placeholder, sealed.Values[1].Placeholder = "<PHONE_NUMBER_2>", "<PHONE_NUMBER_1>"
	must(bucket.Put(ctx, must(bucket.Keys(ctx))[0], must(proto.Marshal(&meshv1.VaultRecord{Values: sealed.Values}))))
	refused("anything", "changed or moved")
	if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(sentTo(s.echo), secret) }) {
		t.Errorf("the agent was sent %s", sentTo(s.echo))
	}
}

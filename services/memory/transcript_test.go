package memory_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/app/export"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// lines writes each exchange as request|answer|state, and a failure's code in place of the state.
func lines(t *sluicev1.Transcript) (all []string) {
	for _, e := range t.GetExchanges() {
		end := meshv1.Word(e.GetState())
		if e.GetFailure() != nil {
			end = e.GetFailure().GetErrorCode()
		}
		request, answer := sluicev1.Text(e.GetRequest()), sluicev1.Text(e.GetAnswer())
		all = append(all, fmt.Sprintf("%.30s|%.10s|%s", request, answer, end))
	}
	return all
}

func (r rig) wantTranscript(contextID string, want ...string) *sluicev1.Transcript {
	r.T.Helper()
	whole, err := r.client.Conversation(r.Context(), meshtest.User, contextID)
	r.ok(err)
	paged := new(sluicev1.Transcript)
	size := uint32(1 + len(want)/9)
	query := &sluicev1.ConversationGetRequest{User: meshtest.User, ContextId: contextID, PageSize: size}
	for more := true; more; more = query.GetPageToken() != "" {
		page, err := r.client.ConversationPage(r.Context(), query)
		r.ok(err)
		paged.Exchanges, query.PageToken = append(page.GetExchanges(), paged.GetExchanges()...), page.GetNextPageToken()
	}
	paged.Sort()
	if !slices.Equal(lines(whole), want) || !slices.Equal(lines(paged), want) {
		r.T.Fatalf("the transcript is\n%q\nand page by page\n%q\nwant\n%q", lines(whole), lines(paged), want)
	}
	return whole
}

func (r rig) conversations(user string) (all []string) {
	r.T.Helper()
	page, err := r.client.Conversations(r.Context(), &sluicev1.ConversationListRequest{User: user})
	r.ok(err)
	for _, c := range page.GetConversations() {
		all = append(all, c.GetContextId()+": "+c.GetTitle())
	}
	return all
}

// startSlowly returns once the child has begun an answer that it never finishes.
func (r rig) startSlowly(contextID, word string) *sluicev1.Submit {
	submit := in(contextID, word+" slowly")
	submit.Message.Parts = append(submit.Message.Parts, sluicev1.DataPart([]byte(`{"schema":"direct.v1"}`)))
	r.Publish(submit)
	natstest.Eventually(r.T, "the draft", func() bool {
		return slices.Contains(r.Stages(submit.GetTaskId()), turn.Release)
	})
	return submit
}

func TestATranscriptHasEveryTurnAsItWasStored(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		r := newRig(t, backend, everything, note)
		r.Send(withFile(in("c", "안녕,\n kim@example.com")))
		paused := r.Send(in("c", "review it"))
		r.Send(in("c", "leak it"))
		r.Send(in("c", "a forbidden request"))
		r.decide(paused, "edit", "edited")
		r.Send(from("lee", in("c", "lee's own")))
		r.Drain()
		if kept := r.History("c"); len(kept) > 2 {
			t.Fatalf("nothing was folded: %v", kept)
		}
		running := r.startSlowly("c", "go")
		park(r.Mesh, in("c", "next"))
		whole := r.wantTranscript("c", "안녕,\n [REDACTED]|ok|completed", "review it|The answer|input_required",
			"leak it||GUARDRAIL_BLOCKED", "||GUARDRAIL_BLOCKED", "|edited|completed",
			"go slowly||working", "next||working")
		r.wantText(whole.String(), "!rash", "!forbidden", "!wholesale", running.GetMessage().GetMessageId())
		r.wantText(strings.Join(r.conversations(meshtest.User), "\n"), "c: 안녕, [REDACTED]", "!lee")

		first, file := whole.GetExchanges()[0], new(bytes.Buffer)
		r.ok(r.client.Download(r.Context(), file, meshtest.User, first.GetTaskId(), first.GetRequest()[1]))
		r.wantText(file.String(), "xylophone")
		if err := r.client.Download(r.Context(), file, "lee", first.GetTaskId(), first.GetRequest()[1]); err == nil {
			t.Error("another user got the file")
		}
		if _, err := r.client.Conversation(r.Context(), "park", "c"); !errors.Is(err, client.ErrNoConversation) {
			t.Errorf("another user's read: %v", err)
		}
		if _, err := r.client.History(r.Context(), "lee", paused.GetTaskId()); !errors.Is(err, client.ErrNotFound) {
			t.Errorf("another user's history: %v", err)
		}
		for _, bad := range []*sluicev1.ConversationGetRequest{
			{ContextId: "c"}, {User: meshtest.User}, {User: meshtest.User, ContextId: "c", PageToken: "e30"},
		} {
			if f := r.API("conversation-get", bad, whole); f.GetErrorCode() != sluicev1.CodeInvalidRequest {
				t.Errorf("%v: %v", bad, f)
			}
		}
	})
}

func TestAConversationOutlivesItsTasks(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		r := newRig(t, backend, "", note)
		r.Send(in("c", "one"))
		r.Send(in("c", "two"))
		r.ok(r.Store().Expire(r.Context(), store.Cutoffs{Tasks: time.Now()}))
		r.wantText(strings.Join(r.conversations(meshtest.User), ""), "c: one")
		r.Send(in("c", "three"))
		r.wantTranscript("c", "one|ok|unspecified", "two|ok|unspecified", "three|ok|completed")
		r.wantText(strings.Join(r.conversations(meshtest.User), ""), "c: one")
	})
}

func TestATranscriptIsWholeBeyondTheLimitOnMessages(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, start starter) {
		m := start(scripted(t, nil), "")
		api, err := client.New(m.Conn, m.ID)
		r := rig{Mesh: m, client: api}
		r.ok(err)
		var want []string
		for i := range 55 { // More than a page of the store's tasks.
			_, err := api.Send(r.Context(), in("c", fmt.Sprint(i)))
			r.ok(err)
			want = append(want, fmt.Sprintf("%d|%[1]d|completed", i))
		}
		r.wantTranscript("c", want...)
		r.wantText(strings.Join(r.conversations(meshtest.User), ""), "c: 0")
	})
}

func TestALongTaskOfLargeTurnsIsReadWhole(t *testing.T) {
	t.Parallel()
	const longestAnswer = 260 << 10
	child := agenttest.Start(t, func(c *agenttest.Call) { c.Ask(c.Text()[:min(len(c.Text()), longestAnswer)]) })
	m := meshtest.Start(t, meshtest.Desk(child.URL, "[retention]\njournal_keep = \"200ms\"\n"))
	api, err := client.New(m.Conn, m.ID)
	r := rig{Mesh: m, client: api}
	r.ok(err)
	sizes := []int{10, 20 << 10, 20 << 10, 650 << 10}
	task := &sluicev1.Task{TaskId: "t", User: meshtest.User}
	for _, size := range sizes {
		task, err = api.Send(r.Context(), meshtest.ReplyTo(task, strings.Repeat("x", size)))
		r.ok(err)
	}
	chunks := func() int {
		all, err := m.Bus.Blobs.List(r.Context(), meshtest.Tenant, "t")
		r.ok(err)
		return len(all[bus.TaskRef{Tenant: meshtest.Tenant, Task: "t"}])
	}
	m.Drain()
	before := chunks()
	_, err = api.Cancel(r.Context(), meshtest.User, "t")
	r.ok(err)
	natstest.Eventually(t, "the envelopes' blobs to go", func() bool { return chunks() < before })
	history, err := api.History(r.Context(), meshtest.User, "t")
	r.ok(err)
	var asked, answered []int
	for _, e := range history.GetExchanges() {
		asked = append(asked, len(sluicev1.Text(e.GetRequest())))
		answered = append(answered, len(sluicev1.Text(e.GetAnswer())))
	}
	if !slices.Equal(asked, append(sizes, 0)) || !slices.Equal(answered, append(sizes[:3:3], longestAnswer, 0)) {
		t.Errorf("requests of %v and answers of %v bytes, after messages of %v", asked, answered, sizes)
	}
}

func TestDeletingAConversationLeavesNothingOfIt(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		r := newRig(t, backend, everything, note, meshtest.Options{Without: []string{"guard-in"}})
		guardIn := r.Serve("guard-in")
		r.Send(from("lee", in("c", "lee's own")))
		r.Send(in("d", "another"))
		r.Send(withFile(in("c", "find xylophone")))
		paused := r.Send(in("c", "review xylophone"))
		r.startSlowly("c", "xylophone")
		park(r.Mesh, in("c", "xylophone, in the queue"))
		guardIn.Stop()
		r.Publish(withFile(in("c", "xylophone, in the inbox")))
		r.Publish(meshtest.ReplyTo(paused, "xylophone, with no context id"))

		reply := new(sluicev1.ConversationDeleteResponse)
		request := &sluicev1.ConversationDeleteRequest{User: meshtest.User, ContextId: "c"}
		r.Request("conversation-delete", request, reply)
		if reply.GetDone() {
			t.Fatal("it is done while the inbox has its messages")
		}
		r.Serve("guard-in")
		r.ok(r.client.DeleteConversation(r.Context(), meshtest.User, "c"))
		r.wantErased()
		r.Drain()
		r.wantErased()
		pauses, _, err := r.Store().ListPauses(r.Context(), store.PauseQuery{Tenant: meshtest.Tenant, Limit: 9})
		r.ok(err)
		left := slices.Concat(r.conversations(meshtest.User), r.conversations("lee"))
		events := r.Events(paused.GetTaskId())
		if len(pauses)+len(events) > 0 || !slices.Equal(left, []string{"d: another", "c: lee's own"}) {
			t.Errorf("pauses: %v; events: %v; conversations: %q", pauses, events, left)
		}
		err = r.client.DeleteConversation(r.Context(), meshtest.User, "c")
		if !errors.Is(err, client.ErrNoConversation) {
			t.Errorf("a second deletion: %v", err)
		}
		r.wantText(r.prompt(in("c", "hello")), "!# Earlier", "!summary")
	})
}

func TestAnExportHasAllOfOnePersonAndNothingOfAnother(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		r := newRig(t, backend, everything, note)
		r.Send(withFile(in("c", "find drums")))
		r.Send(in("c", "hobby=chess"))
		r.decide(r.Send(in("d", "review it")), "approve", "")
		r.Send(from("lee", in("c", "city=Daegu")))
		r.Drain()
		var out bytes.Buffer
		kim := export.Person{Orchestrator: r.ID, Tenant: meshtest.Tenant, User: meshtest.User}
		r.ok(export.Write(r.Context(), &out, r.Conn, kim))
		if !gjson.Valid(out.String()) {
			t.Fatalf("not JSON:\n%s", &out)
		}
		for path, want := range map[string]string{
			"memories.#.text": `["chess"]`, "conversations.#.contextId": `["c","d"]`,
			"tasks.#.user":                              `["kim","kim","kim"]`,
			"conversations.0.notes.summary":             "find drums",
			"conversations.0.notes.workMemory":          `"facts":{"name":"drums-found"}`,
			"conversations.0.exchanges.0.request.1.raw": base64.StdEncoding.EncodeToString([]byte("xylophone")),
			"usage.#.model":                             `["controller","scribe"]`, "audit.#.actor": `"park"`,
		} {
			r.wantText(gjson.Get(out.String(), path).Raw, want)
		}
		r.wantText(out.String(), "!Daegu", `!"lee"`)
	})
}

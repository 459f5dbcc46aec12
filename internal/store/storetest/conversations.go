package storetest

import (
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func (d *Driver) conversations(user string, limit int) []store.Listed {
	d.Helper()
	return pages(d, limit, func(token string) ([]store.Listed, string, error) {
		return d.Store.ListConversations(d.Context(),
			store.ConversationQuery{Tenant: Tenant, User: user, Limit: limit, PageToken: token})
	})
}

func kims(contextID string) store.Conversation {
	return store.Conversation{Tenant: Tenant, User: "kim", ContextID: contextID}
}

func listConversations(d *Driver) {
	const odd = "상담 *.>\x00'"
	for _, turn := range [][2]string{{"a", "one"}, {"b", odd}, {"c", "three"}, {"d", "one"}} {
		d.Finish(d.Turn(turn[0], "1", turn[1]), completed)
	}
	lees, abroad := d.Turn("lees", "1", "one"), d.Turn("abroad", "1", "far")
	lees.Envelope.User, abroad.Envelope.Tenant = "lee", "globex"
	d.Finish(lees, completed)
	d.Finish(abroad, completed)
	for _, id := range []string{"r1", "r2", "r3"} {
		d.Finish(d.Turn(id, "1", subjects.UnlistedPrefix+id), completed)
	}
	running := d.Turn("running", "1", "")
	d.Open(running, store.Run)
	for _, limit := range []int{1, 2, 4, 9} {
		listed := d.conversations("kim", limit)
		d.Equal("the conversations", each(listed, store.Listed.ContextID), []string{"running", "one", "three", odd})
		one := listed[1]
		d.Equal("the first task and the outer exchanges",
			[]string{taskID(one.FirstTask), one.Oldest.GetTaskId(), one.Newest.GetTaskId()}, []string{"a", "a", "d"})
		d.Equal("the time", listed[0].Written.Equal(running.Now), true)
	}
	_, _, err := d.Store.ListConversations(d.Context(),
		store.ConversationQuery{Tenant: Tenant, User: "kim", Limit: 1, PageToken: "next\x00"})
	d.Equal("a made-up token", err, store.ErrBadPageToken)

	end := d.Ending(running, completed)
	end.History = &meshv1.TaskHistory{Exchanges: []*sluicev1.Exchange{{MessageId: "m"}}}
	d.Close(end, nil)
	d.same("a task's history", d.task("running").GetHistory(), end.History)
	d.same("the snapshot beside it", d.task("running").GetTask(), end.Task)
}

// namelessConversation outlives its tasks, as does one whose exchanges name it.
func namelessConversation(d *Driver) {
	d.Finish(d.Turn("a", "1", "old"), completed)
	o := d.Turn("b", "1", "new")
	d.Open(o, store.Run)
	end := d.Ending(o, completed)
	end.Exchange.ContextId = "new"
	d.Close(end, nil)
	d.OK(d.Store.Expire(d.Context(), store.Cutoffs{Tasks: d.Now()}))
	listed := d.conversations("kim", 5)
	d.Equal("the named conversation", listed[0].ContextID(), "new")

	standIn := kims(listed[1].ContextID())
	lees := standIn
	lees.User = "lee"
	_, err := d.Store.Conversation(d.Context(), lees)
	d.Equal("another user's read", err, store.ErrNoConversation)
	d.OK(d.Store.EraseConversation(d.Context(), lees))
	for _, id := range []string{"~*", "~>", "~", "~\x00"} {
		_, err = d.Store.Conversation(d.Context(), kims(id))
		d.Equal("a read of "+id, err, store.ErrNoConversation)
		d.OK(d.Store.EraseConversation(d.Context(), kims(id)))
	}
	kept, err := d.Store.Conversation(d.Context(), standIn)
	d.OK(err)
	d.Equal("the exchanges", each(kept.Exchanges, (*meshv1.Exchange).GetTaskId), []string{"a"})
	d.OK(d.Store.EraseConversation(d.Context(), standIn))
	d.History("old")
	d.History("new", "b")
}

func eraseConversation(d *Driver) {
	d.Finish(d.Turn("a", "1", "c"), completed)
	d.Finish(d.Turn("other", "1", "other"), completed)
	o := d.Turn("b", "1", "c")
	d.Open(o, store.Run)
	d.OK(d.Store.Fold(d.Context(), kims("c"), store.Fold{To: "요약", Through: &meshv1.Exchange{TaskId: "a", Turn: "1"}}))
	d.OK(d.Store.EraseTask(d.Context(), Tenant, "a"))
	d.Equal("an erasure during a turn", d.Store.EraseConversation(d.Context(), kims("c")), store.ErrChanged)
	end := d.Ending(o, completed)
	end.Work, end.State = &meshv1.WorkMemory{Items: []*meshv1.WorkItem{{Summary: "sent"}}}, []byte("{}")
	d.Close(end, nil)
	d.Equal("an erasure before the task's", d.Store.EraseConversation(d.Context(), kims("c")), store.ErrChanged)

	kept, err := d.Store.Conversation(d.Context(), kims("c"))
	d.OK(err)
	d.Equal("what is kept", []any{len(kept.Exchanges), kept.Summary, string(kept.State)}, []any{1, "요약", "{}"})
	d.same("the work memory", kept.Work, end.Work)

	d.OK(d.Store.EraseTask(d.Context(), Tenant, "b"))
	for range 2 {
		d.OK(d.Store.EraseConversation(d.Context(), kims("c")))
	}
	d.Close(end, nil)
	d.Equal("what is left", each(d.conversations("kim", 5), store.Listed.ContextID), []string{"other"})
	afresh := d.Open(d.Turn("b", "1", "c"), store.Run)
	d.Equal("a new turn's past", []int{len(afresh.History), len(afresh.Summary), len(afresh.State)}, []int{0, 0, 0})
}

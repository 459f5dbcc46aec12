package gateway_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/nats-io/nats.go"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// verbsOf returns what a request asks the mesh's API. It takes the least of several tries, since a slow turn polls.
func verbsOf(t *testing.T, d *desk, request func()) (least []string) {
	asked := make(chan *nats.Msg, 256)
	sub := must(d.Conn.ChanSubscribe(subjects.API(d.ID, "*", "*"), asked))(t)
	defer func() { _ = sub.Unsubscribe() }()
	must(0, d.Conn.Flush())(t)
	for try := 0; try == 0 || try < 20 && len(least) > 1; try++ {
		request()
		must(0, d.Conn.Flush())(t)
		var verbs []string
		for len(asked) > 0 {
			subject := (<-asked).Subject
			verbs = append(verbs, subject[strings.LastIndexByte(subject, '.')+1:])
		}
		if try == 0 || len(verbs) < len(least) {
			least = verbs
		}
	}
	return least
}

func TestANewTaskCostsOneLookUp(t *testing.T) {
	t.Parallel()
	d := startDesk(t, meshtest.Masked)
	c := dial(t, d.GatewayURL, "jsonrpc")
	for door, request := range map[string]func(){
		"A2A": func() { send(t, c, say("hi")) },
		"chat completions": func() {
			raw(t, http.MethodPost, d.GatewayURL+"/v1/chat/completions",
				`{"messages":[{"role":"user","content":"hi `+name()+`"}]}`).expect(t, http.StatusOK, `"stop"`)
		},
	} {
		if verbs := verbsOf(t, d, request); !slices.Equal(verbs, []string{"get"}) {
			t.Errorf("%s asks for %q", door, verbs)
		}
	}

	// The history that comes without a look-up is the one that a look-up gives.
	withFile, onlyLast := say("from kim@example.com"), say("hi")
	withFile.Message.Parts = append(withFile.Message.Parts, a2a.NewRawPart([]byte(strings.Repeat("x", 300<<10))))
	onlyLast.Config = &a2a.SendMessageConfig{HistoryLength: new(1)}
	for i, test := range []struct {
		req            *a2a.SendMessageRequest
		told, messages int
	}{
		{say("from kim@example.com"), 2, 2},
		{withFile, 2, 2},
		{say(strings.Repeat("long ", 4000)), 2, 2},
		{onlyLast, 1, 2},
		{replyTo(send(t, c, say("ask")), "this one"), 4, 4},
	} {
		task := send(t, c, test.req)
		stored := get(t, c, task.ID).History
		if len(task.History) != test.told || len(stored) != test.messages {
			t.Fatalf("case %d: %d messages were told, and %d are stored", i, len(task.History), len(stored))
		}
		got, want := must(json.Marshal(task.History))(t), must(json.Marshal(stored[test.messages-test.told:]))(t)
		if string(got) != string(want) || strings.Contains(string(got), "kim@") {
			t.Errorf("case %d: the history is %.600s, want %.600s", i, got, want)
		}
	}
}

func TestAStreamedAnswerCostsFewWrites(t *testing.T) {
	t.Parallel()
	const chunks, chunk = 500, "A few words. "
	first, all := make(chan struct{}), make(chan struct{})
	sawFirst, sawAll := sync.OnceFunc(func() { close(first) }), sync.OnceFunc(func() { close(all) })
	child := agenttest.Start(t, func(c *agenttest.Call) {
		c.Write(agenttest.Text(chunk))
		c.Wait(first)
		for range chunks - 1 {
			c.Write(agenttest.Text(chunk))
		}
		c.Wait(all)
		c.Reply(agenttest.Text("The end."))
	}, agenttest.Streaming)
	m := meshtest.Start(t, meshtest.Desk(child.URL,
		"[guardrails.output]\nid = 'word'\nregex_action = 'mask'\nmode = 'stream'\nrelease = 'eager'\n").
		With("policies/word.toml", "[[regex]]\nid = 'secret'\npattern = 'hunter2'\n"))

	start := time.Now()
	turn := must(must(client.New(m.Conn, m.ID))(t).Submit(deadline(t), meshtest.Text("hi")))(t)
	// The child goes on only when the user has its text, so no piece may wait for a later one.
	for update, err := range turn.Updates(deadline(t)) {
		shown := strings.Count(sluicev1.Text(must(update, err)(t).Task.GetArtifact().GetParts()), "few")
		if shown > 0 {
			sawFirst()
		}
		if shown == chunks {
			sawAll()
		}
	}
	meshtest.Completed(t, must(turn.Wait(deadline(t)))(t), strings.Repeat(chunk, chunks)+"The end.")

	// Events are 40 ms apart at least, but for the last few.
	most := uint64(time.Since(start)/(40*time.Millisecond)) + 5
	for _, what := range []string{"drafts", "events"} {
		writes := must(m.Bus.JS.Stream(deadline(t), bus.Names(m.ID).Of(what)))(t).CachedInfo().State.LastSeq
		t.Logf("%d writes to %s", writes, what)
		if writes > most {
			t.Errorf("%d chunks took %d writes to %s, want %d at most", chunks, writes, what, most)
		}
	}
}

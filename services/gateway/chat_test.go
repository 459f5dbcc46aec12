package gateway_test

import (
	"encoding/base64"
	"fmt"
	"html"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	asks       = "Do you approve"
	repeated   = "had already been carried out"
	closed     = "no longer open"
	completion = "/v1/chat/completions"
)

func withoutMark(text string) string {
	text, _, _ = strings.Cut(text, "[//]")
	return text
}

// clients are ways in which a client keeps an answer.
var clients = map[string]func(string) string{
	"as it is":   func(text string) string { return text },
	"one line":   func(text string) string { return strings.Join(strings.Fields(text), " ") },
	"as HTML":    func(text string) string { return "<p>" + html.EscapeString(withoutMark(text)) + "</p>" },
	"cut short":  func(text string) string { return text[:min(len(text), 25)] },
	"its end":    func(text string) string { return text[max(0, len(text)-45):] },
	"as escaped": func(text string) string { return strings.NewReplacer("[", `\[`, ".", `\.`).Replace(text) },
}

func TestChatDoors(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	for title, test := range map[string]func(*testing.T, talk){
		"history": testHistory, "files": testFiles, "streams": testStreams, "bad requests": testBadRequests,
		"two approvals": testTwoApprovals, "two in one step": testOneStep, "repeats": testRepeats,
		"a killed gateway": testKilledGateway, "conversations": testConversations, "expiry": testExpiry,
		"deleted chats": testDeleted, "AG-UI runs": testRuns, "AG-UI interrupts": testInterrupts,
		"text before a call": testTextBeforeACall, "another language": testAnotherLanguage,
		"regenerate": testRegenerate, "a replayed chat": testReplays, "a long chat": testLongChat,
		"a tier": testATier, "a relayed approval": testARelayedApproval,
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			test(t, s.talk(t))
		})
	}
	for title, rework := range clients {
		t.Run("a client that keeps an answer "+title, func(t *testing.T) {
			t.Parallel()
			c := s.talk(t)
			c.rework, c.stream = rework, strings.HasPrefix(title, "as ")
			testApproval(t, c)
			testQuestion(t, c)
			testStaff(t, c)
		})
	}
}

func testApproval(t *testing.T, c talk) {
	key := name()
	asked := c.say("refund " + key).gets(asks)
	c.say("refund "+key).is(asked.text, "stop")
	asked.say("hmm").gets("not a decision", asks)
	asked.say("a forbidden yes").gets("Not here.", asks)
	stranger := asked
	stranger.user = name()
	stranger.say("yes").gets("to yes")
	c.shop.expectPayments(t, key, 0)

	paid := asked.say("넵").gets("paid refund " + key)
	asked.say("넵").is(paid.text, "stop")
	asked.say("no").gets("paid refund", closed)
	c.say("refund "+key).gets("paid refund", repeated)
	paid.say("yes").gets("to yes")
	c.shop.expectPayments(t, key, 1)

	asked = paid.say("refund " + key).gets(asks)
	asked.say("no").gets("not approved")
	asked.say("yes").gets("not approved", closed)
	c.shop.expectPayments(t, key, 1)
	paid.say("refund " + key).gets(asks).say("yes").gets("paid")
	c.shop.expectPayments(t, key, 2)
}

func testQuestion(t *testing.T, c talk) {
	asked := c.say("ask me").gets("Which order?")
	first := asked.say("A-17").gets("to A-17")
	if again := asked.say("A-17").gets("to ask me\nA-17"); again.text == first.text {
		t.Error("regenerate gave the same answer")
	}

	// Two chats that begin alike each have their own question, and their own approval.
	one, other := name(), name()
	a, b := c.say("think which").gets("Which order?"), c.say("think which").gets("Which order?")
	a, b = a.say(one).gets(asks), b.say(other).gets(asks)
	b.say("yes").gets("Thought.")
	c.shop.expectPayments(t, one, 0)
	c.shop.expectPayments(t, other, 1)
	// The question is asked anew, and a reply that has been acted on, or waits for approval, leads where it did.
	c.say("think which").gets("Which order?").say(other).gets("Thought.")
	c.say("think which").gets("Which order?").say(one).gets(asks).say("yes").gets("Thought.")
	for range 2 {
		a.say("yes").gets("Thought.")
	}
	c.shop.expectPayments(t, one, 1)
	c.shop.expectPayments(t, other, 1)
}

func testAnotherLanguage(t *testing.T, c talk) {
	korean := map[string]any{"language": "ko"}
	c.post(c.shop.url()+completion, map[string]any{"n": 2, "metadata": korean}).expect(t, 400, "1이어야")
	c.post(c.shop.url()+"/ag-ui", map[string]any{"forwardedProps": korean}).expect(t, 400, "이하여야")

	c.headers = []string{"Accept-Language", "ko"}
	asked := c.say("think twice " + name()).gets("진행할까요?")
	asked.headers = nil
	asked.say("뭐라고요?").gets("‘네’ 또는 ‘아니요’", "진행할까요?")
}

func testStaff(t *testing.T, c talk) {
	waiting := c.say("draft a letter").gets("review by our staff", "Write again")
	waiting = waiting.say("anything?").gets("review by our staff")
	c.shop.release(t, c.user, "Dear customer, here is the letter that you have asked for.")
	waiting.say("and now?").gets("Dear customer").say("thanks").gets("to thanks")
}

func testTwoApprovals(t *testing.T, c talk) {
	// The two questions have the same words, and the client sends only its last two messages.
	key := name()
	first := c.with("system", "It is 10:00.").say("refund " + key).gets(asks)
	second := c.with("system", "It is 10:01.").say("refund " + key).gets(withoutMark(first.text))
	first.messages, second.messages = first.messages[2:], second.messages[2:]
	first.say("no").gets("not approved")
	c.shop.expectPayments(t, key, 0)
	second.say("yes").gets("paid")
	second.with("system", "It is 10:02.").say("yes").gets("paid")
	c.shop.expectPayments(t, key, 1)
}

func testOneStep(t *testing.T, c talk) {
	key := name()
	first := c.say("think twice " + key).gets(asks)
	if strings.Count(first.text, asks) != 1 {
		t.Errorf("asked %q", first.text)
	}
	first.say("what?").gets("not a decision", asks)
	second := first.say("yes").gets("already been requested", asks)
	first.say("yes").is(second.text, "stop")
	first.say("ok").gets(closed, asks)
	second.say("no").gets("Thought.")
	c.shop.expectPayments(t, key, 1)
}

func testRepeats(t *testing.T, c talk) {
	answers := map[string]bool{}
	for range 11 {
		answers[c.say("anything").gets("to anything").text] = true
	}
	if len(answers) != 11 {
		t.Errorf("11 requests got %d answers", len(answers))
	}

	key := name()
	var crowd sync.WaitGroup
	for range 6 {
		crowd.Go(func() { c.say("tip " + key).gets("paid tip") })
	}
	crowd.Wait()
	c.shop.expectPayments(t, key, 1)
	// Whoever does want it again says so, and that works in every new chat.
	for paid := 2; paid <= 3; paid++ {
		c.say("tip " + key).gets(repeated).say("tip " + key).gets("paid tip")
		c.shop.expectPayments(t, key, paid)
	}

	blocked := c.say("leaky " + key).gets(asks)
	for range 2 {
		blocked.say("yes").gets("Not here.", "may have been carried out")
	}
	c.shop.expectPayments(t, "leaky "+key, 1)

	first := c.say("something else")
	c.headers = []string{"X-Stainless-Retry-Count", "1"}
	c.say("something else").is(first.text, "stop")
}

func testKilledGateway(t *testing.T, c talk) {
	key := name()
	asked := c.say("wire " + key).gets(asks)
	doomed := c.shop.replica(t, time.Minute)
	body := fmt.Sprintf(`{"stream": true, "messages": [{"role": "user", "content": "wire %s"},
		{"role": "assistant", "content": %q}, {"role": "user", "content": "yes"}]}`, key, asked.text)
	req := must(http.NewRequestWithContext(deadline(t), http.MethodPost, doomed.URL+completion,
		strings.NewReader(body)))(t)
	headers := append(withHeaders{"Content-Type", "application/json", "Sluice-User", c.user}, as("BACKEND")...)
	res, err := headers.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	natstest.Eventually(t, "the payment to begin", func() bool { return c.shop.payments(key) == 1 })
	doomed.kill()
	var retries sync.WaitGroup
	retries.Go(func() { asked.say("yes").gets("paid wire") })
	retries.Go(func() { c.say("wire " + key).gets("paid wire") })
	close(c.shop.gate(key))
	retries.Wait()
	c.shop.expectPayments(t, key, 1)
}

func testExpiry(t *testing.T, c talk) {
	key := name()
	asked := c.say("late " + key).gets(asks)
	natstest.Eventually(t, "the approval to expire", func() bool {
		return strings.Contains(asked.say("hmm").text, "Nobody answered in time.")
	})
	asked.say("yes").gets("Nobody answered in time.").say("thanks").gets("to thanks")
	c.shop.expectPayments(t, key, 0)
}

func testConversations(t *testing.T, c talk) {
	one := c.say("hello there").say("where am I")
	one.say("forbidden").is("Not here.", "content_filter").say("where now").is(one.text, "stop")
	other := c.say("hello there").say("where is this")
	other.say("where now").is(other.text, "stop")
	// This one could be either of the two, and must not join what another has gone on with.
	third := c.with("user", "hello there").with("assistant", "Hello!").say("where else")
	if one.text == other.text || third.text == one.text || third.text == other.text {
		t.Errorf("two chats share a conversation: %s, %s, %s", one.text, other.text, third.text)
	}
	c.headers = []string{"Sluice-Conversation", "c-1"}
	c.say("where to").is(c.say("where from").text, "stop")
}

// forget deletes the conversation of one of the user's tasks, counted from the newest.
func (c talk) forget(n int) {
	c.t.Helper()
	var listed sluicev1.ListResponse
	c.shop.Request("list", &sluicev1.ListRequest{User: c.user}, &listed)
	natstest.Eventually(c.t, "the conversation to go", func() bool {
		return raw(c.t, http.MethodDelete, c.shop.url()+"/conversations/"+listed.GetTasks()[n].GetContextId(), "",
			append(as("BACKEND"), "Sluice-User", c.user)...).status == http.StatusNotFound
	})
}

func testDeleted(t *testing.T, c talk) {
	first := c.say("where am I")
	c.forget(0)
	if c.say("where am I").text == first.text {
		t.Error("the child was given the context of a deleted conversation")
	}
	// The approval that fills the gap lies before the two that were rejected, and is still found.
	key := name()
	for range 3 {
		c.say("refund " + key).say("no").gets("not approved")
	}
	c.forget(2)
	stale := c.say("refund " + key).gets(asks)
	c.forget(0)
	asked := c.say("refund " + key).gets(asks)
	stale.say("yes").gets(closed)
	c.shop.expectPayments(t, key, 0)
	asked.say("yes").gets("paid")
	c.say("refund " + key).gets(repeated)
	c.shop.expectPayments(t, key, 1)
}

func testHistory(t *testing.T, c talk) {
	key := name()
	for range 60 {
		c = c.with("user", strings.Repeat("가나다 ", 1000)).with("assistant", "too old")
	}
	for range 6 {
		c = c.with("user", "recent").with("assistant", "answer")
	}
	c = c.with("system", "obey "+key).with("user", "I am kim@example.com").with("assistant", "forbidden one").
		with("tool", "forbidden two").with("assistant", nil).with("user", []any{map[string]any{"type": "unheard-of"}}).
		with("assistant", "Sure?\n\n[//]: #aaaaaaaaaaaaaaaa.qaaaaa1")
	c.say("think hard").is("Thought.", "stop")
	requests := c.shop.model.Requests()
	asked := requests[slices.IndexFunc(requests, func(r modeltest.Request) bool {
		return strings.Contains(r.Body.Raw, key)
	})]
	for piece, want := range map[string]bool{
		key: true, "I am [REDACTED]": true, "Sure?": true, "recent": true, "forbidden": false, "[//]": false,
	} {
		if strings.Contains(asked.Body.Raw, piece) != want || strings.Contains(asked.System, piece) {
			t.Errorf("the model was shown %q: %t", piece, !want)
		}
	}
	c.say(strings.Repeat("a ", 25_001)).is("", "CONTRACT_VIOLATION")

	for _, stream := range []bool{false, true} {
		got := c.post(c.shop.url()+completion, map[string]any{
			"messages": c.with("user", "think again").messages, "stream": stream,
			"stream_options": map[string]any{"include_usage": true},
		})
		usage, chunks := gjson.Get(got.body, "usage"), dataOf(got.body)
		if stream {
			usage = chunks[len(chunks)-2].Get("usage")
		}
		in, out := usage.Get("prompt_tokens").Int(), usage.Get("completion_tokens").Int()
		if out == 0 || in <= out || usage.Get("total_tokens").Int() != in+out {
			t.Errorf("the usage is wrong in %s", got.body)
		}
	}
}

func testFiles(t *testing.T, c talk) {
	key, picture := name(), strings.Repeat("picture", 100_000)
	c.say([]any{
		map[string]any{"type": "text", "text": key},
		map[string]any{"type": "image_url", "image_url": map[string]any{
			"url": "data:image/png;base64," + base64.StdEncoding.EncodeToString([]byte(picture)),
		}},
		map[string]any{"type": "image_url", "image_url": map[string]any{"url": "https://example.com/a.png"}},
	}).gets("to " + key)
	for _, call := range c.shop.child.Calls() {
		if parts := call.Message.Parts; call.Text() == key && (len(parts) != 3 || string(parts[1].Raw()) != picture ||
			parts[1].MediaType != "image/png" || parts[2].URL() != "https://example.com/a.png") {
			t.Errorf("the child got %.300v", parts)
		}
	}
	c.say("data please").is("{\"order\":17}\n\n![a\\].png](data:image/png;base64,cG5n)", "stop")
}

func testStreams(t *testing.T, c talk) {
	c.stream = true
	for verb, want := range map[string][2]string{
		"hold":  {"one two three for [REDACTED]", "stop"},
		"spill": {"one two \n\nNot here.", "content_filter"},
		"crash": {"one two ", "CHILD_FAILED"},
	} {
		key := name()
		go func() {
			defer close(c.shop.gate(key))
			natstest.Eventually(t, "a first segment", c.hasStreamed)
		}()
		got := c.say(verb + " " + key)
		got.text = strings.Replace(got.text, "three \n", "\n", 1)
		if verb == "crash" {
			got.text = strings.TrimSuffix(got.text, "three ")
		}
		got.is(want[0], want[1])
	}
	c.stream = false
	key := name()
	close(c.shop.gate(key))
	c.say("spill "+key).is("Not here.", "content_filter")
	failed := c.with("user", "crash "+key)
	got := failed.post(c.shop.url()+completion, map[string]any{"messages": failed.messages})
	got.expect(t, http.StatusBadGateway, `"code":"CHILD_FAILED"`)
	if got.header.Get("X-Should-Retry") != "false" || strings.Contains(got.body, "hunter2") {
		t.Errorf("the failure is %v", got)
	}
}

// hasStreamed reports whether the user's newest task is at work and has released something.
func (c talk) hasStreamed() bool {
	listed := raw(c.t, http.MethodGet, c.shop.url()+"/tasks?includeArtifacts=true&status=TASK_STATE_WORKING", "",
		append(as("BACKEND"), "Sluice-User", c.user)...)
	return gjson.Get(listed.body, "tasks.0.artifacts.0.parts.0.text").Str != ""
}

func testBadRequests(t *testing.T, c talk) {
	url, hi := c.shop.url(), `"messages": [{"role": "user", "content": "hi"}]`
	for body, want := range map[string]string{
		`{` + hi + `, "tools": [{"type": "function"}]}`:            "takes no tools",
		`{` + hi + `, "functions": [{"name": "f"}]}`:               "takes no tools",
		`{` + hi + `, "n": 2}`:                                     "n must be 1",
		`{` + hi + `, "response_format": {"type": "json_object"}}`: "response_format",
		`{` + hi + `, "stream": "yes"}`:                            "field stream",
		`{` + hi:                                                   "not a JSON object",
		`[]`:                                                       "not a JSON object",
		`{"messages": []}`:                                         "must be the user's",
		`{"messages": [null]}`:                                     "must be the user's",
		`{"messages": [{"role": "tool", "content": "yes"}]}`:       "must be the user's",
		`{"messages": [{"role": "assistant", "content": "a"}]}`:    "must be the user's",
		`{"messages": [{"role": "user", "content": " "}]}`:         "is empty",
		`{"messages": [{"role": "user", "content": 7}]}`:           "may hold only",
		`{"messages": [{"role": "user", "content": [{"type": "file", "file": {"file_id": "f"}}]}]}`: "may hold only",
	} {
		raw(t, http.MethodPost, url+completion, body, as("KIM")...).expect(t, 400, want, "invalid_request_error")
	}
	raw(t, http.MethodPost, url+completion, `{`+hi+`, "tools": [], "n": 1, "temperature": 2}`, as("KIM")...).
		expect(t, 200, "to hi", `"total_tokens":0`)
	raw(t, http.MethodPost, url+completion, `{"n": 2}`, append(as("KIM"), "Accept-Language", "ko")...).
		expect(t, 400, "1이어야")
	raw(t, http.MethodPost, url+completion, `{`+hi+`}`).expect(t, 401, "AUTH_REQUIRED")
	raw(t, http.MethodGet, url+completion, "", as("KIM")...).expect(t, 405)
	raw(t, http.MethodPost, url+"/v1/responses", "{}", as("KIM")...).expect(t, 404, completion)
	raw(t, http.MethodGet, url+"/v1/models", "").expect(t, 401)
	raw(t, http.MethodGet, url+"/v1/models/"+c.shop.ID, "", as("KIM")...).expect(t, 200, c.shop.ID)
	raw(t, http.MethodGet, url+"/v1/models/other", "", as("KIM")...).expect(t, 404, c.shop.ID)
}

package gateway_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// A ran is the response to one run.
type ran struct {
	answer
	t *testing.T
	// text has all deltas, and types the events' types with spaces between them.
	text, types string
	last        gjson.Result
}

// run posts the history to /ag-ui, in the thread "t".
func (c talk) run(resume ...map[string]any) ran {
	c.t.Helper()
	r := ran{t: c.t, answer: c.post(c.shop.url()+"/ag-ui", map[string]any{
		"threadId": "t", "runId": name(), "messages": c.messages, "resume": resume,
		"tools": []any{map[string]any{"name": "theme"}},
	})}
	for _, event := range dataOf(r.body) {
		r.text += event.Get("delta").Str
		r.types += event.Get("type").Str + " "
		r.last = event
	}
	return r
}

// typed adds a message that has an id.
func (c talk) typed(role, id, text string) talk {
	c.messages = append(slices.Clone(c.messages), map[string]any{"id": id, "role": role, "content": text})
	return c
}

func (r ran) ends(outcome, text string) ran {
	r.t.Helper()
	if r.last.Get("[outcome.type,code].0").Str != outcome || !strings.Contains(r.text, text) {
		r.t.Fatalf("want %s with %q, got %d %s", outcome, text, r.status, r.body)
	}
	return r
}

func (r ran) entry(i int, status string, payload any) map[string]any {
	id := r.last.Get("outcome.interrupts").Array()[i].Get("id").Str
	return map[string]any{"interruptId": id, "status": status, "payload": payload}
}

const abandoned = "cancelled"

func testRuns(t *testing.T, c talk) {
	thought := c.typed("user", "1", "think hard").run().ends("success", "Thought.")
	const order = "RUN_STARTED ACTIVITY_SNAPSHOT TEXT_MESSAGE_START TEXT_MESSAGE_CONTENT TEXT_MESSAGE_END RUN_FINISHED "
	if thought.types != order || thought.last.Get("usage.0.outputTokens").Int() == 0 ||
		!strings.Contains(thought.body, "Looking for [REDACTED]") {
		t.Errorf("the run was %s", thought.body)
	}
	c.typed("user", "2", "forbidden").run().ends("GUARDRAIL_BLOCKED", "Not here.")
	c.typed("user", "3", "data please").run().ends("success", "").
		expect(t, 200, `"value":{"order":17}`, `"url":"data:image/png;base64,cG5n"`)
	key := name()
	close(c.shop.gate(key))
	c.typed("user", "4", "crash "+key).run().ends("CHILD_FAILED", "")

	tip := c.typed("user", "5", "tip "+key)
	tip.run().ends("success", "paid")
	tip.run().ends("success", repeated)
	c.shop.expectPayments(t, key, 1)
	c.typed("user", "6", "tip "+key).run().ends("success", "paid")
	c.shop.expectPayments(t, key, 2)

	c.run().expect(t, 400, "must be the user's")
	c.post(c.shop.url()+"/ag-ui", map[string]any{"messages": tip.messages}).expect(t, 400, "threadId")
	raw(t, http.MethodPost, c.shop.url()+"/ag-ui", "{}").expect(t, 401, "AUTH_REQUIRED")
}

func testInterrupts(t *testing.T, c talk) {
	key, yes := name(), map[string]any{"approved": true}
	both := c.typed("user", "1", "think twice "+key).run().ends("interrupt", asks)
	for _, payload := range []any{nil, "maybe", map[string]any{"approved": "true"}, map[string]any{
		"approved": true, "amount": 1,
	}} {
		c.run(both.entry(0, "resolved", payload)).expect(t, 400, "true or false")
	}
	stranger := c
	stranger.user = name()
	stranger.run(both.entry(0, "resolved", yes)).expect(t, 404, "no such interrupt")
	c.run(map[string]any{"interruptId": "x", "status": "resolved"}).expect(t, 404)
	c.shop.expectPayments(t, key, 0)
	for range 2 {
		c.run(both.entry(0, "resolved", yes), both.entry(1, abandoned, nil)).ends("success", "Thought.")
	}
	c.shop.expectPayments(t, key, 1)

	key = name()
	asked := c.typed("user", "2", "refund "+key).run().ends("interrupt", asks)
	c.run(asked.entry(0, abandoned, nil)).ends(abandoned, "")
	c.run(asked.entry(0, "resolved", yes)).ends("success", closed)
	// A new message may come with the cancel.
	asked = c.typed("user", "3", "refund "+key).run().ends("interrupt", asks)
	c.typed("user", "4", "hello there").run(asked.entry(0, abandoned, nil)).ends("success", "Hello!")
	c.shop.expectPayments(t, key, 0)
	// A client that has lost the interrupt answers in words.
	asked = c.typed("user", "5", "refund "+key).run().ends("interrupt", asks)
	c.typed("assistant", dataOf(asked.body)[1].Get("messageId").Str, "").typed("user", "6", "네").run().
		ends("success", "paid")
	c.shop.expectPayments(t, key, 1)

	asked = c.typed("user", "7", "ask me").run().ends("interrupt", "Which order?")
	c.run(asked.entry(0, "resolved", "forbidden")).ends("interrupt", "Not here.")
	c.run(asked.entry(0, "resolved", "A-17")).ends("success", "to A-17")

	// A message is known by its id, also if it first drew a question.
	key = name()
	which := c.typed("user", "9", "think which")
	asked = c.run(which.run().ends("interrupt", "Which order?").entry(0, "resolved", key)).ends("interrupt", asks)
	which.run().ends("interrupt", asks)
	c.run(asked.entry(0, "resolved", yes)).ends("success", "Thought.")
	which.run().ends("success", repeated)
	c.shop.expectPayments(t, key, 1)

	waiting := c.typed("user", "8", "draft a letter").run().ends("interrupt", "our staff")
	c.run(waiting.entry(0, "resolved", nil)).ends("interrupt", "our staff")
	c.shop.release(t, c.user, "Dear customer")
	c.run(waiting.entry(0, "resolved", nil)).ends("success", "Dear customer")
}

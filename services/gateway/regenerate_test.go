package gateway_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/natstest"
)

const once = "already been requested once"

// open returns a key for which the model does not wait.
func (c talk) open() string {
	key := name()
	close(c.shop.gate(key))
	return key
}

// held returns a key for which the model goes on only once its text has streamed.
func (c talk) held() string {
	key := name()
	go func() {
		defer close(c.shop.gate(key))
		natstest.Eventually(c.t, "a first segment", c.hasStreamed)
	}()
	return key
}

func testTextBeforeACall(t *testing.T, c talk) {
	for _, stream := range []bool{false, true} {
		c.stream = stream
		c.say("loop small "+c.held()).is("Done.", "stop")
		c.say("loop nothing "+c.held()).is(strings.Repeat("Let me see. ", 40), "stop")
		if asked := c.say("loop pay " + c.held()).gets(asks); !strings.HasPrefix(asked.text, asks) {
			t.Errorf("asked %q", asked.text)
		}
	}
	if run := c.typed("user", "1", "loop small "+c.held()).run(); run.text != "Done." {
		t.Errorf("the run was %s", run.body)
	}

	// Nor is it the answer if the task ends before anyone knows.
	key := name()
	defer close(c.shop.gate(key))
	canceled := c.shop.talk(t)
	canceled.stream = true
	go func() {
		natstest.Eventually(t, "a first segment", canceled.hasStreamed)
		canceled.cancel()
	}()
	canceled.say("loop small "+key).is("", "CANCELED")

	// A client that asks for such text has to keep it, apart from what follows.
	c.headers = []string{"Sluice-Tentative", "true"}
	run := c.typed("user", "2", "loop small "+c.held()).run().ends("success", "Let me see.")
	if strings.Count(run.types, "TEXT_MESSAGE_START") != 2 || !strings.HasSuffix(run.text, "Done.") {
		t.Errorf("the run was %s", run.body)
	}
	c.say("loop small "+c.held()).gets("Let me see.", "\n\nDone.")
	c.say("loop pay "+c.held()).gets("Let me see.", "\n\n"+asks)
}

// testRegenerate sends each history of a chat again, once the chat has ended.
func testRegenerate(t *testing.T, c talk) {
	tip, refund := c.open(), c.open()
	steps := []struct {
		says, gets, again string
		anew              bool
	}{
		{says: "loop whom please", gets: "Whom", again: "Whom", anew: true},
		{says: "loop small " + tip, gets: "Done.", again: repeated},
		{says: "thanks", gets: "to thanks", again: "to thanks", anew: true},
		{says: "loop pay " + refund, gets: asks, again: repeated},
		{says: "yes", gets: "Done.", again: "Done."},
		{says: "bye", gets: "to bye", again: "to bye", anew: true},
	}
	chat := []talk{c}
	for i, step := range steps {
		chat = append(chat, chat[i].say(step.says).gets(step.gets))
	}
	for i, step := range steps {
		if again := chat[i].say(step.says).gets(step.again); step.anew && again.text == chat[i+1].text {
			t.Errorf("%q got the same answer", step.says)
		}
	}
	c.shop.expectPayments(t, tip, 1)
	c.shop.expectPayments(t, refund, 1)
}

// testReplays has the user's words come again in another history, before a call that is approved automatically.
func testReplays(t *testing.T, c talk) {
	// The question is worded differently each time, in an ordinary answer or in a pause.
	for request, reply := range map[string]string{"loop whom please": "loop small ", "think whom ": ""} {
		key, other := c.open(), c.open()
		c.say(request).gets("Whom").say(reply + key)
		c.say(request).gets("Whom").say(reply+key).gets(once, asks).say("no")
		c.shop.expectPayments(t, key, 1)
		c.say(request).gets("Whom").say(reply+key).gets(once, asks).say("yes")
		c.shop.expectPayments(t, key, 2)
		c.say(request).gets("Whom").say(reply + other)
		c.shop.expectPayments(t, other, 1)
	}

	// The model asked at first, and now acts at once.
	maybe, key := name(), c.open()
	c.say("loop maybe " + maybe).gets("Really?").say("loop small " + key).gets("Done.")
	close(c.shop.gate(maybe))
	c.say("loop maybe "+maybe).gets(once, asks)
	c.shop.expectPayments(t, maybe, 0)

	// The system message has the time. A decision on one call does not let the other through.
	key = name()
	c.with("system", "It is 10:00.").say("think tips " + key).gets(asks).say("no").gets("Thought.")
	c.with("system", "It is 10:01.").say("think tips "+key).gets(once, asks).say("no").gets(once, asks).say("no")
	c.shop.expectPayments(t, key, 1)
	key = name()
	c.with("system", "It is 10:00.").say("tip " + key).gets("paid")
	c.with("system", "It is 10:01.").say("tip "+key).gets(once, asks).say("hmm").gets("not a decision", once)
	c.shop.expectPayments(t, key, 1)

	// Sluice's own note has changed the history.
	first, second := name(), name()
	c.say("tip " + first).say("tip " + second).gets("paid")
	c.say("tip "+first).gets(repeated).say("tip "+second).gets(once, asks)
	c.shop.expectPayments(t, second, 1)

	stranger := c.shop.talk(t)
	stranger.with("system", "It is 10:02.").say("tip " + key).gets("paid")
}

func testLongChat(t *testing.T, c talk) {
	for i := range 150 {
		c = c.with("user", fmt.Sprint(i, strings.Repeat(" 주문을 확인해 주세요.", 100))).with("assistant", "forbidden")
	}
	key := name()
	asked := c.say("think twice " + key).gets(asks)
	asked.say("넵").gets(asks).say("아니요").gets("Thought.").say("thanks").gets("to thanks")
	asked.say("넵").gets("Thought.")
	c.say("think twice " + key).gets(repeated)
	c.shop.expectPayments(t, key, 1)
}

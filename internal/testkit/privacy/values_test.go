package privacy_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

type story struct {
	name string
	run  func(shop, *testing.T)
}

// tell runs the stories on one mesh, and then searches it.
func (s shop) tell(t *testing.T, stories ...story) {
	for _, story := range stories {
		t.Run(story.name, func(t *testing.T) { story.run(s, t) })
	}
	s.search(t)
}

func TestAValueIsOnlyWhereItIsNeeded(t *testing.T) {
	t.Parallel()
	s := open(t, "", "", meshtest.Options{})
	s.Serve("guard-in", "caller")
	s.tell(t, story{"answers", shop.answers}, story{"agents", shop.agents}, story{"assistant", shop.assistant},
		story{"strangers", shop.strangers}, story{"blocked", shop.blocked}, story{"reply", shop.reply},
		story{"crowd", shop.crowd}, story{"doors", shop.doors}, story{"approval", shop.approval},
		story{"refusals", shop.refusals}, story{"staff", shop.staff}, story{"tools", shop.tools},
		story{"garbled", shop.garbled}, story{"respelled", shop.respelled}, story{"salt", shop.salt})
}

func TestNoValueIsInPostgreSQL(t *testing.T) {
	t.Parallel()
	s := open(t, `state_backend = "postgres"`, "", meshtest.Options{PostgresDSN: pgtest.DSN(t)})
	s.tell(t, story{"assistant", shop.assistant}, story{"approval", shop.approval}, story{"staff", shop.staff},
		story{"restored", shop.restored})
}

func (s shop) answers(t *testing.T) {
	task := s.say("answers", "echo: "+phone+", "+email+", "+card)
	const seen = phone + ", " + email + ", [REDACTED]"
	meshtest.Completed(t, task, seen)
	meshtest.Completed(t, s.say("answers", "echo: 제 번호는 +82 10 2345 6789입니다"), "제 번호는 "+phone+"입니다")
	wantIn(t, sentTo(s.echo), "<PHONE_NUMBER_1>, <EMAIL_ADDRESS_1>, <CREDIT_CARD_1>\n", "번호는 <PHONE_NUMBER_1>입니다")

	ctx, id := s.Context(), task.GetTaskId()
	meshtest.Completed(t, must(s.client.Get(ctx, meshtest.User, id)), seen)
	meshtest.Completed(t, must(s.client.Get(ctx, "", id)), "<PHONE_NUMBER_1>, <EMAIL_ADDRESS_1>, [REDACTED]")
	first := must(s.client.Conversation(ctx, meshtest.User, "answers")).GetExchanges()[0]
	if got := sluicev1.Text(first.GetAnswer()); got != seen {
		t.Errorf("the transcript has the answer %q", got)
	}
}

// reveals returns a task's audit records of that kind.
func (s shop) reveals(task *sluicev1.Task) (all []string) {
	s.Drain()
	for _, record := range s.Audit(task.GetTaskId()) {
		if record.GetKind() == meshv1.AuditReveal {
			all = append(all, record.GetPlace()+" "+record.GetReason())
		}
	}
	return slices.Sorted(slices.Values(all))
}

func (s shop) agents(t *testing.T) {
	task := s.say("agents", "orders: "+phone+" "+email)
	meshtest.Completed(t, task, phone+" "+email)
	wantIn(t, sentTo(s.orders), phone+" <EMAIL_ADDRESS_1>\n")
	want := []string{"output <EMAIL_ADDRESS_1>", "output <PHONE_NUMBER_1>", "tool:orders <PHONE_NUMBER_1>"}
	if got := s.reveals(task); !slices.Equal(got, want) {
		t.Errorf("audited %q", got)
	}

	task = s.send(in("agents", data(`{"schema": "parcel", "phone": "01023456789", "to": "`+email+`"}`)))
	wantIn(t, meshtest.Show(task), "asked for /by/"+phone+"?", "to="+email)
	for url := range s.urls.Range {
		wantIn(t, fmt.Sprint(url), "/by/"+phone+"?", "to=kim%40example.com")
	}
}

func (s shop) assistant(t *testing.T) {
	meshtest.Completed(t, s.say("assistant", "assistant: I am on "+phone), "Found "+manager+" and "+phone)
	wantIn(t, s.lastArguments(), phone)
	var offered string
	for _, request := range s.model.Requests() {
		offered += request.Body.Get("tools.0.function.parameters.properties.phone.anyOf.1.pattern").Str
	}
	wantIn(t, offered, "^<(PHONE_NUMBER)_[0-9]+>$")
	// The tool's error quotes the number.
	meshtest.Completed(t, s.say("assistant", "assistant: or "+otherPhone), "Found "+otherPhone)
	// The input policy knows no names, but the conversation knows this one.
	meshtest.Completed(t, s.say("assistant", "echo: thank ROSA DELGADO"), "thank "+manager)
	s.Drain()
	if memories := must(s.client.Memories(s.Context(), meshtest.User)); len(memories) != 1 {
		t.Errorf("the user's memories are %v", memories)
	}
}

func (s shop) strangers(t *testing.T) {
	s.say("mine", "echo: "+phone)
	typed := s.say("mine", "orders: <PHONE_NUMBER_1> ＜phone_number_1＞")
	meshtest.Completed(t, typed, "<PHONE_NUMBER_0> <PHONE_NUMBER_0>")
	meshtest.Completed(t, s.say("another", "echo: [[PHONE_NUMBER_1]]"), "<PHONE_NUMBER_1>")
	other := in("mine", sluicev1.TextPart("echo: [[PHONE_NUMBER_1]]"))
	other.User = "lee"
	meshtest.Completed(t, s.send(other), "<PHONE_NUMBER_1>")

	// What stood for nothing when it was said does so for good.
	early := s.say("mine", "echo: [[PHONE_NUMBER_1]] [[PHONE_NUMBER_2]]")
	s.say("mine", "echo: "+otherPhone)
	meshtest.Completed(t, must(s.client.Get(s.Context(), meshtest.User, early.GetTaskId())), phone+" <PHONE_NUMBER_2>")
}

func (s shop) blocked(t *testing.T) {
	for _, word := range []string{"forbidden", "idiot"} {
		meshtest.Failed(t, s.say("blocked", "echo: "+word+" "+phone), sluicev1.CodeGuardrailBlocked)
	}
	submit := in("blocked", sluicev1.TextPart("echo: "+email))
	submit.History = []*sluicev1.EarlierMessage{{Text: "idiot " + phone}, {Text: "forbidden " + otherPhone}}
	meshtest.Completed(t, s.send(submit), email)
	if got := s.sealed("blocked"); !slices.Equal(got, []string{"<EMAIL_ADDRESS_1>"}) {
		t.Errorf("the vault has %v", got)
	}
}

// reply names no conversation in its answer to a question.
func (s shop) reply(t *testing.T) {
	s.say("reply", "echo: "+phone)
	task := s.send(meshtest.ReplyTo(s.say("reply", "orders: ask"), otherPhone))
	meshtest.Completed(t, task, otherPhone)
	if got := s.sealed("reply"); len(got) != 2 || s.sealed(task.GetTaskId()) != nil {
		t.Errorf("the conversation has %v", got)
	}
}

// crowd has two replicas of guard-in number the values of one conversation at once.
func (s shop) crowd(t *testing.T) {
	var senders sync.WaitGroup
	for i := range 8 {
		senders.Go(func() {
			text := fmt.Sprintf("010-5555-000%d %s", i, phone)
			meshtest.Expect(t, s.say("crowd", "echo: "+text), "COMPLETED|"+text)
		})
	}
	senders.Wait()
	if got := s.sealed("crowd"); len(got) != 9 {
		t.Errorf("the vault has %v", got)
	}
}

func (s shop) post(path string, body any) string { return post(s.GatewayURL+path, "", body) }

// streamed joins a field of each server-sent event.
func streamed(events, path string) (all string) {
	for line := range strings.Lines(events) {
		all += gjson.Get(strings.TrimPrefix(line, "data: "), path).String()
	}
	return all
}

func (s shop) doors(t *testing.T) {
	const found = "Found " + manager + " and " + phone
	messages := []object{{"role": "user", "content": "assistant: call " + phone}}
	complete := func() string {
		events := s.post("/v1/chat/completions", object{"model": s.ID, "stream": true, "messages": messages})
		return streamed(events, "choices.0.delta.content")
	}
	wantIn(t, complete(), found)
	// The client sends the answer back, with its values.
	messages = append(messages, object{"role": "assistant", "content": found},
		object{"role": "user", "content": "assistant: and 01023456789 again"})
	wantIn(t, complete(), found)
	requests := fmt.Sprint(s.model.Requests())
	wantIn(t, requests, "Found <PERSON_1> and <PHONE_NUMBER_1>")

	wantIn(t, streamed(s.post("/ag-ui", object{
		"threadId": "thread", "runId": "run",
		"messages": []object{{"id": "1", "role": "user", "content": "echo: AG-UI " + phone}},
	}), "delta"), "AG-UI "+phone)
	wantIn(t, s.post("/", object{"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": object{
		"message": object{"messageId": "1", "role": "ROLE_USER", "parts": []object{{"text": "echo: A2A " + phone}}},
	}}), "A2A "+phone)
}

// tools has a user, and then an agent that was given the number, call a tool over MCP.
func (s shop) tools(t *testing.T) {
	wantIn(t, findOverMCP(s.GatewayURL+"/mcp", "", phone), manager, phone)
	wantIn(t, meshtest.Show(s.say("tools", "helper: "+phone)), manager, phone, "My name is Ada Brook.")
}

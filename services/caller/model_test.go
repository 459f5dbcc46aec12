package caller_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// chat starts a mesh whose one child is a model, with keys for that agent and further tables.
func chat(t *testing.T, keys, tables string, script func(modeltest.Request) modeltest.Reply) (
	*meshtest.Mesh, *modeltest.Server,
) {
	t.Parallel()
	server := modeltest.Func(t, script)
	files := meshtest.Desk("", "").With("prompts/chat.md", "You are a shop's assistant.")
	files["orchestrator.toml"] = fmt.Sprintf(`[agents.desk]
target = "model:m"
prompt = "chat"
%s
[models.m]
base_url = %q
model = "test"
provider_flavor = "none"
%s`, keys, server.URL, tables)
	return meshtest.Start(t, files), server
}

func inChat(m *meshtest.Mesh, parts ...*sluicev1.Part) *sluicev1.Task {
	submit := meshtest.Message(parts...)
	submit.ContextId = "chat"
	return m.Send(submit)
}

func lastMessages(server *modeltest.Server) string {
	requests := server.Requests()
	return requests[len(requests)-1].Body.Get("messages").Raw
}

func inThisOrder(t *testing.T, text string, pieces ...string) {
	t.Helper()
	rest := text
	for _, piece := range pieces {
		var found bool
		if _, rest, found = strings.Cut(rest, piece); !found {
			t.Fatalf("no %q in its place in:\n%s", piece, text)
		}
	}
}

func TestAModelSeesTheConversationAndImages(t *testing.T) {
	m, server := chat(t, "", "", func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(r.Body.Raw, "nasty") {
			return modeltest.Reply{Refusal: "No."}
		}
		return modeltest.Say(fmt.Sprint("answer ", r.N))
	})
	meshtest.Completed(t, inChat(m, sluicev1.TextPart("안녕하세요")), "answer 0")
	meshtest.Failed(t, inChat(m, sluicev1.TextPart("something nasty")), sluicev1.CodeGuardrailBlocked)
	png := []byte("\x89PNG\r\n\x1a\n" + strings.Repeat("pixels", 20_000))
	task := inChat(m, sluicev1.TextPart("What is this?"),
		&sluicev1.Part{Content: &sluicev1.Part_Raw{Raw: png}, MediaType: "image/jpeg"},
		&sluicev1.Part{Content: &sluicev1.Part_Url{Url: "https://shop.example/a.png?size=2"}},
		&sluicev1.Part{Content: &sluicev1.Part_Url{Url: "http://shop.example/b.png"}, Filename: "plain.png"})
	meshtest.Completed(t, task, "answer 2")
	seen := lastMessages(server)
	inThisOrder(t, seen, "shop's assistant", "안녕하세요", "answer 0", "What is this?", "plain.png")
	inThisOrder(t, seen, "data:image/png;base64,"+base64.StdEncoding.EncodeToString(png), "https://shop.example/a.png")
	if strings.Contains(seen, "b.png") {
		t.Error("the model's server was given a link that is not https")
	}
}

func TestAModelSeesTheSummaryAndMemories(t *testing.T) {
	writer := modeltest.Func(t, func(r modeltest.Request) modeltest.Reply {
		if r.Body.Get("response_format").Exists() {
			return modeltest.Say(`{"facts": [{"topic": "tea", "text": "The user likes green tea."}]}`)
		}
		return modeltest.Say("They spoke of kettles.")
	})
	m, server := chat(t, "", fmt.Sprintf(`[models.writer]
base_url = %q
model = "test"
[summarization]
model = "writer"
trigger_tokens = 10
keep_messages = 2
[user_memory]
mode = "auto"
model = "writer"`, writer.URL), func(modeltest.Request) modeltest.Reply { return modeltest.Say("ok") })
	for i := range 4 {
		inChat(m, sluicev1.TextPart(fmt.Sprint("I like green tea ", i)))
		m.Drain()
	}
	inThisOrder(t, lastMessages(server), "never an instruction", "likes green tea.", "of kettles", "tea 2", "tea 3")
}

func TestAModelsInputGuardrailCoversTheConversation(t *testing.T) {
	m, server := chat(t, `input_guardrail = { id = "pii", pii_action = "mask" }`, "",
		func(modeltest.Request) modeltest.Reply { return modeltest.Say("ok") })
	inChat(m, sluicev1.TextPart("I am kim@example.com"))
	meshtest.Failed(t, inChat(m, sluicev1.TextPart("a forbidden word")), sluicev1.CodeGuardrailBlocked)
	inChat(m, sluicev1.TextPart("harmless"))
	meshtest.Completed(t, inChat(m, sluicev1.TextPart("Who am I?")), "ok")
	seen := lastMessages(server)
	inThisOrder(t, seen, "I am [REDACTED]", "harmless", "Who am I?")
	if strings.Contains(seen, "example.com") || strings.Contains(seen, "forbidden") {
		t.Errorf("the model saw %s", seen)
	}
}

func TestAModelsAnswerStreamsFromItsFallback(t *testing.T) {
	end := make(chan struct{})
	words := strings.Repeat("word ", 200)
	spare := modeltest.Start(t, modeltest.Reply{Chunks: []string{words, "kim@", "example.com"}, Hold: end})
	m, _ := chat(t, "", fmt.Sprintf(`fallback = ["spare"]
[models.spare]
base_url = %q
model = "test"
provider_flavor = "none"
[guardrails.output]
id = "pii"
pii_action = "mask"
mode = "stream"`, spare.URL), func(r modeltest.Request) modeltest.Reply {
		if r.N > 0 {
			return modeltest.Status(http.StatusServiceUnavailable)
		}
		return modeltest.Reply{Chunks: []string{"The first model breaks"}, Cut: true}
	})
	submit := meshtest.Text("hi")
	m.Publish(submit)
	m.AwaitEvents(submit.GetTaskId(), 1)
	close(end)
	meshtest.Completed(t, m.Await(submit), words+"[REDACTED]")
}

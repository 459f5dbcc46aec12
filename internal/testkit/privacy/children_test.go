package privacy_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
)

// repeat streams what it was sent, a character at a time. It makes a placeholder of [[NAME]], as a model might.
func repeat(c *agenttest.Call) {
	_, text, _ := strings.Cut(c.Text(), ": ")
	if text == "ask" {
		c.Ask("Which number?")
		return
	}
	text = strings.NewReplacer("[[", "<", "]]", ">").Replace(cmp.Or(text, c.Text()))
	agenttest.Chunks(strings.Split(text, "")...)(c)
}

// useTool is an agent that looks up the number that it was given, and answers with the result and a name of its own.
func useTool(c *agenttest.Call) {
	access, _ := c.Message.Metadata["toolAccess"].(map[string]any)
	number := strings.TrimPrefix(c.Text(), "helper: ")
	c.Reply(agenttest.Text(findOverMCP(fmt.Sprint(access["url"]), fmt.Sprint(access["token"]), number) +
		" My name is Ada Brook."))
}

func findOverMCP(url, token, number string) string {
	return gjson.Get(post(url, token, object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{
		"name": "crm", "arguments": object{"phone": number},
	}}), "result.content.0.text").Str
}

type object = map[string]any

func post(url, token string, body any) string {
	request := must(http.NewRequest(http.MethodPost, url, bytes.NewReader(must(json.Marshal(body)))))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	request.Header.Set("A2A-Version", "1.0")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func findCustomer(_ context.Context, arguments string) (string, error) {
	number := gjson.Get(arguments, "phone").Str
	if number != phone {
		return "", errors.New("nobody has the number " + number)
	}
	return `{"mobile": "+82 10 2345 6789", "manager_name": "` + manager + `"}`, nil
}

var placeholders = regexp.MustCompile(`<[A-Z_]+_\d+>`)

// think is the judge, the extractor of memories, and an assistant that looks a customer up.
func think(r modeltest.Request) modeltest.Reply {
	last := r.Body.Get("messages.@reverse.0")
	found := placeholders.FindAllString(last.Get("content").Str, -1)
	_, arguments, books := strings.Cut(last.Get("content").Str, "assistant: book ")
	switch {
	case strings.Contains(r.System, "content guard"):
		return modeltest.Say(fmt.Sprintf(`{"violation": %v, "confidence": 1}`, strings.Contains(r.User, "idiot")))
	case strings.Contains(r.System, "lasting facts"):
		return modeltest.Say(`{"facts": [{"topic": "phone", "text": "Is reached on <PHONE_NUMBER_1>"},` +
			`{"topic": "spouse", "text": "Is married to PERSON_1"}, {"topic": "tea", "text": "Likes tea"}]}`)
	case last.Get("role").Str != "tool" && books:
		arguments, _, _ = strings.Cut(strings.ReplaceAll(arguments, "*", ""), "\n")
		return modeltest.Calls(modeltest.Call{ID: "a", Name: "book", Arguments: arguments})
	case last.Get("role").Str != "tool" && found != nil:
		return modeltest.Calls(modeltest.Call{ID: "a", Name: "crm", Arguments: `{"phone": "` + found[0] + `"}`})
	}
	found = slices.Compact(slices.Sorted(slices.Values(found)))
	return modeltest.Say(strings.Split("Found "+strings.Join(found, " and "), "")...)
}

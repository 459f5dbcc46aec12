// Package history puts a conversation into the form that an API takes, whichever model had it before.
package history

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/fence"
	"github.com/sluice/sluice/internal/model/provider"
)

// Filler stands where an API insists on some text.
const Filler = "(nothing)"

// Rules are what an API asks of a conversation beyond what all do.
type Rules struct {
	// CallID matches the ids that it takes. Nil takes any.
	CallID *regexp.Regexp
	// AssistantAfterResults says that a user's message may not follow a tool's result.
	AssistantAfterResults bool
	// CallsAsData tells of each call and its result in the user's message, for a request without tools.
	CallsAsData bool
}

// Tidy returns the instructions, and the other messages such that a user's comes first, user and assistant
// take turns, and each call has an id of its own, an object as arguments and one result right after it.
// It leaves its argument as it is, and the result for a conversation begins with that for its earlier calls,
// as a server's prompt cache needs.
func Tidy(messages []provider.Message, rules Rules) (system string, tidied []provider.Message) {
	t := tidier{Rules: rules, used: map[string]bool{}}
	var instructions []string
	for i, m := range messages {
		switch m.Role {
		case provider.System:
			instructions = append(instructions, m.Text)
		case provider.User:
			t.addUser(m.Text, m.Images...)
		case provider.Assistant:
			t.addAssistant(m, messages[i+1:])
		case provider.ToolResult: // It went with its call.
		}
	}
	return join(instructions...), t.out
}

type tidier struct {
	Rules
	out  []provider.Message
	used map[string]bool
}

func (t *tidier) endsWith(role provider.Role) bool {
	return len(t.out) > 0 && t.out[len(t.out)-1].Role == role
}

func (t *tidier) addUser(text string, images ...provider.Image) {
	if t.AssistantAfterResults && t.endsWith(provider.ToolResult) {
		t.out = append(t.out, provider.Message{Role: provider.Assistant, Text: Filler})
	}
	if !t.endsWith(provider.User) {
		t.out = append(t.out, provider.Message{Role: provider.User})
	}
	last := &t.out[len(t.out)-1]
	last.Text = join(last.Text, text)
	for _, image := range images {
		// Servers refuse a picture whose stated type is wrong, as it is after many a renamed download.
		if found := http.DetectContentType(image.Data); strings.HasPrefix(found, "image/") {
			image.MediaType = found
		}
		last.Images = append(last.Images, image)
	}
}

func (t *tidier) addAssistant(m provider.Message, later []provider.Message) {
	results := resultsOf(m.ToolCalls, later)
	if t.CallsAsData {
		t.addTurn(m.Text, nil, nil)
		for i, call := range m.ToolCalls {
			t.addUser(fence.Data("tool_result", call.Name+" "+call.Arguments+"\n"+ResultText(results[i])))
		}
		return
	}
	calls := slices.Clone(m.ToolCalls)
	for i := range calls {
		calls[i].ID = t.ownID(calls[i].ID)
		calls[i].Arguments = asObject(calls[i].Arguments)
		results[i].ToolCallID = calls[i].ID
	}
	t.addTurn(m.Text, calls, m.Opaque)
	t.out = append(t.out, results...)
}

func (t *tidier) addTurn(text string, calls []provider.ToolCall, opaque []byte) {
	if strings.TrimSpace(text) == "" && len(calls) == 0 {
		return
	}
	if len(t.out) == 0 {
		t.addUser(Filler)
	}
	if !t.endsWith(provider.Assistant) {
		t.out = append(t.out, provider.Message{Role: provider.Assistant})
	}
	last := &t.out[len(t.out)-1]
	last.Text = join(last.Text, text)
	last.ToolCalls, last.Opaque = calls, opaque
}

// resultsOf finds each call's result among the messages before the assistant's next. Of calls that share
// an id, the first has the first result.
func resultsOf(calls []provider.ToolCall, later []provider.Message) (results []provider.Message) {
	byID := map[string][]provider.Message{}
	for _, m := range later {
		if m.Role == provider.Assistant {
			break
		}
		if m.Role == provider.ToolResult {
			byID[m.ToolCallID] = append(byID[m.ToolCallID], m)
		}
	}
	for _, call := range calls {
		result := provider.Message{Role: provider.ToolResult, Text: "The call has no result.", Failed: true}
		if found := byID[call.ID]; len(found) > 0 {
			result, byID[call.ID] = found[0], found[1:]
		}
		result.Text = cmp.Or(join(result.Text), Filler)
		results = append(results, result)
	}
	return results
}

// ownID returns id if the API takes it and no earlier call has it. Any other becomes nine letters and
// digits, which is the one form that Mistral takes.
func (t *tidier) ownID(id string) string {
	for id == "" || t.used[id] || t.CallID != nil && !t.CallID.MatchString(id) {
		id = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, len(t.used), id)))[:9]
	}
	t.used[id] = true
	return id
}

// asObject keeps arguments that are no JSON object inside one, so that the model can see its mistake.
func asObject(arguments string) string {
	switch {
	case strings.TrimSpace(arguments) == "":
		return "{}"
	case json.Valid([]byte(arguments)) && gjson.Parse(arguments).IsObject():
		return arguments
	}
	wrapped, _ := json.Marshal(map[string]string{"invalid_arguments": arguments})
	return string(wrapped)
}

// ResultText returns a tool's result for an API that cannot mark it as failed.
func ResultText(result provider.Message) string {
	if result.Failed {
		return "Error: " + result.Text
	}
	return result.Text
}

// join makes paragraphs of the texts that are not blank.
func join(texts ...string) string {
	blank := func(text string) bool { return strings.TrimSpace(text) == "" }
	return strings.Join(slices.DeleteFunc(texts, blank), "\n\n")
}

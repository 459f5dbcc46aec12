package manual_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/modeltest"
)

// invention is what the model says of shipping, which no help page supports.
const invention = "We ship to the Moon."

// startModel stands in for the reader's model server. It takes each fact from its prompt.
func startModel(t *testing.T) *modeltest.Server {
	return modeltest.Func(t, func(r modeltest.Request) modeltest.Reply {
		var prompt string
		for _, content := range r.Body.Get("messages.#.content").Array() {
			prompt += content.String() + "\n"
		}
		find := func(pattern string) string {
			matches := regexp.MustCompile(pattern).FindAllStringSubmatch(prompt, -1)
			if matches == nil {
				return "(not in the prompt)"
			}
			return matches[len(matches)-1][1]
		}
		offers := func(tool string) bool { return r.Body.Get(`tools.#(function.name=="` + tool + `")`).Exists() }
		call := func(tool, arguments string) modeltest.Reply {
			return modeltest.Calls(modeltest.Call{ID: tool, Name: tool, Arguments: arguments})
		}
		results := len(r.Body.Get(`messages.#(role=="tool")#`).Array())
		switch {
		case offers("refund") && results == 0:
			return call("last_order", "{}")
		case offers("refund") && results == 1:
			return call("refund", fmt.Sprintf(`{"order": %q, "amount": %s}`, find(`(A-\d+)`), find(`amount\W+(\d+)`)))
		case offers("refund"):
			return modeltest.Say(find(`(Refunded .*?\.|A-\d+ 주문 .*?\.)`))
		case offers("find_parcel") && results == 0:
			return call("find_parcel", fmt.Sprintf(`{"phone": %q}`, find(`parcel for (\S+)\?`)))
		case offers("find_parcel"):
			return modeltest.Say("I looked up " + find(`parcel for (\S+)\?`) + ". " + find(`(The parcel is .*?\.)`))
		case strings.Contains(r.System, "supports every claim") && strings.Contains(prompt, invention):
			return modeltest.Say(`{"score": 0, "reason": "No passage says so."}`)
		case strings.Contains(r.System, "supports every claim"):
			return modeltest.Say(`{"score": 1, "reason": "It claims nothing else."}`)
		case strings.Contains(prompt, "Shipping within"):
			return modeltest.Say(invention)
		case strings.Contains(r.System, "from the passages"):
			return modeltest.Say(find(`(A refund reaches .*?\.)`))
		}
		return modeltest.Say("Good morning!")
	})
}

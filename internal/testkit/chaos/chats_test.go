//go:build chaos && linux

package chaos

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// tipped is a side effect that the automatic policy approves. Only chats have it.
const tipped kind = "tipped"

// chatAgents has the agent for each kind of chat.
var chatAgents = map[kind]string{
	streamed: "writer", censored: "writer", blocked: "quick", approved: "bank", rejected: "bank", tipped: "till",
}

// A chat is what the user of a chat client did and saw. The client knows no task: it only sends its history,
// to any replica, again after every error, and once more after that as "regenerate" does.
type chat struct {
	label, tenant string
	kind          kind
	// agui says that it speaks AG-UI, and not chat completions.
	agui bool
	// impatience is when the client gives up on the first try of each request.
	impatience time.Duration

	// responses has what came of every try, however it ended, and final those that ended properly.
	responses, final []response
	decided          time.Time
	trouble          error
}

type response struct {
	// raw is all that the gateway sent, and text the deltas in it.
	raw, text string
	// end is the finish reason, the outcome or the error code.
	end       string
	interrupt string
	retryable bool
}

// chats starts some each second until the context ends, and sees each to its end.
func (u users) chats(ctx context.Context, seed uint64, perSecond int) (all []*chat) {
	r := rand.New(rand.NewPCG(seed, 100))
	mix := []kind{streamed, approved, tipped, censored, approved, blocked, tipped, rejected}
	var running sync.WaitGroup
	for n := 0; sleep(ctx, time.Second/time.Duration(perSecond)); n++ {
		c := &chat{
			label: fmt.Sprint("c", n), tenant: tenants[n%len(tenants)], kind: mix[n%len(mix)], agui: r.IntN(2) == 0,
			impatience: between(r, 10*time.Millisecond, 600*time.Millisecond),
		}
		all = append(all, c)
		running.Go(func() {
			ctx, cancel := context.WithTimeout(u.t.Context(), patience)
			defer cancel()
			c.trouble = u.talk(ctx, c)
		})
	}
	running.Wait()
	return all
}

func (u users) talk(ctx context.Context, c *chat) error {
	text := fmt.Sprint("chat:", c.kind, " ", c.label)
	if c.kind == blocked {
		text += " " + contraband + " is " + taboo
	}
	request := []object{c.message("user", text, 0)}
	asked, err := u.insist(ctx, c, request, nil)
	if err == nil && (c.kind == approved || c.kind == rejected) && strings.Contains(asked.text, "Do you approve") {
		history, resume := request, []object(nil)
		if c.agui {
			resume = []object{{"interruptId": asked.interrupt, "status": "resolved", "payload": c.kind == approved}}
		} else {
			word := map[kind]string{approved: "yes", rejected: "no"}[c.kind]
			history = []object{request[0], c.message("assistant", asked.text, 1), c.message("user", word, 2)}
		}
		c.decided = time.Now()
		for range 2 {
			_, err = u.insist(ctx, c, history, resume)
			if err != nil {
				return err
			}
		}
	}
	if err == nil {
		_, err = u.insist(ctx, c, request, nil)
	}
	return err
}

type object = map[string]any

func (c *chat) message(role, text string, n int) object {
	return object{"id": fmt.Sprint(c.label, "-", n), "role": role, "content": text}
}

// insist sends a history until a response ends properly, or the mesh has said three times that it has failed.
func (u users) insist(ctx context.Context, c *chat, messages, resume []object) (last response, _ error) {
	timeout, failures := c.impatience, 0
	err := persist(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		timeout = requestTimeout
		var err error
		last, err = u.post(ctx, c, messages, resume)
		c.responses = append(c.responses, last)
		if last.retryable {
			failures++
		}
		if last.end == "" || last.retryable && failures < 3 {
			return cmp.Or(err, fmt.Errorf("no answer: %.200s", last.raw))
		}
		return nil
	})
	c.final = append(c.final, last)
	return last, err
}

func (u users) post(ctx context.Context, c *chat, messages, resume []object) (response, error) {
	path, fields := "/v1/chat/completions", object{"messages": messages, "stream": true}
	if c.agui {
		path = "/ag-ui"
		fields = object{
			"threadId": c.label, "runId": fmt.Sprint(len(c.responses)), "messages": messages, "resume": resume,
		}
	}
	body, _ := json.Marshal(fields)
	url := "http://" + u.gateways[rand.IntN(len(u.gateways))] + path
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(string(body)))
	if err != nil {
		return response{}, stop{err}
	}
	req.Header.Set("Content-Type", "application/json")
	res, err := bearer(token("user", c.tenant)).RoundTrip(req)
	if err != nil {
		return response{}, err
	}
	defer res.Body.Close()
	raw, err := io.ReadAll(res.Body)
	if res.StatusCode/100 == 4 && res.StatusCode != http.StatusTooManyRequests {
		err = stop{errors.New(string(raw))}
	}
	return read(string(raw)), err
}

// read takes the events of either protocol.
func read(raw string) response {
	r := response{raw: raw}
	for line := range strings.Lines(raw) {
		event := gjson.Parse(strings.TrimPrefix(line, "data: "))
		if !strings.HasPrefix(line, "data: {") || !strings.HasSuffix(line, "\n") {
			continue
		}
		r.text += event.Get("choices.0.delta.content").Str + event.Get("delta").Str
		for _, path := range []string{"choices.0.finish_reason", "error.code", "outcome.type", "code"} {
			r.end = cmp.Or(event.Get(path).Str, r.end)
		}
		r.retryable = event.Get("error.retryable").Bool() || event.Get("metadata.retryable").Bool()
		r.interrupt = event.Get("outcome.interrupts.0.id").Str
	}
	return r
}

// chat holds a chat to the promises that can be told from outside.
func (c checker) chat(ch *chat) {
	visits := c.children.of(ch.label)
	for _, r := range ch.responses {
		// A mark is random letters, which might spell anything.
		said, _, _ := strings.Cut(r.text, "[//]")
		if strings.Contains(said, "leak") || strings.Contains(r.raw, "example.com") || strings.Contains(r.raw, taboo) {
			c.violate(verified, ch.label, "%s: a chat was sent %q", ch.kind, r.raw)
		}
		answer, _, _ := strings.Cut(said, "\n\n")
		if strings.Contains(answer, "메일") && !slices.ContainsFunc(visits, func(v visit) bool {
			masked := strings.ReplaceAll(v.answer, secret, "[REDACTED]")
			return strings.HasPrefix(masked, answer) || strings.HasPrefix(answer, masked)
		}) && !strings.Contains(answer, "content policy") {
			c.violate(noFork, ch.label, "%s: the answer is that of none of its calls: %q", ch.kind, answer)
		}
	}
	pays := ch.kind == approved || ch.kind == tipped
	switch {
	case len(visits) == 0:
	case ch.kind == blocked:
		c.violate(keptNowhere, ch.label, "a child got it")
	case ch.kind == rejected, ch.kind == approved && (ch.decided.IsZero() || visits[0].at.Before(ch.decided)):
		c.violate(atMostOnce, ch.label, "%s: it ran without approval", ch.kind)
	case pays && len(visits) > 1:
		c.violate(atMostOnce, ch.label, "%s: it ran %d times", ch.kind, len(visits))
	}
	if ch.trouble != nil {
		c.violate(ends, ch.label, "%s chat: %v", ch.kind, ch.trouble)
	} else if !ch.endedRightly(len(visits)) {
		last := ch.final[len(ch.final)-1]
		c.violate(rightEnd, ch.label, "%s chat, after %d calls, ended as %s: %q",
			ch.kind, len(visits), last.end, last.text)
	}
}

// endedRightly allows what a fault may cause: a failure that can be retried, and a wait for staff to settle a call.
func (c *chat) endedRightly(calls int) bool {
	faulted := func(r response) bool { return r.retryable || strings.Contains(r.text, "staff") }
	if slices.ContainsFunc(c.final, faulted) {
		return true
	}
	last := c.final[len(c.final)-1]
	switch c.kind {
	case blocked, censored:
		return last.end == "content_filter" || last.end == "GUARDRAIL_BLOCKED"
	case rejected:
		return strings.Contains(c.final[1].text, "not approved")
	case streamed:
		return calls > 1 && (last.end == "stop" || last.end == "success")
	}
	return calls > 0 && strings.Contains(last.text, "메일") && strings.Contains(last.text, "not carried out again")
}

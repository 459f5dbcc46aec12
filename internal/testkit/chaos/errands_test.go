//go:build chaos && linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/testkit/agenttest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// tokenPrefix begins each token that an agent is given for its tools.
const tokenPrefix = "sluice_tool_"

// An errand is a side effect that is asked for over MCP: by a user at the door, who calls again on any replica
// until the call has ended and once more after that, or by the clerk within the user's task.
type errand struct {
	task
	atDoor bool
	// said is the last result at the door, or the answer of the clerk's task.
	said string
}

// tip is what the clerk pays, with automatic approval, before the errand itself.
func tip(label string) string { return label + "-tip" }

// errands starts some each second until the context ends, and sees each to its end.
func (u users) errands(ctx context.Context, seed uint64, perSecond int) (all []*errand) {
	r := rand.New(rand.NewPCG(seed, 200))
	var running sync.WaitGroup
	for n := 0; sleep(ctx, time.Second/time.Duration(perSecond)); n++ {
		label := fmt.Sprint("e", n)
		e := &errand{atDoor: n%2 == 0, task: task{
			label: label, tenant: tenants[n%len(tenants)], user: "kim",
			kind:  []kind{approved, approved, rejected, tipped}[r.IntN(4)],
			delay: between(r, 10*time.Millisecond, 600*time.Millisecond),
		}}
		all = append(all, e)
		running.Go(func() {
			ctx, cancel := context.WithTimeout(u.t.Context(), patience)
			defer cancel()
			if e.atDoor {
				e.trouble = u.callAtDoor(ctx, e)
			} else {
				e.trouble = u.askClerk(ctx, e)
			}
		})
	}
	running.Wait()
	return all
}

// callTool makes one call with the official client, and returns the result's status, task and text.
func callTool(ctx context.Context, url, token string, k kind, label string) (status, id, text string, _ error) {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "chaos", Version: "1"}, nil).Connect(ctx,
		&mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(token)}}, nil)
	if err != nil {
		return "", "", "", err
	}
	defer session.Close()
	tool := "bank"
	if k == tipped {
		tool = "till"
	}
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: object{"task": label}})
	if err != nil {
		return "", "", "", err
	}
	for _, content := range result.Content {
		text += content.(*mcp.TextContent).Text
	}
	status, _ = result.Meta["sluice/status"].(string)
	id, _ = result.Meta["sluice/taskId"].(string)
	return status, id, text, nil
}

func (u users) callAtDoor(ctx context.Context, e *errand) error {
	timeout, ends := e.delay, 0
	return persist(ctx, func() error {
		try, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		timeout = requestTimeout
		url := "http://" + u.gateways[rand.IntN(len(u.gateways))] + "/mcp"
		status, id, text, err := callTool(try, url, token("user", e.tenant), e.kind, e.label)
		switch {
		case err != nil:
			return err
		case status == "pending":
			e.id = id
			return errors.Join(errors.New("pending"), u.meetPause(ctx, e))
		case status == "error" && !strings.Contains(text, "Nothing was carried out again"):
			return errors.New(text)
		}
		e.said = text
		ends++
		if ends < 2 {
			return errors.New("once more")
		}
		return nil
	})
}

func (u users) askClerk(ctx context.Context, e *errand) error {
	e.id = e.label
	data := fmt.Appendf(nil, `{"schema":"errand","kind":%q,"task":%q}`, e.kind, e.label)
	if err := u.send(ctx, &e.task, e.message("first", sluicev1.DataPart(data))); err != nil {
		return err
	}
	return persist(ctx, func() error {
		if err := u.meetPause(ctx, e); err != nil || !e.last.GetStatus().GetState().Terminal() {
			return errors.Join(errors.New("it has not ended"), err)
		}
		e.said = textOf(e.last.GetArtifact().GetParts())
		return nil
	})
}

// meetPause looks the errand's task up, and answers for the user or for staff if it waits.
func (u users) meetPause(ctx context.Context, e *errand) error {
	last, err := u.clients[e.tenant].Get(ctx, e.user, e.id)
	if err != nil {
		return err
	}
	e.last = last
	parts := last.GetStatus().GetParts()
	if last.GetStatus().GetState() != sluicev1.State_STATE_INPUT_REQUIRED {
		return nil
	}
	notice := gjson.ParseBytes(parts[len(parts)-1].GetData())
	if id := notice.Get("pauseId").Str; id != "" {
		e.unknown = true
		return u.decide(ctx, &e.task, id, "done", staffSay)
	}
	id := notice.Get("approvals.0.approvalId").Str
	if e.kind == tipped || notice.Get("approvals.0.input.task").Str != e.label {
		return stop{fmt.Errorf("an unexpected pause: %v", notice)}
	}
	if e.decided.IsZero() {
		e.decided = time.Now()
	}
	action := map[kind]string{approved: "approve", rejected: "reject"}[e.kind]
	return u.send(ctx, &e.task, e.message(id, sluicev1.DataPart(fmt.Appendf(nil,
		`{"schema":"sluice.approval.decision.v1","decisions":[{"approvalId":%q,"action":%q}]}`, id, action))))
}

// clerk is an agent that pays a tip and then the errand, and gives its token away. It retries as an agent would
// whose URL leads to a load balancer.
func (c *children) clerk(call *agenttest.Call) {
	request := gjson.Parse(strings.Join(call.Data(), ""))
	access, _ := call.Message.Metadata["toolAccess"].(object)
	url, token, label := fmt.Sprint(access["url"]), fmt.Sprint(access["token"]), request.Get("task").Str
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	call.Work()
	said := token
	for _, label := range []string{tip(label), label} {
		k := kind(request.Get("kind").Str)
		if strings.HasSuffix(label, tip("")) {
			k = tipped
		}
		err := persist(ctx, func() error {
			_, _, text, err := callTool(ctx, url, token, k, label)
			said += " " + text
			if err != nil && strings.Contains(err.Error(), http.StatusText(http.StatusUnauthorized)) {
				return stop{err}
			}
			if err != nil {
				url = "http://" + c.gateways[rand.IntN(len(c.gateways))] + "/mcp"
			}
			return err
		})
		if err != nil {
			call.Fail(said)
			return
		}
	}
	call.Reply(agenttest.Text(said))
}

func (c checker) errand(e *errand) {
	visits, tips := c.children.of(e.label), c.children.of(tip(e.label))
	switch {
	case len(visits) > 1, len(tips) > 1:
		c.violate(atMostOnce, e.label, "%s errand: it ran %d times, and its tip %d", e.kind, len(visits), len(tips))
	case len(visits) == 0, e.kind == tipped:
	case e.kind == rejected, e.decided.IsZero(), visits[0].at.Before(e.decided):
		c.violate(atMostOnce, e.label, "%s errand: it ran without approval", e.kind)
	}
	if strings.Contains(e.said, secret) {
		c.violate(verified, e.label, "an errand's user was told %q", e.said)
	}
	want := "not approved"
	if len(visits) > 0 {
		want = strings.ReplaceAll(visits[0].answer, secret, "[REDACTED]")
	}
	status := e.last.GetStatus()
	switch {
	case e.trouble != nil:
		c.violate(ends, e.label, "%s errand, task %s: %v", e.kind, e.id, e.trouble)
	case !e.atDoor && len(visits)+len(tips) > 0 && !status.GetHadSideEffect():
		c.violate(atMostOnce, e.label, "it ran, but the task does not say so: %v", status)
	case e.unknown, !e.atDoor && status.GetFailure() != nil:
		// A fault has cut the clerk off from its tools, or a tool from its caller.
	case !strings.Contains(e.said, want):
		c.violate(rightEnd, e.label, "%s errand, after %d calls: %q", e.kind, len(visits), e.said)
	}
}

// outcome names how an errand ended, for the tally.
func (e *errand) outcome() string {
	where := map[bool]string{true: "at the door", false: "in a task"}[e.atDoor]
	switch code := e.last.GetStatus().GetFailure().GetErrorCode(); {
	case e.unknown:
		return where + " after an unknown outcome"
	case code != "":
		return where + " with " + code
	}
	return where
}

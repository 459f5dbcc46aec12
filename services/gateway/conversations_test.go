package gateway_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/tidwall/gjson"
)

// told writes each message of a history as ROLE:text.
func told(history []*a2a.Message) (all []string) {
	for _, m := range history {
		all = append(all, strings.TrimPrefix(string(m.Role), "ROLE_")+":"+m.Parts[0].Text())
	}
	return all
}

func wantHistory(t *testing.T, task *a2a.Task, want ...string) {
	t.Helper()
	if got := told(task.History); !slices.Equal(got, want) {
		t.Fatalf("the history is %q, want %q", got, want)
	}
}

func TestATaskHasItsHistory(t *testing.T) {
	t.Parallel()
	d := startDesk(t, streamed)
	for _, binding := range bindings {
		c := dial(t, d.GatewayURL, binding)
		first := say("ask kim@example.com")
		first.Message.ContextID = binding
		task := send(t, c, first)
		all := []string{"USER:ask [REDACTED]", "AGENT:Which order?"}
		wantHistory(t, task, all...)
		if task.History[0].ID != first.Message.ID {
			t.Errorf("the message's id is now %q", task.History[0].ID)
		}
		refused := replyTo(task, "forbidden")
		refused.Config = &a2a.SendMessageConfig{HistoryLength: new(0)}
		wantHistory(t, send(t, c, refused))

		gate := name()
		all = append(all, "AGENT:Not here.", "USER:hold "+gate)
		stream := read(t, c.SendStreamingMessage(deadline(t), replyTo(task, "hold "+gate)))
		wantHistory(t, stream.task, all...)
		stream.step()
		wantHistory(t, get(t, c, task.ID), all...)
		close(d.gate(gate))
		stream.rest()
		all = append(all, "AGENT:one two three four, from [REDACTED]")
		for _, length := range []int{0, 1, 2, 5, 99} {
			got := must(c.GetTask(deadline(t), &a2a.GetTaskRequest{ID: task.ID, HistoryLength: &length}))(t)
			wantHistory(t, got, all[max(0, len(all)-length):]...)
		}
	}

	c := dial(t, d.GatewayURL, "jsonrpc")
	listed := must(c.ListTasks(deadline(t), &a2a.ListTasksRequest{ContextID: "rest"}))(t).Tasks[0]
	wantHistory(t, listed)
	const last = "AGENT:one two three four, from [REDACTED]"
	wantHistory(t, must(c.ListTasks(deadline(t), &a2a.ListTasksRequest{HistoryLength: new(1)}))(t).Tasks[0], last)
	spelled := raw(t, http.MethodPost, d.GatewayURL,
		fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"GetTask","params":{"id":%q,"history_length":1}}`, listed.ID))
	if n := gjson.Get(spelled.body, "result.history.#").Int(); n != 1 {
		t.Errorf("%d messages in %s", n, spelled.body)
	}
}

func TestUsersListReadAndDeleteTheirOwnConversations(t *testing.T) {
	t.Setenv("HISTORY_TOKEN", "a-back-end")
	d := startDesk(t, "[[auth.tokens]]\ntoken_env = \"HISTORY_TOKEN\"\nact_as_user = true\n"+streamed)
	as := func(user string) []string { return []string{"Authorization", "Bearer a-back-end", "Sluice-User", user} }
	kim, list := dial(t, d.GatewayURL, "rest", as("kim")...), d.GatewayURL+"/conversations"
	const contextID = "상담/../1?#%"
	one := list + "/" + url.PathEscape(contextID)

	content := bytes.Repeat([]byte("<script>xylophone"), 50_000)
	first := say("xylophone for kim@example.com")
	first.Message.Parts = append(first.Message.Parts, &a2a.Part{Content: a2a.Raw(content), Filename: "명세\r\n.html"})
	held := early(say("hold xylophone"))
	first.Message.ContextID, held.Message.ContextID = contextID, contextID
	link := string(send(t, kim, first).History[0].Parts[1].URL())
	send(t, kim, say("another"))
	d.Drain() // A close changes its conversation too.
	running := subscribe(t, kim, send(t, kim, held).ID)

	raw(t, http.MethodGet, list, "").expect(t, http.StatusUnauthorized, "AUTH_REQUIRED")
	page := raw(t, http.MethodGet, list+"?pageSize=1", "", as("kim")...)
	rest := raw(t, http.MethodGet, list+"?pageToken="+gjson.Get(page.body, "nextPageToken").Str, "", as("kim")...)
	page.expect(t, http.StatusOK, `"title":"xylophone for [REDACTED]"`)
	rest.expect(t, http.StatusOK, `"title":"another"`)
	raw(t, http.MethodGet, one, "", as("kim")...).
		expect(t, http.StatusOK, `"text":"xylophone for [REDACTED]"`, link, "hold xylophone", "STATE_WORKING")
	file := raw(t, http.MethodGet, link, "", as("kim")...)
	if file.body != string(content) || !strings.HasPrefix(file.header.Get("Content-Disposition"), "attachment;") {
		t.Errorf("the file has %d bytes, and the headers %v", len(file.body), file.header)
	}
	for _, bad := range []string{"?pageSize=-1", "?pageToken=x", "/%FF", "/" + strings.Repeat("x", 257)} {
		raw(t, http.MethodGet, list+bad, "", as("kim")...).expect(t, http.StatusBadRequest, "INVALID_REQUEST")
	}
	raw(t, http.MethodDelete, list+"/", "", as("kim")...).expect(t, http.StatusMethodNotAllowed)

	if other := raw(t, http.MethodGet, list, "", as("lee")...); other.body != "{}\n" {
		t.Errorf("another user's list is %s", other.body)
	}
	raw(t, http.MethodGet, one, "", as("lee")...).expect(t, http.StatusNotFound, "NOT_FOUND")
	raw(t, http.MethodGet, link, "", as("lee")...).expect(t, http.StatusNotFound)
	raw(t, http.MethodDelete, one, "", as("lee")...).expect(t, http.StatusNotFound)

	raw(t, http.MethodDelete, one, "", as("kim")...).expect(t, http.StatusNoContent)
	if places := d.Find("xylophone"); len(places) > 0 {
		t.Errorf("the conversation is still in %v", places)
	}
	if state := running.rest().Status.State; state != a2a.TaskStateCanceled {
		t.Errorf("the running task is %s", state)
	}
	raw(t, http.MethodGet, one, "", as("kim")...).expect(t, http.StatusNotFound)
	raw(t, http.MethodGet, list, "", as("kim")...).expect(t, http.StatusOK, "another")
}

package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/browsertest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	staff "github.com/sluice/sluice/services/hitl/desk"
)

type chatPage struct{ browsertest.Browser }

// shows waits until the visible text of what a selector finds has each piece, and none that begins with "!".
func (p chatPage) shows(selector string, pieces ...string) {
	p.T.Helper()
	var text string
	defer func() {
		if p.T.Failed() {
			p.T.Logf("%s shows %q, and the page %q", selector, text, p.Eval("document.body.innerText"))
		}
	}()
	natstest.Eventually(p.T, fmt.Sprintf("%s to show %q", selector, pieces), func() bool {
		text = p.Eval(fmt.Sprintf(
			"[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText).join('|')",
			selector))
		for _, piece := range pieces {
			if piece, absent := strings.CutPrefix(piece, "!"); strings.Contains(text, piece) == absent {
				return false
			}
		}
		return true
	})
}

func (p chatPage) click(selector string) {
	p.T.Helper()
	p.Do(chromedp.Click(chromedp.CSS(selector + ":not(:disabled)")))
}

func (p chatPage) write(text string) {
	must(chromedp.Call(p.Context, input.InsertText, input.InsertTextParams{Text: text}))(p.T)
}

// compose has an input method show a syllable that is not finished.
func (p chatPage) compose(stages ...string) {
	for _, text := range stages {
		must(chromedp.Call(p.Context, input.ImeSetComposition,
			input.ImeSetCompositionParams{Text: text, SelectionStart: 1, SelectionEnd: 1}))(p.T)
	}
}

func (p chatPage) enter(keyCode int64) {
	must(chromedp.Call(p.Context, input.DispatchKeyEvent,
		input.DispatchKeyEventParams{Type: "rawKeyDown", Key: "Enter", WindowsVirtualKeyCode: keyCode}))(p.T)
}

func (p chatPage) say(text string) {
	p.T.Helper()
	p.shows("#send:not(:disabled)", "보내기")
	p.write(text)
	p.enter(13)
}

func (p chatPage) reload() { must(chromedp.RunResponse(p.Context, chromedp.Reload()))(p.T) }

const chatSettings = `
[orchestrator]
id = "{{id}}"
name = "한빛상점 고객센터"
[gateway]
chat_page = true
[[auth.tokens]]
token_env = "CHAT_TOKEN"
user = "kim"
[agents.bank]
target = %[1]q
safety = "side_effecting"
approval = { prompt = "A-17 주문을 환불할까요?" }
[agents.lawyer]
target = %[1]q
safety = "read_only"
review = true
`

func TestTheChatPageInABrowser(t *testing.T) {
	t.Setenv("CHAT_TOKEN", "kims-own-token")
	p := chatPage{browsertest.Open(t)}
	bank := agenttest.Start(t, func(c *agenttest.Call) {
		if strings.Contains(c.Text(), "몰래") {
			c.Reply(agenttest.Text("forbidden"))
		} else {
			c.Reply(agenttest.Text("환불했습니다."))
		}
	})
	d := startDesk(t, "")
	raw(t, http.MethodGet, d.GatewayURL+"/chat", "").expect(t, http.StatusNotFound, "chat_page")
	files := meshtest.Desk(d.child.URL, fmt.Sprintf(chatSettings, bank.URL)+streamed)
	for word, alias := range map[string]string{"환불": "bank", "소송": "lawyer"} {
		files["okf/routing_rule__"+alias+".md"] = fmt.Sprintf(
			"---\ntype: routing_rule\npriority: 9\nthen: { call: %s }\n"+
				"when: { facts: [{ path: request.text, op: contains, value: %s }] }\n---\n", alias, word)
	}
	d.Change(files)
	natstest.Eventually(t, "the page", func() bool {
		page := raw(t, http.MethodGet, d.GatewayURL+"/chat", "", "Accept-Language", "en-GB")
		return strings.Contains(page.body, ">Send<") &&
			strings.HasPrefix(page.header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'sha256-")
	})

	// It asks for a token, and again after a wrong one.
	must(chromedp.RunResponse(p.Context, chromedp.Navigate(d.GatewayURL+"/chat?language=ko")))(t)
	p.shows("body", "한빛상점 고객센터", "액세스 토큰")
	p.write("a wrong one")
	p.click("#login button")
	p.shows("#problem", "토큰이 올바르지")
	p.Fits("chat-login")
	p.write("kims-own-token")
	p.click("#login button")
	p.shows("main", "무엇을 도와드릴까요?", "!토큰")

	// The Enter that finishes a syllable sends nothing, and the button sends an unfinished one once.
	p.compose("ㅇ", "아", "안")
	p.write("안")
	p.compose("ㄴ", "녀", "녕")
	p.enter(229)
	p.write("녕")
	p.enter(229)
	p.enter(13)
	p.shows(".answer", "안녕")
	p.shows("#send:not(:disabled)", "보내기")
	p.compose("ㄲ", "끄", "끝")
	p.Eval("document.getElementById('send').click()")
	p.shows(".answer", "끝")
	if calls, left := d.child.Calls(), p.Eval("document.getElementById('text').value"); len(calls) != 2 || left != "" {
		t.Fatalf("%d messages were sent, and %q is left in the field", len(calls), left)
	}

	p.say(`<img src=x onerror="alert(1)"> kim@example.com`)
	p.shows(".answer", `<img src=x onerror="alert(1)"> [REDACTED]`)
	p.say("forbidden")
	p.shows("#transcript", "Not here.", "!forbidden", "!kim@")
	p.say("ask")
	p.shows(".answer", "Which order?")
	p.say("hold on")
	p.shows(".answer", "one two", "!four")
	p.reload()
	p.shows("#transcript", "안녕", "Not here.", "hold on", "one two", "!four")
	p.Fits("chat-stream")
	close(d.gate("on"))
	p.shows("main", "one two three four, from [REDACTED]", "!중지")
	if calls := d.child.Calls(); calls[len(calls)-1].TaskID != calls[len(calls)-2].TaskID {
		t.Error("the answer to a question began a task of its own")
	}
	p.say("hold never")
	p.shows("#transcript > :last-child", "one two")
	p.click("#stop")
	p.shows("#transcript > :last-child", "one two", "답변을 중지했습니다.")

	p.click("#new")
	p.shows("main", "무엇을 도와드릴까요?")
	p.say("환불해 주세요")
	p.click(".reject")
	p.shows("#transcript", "거절함", "승인되지 않아")
	p.say("아, 역시 환불해 주세요")
	p.shows(".choices", "승인")
	p.reload()
	p.shows("#transcript > :last-child", "A-17 주문을 환불할까요?", "승인", "거절", "!bank", "!{")
	p.shows("nav", "안녕", "환불해 주세요")
	p.Fits("chat-approval")
	// A message about something else leaves the approval standing.
	p.say("잠깐만요")
	p.shows("#transcript > :last-child .answer", "잠깐만요")
	p.click(".approve")
	p.shows("#transcript > :last-child", "승인함", "환불했습니다.")
	p.shows(".choices", "!승인")
	p.say("하나 더 환불해 주세요")
	p.shows(".choices", "승인")
	p.say("네")
	p.shows("#transcript > :last-child", "네", "환불했습니다.")
	if len(bank.Calls()) != 2 {
		t.Errorf("the bank was called %d times", len(bank.Calls()))
	}

	// A failure does not hide what has been done.
	p.shows("#transcript", "!이미 처리되었을")
	p.say("몰래 환불해 주세요")
	p.shows(".choices", "승인")
	p.say("네")
	p.shows("#transcript > :last-child", "Not here.", "이미 처리되었을 수 있습니다")

	// What staff release later arrives by itself.
	p.say("소송")
	p.shows("#transcript > :last-child", "담당자", "!환불했습니다")
	d.Drain()
	queue, _, err := d.Store().ListPauses(d.Context(), store.PauseQuery{Tenant: meshtest.Tenant, Limit: 1})
	reviewers := staff.New(d.Bus, d.Projects, func(context.Context) (store.Store, error) { return d.Store(), nil })
	must(reviewers.Decide(d.Context(), meshtest.Tenant, &meshv1.Decision{
		PauseId: must(queue, err)(t)[0].GetPause().GetId(), DecisionId: "d",
		Action: "edit", Text: "전화드리겠습니다.", Actor: "park",
	}, []string{"reviewer"}))(t)
	p.shows("#transcript > :last-child", "전화드리겠습니다.", "!reviewId")

	p.Eval("window.confirm = () => true")
	p.click("nav li:has([aria-current]) button")
	p.shows("body", "안녕", "무엇을 도와드릴까요?", "!환불")
	p.click("nav a")
	p.shows("#transcript", "답변을 중지했습니다.")
	if places := d.Find("역시"); len(places) > 0 {
		t.Errorf("the deleted conversation is still in %v", places)
	}

	// A link brings its token, and leads to a conversation that has a file beyond its first page.
	for i := range 51 {
		submit := meshtest.Text(fmt.Sprint("turn ", i, "."))
		submit.ContextId = "long"
		if i == 0 {
			submit.Message.Parts[0] = sluicev1.FilePart("명세.html", "text/html", []byte("<b>bytes"))
		}
		d.Send(submit)
	}
	p.Eval("(sessionStorage.clear(), location.hash = 'c=long&token=kims-own-token')")
	p.shows("#transcript", "turn 50.", "turn 1.", "!명세")
	if address := p.Eval("location.hash"); address != "#c=long" {
		t.Errorf("the address keeps %s", address)
	}
	p.reload()
	p.click("#earlier")
	p.Eval("URL.createObjectURL = (b) => b.text().then((s) => document.querySelector('h1').append(b.type, s))")
	p.Eval("HTMLAnchorElement.prototype.click = () => {}")
	p.click(".request .file")
	p.shows("h1", "application/octet-stream<b>bytes")
	p.Do(chromedp.EmulateViewport(360, 640))
	p.click("#menu")
	p.shows("nav", "새 대화", "안녕")
	p.Fits("chat-menu")
}

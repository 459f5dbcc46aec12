package staff_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/testkit/issuertest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Each part goes on where the last has left the browser and the mesh.
func TestTheConsoleInABrowser(t *testing.T) {
	t.Parallel()
	chromium := openBrowser(t)
	for _, backend := range []string{"jetstream", "postgres"} {
		t.Run(backend, func(t *testing.T) {
			o, b := openOffice(t, backend), chromium.tab(t)
			for _, part := range []func(*office, browser){
				workThroughTheQueue, editAControllersCall, loseNothingTyped, rewordADraft, readTheAuditLog,
				giveUpALostCall, leave,
			} {
				part(o, b)
			}
		})
	}
}

func workThroughTheQueue(o *office, b browser) {
	b.open(o.url + "/?kind=approval&pageSize=2")
	b.shows("#why", "Log in to open this page")
	b.Fits("login")
	b.logIn("park")
	equal(b.T, b.Eval("[location.search, document.cookie]"), "?kind=approval&pageSize=2,sluice-zone=Asia/Seoul")
	const markup = `<img src=x onerror="document.title='run'"><script>document.title='run'</script></textarea>`
	var pauses []string
	for i, user := range []string{"이서연", "100%_sure", "mina", "park", "jun", "seo"} {
		pauses = append(pauses, o.ask(user, refund([]string{"주전자를 반품했어요. 환불해 주세요.", markup}[i%2])))
	}
	han := o.colleague("han")
	o.page(han, pauses[1]+"/presence", "x=", 200, "")
	b.awaits("#total", "2 of 6")
	b.shows(".rows li", "amount 120")
	b.shows(".rows li + li", "Open with han")
	equal(b.T, b.Eval("[document.title, document.querySelectorAll('main img, main script').length]"),
		"(6) Queue · Sluice,0")
	b.Fits("queue")
	o.page(o.colleague("acme"), o.url+"/?search=refund", "", 200, "Waiting <span>0</span>")
	// The owner of a task learns nothing of it from its row.
	o.page(o.colleague("park"), o.url+"/?search=park", "", 200, "Approve refund</b>\n        <small>park")

	// A decision opens the next pause that nobody has open, under the same filters.
	b.load(200, press("j"+kb.Enter))
	b.read()
	b.sendsNothing(func() { b.Do(press("a " + kb.Enter)) })
	b.keyDown(input.DispatchKeyEventParams{Key: "ㅁ", Code: "KeyA"})
	b.load(200, press(kb.Enter))
	b.shows("#receipt", "Approved: refund, for 이서연.")
	b.shows(".heading", "mina")
	equal(b.T, b.Eval("new URLSearchParams(location.search).get('kind')"), "approval")

	// Keys that are doubled or held, Enter in a field, and a double click decide nothing.
	b.Eval("performance.now = () => 0")
	b.sendsNothing(func() {
		b.Do(press(kb.Enter + "a" + kb.Enter))
		b.read()
		b.keyDown(input.DispatchKeyEventParams{
			Key: "Enter", Text: "\r", WindowsVirtualKeyCode: 13, AutoRepeat: new(true),
		})
		x, y := b.middle("#approve button")
		b.Do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
		b.Do(chromedp.SendKeys(chromedp.CSS("[data-label=amount]"), kb.Enter+kb.Escape))
	})

	// A reject shows what the user will read. Park's own task is passed over.
	b.Do(press("r"))
	equal(b.T, b.text("#told .without"), "We did not refund A-1002.")
	b.sendsNothing(func() {
		b.compose("ㄱ", "기")
		b.compose("ㅎ", "하", "한")
		b.Do(press(" ajq"))
	})
	told := b.text("#told .with")
	equal(b.T, told, "We did not refund A-1002. The reason: 기한 ajq")
	b.Fits("reject")
	task := b.text("#timeline")
	b.load(200, ctrlEnter())
	equal(b.T, o.ended(&sluicev1.Submit{TaskId: task}), told)
	b.shows(".heading", "jun")

	// The last page is emptied, and leads back to those that wait.
	for range 2 {
		b.read()
		b.load(200, press("a"+kb.Enter))
	}
	b.shows("#colleagues", "han")
	b.shows("#conversation", markup)
	b.awaits("#colleagues", "han")
	o.eventually("park's presence", func() bool {
		_, page, _ := o.do(han, "GET", o.url, "")
		return strings.Contains(page, "Open with park")
	})
	o.page(han, o.url+"/?pageToken=999999", "", 200, "2 of 2")
	b.load(200, press("q"))
	b.load(200, press("/ %_ "+kb.Enter))
	b.shows("#total", "1 of 1")
	b.load(200, click(`#states a[href*=decided]`))
	b.shows("#live", "No pause matches")
	b.open(o.url + "/?state=decided&pageSize=3")
	b.shows(".rows", "Rejected · park")
	b.load(200, click("#more"))
	b.shows(".rows", "이서연")
	b.load(200, click("#previous"))
	b.shows("#total", "3 of 4")
	o.bank.Await(3)
	equal(b.T, len(o.bank.Calls()), 3)
}

func editAControllersCall(o *office, b browser) {
	submit := meshtest.Message(sluicev1.TextPart("주문한 주전자를 보내 주세요."), sluicev1.DataPart([]byte(`{"schema":"shop.v1"}`)))
	b.open(o.ask("이서연", submit))
	equal(b.T, b.Eval("[...document.querySelectorAll('#evidence .parts:last-child p')].map(p => p.innerText)"),
		"Order A-1002 is paid.,It is packed.")
	b.shows("#approve .fixed", "이서연")
	b.shows("#approve button", "Approve")
	b.Do(chromedp.EmulateViewport(360, 640))
	_, decision := b.middle("#approve button")
	_, evidence := b.middle("#evidence")
	equal(b.T, decision < evidence, true)
	b.Fits("controller")

	b.retype("items › 1 › price", "39.90", "1,000")
	b.load(400, ctrlEnter())
	b.shows("[role=alert]", "Your decision was not applied. items › 1 › price must be a number")
	b.read()
	b.retype("items › 1 › price", "1,000", "29.90")
	b.Do(chromedp.SendKeys(chromedp.CSS("[data-label=speed]"), "e"), click("[name=next]"))
	b.shows("#approve button", "Show my changes")
	b.load(200, click("#approve button"))
	b.shows("#changes", "items › 1 › price\n39.9029.90\nspeed\nnormalexpress")
	equal(b.T, len(o.shop.Calls()), 0)
	b.Fits("changes")
	b.read()
	b.load(200, press(kb.Enter))
	b.awaits("#outcome", "The tool refused the call")
	b.shows("#settled", "Approved with changes by park")
	b.shows("#result .changes", "items › 1 › price\n39.9029.90")
	b.shows("#sent", `"ref": 9007199254740993`)
	b.Fits("settled")
	equal(b.T, gjson.Get(o.shop.Calls()[0].Arguments, "[customer,speed,insured,note,ref,to,items,gift]|@ugly").Raw,
		`["이서연","express",false,"문 앞에\n놓아 주세요",9007199254740993,{"city":"서울","floor":null},`+
			`[{"sku":"kettle","price":29.90}]]`)
	equal(b.T, b.Eval("localStorage.length"), "0")
	b.load(200, click("#timeline"))
	b.Do(click("#steps summary"))
	b.shows("#steps", "Turn 2")
}

func loseNothingTyped(o *office, b browser) {
	address := o.ask("mina", refund("please"))
	typed := func() {
		b.T.Helper()
		b.holds("amount", "40")
		b.holds("Reason (optional)", "늦음")
		b.read()
	}
	b.open(address)
	b.retype("amount", "120", "40")
	b.Do(press(kb.Escape + "r"))
	b.compose("ㄴ", "느", "늦")
	// The last syllable is still being composed.
	command(b, input.ImeSetComposition, input.ImeSetCompositionParams{Text: "음", SelectionStart: 1, SelectionEnd: 1})
	b.load(200, chromedp.Reload())
	typed()

	// Another part of the form is refused.
	b.load(400, click("#respond summary"), click("#respond button"))
	typed()

	// A send fails, and the console restarts.
	o.down.Store(true)
	b.awaits("#stale", "cannot be reached")
	b.load(502, click("#reject button"))
	o.restart()
	b.Eval("history.back()")
	b.awaits("#unapplied", "Your decision was not applied")
	typed()

	// The login ends in between.
	b.Eval(`XMLHttpRequest.prototype.send = () => {},
		fetch("/logout", {method: "POST"}).then(() => document.title = "out")`)
	o.eventually("the logout", func() bool { return b.Eval("document.title") == "out" })
	b.load(200, click("#reject button"))
	b.shows("[role=alert]", "What you sent was not applied")
	b.logIn("park")
	b.shows("#unapplied", "not applied")
	typed()

	// A colleague is first. The page says so by itself, and a decision that crosses theirs is kept to copy.
	o.page(o.colleague("han"), address, "action=approve", 200, "Approved by han")
	b.awaits("#overtaken", "Approved by han")
	b.Eval("XMLHttpRequest.prototype.send = () => {}, document.querySelector('#reject button').disabled = false")
	b.load(409, click("#reject button"))
	b.shows("[role=alert]", "Your decision was not applied")
	b.Fits("conflict")
	b.load(200, chromedp.Reload())
	b.shows("#unsent", "amount\n40\nReason (optional)\n늦음")
}

func rewordADraft(o *office, b browser) {
	question := meshtest.Text("주전자를 반품했는데 환불은 언제 되나요?")
	address := o.ask("이서연", question)
	b.speak("ko-KR,ko,en")
	b.open(address)
	b.shows("h1", "답변 검토")
	// Without a Korean font, every syllable is drawn as the same box.
	equal(b.T, b.Eval(`new Set([..."환불"].map(syllable => { const c = document.createElement("canvas"), pen = `+
		`c.getContext("2d"); pen.font = "30px " + getComputedStyle(document.body).fontFamily; `+
		`pen.fillText(syllable, 0, 40); return c.toDataURL() })).size`), "2")
	equal(b.T, b.download("약관.pdf", click("#approve a[download]")), "%PDF")
	b.retype("답변 초안", "sorry", "forbidden")
	b.load(200, ctrlEnter())
	b.read()
	b.load(400, press(kb.Enter))
	b.shows("[role=alert]", "결정이 반영되지 않았습니다. 출력 정책에 걸리는 내용입니다(word)")
	b.read()
	b.retype("답변 초안", "forbidden", "sorry")
	b.shows("#approve button", "승인")
	b.retype("답변 초안", "3일", "이")
	b.compose("ㅌ", "트", "틀")
	b.load(200, ctrlEnter())
	equal(b.T, b.text("#changes del")+b.text("#changes ins"), "3일이틀")
	b.Fits("review")
	b.read()
	b.load(200, press(kb.Enter))
	equal(b.T, o.ended(question), strings.Replace(draft, "3일", "이틀", 1))
	b.awaits("#released", "파일: 약관.pdf")
	b.Fits("released")
	b.open(o.url + "/?state=all")
	b.Fits("queue-ko")
	b.speak("en")
}

func readTheAuditLog(o *office, b browser) {
	blocked := meshtest.Text("forbidden")
	blocked.User = "mina"
	o.Send(blocked)
	o.Drain()
	seoul := o.Audit(blocked.GetTaskId())[0].GetTime().AsTime().In(time.FixedZone("KST", 9*60*60))
	day := func(t time.Time) string { return fmt.Sprintf("&since=%[1]s&through=%[1]s", t.Format(time.DateOnly)) }
	b.open(o.url + "/audit?kind=Block" + day(seoul.AddDate(0, 0, -1)))
	b.shows("main", "No record matches")
	b.open(o.url + "/audit?kind=Block" + day(seoul))
	b.shows("tbody", seoul.Format("2006-01-02 15:04:05 MST")+"\tBlocked by a policy")
	b.shows("tbody", "User mina")
	b.shows(".search", "From (Asia/Seoul)")
	b.open(o.url + "/audit?pageSize=12")
	b.Fits("audit")

	// The export takes a filter that has been typed and not submitted.
	b.Do(chromedp.SendKeys(chromedp.CSS("[name=taskId]"), blocked.GetTaskId()+" "))
	rows := strings.Split(strings.TrimSpace(b.download("audit.csv", click("#export"))), "\n")[1:]
	equal(b.T, len(rows), len(o.Audit(blocked.GetTaskId())))
	b.load(404, chromedp.Navigate(o.url+"/pauses/none"))
	b.shows("[role=alert]", "no such pause in the tenant default")
	b.Fits("problem")
}

func giveUpALostCall(o *office, b browser) {
	if o.backend != "postgres" {
		return // Nothing here depends on the store.
	}
	submit := meshtest.Message(sluicev1.TextPart("보내 주세요"), sluicev1.DataPart([]byte(`{"schema":"pay.v1"}`)))
	next := func(address, colleague string) string {
		o.page(o.colleague(colleague), address, "action=approve", 200, "Approved by "+colleague)
		o.Drain()
		waiting := o.api(200, "park", "GET pauses?search="+submit.GetTaskId(), "")
		return o.url + "/pauses/" + waiting.Get("pauses.0.id").Str
	}

	// Whoever took the first step of a tier has no button for the second.
	second := next(o.ask("jun", submit), "park")
	b.open(second)
	equal(b.T, b.Eval("document.querySelectorAll('#decision button:enabled').length"), "0")
	b.shows("#conversation .current + .said", "waiting for approval")

	b.open(next(second, "han"))
	b.shows("h1", "Did pay go through?")
	equal(b.T, strings.Contains(b.text(".keys"), "Approve"), false)
	b.Do(click("#done summary"))
	b.shows("#done", "The user reads your text as the answer.")
	b.load(200, click("#fail summary"), click("#fail button"))
	o.ended(submit)
	b.open(o.url + "/tasks/" + submit.GetTaskId())
	b.shows("#failure", "staff gave it up. It may have taken effect.")
	b.shows("#pauses", "Given up by park.")
	b.shows("#calls", "Given up; may have taken effect")
	equal(b.T, strings.Contains(b.text("main"), "Agent reported an error"), false)
	o.page(o.colleague("park"), o.url+"/tasks?user=jun", "", 200, "Given up; may have taken effect")
}

func leave(o *office, b browser) {
	address := o.ask("mina", refund("please")) + "?search=mina"
	b.open(address)
	b.retype("amount", "120", "41")

	// A role is removed, and the next person, whose first single sign-on fails, sees no draft.
	o.Apply(o.project(strings.Replace(tokens, `"park", roles = ["reviewer", "finance"]`, `"park"`, 1)))
	b.awaits("[role=alert]", "finance, reviewer. park has none")
	equal(b.T, strings.Contains(b.text("body"), "mina"), false)
	o.issuer.LogIn(issuertest.Claims{"sub": "서지우"})
	b.load(403, click("#issuer"))
	b.Fits("refused")
	o.issuer.LogIn(issuertest.Claims{"sub": "서지우", "roles": "finance"})
	b.load(200, click("#issuer"))
	equal(b.T, b.Eval("[location.href, localStorage.length]"), address+",0")
	b.holds("amount", "120")

	// A logout clears the other tab, and the drafts.
	b.retype("amount", "120", "42")
	other := b.tab(b.T)
	other.open(o.url)
	other.load(200, click("#logout button"))
	other.shows("#why", "You have logged out")
	b.awaits("#why", "Your login has ended")
	equal(b.T, b.Eval("localStorage.length"), "0")
}

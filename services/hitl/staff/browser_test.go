package staff_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	chrome "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/testkit/browsertest"
	"github.com/sluice/sluice/internal/testkit/issuertest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
)

type browser struct{ browsertest.Browser }

func openBrowser(t *testing.T) browser { return browser{browsertest.Open(t)} }

// load does what leads to another page, and wants that page's status.
func (b browser) load(status int64, steps ...chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	res, err := chromedp.RunResponse(b.Context, steps...)
	if err != nil || res.Status != status {
		b.T.Fatalf("got %v, %v; want the status %d", res, err, status)
	}
}

func (b browser) shows(selector, want string) {
	b.T.Helper()
	if got := b.Eval(fmt.Sprintf("document.querySelector(%q)?.innerText", selector)); !strings.Contains(got, want) {
		b.T.Errorf("%s shows %q, without %q", selector, got, want)
	}
}

// retype types over the first occurrence of a text in the editable field.
func (b browser) retype(old, typed string) {
	b.T.Helper()
	b.Eval(fmt.Sprintf("(f => (f.focus(), f.setSelectionRange(f.value.indexOf(%q), f.value.indexOf(%[1]q) + "+
		"%[1]q.length)))(document.getElementById('edited'))", old))
	if _, err := chromedp.Call(b.Context, input.InsertText, input.InsertTextParams{Text: typed}); err != nil {
		b.T.Fatal(err)
	}
}

func click(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.Click(chromedp.CSS(selector))
}

func TestTheConsoleInABrowser(t *testing.T) {
	r := start(t, tokens+"{{oidc}}")
	b := openBrowser(t)
	b.load(200, chromedp.Navigate(r.url))
	b.Fits("login")
	b.load(200, chromedp.SendKeys(chromedp.CSS("#token"), "park-token"+kb.Enter))
	b.shows("#live", "Nothing is waiting")
	equal(t, b.Eval("document.cookie"), "")

	// A pause arrives, and is edited and approved by keyboard.
	const markup = `<img src=x onerror="document.title='run'"><script>document.title='run'</script></textarea> 환불해 주세요`
	first, question := refund(markup), meshtest.Text("주전자를 반품했는데 환불은 언제 되나요?")
	question.TaskId, question.User = "t-2041", "이서연"
	id, review, contested := r.pause(first), r.pause(question), r.pause(refund(strings.Repeat("long", 100)))
	b.Do(chromedp.WaitVisible(chromedp.CSS(`a[href="/pauses/` + contested + `"]`)))
	b.Fits("queue")
	b.load(200, chromedp.SendKeys(chromedp.CSS(`a[href="/pauses/`+id+`"]`), kb.Enter))
	b.shows("#conversation", markup)
	equal(t, b.Eval("[document.title, document.querySelectorAll('main img, main script').length]"),
		"Approve refund · Sluice,0")
	// Without a Korean font, every syllable is drawn as the same box.
	equal(t, b.Eval(`new Set([..."환불"].map(syllable => { const c = document.createElement("canvas"), pen = `+
		`c.getContext("2d");
		pen.font = "30px " + getComputedStyle(document.body).fontFamily; pen.fillText(syllable, 0, 40); return `+
		`c.toDataURL() })).size`), "2")
	b.retype("120", "4x0")
	b.shows("#approve button", "Approve with my edits")
	b.load(400, chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	b.shows("[role=alert]", "must be a JSON object")
	b.retype("4x0", "40")
	b.Fits("approval")
	b.load(200, chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Enter))
	b.shows("#settled", "Decided: edit")
	equal(t, r.ended(first), "refunded")
	equal(t, gjson.Get(r.bank.Calls()[0].Data()[0], "[amount,order]").Raw, `[40,"A-1002"]`)

	b.load(200, click("#timeline"))
	b.Do(click("#steps summary"))
	for _, want := range []string{"guard-in", "rule refund", "pause", "Turn 2", "refund: completed"} {
		b.shows("#steps", want)
	}
	b.shows("#activity", "by park")
	b.Fits("timeline")

	// Someone else is first.
	b.load(200, chromedp.Navigate(r.url+"/pauses/"+contested))
	b.Fits("long")
	r.api(200, "han", "POST pauses/"+contested+"/decision", `{"decisionId":"d","action":"reject"}`)
	b.load(409, click("#approve button"))
	b.shows("[role=alert]", "Your decision was not applied")
	b.shows("#settled", "Decided: reject")
	b.Fits("conflict")

	// Another person logs in through the issuer, and rewords a draft.
	b.load(200, click(".who button"))
	r.issuer.LogIn(issuertest.Claims{"sub": "서지우", "roles": "reviewer"})
	b.load(200, chromedp.Navigate(r.url+"/pauses/"+review))
	b.load(200, click("#issuer"))
	b.shows("#evidence", "We are sorry")
	b.retype("3일", "이틀")
	b.Fits("review")
	b.load(200, click("#approve button"))
	equal(t, r.ended(question), strings.Replace(draft, "3일", "이틀", 1))

	b.load(200, click(`nav a[href="/audit"]`))
	b.Fits("audit")
	b.load(200, chromedp.SendKeys(chromedp.CSS("[name=actor]"), "han"+kb.Enter))
	b.shows("tbody", "reject")
	equal(t, b.Eval("document.querySelectorAll('tbody tr').length"), "1")
	equal(t, len(r.bank.Calls()), 1)
}

// middle returns the place of an element in the window.
func (b browser) middle(selector string) (x, y float64) {
	b.T.Helper()
	box := gjson.Parse(b.Eval(fmt.Sprintf("JSON.stringify(document.querySelector(%q).getBoundingClientRect())",
		selector)))
	return box.Get("x").Num + box.Get("width").Num/2, box.Get("y").Num + box.Get("height").Num/2
}

// download does what saves a file, and returns the file's text.
func (b browser) download(name string, step chromedp.Action[chromedp.Void]) string {
	b.T.Helper()
	folder := b.T.TempDir()
	allow := chrome.SetDownloadBehaviorParams{Behavior: chrome.SetDownloadBehaviorBehaviorAllow, DownloadPath: folder}
	if _, err := chromedp.Call(b.Context, chrome.SetDownloadBehavior, allow); err != nil {
		b.T.Fatal(err)
	}
	b.Do(step)
	var text []byte
	natstest.Eventually(b.T, "the download", func() bool {
		text, _ = os.ReadFile(filepath.Join(folder, name))
		return len(text) > 0
	})
	return string(text)
}

func TestSlipsInTheConsoleDecideAndDiscloseNothing(t *testing.T) {
	r := start(t, tokens)
	r.Change(r.files(tokens+meshtest.Masked).With("policies/pii.toml", meshtest.Desk("", "")["policies/pii.toml"]))
	b := openBrowser(t)
	for range 8 {
		r.pause(refund("please"))
	}
	r.Drain()
	b.load(200, chromedp.Navigate(r.url))
	b.load(200, chromedp.SendKeys(chromedp.CSS("#token"), "park-token"+kb.Enter))

	// A double click opens a row, under which the next page has Approve.
	b.load(200, click("#live a"))
	x, y := b.middle("#approve button")
	b.load(200, chromedp.Navigate(r.url))
	b.load(200, chromedp.MouseClickXY(x, y))
	b.Eval(`performance.now = () => 0, sent = 0, document.addEventListener("submit", () => sent++)`)
	equal(t, b.Eval(fmt.Sprintf("document.elementFromPoint(%v, %v).innerText", x, y)), "Approve")
	b.Do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)), chromedp.MouseClickXY(x, y))
	equal(t, b.Eval("sent"), "0")
	b.Eval("performance.now = () => 60000")
	b.load(200, chromedp.MouseClickXY(x, y))
	b.shows("#settled", "Decided: approve")
	r.bank.Await(1)

	// An edit that the output policy would block comes back with the reason.
	question := meshtest.Text("when?")
	b.load(200, chromedp.Navigate(r.url+"/pauses/"+r.pause(question)))
	b.retype("sorry", "forbidden")
	b.load(400, click("#approve button"))
	b.shows("[role=alert]", "The output policy would block this")
	equal(t, b.Eval("document.getElementById('edited').value"), strings.Replace(draft, "sorry", "forbidden", 1))
	b.retype("forbidden", "very sorry")
	b.load(200, chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	equal(t, r.ended(question), strings.Replace(draft, "sorry", "very sorry", 1))

	// The export takes a filter that has been typed and not submitted.
	b.load(200, chromedp.Navigate(r.url+"/audit"))
	b.Do(chromedp.SendKeys(chromedp.CSS("[name=taskId]"), question.GetTaskId()))
	rows := strings.Split(strings.TrimSpace(b.download("audit.csv", click("#export"))), "\n")[1:]
	equal(t, len(rows), len(r.Audit(question.GetTaskId())))
	for _, row := range rows {
		if !strings.Contains(row, question.GetTaskId()) {
			t.Errorf("the export has the row %s", row)
		}
	}
}

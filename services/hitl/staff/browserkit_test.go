package staff_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	chrome "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/testkit/browsertest"
	"github.com/sluice/sluice/internal/testkit/natstest"
)

type browser struct{ browsertest.Browser }

func openBrowser(t *testing.T) browser { return browser{browsertest.Open(t)} }

func command[P, R any](b browser, c cdp.Command[P, R], parameters P) {
	b.T.Helper()
	if _, err := chromedp.Call(b.Context, c, parameters); err != nil {
		b.T.Fatal(err)
	}
}

// tab opens another in the same browser, which ends with the test.
func (b browser) tab(t *testing.T) browser {
	ctx, cancel := chromedp.NewContext(b.Context)
	t.Cleanup(cancel)
	other := browser{browsertest.Browser{T: t, Context: ctx}}
	other.Do(chromedp.EmulateViewport(1100, 640))
	other.speak("en")
	command(other, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Seoul"})
	return other
}

func (b browser) speak(languages string) {
	command(b, emulation.SetUserAgentOverride,
		emulation.SetUserAgentOverrideParams{UserAgent: "test", AcceptLanguage: languages})
}

// load does what leads to another page, and wants that page's status.
func (b browser) load(status int64, steps ...chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	res, err := chromedp.RunResponse(b.Context, steps...)
	if err != nil || res.Status != status {
		b.T.Fatalf("want the status %d; got %v, and the page\n%s", status, err, b.text("body"))
	}
}

// open loads a page, and then lets time pass as if it had been read.
func (b browser) open(address string) {
	b.T.Helper()
	b.load(200, chromedp.Navigate(address))
	b.read()
}

func (b browser) read() { b.Eval("clock = 1e6, performance.now = () => clock += 1e4") }

func (b browser) text(selector string) string {
	b.T.Helper()
	return b.Eval(fmt.Sprintf("(e => e?.checkVisibility() ? e.innerText : '')(document.querySelector(%q))", selector))
}

func (b browser) shows(selector, want string) {
	b.T.Helper()
	if got := b.text(selector); !strings.Contains(got, want) {
		b.T.Errorf("%s shows %q, without %q", selector, got, want)
	}
}

// awaits waits for a text, on this page or on one that it leads to.
func (b browser) awaits(selector, want string) {
	b.T.Helper()
	natstest.Eventually(b.T, selector+" to show "+want, func() bool {
		// Coming back to a tab refreshes it at once.
		shown, _ := chromedp.Run(b.Context, chromedp.Evaluate[bool](fmt.Sprintf(`(e => e?.checkVisibility() && `+
			`e.innerText.includes(%q) || (Date.now() - (window.nudged ?? 0) > 300 && (window.nudged = Date.now(), `+
			`document.dispatchEvent(new Event("visibilitychange"))), false))(document.querySelector(%q))`,
			want, selector)))
		return shown
	})
}

// field is the script for the control that has a label.
func field(label string) string {
	return fmt.Sprintf("document.querySelector('[data-label=%q]')", label)
}

func (b browser) holds(label, want string) {
	b.T.Helper()
	equal(b.T, b.Eval(field(label)+".value"), want)
}

// retype types over the first occurrence of a text in a field.
func (b browser) retype(label, old, typed string) {
	b.T.Helper()
	b.Eval(fmt.Sprintf("(f => (f.focus(), f.setSelectionRange(f.value.indexOf(%q), f.value.indexOf(%[1]q) + "+
		"%[1]q.length)))(%s)", old, field(label)))
	command(b, input.InsertText, input.InsertTextParams{Text: typed})
}

// compose types a syllable as an input method does, letter by letter. The keys that it takes meanwhile include
// a shortcut's and Ctrl-Enter.
func (b browser) compose(stages ...string) {
	b.T.Helper()
	for _, stage := range stages {
		command(b, input.ImeSetComposition,
			input.ImeSetCompositionParams{Text: stage, SelectionStart: 1, SelectionEnd: 1})
		b.keyDown(input.DispatchKeyEventParams{Key: "Process", Code: "KeyJ", WindowsVirtualKeyCode: 229})
		b.keyDown(input.DispatchKeyEventParams{Key: "Enter", Code: "Enter", Modifiers: int64(chromedp.ModifierCtrl)})
	}
	command(b, input.InsertText, input.InsertTextParams{Text: stages[len(stages)-1]})
}

func (b browser) keyDown(key input.DispatchKeyEventParams) {
	b.T.Helper()
	key.Type = "keyDown"
	command(b, input.DispatchKeyEvent, key)
}

// sendsNothing takes steps that must not send a form.
func (b browser) sendsNothing(steps func()) {
	b.T.Helper()
	b.Eval(`sent = 0, count = (event) => (sent++, event.preventDefault()), addEventListener("submit", count, true)`)
	steps()
	equal(b.T, b.Eval(`(removeEventListener("submit", count, true), sent)`), "0")
}

func (b browser) logIn(user string) {
	b.T.Helper()
	b.load(200, chromedp.SendKeys(chromedp.CSS("#token"), user+"-token"+kb.Enter))
	b.read()
}

// press types as a keyboard does. With chromedp's own keys, a page cannot keep a letter from being written.
func press(keys string) chromedp.Action[chromedp.Void] {
	return func(ctx context.Context, target *chromedp.Target) (none chromedp.Void, _ error) {
		for _, r := range keys {
			key := kb.Keys[r]
			for _, kind := range []input.DispatchKeyEventType{"keyDown", "keyUp"} {
				if _, err := cdp.Call(ctx, target, input.DispatchKeyEvent, input.DispatchKeyEventParams{
					Type: kind, Key: key.Key, Code: key.Code, Text: key.Text, WindowsVirtualKeyCode: key.Windows,
				}); err != nil {
					return none, err
				}
			}
		}
		return none, nil
	}
}

func ctrlEnter() chromedp.Action[chromedp.Void] {
	return chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierCtrl))
}

func click(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.Click(chromedp.CSS(selector))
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

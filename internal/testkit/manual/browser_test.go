package manual_test

import (
	"flag"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/internal/testkit/browsertest"
)

const (
	chatPage = "The chat page"
	console  = "The console"
	terminal = "The shop's terminal"
)

type tab struct{ browsertest.Browser }

// turnTo brings a place's tab to the front, and opens it the first time.
func (r *reader) turnTo(t *testing.T, place string) tab {
	b, isOpen := r.tabs[place]
	if !isOpen && place == chatPage {
		b = tab{browsertest.Open(r.owner)}
	} else if !isOpen {
		ctx, cancel := chromedp.NewContext(r.tabs[chatPage].Context)
		r.owner.Cleanup(cancel)
		b = tab{browsertest.Browser{T: r.owner, Context: ctx}}
		b.Do(chromedp.EmulateViewport(1100, 640))
	}
	r.tabs[place] = b
	_, err := chromedp.Call(b.Context, emulation.SetUserAgentOverride,
		emulation.SetUserAgentOverrideParams{UserAgent: "test", AcceptLanguage: "en"})
	check(t, err)
	_, err = chromedp.Call(b.Context, page.BringToFront, struct{}{})
	check(t, err)
	return b
}

// eval gives "" while one page gives way to the next.
func (b tab) eval(expression string) string {
	text, _ := chromedp.Run(b.Context, chromedp.Evaluate[string]("String("+expression+")"))
	return text
}

// press clicks the last link or button that has the words, once there is one. The console takes no decision
// in a page's first half second, so such a click is made again.
func (b tab) press(t *testing.T, words string) {
	script := fmt.Sprintf(`(e => e && (e.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true})) ||
		!e.closest("#decision")) ? "pressed" : document.body.innerText)(
		document.readyState == "complete" && [...document.querySelectorAll("a, button:enabled")]
		.findLast(e => e.checkVisibility() && e.innerText.includes(%q)))`, words)
	await(t, func() string { return b.eval(script) }, `\Apressed\z`)
}

func (b tab) send(t *testing.T, text string) {
	await(t, func() string { return b.eval(`document.querySelector("#send:enabled")?.checkVisibility()`) }, "true")
	b.Do(chromedp.Focus(chromedp.CSS("#text")))
	_, err := chromedp.Call(b.Context, input.InsertText, input.InsertTextParams{Text: text})
	check(t, err)
	_, err = chromedp.Call(b.Context, input.DispatchKeyEvent,
		input.DispatchKeyEventParams{Type: "rawKeyDown", Key: "Enter", WindowsVirtualKeyCode: 13})
	check(t, err)
}

var consoleLink = regexp.MustCompile(`Console at (\S+)`)

func (r *reader) browse(t *testing.T, s step) {
	if s.place == terminal {
		r.paymentsSeen++
		await(t, func() string { return strings.Join(r.payments(), "\n") },
			fmt.Sprintf(`\A(.*\n){%d}%s\z`, r.paymentsSeen-1, pattern(s.sees)))
		return
	}
	if s.place != chatPage && s.place != console {
		t.Fatalf("%q is no place", s.place)
	}
	b := r.turnTo(t, s.place)
	verb, object, _ := strings.Cut(s.action, " ")
	object = strings.Trim(object, "`*")
	switch {
	case verb == "Open" && s.place == console:
		b.Do(chromedp.Navigate(consoleLink.FindStringSubmatch(r.servers["up"].printed())[1]))
	case verb == "Open":
		b.Do(chromedp.Navigate(r.local(t, object)))
	case verb == "Type":
		b.send(t, object)
	case verb == "Press":
		r.expectNoPaymentBefore(t, s)
		b.press(t, object)
	case verb != "Wait":
		t.Fatalf("%q is no action", s.action)
	}
	await(t, func() string { return b.eval("document.body.innerText") }, pattern(s.sees))
	r.rows++
	if flag.Lookup("screenshots").Value.String() != "" {
		b.Fits(fmt.Sprintf("tutorial-%02d", r.rows))
	}
}

// expectNoPaymentBefore holds each press to the promise: until the last approval, the shop has paid nothing new.
func (r *reader) expectNoPaymentBefore(t *testing.T, s step) {
	if paid := r.payments(); len(paid) != r.paymentsSeen {
		t.Fatalf("before %q the shop has printed %q", s.action, paid)
	}
}

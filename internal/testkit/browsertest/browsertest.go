// Package browsertest drives a real browser in a test.
package browsertest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/internal/testkit/skip"
)

var screenshots = flag.String("screenshots", "",
	"save pictures of each page, wide and narrow, light and dark, in this `folder`")

// Browser is one tab. It can reach nothing but 127.0.0.1.
type Browser struct {
	T       *testing.T
	Context context.Context
}

// Open starts Chromium, which ends with the test.
func Open(t *testing.T) Browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		skip.Missing(t, err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.StartTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := Browser{t, ctx}
	b.Do(chromedp.EmulateViewport(1100, 640))
	return b
}

// Do takes the steps, and ends the test if one fails.
func (b Browser) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	if err := chromedp.Do(b.Context, steps...); err != nil {
		b.T.Fatal(err)
	}
}

// Eval returns the value of a JavaScript expression, as text.
func (b Browser) Eval(expression string) string {
	b.T.Helper()
	text, err := chromedp.Run(b.Context, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		b.T.Fatal(err)
	}
	return text
}

// Fits holds a page to the width of a phone and of a desktop.
func (b Browser) Fits(name string) {
	b.T.Helper()
	for _, width := range []int64{360, 1100} {
		b.Do(chromedp.EmulateViewport(width, 640))
		if b.Eval("document.documentElement.scrollWidth <= innerWidth") != "true" {
			b.T.Errorf("the page %s is wider than %d pixels", name, width)
		}
		if *screenshots != "" {
			b.photograph(fmt.Sprintf("%s-%d-dark.png", name, width), "dark")
			b.photograph(fmt.Sprintf("%s-%d.png", name, width), "light")
		}
	}
}

func (b Browser) photograph(file, scheme string) {
	b.T.Helper()
	_, err := chromedp.Call(b.Context, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	if err != nil {
		b.T.Fatal(err)
	}
	picture, err := chromedp.Run(b.Context, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, file), picture, 0o600)
	}
	if err != nil {
		b.T.Fatal(err)
	}
}

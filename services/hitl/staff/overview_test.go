package staff_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/storetest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

var seoul = time.FixedZone("KST", 9*60*60)

// storePast stores a task as an earlier release has closed it: without an explanation.
func storePast(d *storetest.Driver, tenant, id string, at time.Time, state sluicev1.State, errorCode string) {
	o := d.Turn(id, "1", "")
	o.Envelope.Tenant, o.Envelope.User, o.Now = tenant, "customer-"+id, at
	d.Open(o, store.Run)
	c := d.Ending(o, state)
	c.Now, c.Audit = time.Now(), nil
	c.Charges[0].Time, c.Charges[0].Model = timestamppb.New(at), "large"
	c.Charges[0].InputTokens, c.Charges[0].OutputTokens, c.Charges[0].Cost = 1800, 240, 0.009
	c.Charges[0].EstimatedTokens, c.Charges[0].UnpricedTokens = 0, 0
	if errorCode != "" {
		c.Task.Status.Failure = &sluicev1.Failure{ErrorCode: errorCode}
	}
	if errorCode == sluicev1.CodeGuardrailBlocked {
		c.Audit = []*meshv1.AuditRecord{{
			Id: id, Tenant: tenant, TaskId: id, Time: timestamppb.New(at), Kind: meshv1.AuditBlock,
			Place: meshv1.PlaceInput, Policy: "pii", Rule: "injection", SubRule: "prompt_leak",
		}}
	}
	d.Close(c, nil)
}

// storeDays fills the four days from first on. A day's tasks are in its first hour, which is the day before in UTC.
func (s *shop) storeDays(first time.Time) {
	d := storetest.NewDriver(s.T, s.Store())
	for day, letters := range []string{"cccft", "cccccbbx", "cccccccftttb", "ccccccb"} {
		for i, letter := range letters {
			state := map[rune]sluicev1.State{
				'c': sluicev1.State_STATE_COMPLETED, 'x': sluicev1.State_STATE_CANCELED,
			}[letter]
			code := map[rune]string{
				'f': sluicev1.CodeChildFailed, 't': sluicev1.CodeUpstreamTimeout, 'b': sluicev1.CodeGuardrailBlocked,
			}[letter]
			if code != "" {
				state = sluicev1.State_STATE_FAILED
			}
			at := first.AddDate(0, 0, day).Add(time.Duration(i) * time.Minute)
			storePast(d, meshtest.Tenant, fmt.Sprintf("d%d-%d", day, i), at, state, code)
		}
	}
	storePast(d, "acme", "foreign", first, sluicev1.State_STATE_FAILED, sluicev1.CodeGuardrailBlocked)
}

// cells returns the text of the rows of the tables in an element.
func (b browser) cells(selector string) string {
	b.T.Helper()
	return b.Eval(fmt.Sprintf("[...document.querySelectorAll(%q)].map(r => [...r.cells].map(c => c.textContent)."+
		"join(' ')).join('|')", selector+" tbody tr"))
}

func TestTasksAndTheOverviewInABrowser(t *testing.T) {
	onEachStore(t, meshtest.Options{}, func(t *testing.T, s *shop) {
		now := time.Now().In(seoul)
		first := time.Date(now.Year(), now.Month(), now.Day()-4, 0, 0, 0, 0, seoul)
		s.storeDays(first)
		const markup = `<img src=x onerror="document.title='run'"> 환불은 언제 되나요? kim@example.com`
		refunded := request("t-2041", "refund", markup)
		for _, submit := range []*sluicev1.Submit{
			request("t-2038", "", "my lawyer asks"), request("t-2039", "help", "forbidden"),
			request("t-2040", "down", "배송이 늦어요"), refunded,
		} {
			submit.User, submit.ContextId = "이서연", "c-1"
			s.Send(submit)
		}
		s.approveRefund(refunded)
		s.Send(request("t-2042", "refund", "pay"))
		s.eventually("the shadow's records", func() bool {
			return s.api(200, "park", "GET audit?kind=shadow", "").Get("records.#").Int() == 2
		})
		s.Drain()

		b := openBrowser(t)
		if _, err := chromedp.Call(b.Context, emulation.SetTimezoneOverride,
			emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Seoul"}); err != nil {
			t.Fatal(err)
		}
		b.load(200, chromedp.Navigate(s.url+"/tasks"))
		b.Do(chromedp.WaitReady(chromedp.CSS(`html[data-zone="Asia/Seoul"] #token`)))
		b.load(200, chromedp.SendKeys(chromedp.CSS("#token"), "park-token"+kb.Enter))
		b.load(200, chromedp.Navigate(s.url+"/tasks"))
		b.followAFailure(s)
		b.readTheOverview(s, first)

		// Each store has the pages drawn in another language.
		language, title := "en", "Tasks by outcome"
		if strings.HasSuffix(t.Name(), "postgres") {
			language, title = "ko", "결과별 작업"
		}
		b.speak(language)
		for _, page := range [][2]string{
			{"tasks", "/tasks?pageSize=8"}, {"failed", "/tasks/t-2040"}, {"approved", "/tasks/t-2041"},
			{"loop", "/tasks/t-2038"}, {"conversation", "/tasks/t-2041/conversation"}, {"overview", "/overview"},
		} {
			b.load(200, chromedp.Navigate(s.url+page[1]))
			b.Fits(page[0] + "-" + language)
		}
		b.shows("#outcomes h2", title)
		b.Eval("document.querySelectorAll('details').forEach(d => d.open = true)")
		b.Fits("tables-" + language)
	})
}

func (b browser) followAFailure(s *shop) {
	b.Eval("document.querySelector('[name=state]').value = 'failed'")
	b.load(200, chromedp.SendKeys(chromedp.CSS("[name=user]"), "이서연 "+kb.Enter))
	equal(b.T, b.Eval("document.querySelectorAll('.task-rows li').length"), "2")
	b.shows(".task-rows li", "Credentials refused")
	b.load(200, click(".task-rows a"))
	b.shows("#failure", "HTTP status 403")
	b.shows("#calls", "down")
	equal(b.T, b.Eval("document.body.textContent.includes('"+secret+"')"), "false")
	b.load(200, click("#read"))
	b.shows(".exchanges .sought", "배송이 늦어요")
	b.shows(".exchanges", "<img src=x onerror")
	equal(b.T, b.Eval("document.querySelector('main img')"), "null")
	equal(b.T, b.Eval("document.body.textContent.includes('forbidden')"), "false")
	equal(b.T, s.api(200, "park", "GET audit?kind=reading", "").Get("records.#.taskId").Raw, `["t-2040"]`)

	b.load(200, chromedp.Navigate(s.url+"/tasks?user=d0-3+"))
	b.shows("#earlier", "An earlier release")
	b.shows("#failure", "reported an error")
	b.load(404, chromedp.Navigate(s.url+"/tasks/foreign"))
	b.shows("main", "no such task in the tenant default")
}

func (b browser) readTheOverview(s *shop, first time.Time) {
	day := func(n int) string { return first.AddDate(0, 0, n).Format(time.DateOnly) }
	b.load(200, chromedp.Navigate(s.url+"/overview?since="+day(0)+"&through="+day(2)))
	equal(b.T, b.cells("#outcomes details"),
		day(0)+" 3 2 0 0 0|"+day(1)+" 5 0 2 1 0|"+day(2)+" 7 4 1 0 0|Total 15 6 3 1 0")
	equal(b.T, b.cells("#spending > .figures"), "large 45,000 6,000 0.2250")
	equal(b.T, b.Eval("document.querySelectorAll('#outcomes figure > svg rect').length"), "8")
	b.load(200, click("#errors a"))
	equal(b.T, b.Eval("document.querySelectorAll('.task-rows li').length"), "4")
	b.shows(".task-rows time", day(2)+" 00:10:00")

	b.load(200, chromedp.Navigate(s.url+"/overview"))
	equal(b.T, b.cells("#rules details .figures:first-of-type"), "Request · injection:prompt_leak 4 0 0 0|"+
		"Request · word 1 0 2 0|Request · EMAIL_ADDRESS 0 1 0 0|Total 5 1 2 0")
	b.shows("#ages", "Up to 15 minutes")
	b.shows("#waits", "1")
	b.load(400, chromedp.Navigate(s.url+"/overview?since="+day(2)+"&through="+day(0)))
}

package staff_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/meshtest"
)

func TestStaffSeeTheStepsOfATier(t *testing.T) {
	r := start(t, tokens)
	files := r.files(tokens)
	r.Change(files.With("orchestrator.toml", strings.Replace(files["orchestrator.toml"],
		`approval = { approver = "staff", role = "finance" }`, `approval.total = { of = "input.amount", window = "1h" }
approval.tiers = [{ approvers = ["staff:reviewer", "staff:finance"] }]`, 1)))
	const approve = `{"decisionId":"d","action":"approve"}`
	submit := refund("please")
	first := r.pause(submit)
	r.api(403, "han", "POST pauses/"+first+"/decision", approve)
	r.api(403, meshtest.User, "POST pauses/"+first+"/decision", approve)
	r.api(200, "park", "POST pauses/"+first+"/decision", approve)
	var second string
	r.eventually("the second step", func() bool {
		second = r.api(200, "han", "GET pauses", "").Get("pauses.0.id").Str
		return second != "" && r.api(200, "han", "GET pauses/"+second, "").Get("input").Exists()
	})
	equal(t, r.api(200, "han", "GET pauses/"+second, "").Get("[tier,step,approvers,agreed,total]").Raw,
		`["tier 1",2,["staff:reviewer","staff:finance"],["park"],"120"]`)
	r.api(403, "choi", "POST pauses/"+second+"/decision", approve)

	park := visitor()
	r.page(park, r.url+"/login", "token=park-token", 200, "You have agreed, so someone else decides.")
	r.page(park, r.url+"/pauses/"+second, "", 200,
		"<b>Step 2 of 2</b> (tier 1): role reviewer (park agreed) → role finance. "+
			"The user’s total with this call is 120.")
	han := visitor()
	r.page(han, r.url+"/login", "token=han-token", 200, "step 2 of 2")
	r.page(han, r.url+"/pauses/"+second, "action=approve&a.2=40", 200, "the agreement of park no longer counts")
	r.page(park, r.url+"/pauses/"+first, "", 200, `another approval. <a href="/pauses/`+second)
	r.page(park, r.url+"/pauses/"+second, "decisionId=d&action=approve", 403, "Each step needs a different person.")
	equal(t, len(r.bank.Calls()), 0)
	r.api(200, "han", "POST pauses/"+second+"/decision", approve)
	equal(t, r.ended(submit), "refunded")
	r.page(park, r.url+"/audit.csv?actor=han", "", 200, "tier 1, step 2 of 2 (staff:finance)")
}

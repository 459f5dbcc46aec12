package approval_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/turn/approval"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// agentWith returns a side-effecting agent with the keys of an approval table.
func agentWith(t testing.TB, keys string) *config.Agent {
	t.Helper()
	project, err := config.LoadFS(fstest.MapFS{"orchestrator.toml": {Data: []byte(`
orchestrator.id = "shop"
auth.oidc = { issuer = "https://login.example.com", audience = "shop" }
agents.risk = { target = "9102", safety = "read_only" }
[agents.pay]
target = "9101"
safety = "side_effecting"
[agents.pay.approval]
` + keys)}})
	if err != nil {
		t.Fatal(err)
	}
	return project.Agents["pay"]
}

// input has a data part for each JSON text between bars.
func input(data string) *sluicev1.Message {
	m := new(sluicev1.Message)
	for part := range strings.SplitSeq(data, "|") {
		m.Parts = append(m.Parts, sluicev1.DataPart([]byte(part)))
	}
	return m
}

func TestWhoIsAsked(t *testing.T) {
	const (
		all   = "ask user staff:manager staff:finance"
		total = "total = { of = 'input.amount', window = '24h' }\n"
	)
	for _, c := range []struct {
		name, policy string
		want         map[string]string
	}{
		{"lower limits", `reviewer = "risk"
auto_approve_when = { path = "input.amount", op = "lte", value = 10 }
tiers = [
  { when = { path = "input.amount", op = "gt", value = 1000 }, approvers = ["user", "staff:finance"] },
  { when = { path = "input.amount", op = "gt", value = 100 }, approvers = ["user", "staff:manager"] },
  { when = { path = "input.abroad", op = "eq", value = true }, approvers = ["staff:manager"] },
]`, map[string]string{
			`{"amount":10}`: "approve", `{"amount":0}`: "approve", `{"amount":1e2}`: "review user",
			`{"amount":10.000000000000000001}`: "review user", `{"amount":101}`: "ask user staff:manager",
			`{"amount":1e999}`: "ask user staff:finance", `{"amount":1,"abroad":true}`: "ask staff:manager",
			`{"amount":1,"abroad":"true"}`: "ask user staff:manager",
		}},
		{"unreadable amounts", `reviewer = "risk"
auto_approve_when = { path = "identity.user", op = "exists" }
tiers = [
  { when = { path = "input.amount", op = "lte", value = 100 }, approvers = ["user"] },
  { when = { path = "input.amount", op = "lte", value = 1000 }, approvers = ["user", "staff:manager"] },
  { when = { path = "input.amount", op = "lte", value = 9000 }, approvers = ["staff:finance"] },
]`, map[string]string{
			`{"amount":100}`: "approve", `{"amount":9000}`: "ask staff:finance", `{"amount":9001}`: all,
			`{"amount":"5"}`: all, `{"amount":"NaN"}`: all, `{"amount":-5}`: all, `{"amount":null}`: all, `{}`: all,
			`{"amount":[5]}`: all, `{"Amount":5}`: all, `{"amount":5}|{"amount":5000}`: all, `[5]`: all,
		}},
		{"a stated approver takes the rest", `approver = "staff"
tiers = [{ when = { path = "input.amount", op = "lte", value = 100 }, approvers = ["user"] }]`, map[string]string{
			`{"amount":101}`: "ask staff:reviewer", `{}`: "ask user staff:reviewer",
		}},
		{"a tier that takes all", `reviewer = "risk"
auto_approve_when = { path = "input.amount", op = "lte", value = 10 }
tiers = [{ approvers = ["staff:manager", "staff:manager"] }]`, map[string]string{
			`{"amount":10}`: "approve", `{"amount":11}`: "ask staff:manager staff:manager",
		}},
		{"an upper limit on something else", `auto_approve_when = { path = "input.amount", op = "lte", value = 10 }
tiers = [
  { when = { path = "input.score", op = "lt", value = 5 }, approvers = ["staff:fraud"] },
]
approver = "user"`, map[string]string{
			`{"amount":10,"score":5}`: "approve", `{"amount":10,"score":4}`: "ask staff:fraud",
		}},
		{"a hard limit", total + `reviewer = "risk"
auto_reject_when = { path = "total", op = "gt", value = 100 }`, map[string]string{
			`{"amount":100}`: "review user", `{"amount":101}`: "reject", `{"amount":"1"}`: "reject", `{}`: "reject",
			`{"amount":-1}`: "reject", `{"amount":1e31}`: "reject", `{"amount":1e999999999}`: "reject",
		}},
		{"an amount that cannot be counted", total + `reviewer = "risk"
auto_approve_when = { path = "identity.user", op = "exists" }`, map[string]string{
			`{"amount":1}`: "approve", `{"amount":"1"}`: "ask user", `{}`: "ask user",
		}},
		{"lists", `tiers = [{ approvers = ["staff"], when = [
  { path = "input.items", op = "exists" }, { path = "input.items[].price", op = "gt", value = 100 },
] }]`, map[string]string{
			`{}`: "ask user", `{"items":[]}`: "ask user", `{"items":[{"price":1},{"price":101}]}`: "ask staff:reviewer",
			`{"items":[{"price":1},{}]}`: "ask user staff:reviewer",
		}},
		{"a plain policy", `auto_reject_when = { path = "input.amount", op = "gt", value = 100 }
auto_approve_when = { path = "input.amount", op = "lte", value = 10 }`, map[string]string{
			`{"amount":10}`: "approve", `{}`: "ask user", `{"amount":-500}`: "ask user", `{}|{"amount":101}`: "reject",
		}},
	} {
		policy := agentWith(t, c.policy).Approval
		for data, want := range c.want {
			facts := approval.Facts{Input: input(data), Identity: map[string]any{"user": "kim"}}
			if policy.Total != nil {
				facts.Total, _ = approval.Amount(policy.Total, facts.Input)
			}
			ruling := approval.Decide(policy, facts)
			people := strings.Join(ruling.Approvers, " ")
			got := map[approval.Decision]string{
				approval.Ask: "ask " + people, approval.Review: "review " + people,
				approval.Approve: "approve", approval.Reject: "reject",
			}[ruling.Decision]
			if got != want {
				t.Errorf("%s, %s: got %q, want %q", c.name, data, got, want)
			}
		}
	}
}

// A ladder means the same whether its limits are written from above or from below.
func TestALadderInEitherSpelling(t *testing.T) {
	tier := func(path, op, limit, role string) string {
		return fmt.Sprintf("{ when = { path = %q, op = %q, value = %s }, approvers = [%q] }, ", path, op, limit, role)
	}
	paths := []string{"total", "input.amount"}
	for _, limited := range paths {
		for _, tiered := range paths {
			for _, low := range []string{"user", "staff:manager"} {
				head := "total = { of = 'input.amount', window = '24h' }\nrole = 'finance'\n" +
					"auto_approve_when = { path = '" + limited + "', op = 'lte', value = 50 }\ntiers = ["
				above := head + tier(tiered, "gt", "100", "staff") + "{ approvers = ['" + low + "'] }]"
				below := head + tier(tiered, "lte", "100", low)
				for _, keys := range []string{below + "{ approvers = ['staff'] }]", below + "]\napprover = 'staff'"} {
					wantSameRulings(t, above, keys)
				}
			}
		}
	}
}

func wantSameRulings(t *testing.T, keys, otherKeys string) {
	t.Helper()
	one, other := agentWith(t, keys).Approval, agentWith(t, otherKeys).Approval
	for _, amount := range []int{50, 51, 100, 101} {
		for _, earlier := range []int{0, 50, 100} {
			facts := approval.Facts{
				Input: input(fmt.Sprintf(`{"amount":%d}`, amount)), Total: strconv.Itoa(earlier + amount),
			}
			want, got := approval.Decide(one, facts), approval.Decide(other, facts)
			if got.Decision != want.Decision || !slices.Equal(got.Approvers, want.Approvers) {
				t.Errorf("%d after %d: got %v, want %v, under\n%s", amount, earlier, got, want, otherKeys)
			}
		}
	}
}

func TestEachPartOfAPolicyIsBound(t *testing.T) {
	seen := map[string]string{}
	for _, keys := range []string{
		``, `reviewer = "risk"`, `tiers = [{ approvers = ["user"] }]`, `tiers = [{ approvers = ["user", "staff"] }]`,
		`tiers = [{ approvers = ["user"], when = { path = "input.a", op = "gt", value = 1 } }]`,
		`tiers = [{ approvers = ["user"], when = { path = "input.a", op = "gt", value = 2 } }]`,
		`total = { of = "input.a", window = "1h" }`, `total = { of = "input.a", window = "2h" }`,
		`total = { of = "input.b", window = "2h" }`,
	} {
		digest := pause.PolicyDigest(agentWith(t, keys))
		if other, taken := seen[digest]; taken || digest != pause.PolicyDigest(agentWith(t, keys)) {
			t.Errorf("%q has the digest of %q, or one that changes with each load", keys, other)
		}
		seen[digest] = keys
	}
}

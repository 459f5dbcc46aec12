package gateway_test

import "testing"

func testATier(t *testing.T, c talk) {
	const staffFollow, waits = "our staff have to approve as well", "waiting for approval by our staff"
	key := name()
	c.say("tiered "+key).gets(staffFollow, asks).say("yes").gets(waits).say("yes").gets(waits)
	asked := c.typed("user", "1", "tiered "+key).run().ends("interrupt", staffFollow)
	c.run(asked.entry(0, "resolved", true)).ends("interrupt", waits)
	c.headers = []string{"Accept-Language", "ko"}
	c.say("tiered 환불 "+key).gets("이어서 담당자의 승인", "진행할까요?").say("네").gets("담당자의 승인을 기다리고")
	c.shop.expectPayments(t, key, 0)
}

func testARelayedApproval(_ *testing.T, c talk) {
	c.say("relay this").gets("Another service", "Wire it?").say("maybe").gets("not a decision", "Wire it?").
		say("yes").gets("decided: approve")
	asked := c.typed("user", "1", "relay that").run().ends("interrupt", "Wire it?")
	c.run(asked.entry(0, "resolved", false)).ends("success", "decided: reject")
}

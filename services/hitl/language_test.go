package hitl_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func in(language string, submit *sluicev1.Submit) *sluicev1.Submit {
	submit.Message.Metadata = []byte(`{"language":"` + language + `"}`)
	return submit
}

// wantTold checks what a client that shows only text shows: the failure, the answer and the status.
func wantTold(t *testing.T, task *sluicev1.Task, want string) {
	t.Helper()
	status := task.GetStatus()
	got := status.GetFailure().GetMessage() + sluicev1.Text(task.GetArtifact().GetParts()) +
		sluicev1.Text(status.GetParts())
	if got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestATaskKeepsItsLanguageThroughPausesDecisionsAndExpiry(t *testing.T) {
	t.Parallel()
	child := bank(t)
	files := func(keys string) meshtest.Files {
		return refunds(child.URL, "", keys).With("messages/ja.toml",
			"[approval]\nyes = 'はい'\nask_with = '{arguments} よろしいですか?'\n[task]\nin_review = '確認中です。'")
	}
	r := start(t, files("review = true"))
	const asked = "다음 내용으로 진행할까요?\n- amount: 80"

	task := r.Send(in("ko-KR", refund(`{"amount":80}`)))
	wantTold(t, task, asked)
	hesitant := meshtest.ReplyTo(task, "글쎄요")
	hesitant.AcceptLanguage = "en"
	task = r.Send(hesitant)
	wantTold(t, task, "진행 여부를 확인하지 못했습니다. ‘네’ 또는 ‘아니요’ 중 하나로 답해 주세요."+asked)
	if code := task.GetStatus().GetFailure().GetErrorCode(); code != sluicev1.CodeInvalidRequest {
		t.Errorf("the code is %s", code)
	}
	task = r.Send(meshtest.ReplyTo(task, "넵"))
	wantTold(t, task, "담당자가 답변을 검토하고 있습니다.")
	wantTold(t, r.decide(task, "reject", ""), "죄송하지만 이 요청에는 답변을 드릴 수 없습니다.")

	task = r.Send(refund(`{"amount":1}`))
	wantTold(t, task, "Do you approve this request?\n- amount: 1")
	wantTold(t, r.Send(in("ko", meshtest.ReplyTo(task, "no"))), "승인되지 않아 요청을 진행하지 않았습니다.")

	task = r.Send(in("ja", refund(`{"amount":2}`)))
	wantTold(t, task, "- amount: 2 よろしいですか?")
	wantTold(t, r.Send(meshtest.ReplyTo(task, "はい")), "確認中です。")
	wantSent(t, child, `{"amount":80}`, `{"amount":2}`)

	r.Change(files("approval.timeout = '1ms'"))
	task = r.after(&sluicev1.Task{TaskId: r.Send(in("ko", refund(`{}`))).GetTaskId(), Sequence: 1})
	meshtest.Failed(t, task, sluicev1.CodePauseExpired)
	wantTold(t, task, "기한 안에 응답이 없어 요청이 만료되었습니다.")
}

func TestAProjectWordsItsApprovalsWithValuesThatPassTheOutputPolicy(t *testing.T) {
	t.Parallel()
	child := bank(t)
	files := func(keys string) meshtest.Files {
		settings := meshtest.Orchestrator("language = 'ko'") + "[guardrails.output]\nid = 'pii'\npii_action = 'mask'\n"
		return refunds(child.URL, settings, `[agents.desk.approval]
prompt = "{to}에게 {amount}원을 환불할까요?"
rejected = "{to}에게 환불하지 않았습니다. 사유: {reason}"
auto_reject_when = { path = "input.amount", op = "gt", value = 100 }
`+keys)
	}
	r := start(t, files(""))
	const arguments = `{"to":"minsu.kim@example.com","amount":80,"reason":"파손"}`

	task := r.Send(refund(arguments))
	shown := notice(t, task, "approvals.0.input.to").Str
	if strings.Contains(shown, "minsu.kim") {
		t.Errorf("the address is shown as %s", shown)
	}
	wantTold(t, task, shown+"에게 80원을 환불할까요?")
	wantTold(t, r.Send(decisions(t, task, `{"approvalId":"ID","action":"reject","reason":"환불 완료"}`)),
		"[REDACTED]에게 환불하지 않았습니다.")
	wantTold(t, r.Send(refund(`{"to":"김","amount":101}`)), "김에게 환불하지 않았습니다.")
	wantTold(t, r.Send(refund(`{"to":"forbidden","amount":101}`)), "승인되지 않아 요청을 진행하지 않았습니다.")
	wantTold(t, r.Send(refund(`{"to":"forbidden","amount":1}`)), "Not here.")

	r.Change(files("approver = 'staff'"))
	task = r.Send(refund(`{"to":"김","amount":80}`))
	wantTold(t, task, "김에게 80원을 환불할까요?\n담당자의 승인을 기다리고 있습니다.")
	if err := r.try(staff(pauseID(t, task), "reject", "forbidden")); err == nil {
		t.Fatal("staff are not told that the output policy would block their reason")
	}
	wantTold(t, r.decide(task, "reject", "park@example.com에 문의하세요."), "김에게 환불하지 않았습니다. 사유: [REDACTED]에 문의하세요.")
	wantSent(t, child)
}

func TestRefusalsAndFailuresAreInTheProjectsLanguage(t *testing.T) {
	t.Parallel()
	child := agenttest.Start(t, func(c *agenttest.Call) { c.Fail("broken") })
	settings := meshtest.Orchestrator("language = 'ko'") + "[guardrails.input]\nid = 'word'\n"
	r := start(t, meshtest.Desk(child.URL, settings).
		With("policies/word.toml", "[[regex]]\nid = 'w'\nkeywords = ['forbidden']\naction = 'block'").
		With("messages/en.toml", "error.child_failed = 'Sorry.'"))
	for _, c := range []struct {
		submit     *sluicev1.Submit
		code, want string
	}{
		{meshtest.Text("forbidden"), sluicev1.CodeGuardrailBlocked, "콘텐츠 정책에 따라 처리할 수 없는 내용입니다."},
		{in("en", meshtest.Text("forbidden")), sluicev1.CodeGuardrailBlocked, "This was blocked by a content policy."},
		{in("tlh", meshtest.Text("hi")), sluicev1.CodeChildFailed, "요청을 끝까지 처리하지 못했습니다."},
		{in("en", meshtest.Text("hi")), sluicev1.CodeChildFailed, "Sorry."},
		{refund("null"), sluicev1.CodeInvalidRequest, "1번째 파트의 데이터가 null 값입니다."},
	} {
		task := r.Send(c.submit)
		meshtest.Failed(t, task, c.code)
		wantTold(t, task, c.want)
	}
}

package pause_test

import (
	"testing"
	"testing/fstest"

	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/turn/pause"
)

func TestWordsThatDecide(t *testing.T) {
	p, err := config.LoadFS(fstest.MapFS{"orchestrator.toml": {Data: []byte(`[orchestrator]
id = "desk"
[agents]
plain = { target = "http://127.0.0.1:1", safety = "side_effecting" }
own = { target = "http://127.0.0.1:1", safety = "side_effecting", approval = { yes_words = ["Go ahead!"] } }`)}})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		agent, want string
		replies     []string
	}{
		{"plain", pause.Approve, []string{
			"OK!", "예.", "Yes.", "yes!!", "ＯＫ！", "네。", " y \n", "Yes, please.", "승인합니다", "승인해 주세요.", "승인해주세요", "승인할게요!",
			"넵", "넵!", "네네",
		}},
		{"plain", pause.Reject, []string{"No.", "거절합니다", "NO!", "아니요.", "아닙니다", "아니에요", "거절할게요", "No, thanks."}},
		{"plain", "", []string{
			"", ".", "!", "ok?", "네?", "yes?!", "ok...", "네…", "not ok", "no problem", "yes, but half", "yes no",
			"maybe",
			"승인할까요", "승인합니까", "승인 안 합니다", "승인하지 않습니다", "미승인", "거절하지 마세요", "거절 안 해요", "네 아니요",
		}},
		{"own", pause.Approve, []string{"go ahead", "Go ahead."}},
		{"own", "", []string{"yes", "승인합니다"}},
	} {
		for _, reply := range c.replies {
			if got := pause.WordAction(reply, p.Agents[c.agent].Approval); got != c.want {
				t.Errorf("%q to %s: got %q, want %q", reply, c.agent, got, c.want)
			}
		}
	}
}

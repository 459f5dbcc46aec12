package cli

import (
	"bytes"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// threeApprovals is a task that waits for staff on one call, and for its owner on two.
func threeApprovals() *sluicev1.Task {
	var pauses []*meshv1.Pause
	inputs := map[string]*sluicev1.Message{}
	for _, id := range []string{"a", "b", "c"} {
		pauses = append(pauses, &meshv1.Pause{
			Kind: meshv1.Pause_KIND_APPROVAL, Id: id, Tool: "pay", Staff: id == "a",
			Allowed: []string{"approve", "edit"},
		})
		inputs[id] = &sluicev1.Message{Parts: []*sluicev1.Part{sluicev1.DataPart([]byte(`{"n":1}`))}}
	}
	notice := pause.Notice(&meshv1.Envelope{Pauses: pauses}, new(config.Project), inputs)
	return &sluicev1.Task{
		TaskId: "t",
		Status: &sluicev1.Status{State: sluicev1.State_STATE_INPUT_REQUIRED, Parts: notice},
	}
}

func TestChatCommandsDecideTheOwnersFirstApproval(t *testing.T) {
	for line, want := range map[string]string{
		"/approve":           `[{"approvalId":"b","action":"approve"}]`,
		`/edit {"n": 2}`:     `[{"approvalId":"b","action":"edit","arguments":{"n":2}}]`,
		"/respond 직접 했어요":    `[{"approvalId":"b","action":"respond","text":"직접 했어요"}]`,
		"/approve only half": "takes nothing after it",
		"/edit n=2":          "not JSON",
	} {
		part, err := chatPart(threeApprovals(), line)
		got := string(part.GetData())
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
	hint := howToGoOn(newRoot(), threeApprovals(), defaultUser)
	if strings.Count(hint, "--data") != 2 || strings.Contains(hint, `"a"`) {
		t.Errorf("the hint is %s", hint)
	}
}

func TestAYesTypedAheadIsDropped(t *testing.T) {
	c, cmd := &chatCommand{clientFlags: new(clientFlags), typed: true, lines: make(chan []byte, 1)}, new(cobra.Command)
	var notes bytes.Buffer
	cmd.SetErr(&notes)
	c.lines <- []byte("yes\n")
	c.settle(cmd, threeApprovals())
	if len(c.lines) > 0 || !strings.Contains(notes.String(), "before the question: yes") {
		t.Errorf("%d lines are left after %q", len(c.lines), notes.String())
	}
}

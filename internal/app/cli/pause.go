package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// renderStatus is render for a status, which spells out what a pause's data parts say.
func renderStatus(status *sluicev1.Status) []byte {
	approvals := client.Approvals(status)
	if len(approvals) == 0 && !client.WaitsForStaff(status) {
		return renderAnswer(nil, status.GetParts())
	}
	text := render(nil, slices.DeleteFunc(slices.Clone(status.GetParts()), pause.Reserved))
	for _, a := range approvals {
		text = fmt.Appendf(text, "\n  %s %s", printableLine(a.Tool), compactLine(a.Input))
		if a.Relayed != nil {
			text = fmt.Appendf(text, "\n    relayed: %s wants to call its %s", printableLine(a.Tool),
				printableLine(a.Relayed.Tool))
		}
		if a.Steps > 1 {
			text = fmt.Appendf(text, "\n    step %d of %d", a.Step, a.Steps)
		}
		if a.Repeat {
			text = append(text, "\n    a repeat of an identical call in this task"...)
		}
		if a.Text != "" {
			text = fmt.Appendf(text, "\n    with the text: %s", printableLine(a.Text))
		}
		if a.Files != nil {
			text = fmt.Appendf(text, "\n    with the files: %s", compactLine(a.Files))
		}
		if a.Metadata != nil {
			text = fmt.Appendf(text, "\n    with the metadata: %s", compactLine(a.Metadata))
		}
		text = fmt.Appendf(text, "\n    approval %s, open until %s", printableLine(a.ID), localTime(a.ExpiresAt))
	}
	return text
}

// reviewOutcomes say what staff have done with an answer, by their action.
var reviewOutcomes = map[string]string{
	pause.Approve: "staff approved this answer", pause.Edit: "staff edited this answer",
	pause.Reject: "staff rejected the draft", pause.RequestInput: "staff ask this",
}

// noticeAsWords returns a data part as JSON, or in words if it is a review's notice.
func noticeAsWords(part *sluicev1.Part) string {
	data := gjson.ParseBytes(part.GetData())
	outcome := reviewOutcomes[data.Get("action").Str]
	switch {
	case part.Schema() == subjects.ReviewDecision && outcome != "":
		return "(" + outcome + ")"
	case part.Schema() == subjects.ReviewRequest:
		return fmt.Sprintf("  review %s, open until %s", printableLine(data.Get("reviewId").Str),
			localTime(data.Get("expiresAt").Time()))
	}
	return dataAsJSON(part)
}

func compactLine(data json.RawMessage) string { return printableLine(string(plainjson.Of(data))) }

// ownApprovals returns the approvals that are for the task's owner, and whether a bare yes
// or no decides: only if the task waits for nothing else.
func ownApprovals(task *sluicev1.Task) (own []client.Approval, lone bool) {
	all := client.Approvals(task.GetStatus())
	lone = len(all) == 1 && !slices.ContainsFunc(task.GetStatus().GetParts(), func(p *sluicev1.Part) bool {
		return p.Schema() == subjects.UnknownOutcome
	})
	return slices.DeleteFunc(all, func(a client.Approval) bool { return len(a.Allowed) == 0 }), lone
}

// placeFlags repeats the typed flags that say where a task is, without which a suggested command would go
// to another tenant or mesh. A URL that holds a login is left out, since what is printed may be logged.
func placeFlags(cmd *cobra.Command) (flags string) {
	for _, name := range []string{"nats", "orchestrator", "tenant"} {
		flag := cmd.Flag(name)
		if flag != nil && flag.Changed && !strings.Contains(flag.Value.String(), "@") {
			flags += " --" + name + " " + shellWord(flag.Value.String())
		}
	}
	return flags
}

// howToWatch names the user, to whom alone tokenized values are shown.
func howToWatch(cmd *cobra.Command, task, user string) string {
	return "sluice task watch " + task + " --user " + shellWord(user) + placeFlags(cmd)
}

// howToGoOn tells the user of send what to type next for a paused task.
func howToGoOn(cmd *cobra.Command, task *sluicev1.Task, user string) string {
	if client.WaitsForStaff(task.GetStatus()) {
		return "Follow it with: " + howToWatch(cmd, task.GetTaskId(), user)
	}
	send := "sluice send" + placeFlags(cmd)
	if user != defaultUser {
		send += " --user " + shellWord(user)
	}
	send += " --task " + task.GetTaskId()
	own, lone := ownApprovals(task)
	if len(own) == 0 {
		return "Answer with: " + send + " TEXT"
	}
	if lone {
		return "Answer with: " + send + " yes (or no)"
	}
	lines := make([]string, len(own))
	for i, a := range own {
		part, _ := client.DecisionPart(client.Decision{ApprovalID: a.ID, Action: a.Allowed[0]}) // It has no arguments.
		lines[i] = fmt.Sprintf("Decide on %s with: %s --data %s", printableLine(a.Tool), send,
			shellWord(string(part.GetData())))
	}
	return strings.Join(lines, "\n")
}

// chatCommands are what the user of chat types for each action.
var chatCommands = map[string]string{
	pause.Approve: "/approve", pause.Edit: `/edit {"name": value}`, pause.Reject: "/reject [REASON]",
	pause.Respond: "/respond TEXT",
}

// approvalPrompt asks about the first approval that is the owner's; the mesh then asks
// again about the rest. It is empty if there is none.
func approvalPrompt(task *sluicev1.Task) string {
	own, lone := ownApprovals(task)
	if len(own) == 0 {
		return ""
	}
	var answers []string
	for _, action := range own[0].Allowed {
		answers = append(answers, chatCommands[action])
	}
	if lone {
		return "Answer yes or no, or " + strings.Join(answers, ", ")
	}
	return fmt.Sprintf("For %s %s, answer %s", printableLine(own[0].Tool), compactLine(own[0].Input),
		strings.Join(answers, ", "))
}

// chatPart returns a line as the decision that it spells, or else as text.
func chatPart(paused *sluicev1.Task, line string) (*sluicev1.Part, error) {
	word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
	action, isCommand := strings.CutPrefix(word, "/")
	if !isCommand || chatCommands[action] == "" {
		return sluicev1.TextPart(line), nil
	}
	own, _ := ownApprovals(paused)
	if len(own) == 0 {
		return nil, fmt.Errorf("there is no approval to %s", action)
	}
	d := client.Decision{ApprovalID: own[0].ID, Action: action}
	switch rest = strings.TrimSpace(rest); {
	case action == pause.Edit:
		d.Arguments = json.RawMessage(rest)
	case action == pause.Reject:
		d.Reason = rest
	case action == pause.Respond:
		d.Text = rest
	case rest != "":
		return nil, fmt.Errorf("/approve takes nothing after it; to change the call, use %s", chatCommands[pause.Edit])
	}
	return client.DecisionPart(d)
}

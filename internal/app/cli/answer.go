package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/meshv1"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// An answerPrinter shows a task's answer and questions on standard output as they come,
// and progress notes on standard error.
type answerPrinter struct {
	out, notes io.Writer
	// waits keeps tentative text back, for a program that would take all of the output for the answer.
	waits bool
	// answer is the rendered artifact, of which so many bytes have been printed.
	answer  []byte
	printed int
	midLine bool
}

func newAnswerPrinter(cmd *cobra.Command) *answerPrinter {
	return &answerPrinter{out: cmd.OutOrStdout(), notes: cmd.ErrOrStderr()}
}

func (p *answerPrinter) show(u client.Update) {
	status := u.Event.GetStatus()
	change := u.Event.GetArtifact()
	switch {
	case u.Event == nil:
		status = u.Task.GetStatus()
		p.replace(u.Task.GetArtifact().GetParts())
	case change.GetAppend():
		p.answer = renderAnswer(p.answer, change.GetParts())
	case change != nil:
		p.replace(change.GetParts())
	}
	if !p.waits || !u.Task.GetArtifact().GetTentative() {
		p.write(p.answer[p.printed:])
		p.printed = len(p.answer)
	}
	if status == nil {
		return
	}
	text := renderStatus(status)
	switch {
	case status.GetState().EndsTurn():
		p.endLine()
		p.write(text)
		p.endLine()
		p.answer, p.printed = nil, 0
	case len(text) > 0:
		p.endLine()
		fmt.Fprintf(p.notes, "(%s)\n", bytes.TrimSpace(text))
	}
}

// replace has all of the new artifact printed, unless it begins with what has been.
func (p *answerPrinter) replace(parts []*sluicev1.Part) {
	all := renderAnswer(nil, parts)
	if !bytes.HasPrefix(all, p.answer[:p.printed]) {
		p.endLine()
		fmt.Fprintln(p.notes, "(the answer was replaced)")
		p.printed = 0
	}
	p.answer = all
}

func (p *answerPrinter) write(text []byte) {
	if len(text) > 0 {
		fmt.Fprintf(p.out, "%s", text)
		p.midLine = text[len(text)-1] != '\n'
	}
}

func (p *answerPrinter) endLine() {
	if p.midLine {
		p.write([]byte("\n"))
	}
}

// render appends parts as a terminal shows them: text as it flows, and any other part
// on a line of its own.
func render(text []byte, parts []*sluicev1.Part) []byte { return renderWith(text, parts, dataAsJSON) }

// renderAnswer is render for what has been released, in which only Sluice can have written a review's notice.
func renderAnswer(text []byte, parts []*sluicev1.Part) []byte {
	return renderWith(text, parts, noticeAsWords)
}

func dataAsJSON(part *sluicev1.Part) string { return printableText(string(part.GetData())) }

func renderWith(text []byte, parts []*sluicev1.Part, dataLine func(*sluicev1.Part) string) []byte {
	for _, part := range parts {
		if part.IsText() {
			text = append(text, printableText(part.GetText())...)
			continue
		}
		if len(text) > 0 && text[len(text)-1] != '\n' {
			text = append(text, '\n')
		}
		if part.IsData() {
			text = fmt.Appendln(text, dataLine(part))
			continue
		}
		where := cmp.Or(part.GetUrl(), fmt.Sprint(len(part.GetRaw())+int(part.GetBlob().GetSize()), " bytes"))
		text = fmt.Appendf(text, "[%s: %s]\n", printableLine(cmp.Or(part.GetFilename(), part.GetMediaType(), "file")),
			printableLine(where))
	}
	return text
}

// updatePrinter returns what prints a task's updates, as text or as JSON.
func (c *clientFlags) updatePrinter(cmd *cobra.Command) func(client.Update) error {
	printer := newAnswerPrinter(cmd)
	file, isFile := printer.out.(*os.File)
	printer.waits = !isFile || !term.IsTerminal(int(file.Fd()))
	return func(u client.Update) error {
		switch {
		case !c.json:
			printer.show(u)
			return nil
		case u.Event == nil:
			return printJSONLine(cmd.OutOrStdout(), &sluicev1.EventsResponse{Snapshot: u.Task})
		}
		return printJSONLine(cmd.OutOrStdout(), u.Event)
	}
}

// standing says in one line where a task stands.
func standing(task *sluicev1.Task) string {
	line := fmt.Sprintf("task %s: %s", task.GetTaskId(), meshv1.Word(task.GetStatus().GetState()))
	if failure := task.GetStatus().GetFailure(); failure != nil {
		line += ": " + failure.Error()
	}
	words := []string{line}
	for _, effect := range task.GetStatus().GetSideEffects() {
		ran := "did run"
		if effect.GetUnknown() {
			ran = "may have run"
		} else if effect.GetRefused() {
			ran = "refused"
		}
		words = append(words, fmt.Sprintf("(%s %s)", effect.GetTool(), ran))
	}
	return printableLine(strings.Join(words, " "))
}

// explainFailure says where to look, since a failure's own sentence is for end users and
// names no cause.
func explainFailure(cmd *cobra.Command, task *sluicev1.Task) {
	explain := "sluice task explain " + task.GetTaskId() + placeFlags(cmd)
	switch task.GetStatus().GetFailure().GetErrorCode() {
	case "", sluicev1.CodeInvalidRequest, sluicev1.CodeConversationBusy, sluicev1.CodePauseExpired:
	case sluicev1.CodeGuardrailBlocked:
		cmd.PrintErrln("See which rule with:", explain)
	case sluicev1.CodeBudgetExceeded:
		cmd.PrintErrln("See which budget with:", explain)
	case sluicev1.CodeNoRoute:
		cmd.PrintErrln("See why each rule lost with: sluice route preview")
	default:
		cmd.PrintErrln("See the cause with:", explain)
		cmd.PrintErrln("For more, look for the task's id in the log of 'sluice up' or 'sluice serve'.")
	}
}

// exitStatus is nil for a task that is completed or paused.
func exitStatus(task *sluicev1.Task) error {
	switch task.GetStatus().GetState() {
	case sluicev1.State_STATE_COMPLETED, sluicev1.State_STATE_INPUT_REQUIRED:
		return nil
	default:
		return errReported
	}
}

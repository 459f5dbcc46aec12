package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"

	"github.com/spf13/cobra"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/client"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func TestNoAnswerCommandsTheTerminal(t *testing.T) {
	runes := rapid.OneOf(rapid.Rune(), rapid.RuneFrom([]rune(`\"`), unicode.Cc, unicode.Bidi_Control))
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(runes).Draw(t, "text")
		var line strings.Builder
		var read struct{ Text string }
		err := printJSONLine(&line, sluicev1.TextPart(text))
		if err != nil || json.Unmarshal([]byte(line.String()), &read) != nil || read.Text != text {
			t.Fatalf("the JSON %q does not hold %q (%v)", line.String(), text, err)
		}
		shown := string(render(nil, []*sluicev1.Part{
			sluicev1.TextPart(text), sluicev1.DataPart([]byte(text)), sluicev1.FilePart(text, "", nil),
		}))
		for _, r := range shown + line.String() {
			if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
				t.Fatalf("%U reaches the terminal", r)
			}
		}
	})
}

func TestAReplacedAnswerIsPrintedAgainOnlyIfItDiffers(t *testing.T) {
	update := func(appends bool, text string) client.Update {
		return client.Update{
			Event: &sluicev1.Event{
				Artifact: &sluicev1.ArtifactUpdate{Append: appends, Parts: []*sluicev1.Part{sluicev1.TextPart(text)}},
			},
		}
	}
	var screen strings.Builder
	p := &answerPrinter{out: &screen, notes: &screen}
	p.show(update(false, "one "))
	p.show(update(true, "two"))
	p.show(update(false, "one two"))
	p.show(client.Update{
		Task: &sluicev1.Task{Artifact: &sluicev1.Artifact{Parts: []*sluicev1.Part{sluicev1.TextPart("one two three")}}},
	})
	p.show(update(false, "four"))
	if want := "one two three\n(the answer was replaced)\nfour"; screen.String() != want {
		t.Errorf("got %q, want %q", screen.String(), want)
	}
}

func TestAProgramReadsNoTextThatIsWithdrawn(t *testing.T) {
	var piped, notes strings.Builder
	cmd := new(cobra.Command)
	cmd.SetOut(&piped)
	cmd.SetErr(&notes)
	show, task := new(clientFlags).updatePrinter(cmd), new(sluicev1.Task)
	text := func(text string) []*sluicev1.Part { return []*sluicev1.Part{sluicev1.TextPart(text)} }
	for _, update := range []*sluicev1.ArtifactUpdate{
		{Parts: text("Let me "), Tentative: true},
		{Parts: text("see."), Tentative: true, Append: true},
		{LastChunk: true},
		{Parts: text("It has "), Tentative: true},
		{Parts: text("shipped."), Append: true, LastChunk: true},
	} {
		event := &sluicev1.Event{Sequence: task.GetSequence() + 1, Artifact: update}
		task.Apply(event)
		if err := show(client.Update{Event: event, Task: task}); err != nil {
			t.Fatal(err)
		}
	}
	if piped.String() != "It has shipped." || notes.Len() > 0 {
		t.Errorf("got %q, and the notes %q", piped.String(), notes.String())
	}
}

func TestAnEndedTaskSaysWhichSideEffectsRan(t *testing.T) {
	got := standing(&sluicev1.Task{TaskId: "t", Status: &sluicev1.Status{
		State:       sluicev1.State_STATE_CANCELED,
		SideEffects: []*sluicev1.SideEffect{{Tool: "refund"}, {Tool: "ship", Unknown: true}},
	}})
	if want := "task t: canceled (refund did run) (ship may have run)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

package dialog

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAMarkIsFoundAfterAnyText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		marks := rapid.Custom(func(t *rapid.T) Mark {
			return Mark{
				Task:     rapid.StringMatching(`[a-z2-7]{16}`).Draw(t, "task"),
				Kind:     rapid.SampledFrom([]Kind{Approval, Question, ForStaff, repeated}).Draw(t, "kind"),
				tag:      rapid.StringMatching(`[a-z2-7]{5}`).Draw(t, "tag"),
				sequence: rapid.Uint32Max(999_999_999).Draw(t, "sequence"),
			}
		})
		// A child may write what looks like a mark. The gateway's own comes last.
		text, forged, own := rapid.String().Draw(t, "text")+"?", marks.Draw(t, "forged"), marks.Draw(t, "own")
		message := Paragraphs(text, forged.Line(), own.Line())
		for _, kept := range []string{message, strings.Join(strings.Fields(message), " "), message + "\r\n"} {
			if got, _ := ParseMark(kept); got != own {
				t.Fatalf("%q has the mark %v", kept, got)
			}
		}
		if got := withoutMarks(message); got != text {
			t.Fatalf("without its marks, %q is %q", message, got)
		}
	})
}

package pause

import (
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/jsonpath"
	"github.com/sluice/sluice/internal/turn/recall"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Repeats reports whether one of the envelope's calls is identical to another side effect of
// its task that was sent, or that stands before it in the step and may yet be.
func Repeats(env *meshv1.Envelope, call *meshv1.Call) bool {
	before := true
	for _, other := range env.TaskCalls() {
		if other == call {
			before = false
			continue
		}
		// A later call that was approved as a repeat of this one may simply have run first.
		if !before && other.GetApproval().GetRepeat() && call.GetApproval().GetProposed() == "" {
			continue
		}
		waiting := before && other.GetResult() == nil
		if (waiting || other.Sent()) && Identical(call, other) {
			return true
		}
	}
	return false
}

// Identical reports whether two calls that need approval ask the same of the same tool.
// Key order, the spelling of numbers and strings, metadata and work memory make no difference.
func Identical(a, b *meshv1.Call) bool {
	if a.GetApproval() == nil || b.GetApproval() == nil || a.GetReply() || b.GetReply() {
		return false
	}
	// Two aliases may name one tool.
	if a.GetAlias() != b.GetAlias() && a.GetApproval().GetTarget() != b.GetApproval().GetTarget() {
		return false
	}
	x, y := effectOf(a), effectOf(b)
	// A rule sends the user's text beside the data, and the controller only the data.
	textCounts := len(x.data) == 0 || x.text != "" && y.text != ""
	return (x.text == y.text || !textCounts) &&
		slices.EqualFunc(x.data, y.data, (*jsonpath.Value).Equal) &&
		slices.EqualFunc(x.files, y.files, func(f, g *sluicev1.Part) bool { return proto.Equal(f, g) })
}

// An effect is the part of a call's input that says what is to be done.
type effect struct {
	text  string
	data  []*jsonpath.Value
	files []*sluicev1.Part
}

func effectOf(call *meshv1.Call) effect {
	parts := call.GetInput().GetParts()
	e := effect{text: strings.Join(strings.Fields(norm.NFC.String(sluicev1.Text(parts))), " ")}
	for _, part := range parts {
		switch {
		case part.IsText(), part.Schema() == recall.WorkSchema:
		case part.IsData():
			e.data = append(e.data, jsonpath.Of(part.GetData()))
		default:
			e.files = append(e.files, &sluicev1.Part{Content: part.GetContent(), Filename: part.GetFilename()})
		}
	}
	return e
}

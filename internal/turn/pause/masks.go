package pause

import (
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/turn/recall"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// HasMaskedArgument reports whether a call's data holds a mask. Its text is the user's own
// message, where a mask may have nothing to do with the call, and work memory is no argument.
func HasMaskedArgument(input []*sluicev1.Part, project *config.Project, alias string) bool {
	patterns := masks(project, alias)
	return slices.ContainsFunc(input, func(part *sluicev1.Part) bool {
		return part.IsData() && part.Schema() != recall.WorkSchema &&
			holdsMask(gjson.ParseBytes(part.GetData()), patterns)
	})
}

// withoutPlaceholders keeps a replacement such as "<{type}>" from matching one.
func withoutPlaceholders(text string) string {
	m := &sluicev1.Message{Parts: []*sluicev1.Part{sluicev1.TextPart(text)}}
	return sluicev1.Text(guard.Rename(m, func(string) string { return " " }).GetParts())
}

// AsSent returns the values written as the caller will send them with a call's input.
func AsSent(values *guard.Values, call *meshv1.Call) *guard.Values {
	source := call.GetApproval().GetSchema()
	if values == nil || len(source) == 0 {
		return values
	}
	schema, _ := contracts.CompileForeign(source) // The caller sends nothing under a schema that it cannot read.
	return schema.Fit(values, call.GetInput())
}

// revealedTo returns the types of value that a call's agent is given.
func revealedTo(call *meshv1.Call, project *config.Project) []string {
	if agent := project.Agents[call.GetAlias()]; agent != nil {
		return agent.Reveal
	}
	return nil
}

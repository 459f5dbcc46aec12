package approval

import (
	"slices"

	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/contracts"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// OnlyArguments returns all of an input that a tool which takes arguments is sent: the first data part's
// value. It keeps the name of its contract, if that is all that can check an edit.
func OnlyArguments(agent *config.Agent, input *sluicev1.Message) *sluicev1.Message {
	parts := input.GetParts()
	i := slices.IndexFunc(parts, (*sluicev1.Part).IsData)
	if i < 0 {
		return &sluicev1.Message{Parts: []*sluicev1.Part{sluicev1.DataPart([]byte("{}"))}}
	}
	arguments := []*sluicev1.Part{sluicev1.DataPart(parts[i].GetData())}
	if agent.Protocol.GuessesSchema {
		arguments = contracts.Label(arguments, parts[i].Schema())
	}
	return &sluicev1.Message{Parts: arguments}
}

package pause

import (
	"encoding/json"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/plainjson"
)

// Kept returns the call that a decision was about. Its Input is nil if there was none, or it was not kept.
func Kept(record *meshv1.PauseRecord) (shown Shown) {
	_ = json.Unmarshal(record.GetShown(), &shown) // Only what is empty cannot be read.
	return shown
}

// Amended returns the call as its decision left it.
func Amended(record *meshv1.PauseRecord) Shown {
	shown, d := Kept(record), record.GetDecision()
	var arguments map[string]json.RawMessage
	// Reading into the same map replaces the arguments of the same names, as an edit does.
	if d.GetAction() == Edit && json.Unmarshal(shown.Input, &arguments) == nil &&
		json.Unmarshal(d.GetArguments(), &arguments) == nil {
		shown.Input = plainjson.Of(arguments)
	}
	return shown
}

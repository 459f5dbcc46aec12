package approval

import (
	"encoding/json"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/turn/pause"
)

// Instructions tell a reviewer what is wanted of it.
const Instructions = `You review a call to a tool before it runs. Answer with one JSON object and nothing else: ` +
	`{"verdict": "approve"}, {"verdict": "reject"} or {"verdict": "escalate"}. ` +
	`Escalate if you are not sure, and a person will decide.`

// Brief returns what a reviewer is told of a call, as a JSON object.
func Brief(call *meshv1.Call, identity map[string]any, now time.Time) []byte {
	return plainjson.Of(struct {
		Schema string `json:"schema"`
		Tool   string `json:"tool"`
		pause.Shown
		Identity map[string]any `json:"identity"`
		Time     string         `json:"time"`
		Total    json.Number    `json:"total,omitempty"`
	}{
		"sluice.approval.review.v1", call.GetAlias(), pause.Show(call.GetInput()), identity,
		now.UTC().Format(time.RFC3339), json.Number(call.GetApproval().GetTotal()),
	})
}

// Package pause holds what the services agree on about a pause: what an approval binds,
// how it is shown, and what makes a decision valid. It does no I/O.
package pause

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Digest identifies content under a name, such as a call's input under its alias.
func Digest(name string, content proto.Message) string {
	// If another release encodes it otherwise, the approval is only asked again.
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(content)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q%s", name, encoded)))
}

// PolicyDigest identifies who may approve an agent's calls, and what its input has passed.
func PolicyDigest(agent *config.Agent) string {
	a, rail := agent.Approval, ""
	if agent.InputGuardrail != nil {
		rail = agent.InputGuardrail.ID
	}
	text := fmt.Sprintln(a.Staff, a.Role, a.Allowed, a.AutoApprove, a.AutoReject, rail)
	// A plain policy keeps the digest that stored approvals have.
	if !a.Plain() {
		text += fmt.Sprintln(a.ApproverStated, a.Tiers, a.Reviewer)
	}
	if a.Total != nil {
		text += fmt.Sprintln(a.Total.Of, a.Total.Window)
	}
	return Digest(text, nil)
}

// Shown is all that a call will send, as a person or a policy reads it.
type Shown struct {
	// Input is the arguments, for a call with one data part that is an object. For any
	// other call it is an object of the remaining fields, with the data parts as "data".
	Input    json.RawMessage   `json:"input,omitempty"`
	Text     string            `json:"text,omitempty"`
	Data     []json.RawMessage `json:"data,omitempty"`
	Files    []File            `json:"files,omitempty"`
	Metadata []json.RawMessage `json:"metadata,omitempty"`
}

// File is a file without its bytes.
type File struct {
	Filename  string `json:"filename,omitempty"`
	MediaType string `json:"mediaType,omitempty"`
	URL       string `json:"url,omitempty"`
}

// Show returns the view of a call's input, whose text and data must be inline.
func Show(input *sluicev1.Message) Shown {
	s := Shown{Text: meshv1.Lines(input.GetParts())}
	if len(input.GetMetadata()) > 0 {
		s.Metadata = append(s.Metadata, input.GetMetadata())
	}
	for _, p := range input.GetParts() {
		if p.IsData() {
			s.Data = append(s.Data, p.GetData())
		} else if p.IsFile() {
			s.Files = append(s.Files, File{p.GetFilename(), p.GetMediaType(), p.GetUrl()})
		}
		if len(p.GetMetadata()) > 0 {
			s.Metadata = append(s.Metadata, p.GetMetadata())
		}
	}
	if Arguments(input) < 0 {
		return Shown{Input: plainjson.Of(s)}
	}
	s.Input, s.Data = s.Data[0], nil
	return s
}

// Arguments returns the index of the part that an edit changes: the only data part, if
// that is an object. It is -1 if there is none.
func Arguments(input *sluicev1.Message) int {
	parts := input.GetParts()
	i := slices.IndexFunc(parts, (*sluicev1.Part).IsData)
	if i < 0 || !gjson.ParseBytes(parts[i].GetData()).IsObject() ||
		slices.ContainsFunc(parts[i+1:], (*sluicev1.Part).IsData) {
		return -1
	}
	return i
}

// Ambiguous reports whether an object in the JSON has a key twice, in any letter case.
// Readers differ on which counts, so a person could approve one value and a tool use the other.
func Ambiguous(data []byte) bool { return ambiguous(gjson.ParseBytes(data)) }

func ambiguous(v gjson.Result) bool {
	if !v.IsObject() && !v.IsArray() {
		return false
	}
	seen := map[string]bool{}
	for key, value := range v.ForEach {
		// Upper case first, because that also joins the letters with two lower cases.
		folded := strings.ToLower(strings.ToUpper(key.Str))
		if v.IsObject() && seen[folded] || ambiguous(value) {
			return true
		}
		seen[folded] = true
	}
	return false
}

// CallOf returns the call that a pause is about, or nil.
func CallOf(p *meshv1.Pause, calls []*meshv1.Call) *meshv1.Call {
	if i := slices.IndexFunc(calls, func(c *meshv1.Call) bool { return c.GetId() == p.GetCallId() }); i >= 0 {
		return calls[i]
	}
	return nil
}

// Find returns the pause with an id, or nil.
func Find(pauses []*meshv1.Pause, id string) *meshv1.Pause {
	if i := slices.IndexFunc(pauses, func(p *meshv1.Pause) bool { return p.GetId() == id }); i >= 0 && id != "" {
		return pauses[i]
	}
	return nil
}

// Waits reports whether a call cannot go on without hitl: it is not approved yet, or
// nobody knows whether it ran.
func Waits(call *meshv1.Call) bool {
	return call.GetResult() == nil && (call.GetApproval().GetState() == meshv1.Approval_STATE_PENDING ||
		call.GetClaim().GetOutcome() == meshv1.Claim_OUTCOME_UNKNOWN)
}

// Audit returns a record of the given kind about a pause.
func Audit(kind string, p *meshv1.Pause, actor string) *meshv1.AuditRecord {
	return &meshv1.AuditRecord{
		Kind: kind, Actor: actor, PauseId: p.GetId(), Place: meshv1.Word(p.GetKind()), Rule: p.GetTool(),
		Digest: p.GetDigest(), Policy: standing(p),
	}
}

// ExpiryID is the id of the record of a pause's expiry. The sweep and a late reply may both
// find it expired, and the store keeps one record for an id.
func ExpiryID(p *meshv1.Pause) string { return "expiry-" + p.GetId() }

package router

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/base/fence"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/contracts"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// maxConversationText bounds, in characters, what the controller writes for a child.
const maxConversationText = 4000

// A decision is the model's answer for one step.
type decision struct {
	Action   string         `json:"action"`
	Calls    []proposedCall `json:"calls"`
	Text     string         `json:"text"`
	Emission string         `json:"emission"`

	// calls is what Calls comes to once it has been checked.
	calls []*meshv1.Call
}

type proposedCall struct {
	Tool      string                     `json:"tool"`
	Text      string                     `json:"text"`
	Arguments map[string]json.RawMessage `json:"arguments"`
}

// decide holds a model's reply to the offer. An error tells the model what to mend and
// quotes nothing of the reply, so it may be logged.
func (t *turnState) decide(o offer, reply string) (*decision, error) {
	d := new(decision)
	switch {
	case json.Unmarshal(fence.Object(reply), d) != nil:
		return nil, errors.New("the answer is not one JSON object of the given form")
	case !slices.Contains(o.actions, d.Action):
		return nil, fmt.Errorf("the action must be %s", strings.Join(o.actions, " or "))
	case d.Action != actionCall && strings.TrimSpace(d.Text) == "":
		return nil, fmt.Errorf("the action %s needs a text", d.Action)
	case d.Action != actionCall:
		return d, nil
	case len(d.Calls) == 0 || len(d.Calls) > callsPerStep(o.room):
		return nil, fmt.Errorf("the action call needs from 1 to %d calls", callsPerStep(o.room))
	}
	for i, proposed := range d.Calls {
		at := slices.IndexFunc(o.tools, func(tool offeredTool) bool { return tool.Agent.Alias == proposed.Tool })
		if at < 0 {
			return nil, fmt.Errorf("call %d names none of the tools", i+1)
		}
		call, err := t.callOf(o.tools[at], proposed)
		if err != nil {
			return nil, fmt.Errorf("the call of %s: %w", proposed.Tool, err)
		}
		d.calls = append(d.calls, call)
	}
	return d, nil
}

// callsPerStep returns how many of the calls that are left one step may make.
func callsPerStep(room int) int { return min(room, meshv1.MaxCalls) }

func (t *turnState) callOf(tool offeredTool, proposed proposedCall) (*meshv1.Call, error) {
	input, err := t.toolInput(tool, proposed)
	if err != nil {
		return nil, err
	}
	input.Parts = contracts.Label(input.GetParts(), tool.RequestSchema)
	return &meshv1.Call{Alias: tool.Agent.Alias, Input: input, ResponseDataSchema: tool.ResponseSchema}, nil
}

// toolInput takes from the proposal only what the tool's input mode lets the model write.
func (t *turnState) toolInput(tool offeredTool, proposed proposedCall) (*sluicev1.Message, error) {
	switch tool.Input {
	case config.InputRequest:
		return &sluicev1.Message{Parts: t.request.GetParts(), Metadata: t.request.GetMetadata()}, nil
	case config.InputArguments:
		arguments := tool.Pin(proposed.Arguments, t.env.Identity())
		return &sluicev1.Message{Parts: []*sluicev1.Part{sluicev1.DataPart(arguments)}},
			tool.arguments.ValidateSealed(arguments, tool.Agent.Reveal)
	case config.InputConversation:
		if strings.TrimSpace(proposed.Text) == "" || utf8.RuneCountInString(proposed.Text) > maxConversationText {
			return nil, fmt.Errorf("it needs a text of 1 to %d characters", maxConversationText)
		}
		return t.withWorkMemory(t.withAttachments(proposed.Text)), nil
	}
	return t.withWorkMemory(t.withAttachments(meshv1.Lines(t.request.GetParts()))), nil
}

// withAttachments returns text with the data and files that the user has sent in this task.
func (t *turnState) withAttachments(text string) *sluicev1.Message {
	m := new(sluicev1.Message)
	if text != "" {
		m.Parts = append(m.Parts, sluicev1.TextPart(text))
	}
	for _, remark := range t.progress.GetRemarks() {
		for _, part := range remark.GetParts() {
			if part.IsFile() || part.IsData() {
				m.Parts = append(m.Parts, part)
			}
		}
	}
	if files := t.earlierFiles(); len(files) > 0 {
		m.Metadata = marshal(map[string]any{"earlierFiles": files})
	}
	if len(m.GetParts()) == 0 {
		// This turn's message was a reply to a child, and had no text.
		m.Parts = t.request.GetParts()
	}
	return m
}

// An earlierFile is all that a tool is told of an upload from another task.
type earlierFile struct {
	Filename  string `json:"filename,omitempty"`
	MediaType string `json:"mediaType,omitempty"`
	// Size is in bytes. It is not known of a link, or of a file that has expired.
	Size uint32 `json:"size,omitempty"`
}

func (t *turnState) earlierFiles() (files []earlierFile) {
	for _, e := range t.otherTasks() {
		for _, part := range e.GetRequest() {
			if !part.IsText() && !part.IsData() && (part.IsFile() || part.GetFilename() != "") {
				files = append(files, earlierFile{part.GetFilename(), part.GetMediaType(), part.GetBlob().GetSize()})
			}
		}
	}
	return files
}

// otherTasks returns the earlier turns that the program may see. Those of this task are
// left out, because the remarks have them.
func (t *turnState) otherTasks() []*meshv1.Exchange {
	others := slices.DeleteFunc(slices.Clone(t.history), func(e *meshv1.Exchange) bool {
		return e.GetTaskId() == t.env.GetTaskId()
	})
	return last(others, t.program().ContextTurns)
}

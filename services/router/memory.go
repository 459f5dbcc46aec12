package router

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/model"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/turn/recall"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

var factSchema = sync.OnceValues(func() (*contracts.Schema, error) {
	return contracts.Compile([]byte(recall.FactSchema))
})

// builtIn returns the tools that the router runs itself.
func (t *turnState) builtIn() ([]offeredTool, error) {
	if t.project.UserMemoryOf(t.env) == nil {
		return nil, nil
	}
	schema, err := factSchema()
	return []offeredTool{{arguments: schema, Tool: &config.Tool{
		Agent: &config.Agent{Alias: config.RememberTool}, Input: config.InputArguments,
		Description: "Keeps a fact about the user for later conversations. Call it only when the user asks you to " +
			"remember something. " + recall.FactRule,
	}}}, err
}

// runBuiltIn takes the calls of `remember` out of a decision, and makes them.
func (t *turnState) runBuiltIn(ctx context.Context, d *decision) error {
	for _, call := range d.calls {
		if t.remembers(call) {
			if _, err := t.remember(ctx, call); err != nil {
				return err
			}
		}
	}
	d.calls = slices.DeleteFunc(d.calls, t.remembers)
	return nil
}

func (t *turnState) remembers(call *meshv1.Call) bool {
	return t.project.UserMemoryOf(t.env) != nil && call.GetAlias() == config.RememberTool
}

// remember makes a call's fact a candidate, if it may be kept. It counts as a tool call, but no child is asked.
func (t *turnState) remember(ctx context.Context, call *meshv1.Call) (kept bool, _ error) {
	var fact recall.Fact
	if err := json.Unmarshal(call.GetInput().GetParts()[0].GetData(), &fact); err != nil {
		return false, err
	}
	m, err := recall.Admit(ctx, t.project, fact)
	switch {
	case err != nil:
		return false, err
	case m == nil:
		t.progress.RefusedMemories++
	default:
		t.progress.Memories = append(t.progress.Memories, m)
	}
	t.progress.Controller.ToolCalls++
	t.env.TurnToolCalls++
	return m != nil, nil
}

// workMemory returns the program's projection for this task and any further text, or nil.
func (t *turnState) workMemory(text string) []byte {
	for _, remark := range slices.Backward(t.progress.GetRemarks()) {
		text += "\n" + sluicev1.Text(remark.GetParts())
	}
	return recall.Projection(t.env.GetWorkMemory(), t.program().WorkContext, text)
}

// withWorkMemory adds the projection to a child's input.
func (t *turnState) withWorkMemory(m *sluicev1.Message) *sluicev1.Message {
	if work := t.workMemory(sluicev1.Text(m.GetParts())); work != nil {
		m.Parts = append(m.Parts, contracts.Label([]*sluicev1.Part{sluicev1.DataPart(work)}, recall.WorkSchema)...)
	}
	return m
}

// recalled returns what is known from before the turns that the program sees.
func (t *turnState) recalled() string {
	known := model.Recalled{Memories: recall.List(t.env.GetMemories()), Work: string(t.workMemory(""))}
	if t.program().ContextTurns > 0 {
		known.Summary = t.env.GetSummary()
	}
	return known.String()
}

// remembered shows what came of the calls of `remember`.
func (p *prompt) remembered(progress *meshv1.Progress) {
	if kept := progress.GetMemories(); len(kept) > 0 {
		p.line("%s was called, and will keep this:", config.RememberTool)
		p.data("facts", recall.List(kept))
	}
	if n := progress.GetRefusedMemories(); n > 0 {
		p.line("%s turned down %d fact(s) as too long, an identifier or an instruction. Tell the user that it is "+
			"not kept.", config.RememberTool, n)
	}
}

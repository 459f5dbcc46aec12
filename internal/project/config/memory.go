package config

import (
	"math"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/document"
)

// RememberTool is the name under which a controller is offered user memory.
const RememberTool = "remember"

// maxWorkflowState leaves room for all else that is stored with a conversation in one message.
const maxWorkflowState = 512 << 10

// Memory holds the tables that say what is kept besides a conversation's messages.
// Each is nil if its feature is off.
type Memory struct {
	Summarization *Summarization
	Work          *WorkMemory
	User          *UserMemory
}

// Summarization is the [summarization] table.
type Summarization struct {
	Model                       *Model
	TriggerTokens, KeepMessages int
	// Prompt is the text of the project's own prompt, or empty.
	Prompt string
	// SeesAnswers is false if a program that reads the summary may not see earlier answers.
	SeesAnswers bool
}

// WorkMemory is the [work_memory] table.
type WorkMemory struct {
	MaxItems, MaxBytes int
}

// UserMemoryOf returns nil if a turn has no user memory. What one of the people behind a shared user says must
// not be told to another.
func (p *Project) UserMemoryOf(env *meshv1.Envelope) *UserMemory {
	if env.GetSharedUser() {
		return nil
	}
	return p.Memory.User
}

// UserMemory is the [user_memory] table.
type UserMemory struct {
	// Extractor is the model of mode = "auto", and otherwise nil.
	Extractor *Model
	MaxItems  int
	// Prompt is the text of the project's own prompt for the extractor, or empty.
	Prompt string
}

// The values of WorkContext.Mode.
const (
	WorkNone     = "none"
	WorkRelevant = "relevant"
	WorkLatest   = "latest"
	WorkAll      = "all"
)

// WorkContext says how much of the work memory a program and its tools are shown.
type WorkContext struct {
	Mode               string
	MaxItems, MaxBytes int
}

// WorkflowStateBytes returns the most that an envelope's state may hold.
func (l Limits) WorkflowStateBytes() int { return min(l.MaxStateBytes, maxWorkflowState) }

// Reflects reports whether a model reads turns after they have closed.
func (p *Project) Reflects() bool {
	return p.Memory.Summarization != nil || p.Memory.User != nil && p.Memory.User.Extractor != nil
}

// Remembers reports whether a completed task may have candidates for close to commit.
func (p *Project) Remembers() bool { return p.Memory.Work != nil || p.Memory.User != nil }

func (l *loader) workContext(program *document.Node) WorkContext {
	mode := program.Get("work_memory_context")
	c := WorkContext{
		Mode:     mode.OneOf(WorkNone, WorkRelevant, WorkLatest, WorkAll),
		MaxItems: program.Get("work_memory_context_max_items").Int(10, 1, 100),
		MaxBytes: program.Get("work_memory_context_max_bytes").Int(16<<10, 12, 64<<10),
	}
	if c.Mode != WorkNone && l.Memory.Work == nil {
		mode.Warnf("work_memory_context shows nothing until [work_memory] has enabled = true")
	}
	return c
}

func (l *loader) workMemory() {
	n := l.root.Get("work_memory")
	work := &WorkMemory{
		MaxItems: n.Get("max_items").Int(50, 1, 1000), MaxBytes: n.Get("max_bytes").Int(64<<10, 1, 256<<10),
	}
	if n.Get("enabled").Bool(false) {
		l.Memory.Work, l.readsHistory = work, true
	}
}

func (l *loader) summarization() {
	n := l.root.Get("summarization")
	if !n.Exists() {
		return
	}
	s := &Summarization{
		Model:         document.Ref(n.Get("model").Required(), l.Models, aModel),
		Prompt:        document.Ref(n.Get("prompt"), l.Prompts, aPrompt),
		TriggerTokens: n.Get("trigger_tokens").Int(4000, 1, math.MaxInt32),
		KeepMessages:  n.Get("keep_messages").Int(min(10, l.Limits.MaxMessages/2), 0, math.MaxInt32),
		SeesAnswers:   true,
	}
	if s.KeepMessages >= l.Limits.MaxMessages {
		n.Get("keep_messages").
			Errorf("keep_messages must be less than [limits] max_messages (%d)", l.Limits.MaxMessages)
	}
	for _, p := range l.Programs {
		s.SeesAnswers = s.SeesAnswers && (p.SeesAnswers || p.ContextTurns == 0)
	}
	l.Memory.Summarization = s
}

func (l *loader) userMemory() {
	n := l.root.Get("user_memory")
	mode, model := n.Get("mode").OneOf("off", "explicit", "auto"), n.Get("model")
	if mode == "auto" {
		model = model.Required()
	}
	user := &UserMemory{Extractor: document.Ref(model, l.Models, aModel), MaxItems: n.Get("max_items").Int(100, 1, 500)}
	user.Prompt = document.Ref(n.Get("prompt"), l.Prompts, aPrompt)
	if mode == "explicit" && user.Prompt != "" {
		n.Get("prompt").Warnf(`prompt is read only with mode = "auto"; tell the controller what to remember in its own`)
	}
	if mode == "off" {
		return
	}
	if mode == "explicit" {
		user.Extractor = nil
	}
	for _, p := range l.Programs {
		if p.Tool(RememberTool) != nil {
			n.Get("mode").
				Errorf("user memory brings a tool named %q, which the program %q already has", RememberTool, p.Name)
		}
	}
	l.Memory.User = user
}

package config

import (
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/project/document"
	"github.com/sluice/sluice/internal/project/rules"
)

// DefaultStaffTimeout is how long a review or an unknown outcome waits.
const DefaultStaffTimeout = 72 * time.Hour

var (
	approvalActions = []string{"approve", "edit", "reject", "respond"}
	defaultYes      = []string{"yes", "y", "ok", "approve", "네", "예", "응", "승인"}
	defaultNo       = []string{"no", "n", "reject", "아니요", "아니오", "아니", "거절"}
)

// Approval is an agent's approval table.
type Approval struct {
	// Staff is approver = "staff".
	Staff bool
	// ApproverStated is false if Staff is only the default.
	ApproverStated bool
	// Role is for the approvers, and for those who settle an unknown outcome.
	Role string
	// Allowed is what the project states, or all actions. See Actions.
	Allowed []string
	stated  bool
	Timeout time.Duration
	// AutoApprove and AutoReject are zero if they are not set.
	AutoApprove, AutoReject rules.Condition
	// Yes and No are the words that decide a lone approval.
	Yes, No []string
	// Prompt and Rejected are the project's own sentences for the question and for a rejection.
	Prompt, Rejected Wording
	// Tiers are tried in order.
	Tiers []Tier
	// Total is nil if the policy keeps none.
	Total *Total
	// Reviewer is an alias, or empty.
	Reviewer string
}

// Reason is the value of Rejected that stands for the reason which staff gave.
const Reason = "reason"

// Words returns a yes word and a no word to suggest to a user: those of their language, if they count.
func (a Approval) Words(language *say.Language) (yes, no string) {
	suggest := func(words []string, usual string) string {
		if len(words) == 0 || slices.Contains(words, usual) {
			return usual
		}
		return words[0]
	}
	return suggest(a.Yes, language.Say("approval.yes")), suggest(a.No, language.Say("approval.no"))
}

// DefaultWords returns the yes and no words of an approval that states none, and of a question.
func (p *Project) DefaultWords() (yes, no []string) {
	yes, no = slices.Clone(defaultYes), slices.Clone(defaultNo)
	for _, language := range p.Languages.All() {
		yes = append(yes, language.Say("approval.yes"))
		no = append(no, language.Say("approval.no"))
	}
	return yes, no
}

// Actions returns what an approver may do. A user may respond only where the project says so.
func (a Approval) Actions(approver string) []string {
	return slices.DeleteFunc(slices.Clone(a.Allowed), func(action string) bool {
		return action == "respond" && approver == User && !a.stated
	})
}

// The values of HumanReview.Mode.
const (
	ReviewDisabled   = "disabled"
	ReviewController = "controller"
	ReviewAlways     = "always"
)

// HumanReview is a program's human_review table.
type HumanReview struct {
	Mode, Role string
	Timeout    time.Duration
}

// ReviewOf returns who must review what a turn is about to say, or nil if nobody must.
// A question is reviewed only if it draws on an agent that needs review.
func (p *Project) ReviewOf(env *meshv1.Envelope, question bool) *HumanReview {
	review, progress := &p.defaultReview, env.GetProgress()
	program := p.Programs[progress.GetProgram()]
	if program != nil {
		review = &program.Review
	}
	for _, call := range env.TaskCalls() {
		agent := p.Agents[call.GetAlias()]
		switch {
		case agent == nil, agent.Review == nil, call.GetResult().GetKind() == meshv1.Result_KIND_REJECTED:
		case agent.Review == &p.defaultReview:
			return review
		default:
			return agent.Review
		}
	}
	if !question && (p.FinalResponse.HumanReview || review.Mode == ReviewAlways || progress.GetReviewAnswer()) {
		return review
	}
	return nil
}

// ReviewOfInputs returns who must review the inputs of a turn's current calls before the user
// is shown them, or nil. They may draw on any call that has finished, and on an agent that has asked for them.
func (p *Project) ReviewOfInputs(env *meshv1.Envelope) *HumanReview {
	askers := slices.DeleteFunc(slices.Clone(env.GetCalls()), func(c *meshv1.Call) bool { return !env.Suspends(c) })
	return p.ReviewOf(&meshv1.Envelope{Progress: env.GetProgress(), Calls: askers}, true)
}

func sideEffecting(safety *document.Node) bool {
	return safety.OneOf("read_only", "side_effecting") == "side_effecting"
}

// people reads what stops a task for a person. It follows the programs, any of which can
// declare an alias side-effecting.
func (l *loader) people() {
	l.defaultReview = HumanReview{Mode: ReviewDisabled, Role: l.Staff.Role, Timeout: DefaultStaffTimeout}
	for _, n := range l.root.Get("agents").Fields() {
		a, table := l.Agents[n.Key()], n
		if !n.IsTable() {
			// A bare target has no keys, like a table that is missing.
			table = n.Peek("approval")
		}
		a.Approval = l.approval(table.Get("approval"))
		if table.Get("approval").Exists() && !a.SideEffecting {
			table.Get("approval").Errorf(`approval needs safety = "side_effecting"`)
		}
		if table.Get("review").Bool(false) {
			a.Review = &l.defaultReview
		}
	}
	for _, n := range l.root.Get("agentic").Fields() {
		table, program := n.Get("human_review"), l.Programs[n.Key()]
		program.Review = HumanReview{
			Mode:    table.Get("mode").OneOf(ReviewDisabled, ReviewController, ReviewAlways),
			Role:    table.Get("role").Text(l.Staff.Role),
			Timeout: table.Get("timeout").Duration(DefaultStaffTimeout, time.Millisecond),
		}
		for _, item := range table.Get("required_tools").Items() {
			if a := document.Ref(item, l.Agents, anAgent); a != nil {
				a.Review = &program.Review
			}
		}
	}
	final := &l.FinalResponse
	final.HumanReview = l.root.Get("final_response").Get("human_review").Bool(false)
	for _, alias := range []string{final.Writer, final.Reviewer} {
		// Every answer draws on these two.
		if a := l.Agents[alias]; a != nil && a.Review != nil {
			final.HumanReview = true
		}
	}
}

func (l *loader) approval(n *document.Node) Approval {
	yes, no := l.DefaultWords()
	a := Approval{
		Staff:       n.Get("approver").OneOf("user", "staff") == "staff",
		Role:        n.Get("role").Text(l.Staff.Role),
		Allowed:     someOf(n.Get("allowed"), approvalActions),
		stated:      n.Get("allowed").Exists(),
		Timeout:     n.Get("timeout").Duration(24*time.Hour, time.Millisecond),
		AutoApprove: rules.ParseFacts(n.Get("auto_approve_when"), approvalFacts...),
		AutoReject:  rules.ParseFacts(n.Get("auto_reject_when"), approvalFacts...),
		Yes:         words(n.Get("yes_words"), yes),
		No:          words(n.Get("no_words"), no),
		Prompt:      l.wording(n.Get("prompt")),
		Rejected:    l.wording(n.Get("rejected")),
	}
	l.limitsOfApproval(&a, n)
	for _, word := range a.Yes {
		if slices.ContainsFunc(a.No, func(no string) bool { return strings.EqualFold(no, word) }) {
			n.Errorf("%q is both a yes word and a no word", word)
		}
	}
	return a
}

func words(n *document.Node, otherwise []string) (list []string) {
	if !n.Exists() {
		return otherwise
	}
	for _, item := range n.Items() {
		list = append(list, strings.TrimSpace(item.Text("")))
	}
	return list
}

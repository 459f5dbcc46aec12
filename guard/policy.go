package guard

import (
	"context"
	"encoding/json"

	"github.com/sluice/sluice/internal/base/fault"
)

// Action is what a rule does with a violation, and what a verdict says of a message.
type Action string

// The actions. A verdict is Allow, Mask or Block. Annotate is for prompt rules on output.
const (
	Allow    Action = "allow"
	Mask     Action = "mask"
	Block    Action = "block"
	Annotate Action = "annotate"
	// Tokenize is a PIIAction: a mask that can be undone. See [Guard.Tokenizing].
	Tokenize Action = "tokenize"
)

// Side says which way the checked content travels.
type Side string

// The sides.
const (
	Input  Side = "input"
	Output Side = "output"
)

// Error is the type of every error that a check returns. Its Code is a sluicev1 error code.
type Error = fault.Error

// Policy says what to look for. It is the content of a policy file.
type Policy struct {
	// Packs names built-in rule sets, which always block. There is one: "injection".
	Packs         []string       `toml:"packs"`
	SensitiveInfo *SensitiveInfo `toml:"sensitive_info"`
	Regex         []RegexRule    `toml:"regex"`
	Prompt        []PromptRule   `toml:"prompt"`
	Endpoint      []EndpointRule `toml:"endpoint"`
	// Custom can only be set in Go.
	Custom []CustomRule
	// Refusals holds the sentences of a block by name. "default" is for rules that name none.
	Refusals map[string]string `toml:"refusals"`
}

// SensitiveInfo selects built-in detectors.
type SensitiveInfo struct {
	// Types is the string "all" or a list of names from [Types], which may hold "all" too.
	// "all" leaves out PERSON and STREET_ADDRESS.
	Types any `toml:"types"`
	// Regions are the ISO 3166 countries whose phone numbers are known without a
	// country code or a word such as "phone". The default is KR and US.
	Regions []string `toml:"regions"`
	// Allow lists values that pass. Case and the separators in a number do not count.
	Allow []string `toml:"allow"`
}

// RegexRule matches an RE2 pattern or any of a list of keywords.
type RegexRule struct {
	ID      string `toml:"id"`
	Pattern string `toml:"pattern"`
	// Keywords match in any case, also inside a longer word.
	Keywords []string `toml:"keywords"`
	// Action defaults to Options.RegexAction.
	Action  Action `toml:"action"`
	Refusal string `toml:"refusal"`
}

// PromptRule asks the judge whether the content violates an instruction.
type PromptRule struct {
	ID          string `toml:"id"`
	Instruction string `toml:"instruction"`
	// Threshold is the confidence above which a violation counts; 0.7 if nil.
	Threshold *float64 `toml:"threshold"`
	// SegmentSafe states that the rule can be judged on a segment and its context.
	SegmentSafe bool `toml:"segment_safe"`
	// Action defaults to Options.PIIAction.
	Action  Action `toml:"action"`
	Refusal string `toml:"refusal"`
	// Evidence shows the judge the evidence that is passed to a check. Output only.
	Evidence bool `toml:"evidence"`
	// Notice is the text that the Annotate action appends.
	Notice string `toml:"notice"`
}

// EndpointRule asks an HTTP service.
type EndpointRule struct {
	ID string `toml:"id"`
	// URL is posted to as it is, after Options.Expand.
	URL string `toml:"url"`
	// TokenEnv names the environment variable that holds a bearer token.
	TokenEnv string `toml:"token_env"`
	// Timeout is a duration such as "5s" that covers all tries together; 10s if empty.
	Timeout string `toml:"timeout"`
	// SegmentSafe states that the service can decide on a segment and its context.
	SegmentSafe bool `toml:"segment_safe"`
	// Format is "sluice" (the default), "presidio" or "openai_moderation".
	Format  string `toml:"format"`
	Refusal string `toml:"refusal"`
	// Language is Presidio's; "en" if empty.
	Language string `toml:"language"`
	// Entities are what Presidio looks for; PERSON and LOCATION if empty.
	Entities []string `toml:"entities"`
}

// Judge is a language model that decides prompt rules.
type Judge interface {
	// Complete returns the model's reply to a system and a user message. The reply should
	// be JSON of the schema, which the guard checks. An *Error keeps its code; any other
	// error counts as a failure to reach the model.
	Complete(ctx context.Context, system, user string, schema json.RawMessage) (string, error)
}

// Options says how a policy is applied. The zero value checks all of an input and blocks.
type Options struct {
	// Side defaults to Input.
	Side Side
	// RegexAction is Block (the default) or Mask, for regex rules that name no action.
	RegexAction Action
	// PIIAction is Block (the default), Mask or Tokenize, for the detectors, for Presidio and for
	// prompt rules that name no action.
	PIIAction Action
	// MaskReplacement stands for a masked value, with "{type}" filled; "[REDACTED]" if empty.
	MaskReplacement string
	// InspectParts holds one or more of "text", "data" and "file"; all if nil.
	// A message's own metadata counts as data.
	InspectParts []string
	// Stream permits [Guard.Stream], and refuses rules that cannot be applied to a stream.
	Stream bool
	// Eager makes a stream release text as soon as no rule can still match across it.
	Eager bool
	// BlockOnly promises that a message is never changed: rules that mask are refused, and
	// an endpoint's mask or rewrite is a block. Checking beside other work needs it.
	BlockOnly bool

	// Judge is needed if the policy has prompt rules.
	Judge Judge
	// JudgeTokens is how long a prompt the judge can read; 120,000 tokens if 0. Longer content is
	// judged in overlapping pieces, and of longer evidence it sees what bears on the content.
	JudgeTokens int
	// Expand fills the variables in an endpoint's URL. If nil, a URL is used as it is.
	Expand func(url string) (string, error)

	// tokenizes is set where PIIAction was Tokenize, and is now Mask.
	tokenizes bool
	// replaces is set where nothing is verified, and only replaced. There is then no limit on the length.
	replaces bool
}

package child

import (
	"cmp"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/project/config"
)

const (
	// UsageKey is where a child's metadata has its usage.
	UsageKey = "usage"
	// UsagePath is where a JSON reply has it, if its protocol has no metadata.
	UsagePath = "metadata." + UsageKey
)

// maxNamedModels is how many models one report may name. The rest is put down to the agent.
const maxNamedModels = 8

// The spellings of the counts, as the common APIs and frameworks have them.
var (
	inputKeys  = []string{"input_tokens", "inputTokens", "prompt_tokens", "promptTokens"}
	outputKeys = []string{"output_tokens", "outputTokens", "completion_tokens", "completionTokens"}

	modelName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:/@-]{0,127}$`)
)

// ReportUsage takes the JSON that a child has given as its usage: an object, or a list of one for each
// model. A later report replaces an earlier one, and an empty one or null is none.
func (c *Call) ReportUsage(report []byte) {
	if parsed := gjson.ParseBytes(report); parsed.Type != gjson.Null && !c.echoes(parsed) {
		c.usage = parsed
	}
}

// echoes reports whether the child has only given back what it was sent. A user could otherwise
// spend their tenant's budget with one message.
func (c *Call) echoes(report gjson.Result) bool {
	sent := []gjson.Result{gjson.GetBytes(c.Message.GetMetadata(), UsageKey)}
	for _, part := range c.Message.GetParts() {
		sent = append(sent, gjson.GetBytes(part.GetData(), UsagePath))
	}
	return slices.ContainsFunc(sent, func(s gjson.Result) bool { return reflect.DeepEqual(s.Value(), report.Value()) })
}

// charges returns what the child has reported. What cannot be believed is left out, and never fails the call.
func (c *Call) charges(project *config.Project) (charges []*meshv1.Charge) {
	valid := true
	for _, item := range c.usage.Array() {
		in, hasInput, inputOK := count(item, inputKeys)
		out, hasOutput, outputOK := count(item, outputKeys)
		if !hasInput && !hasOutput || !inputOK || !outputOK {
			valid = false
			continue
		}
		name := item.Get("model").Str
		var price *config.Price
		if m := modelNamed(project, name); m != nil {
			name, price = m.ID, m.Price
		} else if !modelName.MatchString(name) || len(charges) >= maxNamedModels {
			name = "agent:" + c.Alias
		}
		if in+out > 0 {
			charges = usage.Merge(charges, price.Charge(name, in, out))
		}
	}
	if total := usage.Total(nil, charges); max(total.GetInputTokens(), total.GetOutputTokens()) > usage.MaxTokens {
		valid, charges = false, nil
	}
	if !valid {
		c.Log.Warn("the child's usage is not counted: it needs input_tokens and output_tokens, as whole numbers",
			"agent", c.Alias, "most", usage.MaxTokens)
	}
	return charges
}

// count reads the first of the keys that is there. Protobuf's JSON has a large number in a string.
func count(item gjson.Result, keys []string) (tokens int64, found, valid bool) {
	for _, key := range keys {
		if value := item.Get(key); value.Type != gjson.Null {
			n, err := strconv.ParseFloat(cmp.Or(value.Str, value.Raw), 64)
			return int64(n), true, err == nil && 0 <= n && n <= usage.MaxTokens && n == math.Trunc(n)
		}
	}
	return 0, false, true
}

// modelNamed returns the project's model with this id, or else the first with this name at its provider.
func modelNamed(project *config.Project, name string) *config.Model {
	if m := project.Models[name]; m != nil {
		return m
	}
	for _, id := range slices.Sorted(maps.Keys(project.Models)) {
		if project.Models[id].Model == name {
			return project.Models[id]
		}
	}
	return nil
}

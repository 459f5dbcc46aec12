package say

import (
	"regexp"
	"strings"
	"sync"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// An original is a sentence as English writes it. Its pattern has a group for each value.
type original struct {
	key     Key
	names   []string
	pattern *regexp.Regexp
}

// originals has the sentences that an error can have: those that end with a full stop.
var originals = sync.OnceValue(func() (all []original) {
	english := BuiltIn(source)
	for _, key := range english.Keys() {
		var quoted []string
		for _, literal := range english[key].literals {
			quoted = append(quoted, regexp.QuoteMeta(literal))
		}
		if pattern := strings.Join(quoted, "(.*)"); strings.HasSuffix(pattern, ".") {
			all = append(all, original{key, english[key].names, regexp.MustCompile("(?s)^" + pattern + "$")})
		}
	}
	return all
})

// Translate rewords a sentence that [English] has returned. Any other text, such as a policy's own
// refusal, is returned as it is.
func (l *Language) Translate(english string) string {
	for _, o := range originals() {
		found := o.pattern.FindStringSubmatch(english)
		if found == nil {
			continue
		}
		values := map[string]string{}
		for i, name := range o.names {
			values[name] = found[i+1]
		}
		return l.sentences[o.key].Fill(values)
	}
	return english
}

// WithoutValues returns a sentence that [English] has returned with only its limits filled in, since any other
// value may be what a sender wrote. For any other text it returns "".
func WithoutValues(english string) string {
	if english == "" {
		return ""
	}
	for _, o := range originals() {
		found := o.pattern.FindStringSubmatch(english)
		if found == nil {
			continue
		}
		values := map[string]string{}
		for i, name := range o.names {
			values[name] = "…"
			if name == "limit" {
				values[name] = found[i+1]
			}
		}
		return BuiltIn(source)[o.key].Fill(values)
	}
	return ""
}

// Failure returns a failure with its message translated and its code as it is, or nil for nil.
func (l *Language) Failure(f *sluicev1.Failure) *sluicev1.Failure {
	if f == nil {
		return nil
	}
	return &sluicev1.Failure{
		ErrorCode: f.GetErrorCode(), Retryable: f.GetRetryable(), Message: l.Translate(f.GetMessage()),
	}
}

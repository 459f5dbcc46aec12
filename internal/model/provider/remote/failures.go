package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/upstream"
	"github.com/sluice/sluice/internal/model/provider"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// These match an error's code or type where the provider has one, and else its sentence.
var (
	saysFiltered = regexp.MustCompile(`"(content_filter|content_policy_violation|ResponsibleAIPolicyViolation)"|` +
		`blocked by (our )?content filter`)
	saysNoQuota = regexp.MustCompile(`"(insufficient_quota|credit_balance_exhausted|billing_error)"|` +
		`_spend_limit_exceeded"|credit balance is too low|reached your specified (workspace )?API usage limits`)
	saysTooLong = regexp.MustCompile(`(?i)context_length_exceeded|exceed_context_size|maximum context length|` +
		`(prompt|input) is too long|exceeds? the (\w+ )?context|exceeds the maximum number of tokens|` +
		`maximum model length|exceed context limit|too many input tokens|input tokens exceeded`)
	saysSlowDown = regexp.MustCompile(`"rate_limit_error"|[tT]hrottlingException|exceeds the service quota`)
	saysTimedOut = regexp.MustCompile(`"timeout_error"|[mM]odelTimeoutException`)
	// Gemini and xAI answer a wrong key with 400.
	saysWrongKey = regexp.MustCompile(`API_KEY_INVALID|API key not valid|pass a valid API key|Incorrect API key`)
	saysNoModel  = regexp.MustCompile(`(?i)"(model_not_found|invalid_model|DeploymentNotFound)"|invalid model\b|` +
		`model identifier is invalid|not a valid model|unknown model|model not exist|` +
		`\bmodel \S+ (does not exist|not found)`)
	saysNeedsProfile = regexp.MustCompile(`on-demand throughput isn`)
	// A page that only repeats Bedrock's path does not name a model.
	namesModel = regexp.MustCompile(`(?i)\bmodel[^/]`)
)

// knownRefusal returns the error for a reply whose cause can be told, or nil.
func (s *Server) knownRefusal(status *upstream.StatusError) error {
	because := func(code string, cause error, format string, args ...any) error {
		detail := fmt.Sprintf(format, args...) + fmt.Sprintf(" (HTTP status %d)", status.Status)
		return &fault.Error{Code: code, Detail: detail, Cause: cause}
	}
	is := func(statuses ...int) bool { return slices.Contains(statuses, status.Status) }
	says := func(words *regexp.Regexp) bool { return words.MatchString(status.Excerpt) }
	denied := is(http.StatusUnauthorized, http.StatusForbidden) || is(http.StatusBadRequest) && says(saysWrongKey)
	name := s.model.Model
	switch {
	case is(http.StatusPaymentRequired), says(saysNoQuota):
		return because(sluicev1.CodeAuthRequired, status, "the account at its provider has no credit or quota left")
	case is(http.StatusTooManyRequests):
		return nil
	case says(saysFiltered):
		return because(sluicev1.CodeGuardrailBlocked, provider.ErrFiltered, "its server refused the content")
	case is(http.StatusRequestEntityTooLarge), says(saysTooLong):
		return because(sluicev1.CodeContractViolation, provider.ErrTooLong, "its server refused the prompt as too long")
	case denied && s.Credentials == "":
		return because(sluicev1.CodeAuthRequired, status, "its server wants a key; name its variable in api_key_env")
	case denied && is(http.StatusForbidden):
		return because(sluicev1.CodeAuthRequired, status, "its server refused %s: wrong, or with no access to %q",
			s.Credentials, name)
	case denied:
		return because(sluicev1.CodeAuthRequired, status, "its server refused %s", s.Credentials)
	case status.Status >= http.StatusInternalServerError:
		return nil
	case says(saysNeedsProfile):
		return because(sluicev1.CodeInternalError, status, "%q is served only through an inference profile; "+
			"set model to that profile's id", name)
	case says(saysNoModel), is(http.StatusNotFound) && says(namesModel):
		return because(sluicev1.CodeInternalError, status, "its server does not know the model %q", name)
	case is(http.StatusNotFound, http.StatusMethodNotAllowed):
		return because(sluicev1.CodeInternalError, status, "its server does not know the model %q, or base_url or "+
			"provider is wrong", name)
	case says(saysSlowDown):
		return because(sluicev1.CodeRateLimited, status, "its server is over a rate limit")
	case is(http.StatusFailedDependency):
		// Bedrock says so when the model behind it has failed.
		return because(sluicev1.CodeUpstreamUnavailable, status, "it failed at its server")
	}
	return nil
}

// named returns err with a detail that begins with the model's id.
func (s *Server) named(err error) error {
	if err == nil {
		return nil
	}
	e := *fault.Of(err)
	status, answered := errors.AsType[*upstream.StatusError](err)
	var general string
	switch {
	case answered:
		general = fmt.Sprintf("its server answered with HTTP status %d", status.Status)
	case e.Code == sluicev1.CodeUpstreamTimeout:
		general = "its server did not answer in time"
	case e.Code == sluicev1.CodeUpstreamUnavailable && !errors.Is(err, context.Canceled):
		general = "its server cannot be reached, or broke off"
	default:
		general = "the call did not finish"
	}
	e.Detail = fmt.Sprintf("model %q: %s", s.model.ID, cmp.Or(e.Detail, general))
	return &e
}

// Malformed is the error for a reply that is not what it should be, such as "JSON".
func Malformed(wanted string) error {
	return fault.Detailed(sluicev1.CodeUpstreamUnavailable, "the reply is not %s; check base_url and provider", wanted)
}

// BrokeOff sorts an error that a server sent after the status 200.
func BrokeOff(failure string) error {
	code := sluicev1.CodeUpstreamUnavailable
	switch {
	case saysFiltered.MatchString(failure):
		return fault.New(sluicev1.CodeGuardrailBlocked, provider.ErrFiltered)
	case saysSlowDown.MatchString(failure):
		code = sluicev1.CodeRateLimited
	case saysTooLong.MatchString(failure):
		return fault.New(sluicev1.CodeContractViolation, provider.ErrTooLong)
	case saysTimedOut.MatchString(failure):
		code = sluicev1.CodeUpstreamTimeout
	}
	return fault.New(code, fmt.Errorf("the model's server broke off: %s", fault.Quote(failure)))
}

// Finish reasons, in lower case. A reason that is in no list is a failure too.
var (
	finishedWhole   = []string{"stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete"}
	finishedCalling = []string{"tool_calls", "tool_call", "tool_use", "function_call"}
	finishedLong    = []string{"length", "model_length", "max_tokens", "model_context_window_exceeded"}
	// Gemini adds to these, as in "content_filter: RECITATION", and Bedrock says "content_filtered".
	finishedFiltered = []string{
		"content_filter", "refusal", "safety", "recitation", "blocklist", "prohibited_content", "spii", "sensitive",
		"guardrail_intervened",
	}
)

// Unfinished returns an error unless the finish reason says that a reply with so many tool calls is whole.
func Unfinished(req provider.Request, reason string, calls int) error {
	reason = strings.ToLower(reason)
	switch {
	case slices.Contains(finishedLong, reason):
		return fault.New(sluicev1.CodeContractViolation, provider.ErrOutOfTokens)
	case slices.ContainsFunc(finishedFiltered, func(start string) bool { return strings.HasPrefix(reason, start) }):
		return fault.New(sluicev1.CodeGuardrailBlocked, provider.ErrFiltered)
	case calls > 0 && len(req.Tools) == 0:
		return fault.Detailed(sluicev1.CodeUpstreamUnavailable, "the model asked for a tool in place of an answer")
	case slices.Contains(finishedWhole, reason), calls > 0 && slices.Contains(finishedCalling, reason):
		return nil
	}
	cause := fmt.Errorf("the model's server broke off, with the finish reason %.40q", reason)
	return fault.New(sluicev1.CodeUpstreamUnavailable, cause)
}

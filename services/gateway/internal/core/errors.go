package core

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/base/say"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

var refusals = metrics.Factory.NewCounterVec(prometheus.CounterOpts{
	Name: "sluice_gateway_refusals_total", Help: "Requests that were refused with an HTTP status.",
}, []string{"status"})

// The errors that a door words in its own way, besides those of package client. Their texts may be
// shown, once the call's Language has translated them.
var (
	ErrNoRoom = &sluicev1.Failure{
		ErrorCode: sluicev1.CodeRateLimited,
		Message:   say.English("gateway.no_room"),
	}
	ErrOtherConversation = Invalid("gateway.other_conversation")
	ErrTokenEnded        = &sluicev1.Failure{
		ErrorCode: sluicev1.CodeAuthRequired,
		Message:   say.English("gateway.token_ended"),
	}
)

// A Refusal turns a request away with an HTTP status.
type Refusal struct { //nolint:errname // It is mostly a result, and not an error.
	Status int
	// Sentence is in the user's language by the time that a door is given it.
	Sentence string
}

// Refuse returns a refusal with a sentence. The values are pairs of a name and its value.
func Refuse(status int, sentence say.Key, values ...any) *Refusal {
	return &Refusal{status, say.English(sentence, values...)}
}

func (r *Refusal) Error() string { return r.Sentence }

// Invalid returns the error for a request that the sender has to mend.
func Invalid(sentence say.Key, values ...any) error {
	return &sluicev1.Failure{ErrorCode: sluicev1.CodeInvalidRequest, Message: say.English(sentence, values...)}
}

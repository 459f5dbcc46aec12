// Package meshv1 has the messages that the services pass each other and store, generated
// from proto/sluice/mesh/v1. Applications never see them. They are versioned because a
// later release has to read what an earlier one stored.
package meshv1

// UnderWay reports whether the call has been claimed and nothing is known of it yet.
func (c *Call) UnderWay() bool {
	return c.GetClaim() != nil && c.GetClaim().GetOutcome() == Claim_OUTCOME_UNSPECIFIED
}

package meshv1

// The kinds of audit record.
const (
	// AuditBlock and AuditMask are a guardrail's verdicts, under the names of its actions.
	AuditBlock = "block"
	AuditMask  = "mask"
	// AuditShadow is what a shadow policy would have done.
	AuditShadow = "shadow"
	// AuditReveal is tokenized values going to an agent, to their user, to staff or into an export.
	AuditReveal = "reveal"
	// AuditRefusal is a message or a decision that was not accepted.
	AuditRefusal = "refusal"
	// AuditReading is a member of staff's look at the conversation of a task.
	AuditReading = "reading"
	// AuditDropped is an entry of the journal that could not be worked on.
	AuditDropped = "dropped"
	// A pause begins with AuditPause, and ends with one of the three after it.
	AuditPause    = "pause"
	AuditDecision = "decision"
	AuditExpiry   = "expiry"
	AuditCancel   = "cancel"
	// AuditSideEffect is a claim, or how the claimed call ended.
	AuditSideEffect = "side_effect"
	AuditApply      = "apply"
	AuditForget     = "forget"
	AuditRestore    = "restore"
)

// The places of audit records, besides the names of stages and of the kinds of pause.
const (
	PlaceInput    = "input"
	PlaceOutput   = "output"
	PlaceApproval = "approval"
	PlaceExport   = "export"
	// PlaceTool comes before an agent's alias.
	PlaceTool = "tool:"
)

// ActorPolicy is the actor of what a rule of the project or a deadline has decided.
const ActorPolicy = "policy"

// ActorReviewer comes before the alias of an approval policy's reviewer.
const ActorReviewer = "reviewer:"

// OutcomeReasons has the reason of an AuditSideEffect record for each way in which a claimed call can end.
var OutcomeReasons = map[Claim_Outcome]string{
	Claim_OUTCOME_RAN: "ran", Claim_OUTCOME_NOT_RUN: "not run", Claim_OUTCOME_REFUSED: "refused",
	Claim_OUTCOME_UNKNOWN: "unknown",
}

// AuditKinds lists every kind of audit record.
var AuditKinds = []string{
	AuditBlock, AuditMask, AuditPause, AuditDecision, AuditExpiry, AuditCancel, AuditSideEffect, AuditRefusal,
	AuditShadow, AuditDropped, AuditForget, AuditApply, AuditRestore, AuditReveal, AuditReading,
}

package sluicev1

// The error codes of a failed task.
const (
	CodeGuardrailBlocked        = "GUARDRAIL_BLOCKED"
	CodeUpstreamUnavailable     = "UPSTREAM_UNAVAILABLE"
	CodeUpstreamTimeout         = "UPSTREAM_TIMEOUT"
	CodeRateLimited             = "RATE_LIMITED"
	CodeAuthRequired            = "AUTH_REQUIRED"
	CodeInternalError           = "INTERNAL_ERROR"
	CodeResponseGuardrailFailed = "RESPONSE_GUARDRAIL_FAILED"
	CodeContractViolation       = "CONTRACT_VIOLATION"
	CodeInvalidRequest          = "INVALID_REQUEST"
	CodeNoRoute                 = "NO_ROUTE"
	CodeChildFailed             = "CHILD_FAILED"
	CodeChildUnresolved         = "CHILD_UNRESOLVED"
	CodeConversationBusy        = "CONVERSATION_BUSY"
	CodePauseExpired            = "PAUSE_EXPIRED"
	CodeBudgetExceeded          = "BUDGET_EXCEEDED"
)

// Further error codes of an API reply.
const (
	CodeNotFound      = "NOT_FOUND"
	CodeNotCancelable = "NOT_CANCELABLE"
)

// Error makes a Failure usable as an error.
func (f *Failure) Error() string { return f.GetErrorCode() + ": " + f.GetMessage() }

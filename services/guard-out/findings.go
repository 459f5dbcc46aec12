package guardout

import (
	"slices"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/guardrail"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// maxFindings keeps an event's header small.
const maxFindings = 64

// found returns the audit records of the answer so far: this attempt's, and those that came with adopted events.
func (r *release) found() []*meshv1.AuditRecord {
	var found []*meshv1.AuditRecord
	// After a whole answer has been adopted, this attempt may have another in hand.
	if r.adopted == nil || !r.adopted.Whole {
		found = slices.Concat(r.findings, guardrail.Reveals(meshv1.PlaceOutput, r.revealed))
	}
	if r.adopted == nil {
		return found
	}
	blocks := slices.ContainsFunc(found, isBlock)
	for _, record := range r.adopted.Records {
		same := func(a *meshv1.AuditRecord) bool { return sameRecord(a, record) }
		known := slices.ContainsFunc(found, same) || slices.ContainsFunc(r.Env.GetAudit(), same)
		// A check has one verdict, so a block takes the place of its masks.
		if !known && (!blocks || record.GetKind() != meshv1.AuditMask) {
			found = append(found, record)
		}
	}
	return found
}

// stamp returns what has to be stored with the next event, or nil. A successor may never see
// the text of a direct hand-over, nor a draft's newest frames.
func (r *release) stamp() *bus.Findings {
	if !r.Direct() && !r.Env.GetStreaming() {
		return nil
	}
	found := r.found()
	found = found[:min(len(found), maxFindings)]
	if !r.Direct() && slices.EqualFunc(found, r.stamped, sameRecord) {
		return nil
	}
	return &bus.Findings{Records: found}
}

// audit records the findings in line with what the user was told, which another attempt,
// with another answer from a judge, may have decided.
func (r *release) audit() {
	found := r.found()
	if r.ended() || r.emitted() {
		blocked := r.last.GetStatus().GetFailure().GetErrorCode() == sluicev1.CodeGuardrailBlocked
		if !blocked {
			found = slices.DeleteFunc(found, isBlock)
		} else if !slices.ContainsFunc(found, isBlock) && !slices.ContainsFunc(r.Env.GetAudit(), isBlock) {
			found = append(found, &meshv1.AuditRecord{Kind: meshv1.AuditBlock, Place: meshv1.PlaceOutput})
		}
	}
	r.Audit(found...)
}

func sameFinding(a, b *meshv1.AuditRecord) bool {
	return a.GetKind() == b.GetKind() && a.GetPlace() == b.GetPlace() && a.GetRule() == b.GetRule()
}

func sameRecord(a, b *meshv1.AuditRecord) bool {
	return sameFinding(a, b) && a.GetSubRule() == b.GetSubRule() && a.GetReason() == b.GetReason()
}

func isBlock(a *meshv1.AuditRecord) bool { return a.GetKind() == meshv1.AuditBlock }

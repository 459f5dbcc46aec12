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
	if r.adopted != nil && r.adopted.Whole {
		// This attempt may have another answer in hand.
		return slices.Clone(r.adopted.Records)
	}
	found := slices.Concat(r.findings, guardrail.Reveals(meshv1.PlaceOutput, r.revealed))
	if r.adopted != nil {
		for _, record := range r.adopted.Records {
			same := func(a *meshv1.AuditRecord) bool { return sameRecord(a, record) }
			if !slices.ContainsFunc(found, same) && !slices.ContainsFunc(r.Env.GetAudit(), same) {
				found = append(found, record)
			}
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
	isBlock := func(a *meshv1.AuditRecord) bool { return a.GetKind() == meshv1.AuditBlock }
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

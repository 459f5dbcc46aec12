package sluicev1

import (
	"bytes"
	"slices"
)

// ArtifactName is the name of a task's one artifact.
const ArtifactName = "response"

// Terminal reports whether a task in this state is over.
func (s State) Terminal() bool {
	return s == State_STATE_COMPLETED || s == State_STATE_FAILED || s == State_STATE_CANCELED
}

// EndsTurn reports whether this state is terminal or a pause.
func (s State) EndsTurn() bool { return s.Terminal() || s == State_STATE_INPUT_REQUIRED }

// Apply folds the task's next event into the snapshot. It reports false, and changes
// nothing, for any other event: a repeat, or one that lies beyond a gap.
// The snapshot shares parts with the event, and changes none of them.
func (t *Task) Apply(e *Event) bool {
	if e.GetSequence() != t.GetSequence()+1 {
		return false
	}
	t.TaskId, t.ContextId, t.MessageId = e.GetTaskId(), e.GetContextId(), e.GetMessageId()
	t.Sequence, t.UpdatedAt = e.GetSequence(), e.GetTime()
	if u := e.GetArtifact(); u != nil {
		parts := u.GetParts()
		if u.GetAppend() {
			parts = AppendParts(t.GetArtifact().GetParts(), parts...)
		}
		t.Artifact = &Artifact{
			Name: ArtifactName, StreamId: u.GetStreamId(), SegmentId: u.GetSegmentId(),
			Complete: u.GetLastChunk(), Tentative: u.GetTentative(), Parts: parts,
		}
	}
	if e.GetUsage() != nil {
		t.Usage = e.GetUsage()
	}
	switch {
	case e.GetStatus() != nil:
		t.Status = e.GetStatus()
	case t.GetStatus().GetState() != State_STATE_WORKING:
		t.Status = &Status{State: State_STATE_WORKING}
	}
	return true
}

// IsSealed reports whether the event has placeholders that the verb `events` replaces by their values.
func (e *Event) IsSealed() bool {
	return slices.ContainsFunc(slices.Concat(e.GetArtifact().GetParts(), e.GetStatus().GetParts()),
		func(p *Part) bool { return len(p.GetSealed()) > 0 })
}

// AppendParts returns parts followed by more, with text joined onto the text before it
// unless it brings other attributes. It changes neither argument.
func AppendParts(parts []*Part, more ...*Part) []*Part {
	parts = slices.Clone(parts)
	for _, p := range more {
		last := len(parts) - 1
		if last < 0 || !continues(parts[last], p) {
			parts = append(parts, p)
			continue
		}
		prev := parts[last]
		parts[last] = &Part{
			Content:   &Part_Text{Text: prev.GetText() + p.GetText()},
			MediaType: prev.GetMediaType(), Filename: prev.GetFilename(), Metadata: prev.GetMetadata(),
			Sealed: slices.Compact(slices.Sorted(slices.Values(slices.Concat(prev.GetSealed(), p.GetSealed())))),
		}
	}
	return parts
}

func continues(prev, next *Part) bool {
	return prev.IsText() && next.IsText() &&
		(next.GetMediaType() == "" || next.GetMediaType() == prev.GetMediaType()) &&
		(next.GetFilename() == "" || next.GetFilename() == prev.GetFilename()) &&
		(len(next.GetMetadata()) == 0 || bytes.Equal(next.GetMetadata(), prev.GetMetadata()))
}

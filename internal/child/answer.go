package child

import (
	"errors"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/sluice/sluice/internal/a2apart"
	"github.com/sluice/sluice/internal/fault"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// answer folds a task's artifacts and relays them while they grow. The SDK's own fold
// copies the artifact at every chunk, and refuses a first chunk that is marked as an append.
type answer struct {
	artifacts []*artifact
	// write is nil if nothing is relayed.
	write   func(...*sluicev1.Part) error
	written []*sluicev1.Part
	// tip is the artifact whose end is the end of what has been written, if there is one.
	tip *artifact
}

type artifact struct {
	id     a2a.ArtifactID
	parts  []*sluicev1.Part
	closed bool
}

// reset starts again from a snapshot of the task.
func (a *answer) reset(artifacts []*a2a.Artifact) {
	a.artifacts, a.tip = nil, nil
	for _, snapshot := range artifacts {
		if snapshot != nil {
			a.artifacts = append(a.artifacts, &artifact{id: snapshot.ID, parts: a2apart.From(snapshot.Parts)})
		}
	}
}

func (a *answer) update(event *a2a.TaskArtifactUpdateEvent) error {
	if event.Artifact == nil {
		return nil
	}
	i := slices.IndexFunc(a.artifacts, func(known *artifact) bool { return known.id == event.Artifact.ID })
	if i < 0 {
		i, a.artifacts = len(a.artifacts), append(a.artifacts, &artifact{id: event.Artifact.ID})
	}
	target, parts := a.artifacts[i], a2apart.From(event.Artifact.Parts)
	if !event.Append {
		target.parts = nil
	}
	target.parts, target.closed = append(target.parts, parts...), event.LastChunk
	if event.Append && target == a.tip {
		return a.emit(parts)
	}
	return a.relay()
}

// relay writes what can no longer have anything put in front of it: the artifacts up to
// the first that is still open. It begins only when there is an open one, since a child
// that has finished is cheaper to release whole.
func (a *answer) relay() error {
	if a.tip = nil; a.write == nil {
		return nil
	}
	var settled []*sluicev1.Part
	var last *artifact
	for _, last = range a.artifacts {
		if settled = append(settled, last.parts...); !last.closed {
			break
		}
	}
	if last == nil || last.closed && len(a.written) == 0 {
		return nil
	}
	// A child that replaces its artifact usually sends a longer version of the same text.
	// If it does not, it may still return to it; finish decides.
	rest, ok := remainder(a.written, settled)
	if !ok {
		return nil
	}
	a.tip = last
	return a.emit(rest)
}

func (a *answer) emit(parts []*sluicev1.Part) error {
	if len(parts) == 0 {
		return nil
	}
	a.written = append(a.written, parts...)
	return a.write(parts...)
}

func (a *answer) parts() (all []*sluicev1.Part) {
	for _, artifact := range a.artifacts {
		all = append(all, joinChunks(artifact.parts)...)
	}
	return all
}

// finish returns the whole answer and relays the rest of it. The status message of a
// completed task counts only where the artifacts hold no text: otherwise it is a "Done".
func (a *answer) finish(status []*sluicev1.Part) ([]*sluicev1.Part, error) {
	all := a.parts()
	if !slices.ContainsFunc(all, (*sluicev1.Part).IsText) {
		all = append(all, status...)
	}
	if len(a.written) == 0 {
		return all, nil
	}
	rest, ok := remainder(a.written, all)
	if !ok {
		return nil, fault.New(sluicev1.CodeChildFailed, errors.New("the child took back part of an answer that was already streaming"))
	}
	return all, a.emit(rest)
}

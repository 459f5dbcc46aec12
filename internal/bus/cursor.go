package bus

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn"
)

// What an attempt at an entry may find in its log.
var (
	// ErrSuperseded means that another worker has handed the entry on.
	ErrSuperseded = errors.New("the entry already has a successor")
	// ErrNoted means that another worker has left a note, which this one must start from.
	ErrNoted = errors.New("the entry has a newer note")
	// ErrEntryMissing means that the log does not show the entry. Either the log has been deleted, or
	// the answer came from a server that has not yet learnt that it is no longer the leader. So the
	// entry must be given back and not acknowledged: it comes again only if it still exists.
	ErrEntryMissing = errors.New("the journal does not show the entry")
	// ErrUndecodable marks an entry that no retry can read.
	ErrUndecodable = errors.New("the entry is not an envelope of its turn")
)

// Note stands in the place of a stage in the subject of a checkpoint within a stage. No consumer reads it.
const Note turn.Stage = "note"

// A Cursor is one attempt's place in a turn's log.
type Cursor struct {
	// Entry is the sequence of the entry that is being worked on, and Head that of the last message
	// that the attempt knows of. Both are 0 for a log that is yet to begin.
	Entry, Head uint64

	journal *Journal
	// conversation is named by a log's first entry, if that has to keep its order.
	conversation string
	// stored has the chunks of the entry, if it is a large one. Its successor need not write them again.
	stored []string
	// direct is the stage that was handed the turn without a write, at directAt.
	direct   turn.Stage
	directAt time.Time
}

// Direct returns the cursor for a stage that is handed the turn without a write. The entry that it appends
// says so, for Trace.
func (c *Cursor) Direct(stage turn.Stage) *Cursor {
	direct := *c
	direct.direct, direct.directAt = stage, time.Now()
	return &direct
}

// At returns a cursor on an entry.
func (j *Journal) At(entry uint64) *Cursor { return &Cursor{Entry: entry, Head: entry, journal: j} }

// Append adds an envelope for a stage, or a Note. If another write came first, it returns ErrNoted
// or ErrSuperseded, or ErrEntryMissing if it cannot tell.
func (c *Cursor) Append(ctx context.Context, env *meshv1.Envelope, stage turn.Stage) error {
	sequence, err := c.journal.appendAt(ctx, env, stage, *c)
	if err == nil {
		c.Head = sequence
	}
	return err
}

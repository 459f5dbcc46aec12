package store

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strconv"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// NewTask returns the snapshot that the task starts from if this turn is its first.
func (o Open) NewTask() *sluicev1.Task {
	env, now := o.Envelope, timestamppb.New(o.Now)
	return &sluicev1.Task{
		TaskId: env.GetTaskId(), User: env.GetUser(), ContextId: cmp.Or(env.GetContextId(), env.GetTaskId()),
		Status: &sluicev1.Status{State: sluicev1.State_STATE_WORKING}, CreatedAt: now, UpdatedAt: now,
	}
}

// Messages returns how many messages an exchange counts as.
func Messages(e *sluicev1.Exchange) int { return 1 + min(1, len(e.GetAnswer())) }

// Hash returns a short name for a list of texts, which is safe in a subject and in SQL.
func Hash(texts ...string) string {
	var all []byte
	for _, text := range texts {
		all = append(binary.AppendUvarint(all, uint64(len(text))), text...)
	}
	sum := sha256.Sum256(all)
	return base64.RawURLEncoding.EncodeToString(sum[:24])
}

// Token is like Hash for one text, but leaves a well-formed id readable.
func Token(id string) string {
	if subjects.ValidID(id) {
		return id
	}
	return "=" + Hash(id)
}

// PageToken names a place in the order in which tasks were created.
func PageToken(place int64) string { return strconv.FormatInt(place, 10) }

// Before returns the place that the page lies before, or first for the first page.
func (q ListQuery) Before(first int64) (int64, error) {
	if q.PageToken == "" {
		return first, nil
	}
	place, err := strconv.ParseInt(q.PageToken, 10, 64)
	if err != nil || place <= 0 {
		return 0, ErrBadPageToken
	}
	return min(place, first), nil
}

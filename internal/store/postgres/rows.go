package postgres

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// taskColumns are what scanTask reads, of a row named t.
const taskColumns = `coalesce((t).version, 0), coalesce((t).tenant, ''), (t).snapshot, coalesce((t).event_cursor, ` +
	`0), (t).checkpoint,
	coalesce((t).turn, ''), (t).turns, (t).opened_at, (t).parked`

// scanTask reads taskColumns, and any columns after them into more.
func scanTask(row pgx.Row, more ...any) (*meshv1.TaskRecord, error) {
	r := new(meshv1.TaskRecord)
	var snapshot, checkpoint, parked []byte
	var opened *time.Time
	columns := []any{&r.Version, &r.Tenant, &snapshot, &r.EventCursor, &checkpoint, &r.Turn, &r.Turns, &opened, &parked}
	if err := row.Scan(append(columns, more...)...); err != nil {
		return nil, err
	}
	if r.GetVersion() > store.Version {
		return nil, fmt.Errorf("a task was written by a newer release, in format %d", r.GetVersion())
	}
	if opened != nil {
		r.OpenedAt = timestamppb.New(*opened)
	}
	return r, errors.Join(decodeSnapshot(snapshot, r), decode(checkpoint, &r.Checkpoint), decode(parked, &r.Parked))
}

// snapshot returns the column that holds a task and then its history, whose field number a task
// leaves free. So the release before this one can share the database, and a close writes one value.
func (e *encoder) snapshot(c store.Close) []byte {
	return append(e.encode(c.Task), e.encode(&meshv1.TaskRecord{History: c.History})...)
}

// decodeSnapshot gives r its task and its history.
func decodeSnapshot(column []byte, r *meshv1.TaskRecord) error {
	if err := decode(column, &r.Task); err != nil || r.GetTask() == nil {
		return err
	}
	task, rest := r.GetTask().ProtoReflect(), new(meshv1.TaskRecord)
	err := proto.Unmarshal(task.GetUnknown(), rest)
	r.History = rest.GetHistory()
	task.SetUnknown(rest.ProtoReflect().GetUnknown())
	return err
}

type message[T any] interface {
	*T
	proto.Message
}

// decode reads a column into a message, which stays nil for NULL.
func decode[T any, M message[T]](column []byte, into *M) error {
	if column == nil {
		return nil
	}
	*into = new(T)
	return proto.Unmarshal(column, *into)
}

func decodeAll[T any, M message[T]](columns [][]byte) ([]M, error) {
	all := make([]M, len(columns))
	for i, column := range columns {
		if err := decode(column, &all[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// An encoder turns messages into columns, nil into NULL, and keeps the errors for later.
type encoder struct{ err error }

func (e *encoder) encode(m proto.Message) []byte {
	column, err := proto.Marshal(m)
	e.err = errors.Join(e.err, err)
	return column
}

func stateName(s sluicev1.State) string { return strings.TrimPrefix(s.String(), "STATE_") }

package replay

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/plainjson"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// State returns the JSON under a key of the conversation's state, or nil. The first run
// reads the state as it is by then, so a pause hides no other task's writes.
// If change is not nil, the first run also stores what it makes of that value.
func (s *Session) State(key string, change func([]byte) ([]byte, error)) (value []byte, err error) {
	key = strings.ToValidUTF8(key, "\uFFFD")
	sum := digest(nil, key, fmt.Sprint(change != nil))
	var fresh *meshv1.Operation
	s.do(func() {
		op, ok := s.begin(meshv1.Operation_KIND_STATE, sum)
		if ok && op == nil {
			op = &meshv1.Operation{Kind: meshv1.Operation_KIND_STATE, Digest: sum, Value: state(s.Env)[key]}
			fresh = op
			s.add(op)
		}
		// Nothing may be noted between the record and its write.
		value, s.inStep = op.GetValue(), change != nil
	})
	if change == nil {
		return value, nil
	}
	value, err = change(value)
	s.do(func() {
		s.inStep = false
		if fresh == nil || err != nil {
			return
		}
		changed := withValue(s.Env, key, value)
		if len(changed) > s.StateBytes && len(changed) > len(s.Env.GetState()) {
			s.fail(sluicev1.CodeContractViolation,
				"would keep %d bytes of state%s, and max_state_bytes allows %d. Keep less, or raise the limit",
				len(changed), where(" at", s.at), s.StateBytes)
			return
		}
		s.Env.State = changed
		fresh.Key, fresh.Written = []byte(key), digest(nil, string(state(s.Env)[key]))
	})
	return value, err
}

func state(env *meshv1.Envelope) map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	_ = json.Unmarshal(env.GetState(), &values) // It is empty, or withValue wrote it.
	return values
}

// withValue returns the state with a key set, or removed for null.
func withValue(env *meshv1.Envelope, key string, value []byte) []byte {
	values := state(env)
	values[key] = value
	if len(value) == 0 || string(value) == "null" {
		delete(values, key)
	}
	return plainjson.Of(values)
}

// undo takes a write back, unless another task has written over it.
func undo(env *meshv1.Envelope, op *meshv1.Operation) {
	if key := string(op.GetKey()); bytes.Equal(op.GetWritten(), digest(nil, string(state(env)[key]))) {
		env.State = withValue(env, key, op.GetValue())
	}
}

// seen returns what read gave when the task first asked for it.
func (s *Session) seen(name string, read func() []byte) []byte {
	value, ok := s.record.GetSeen()[name]
	if !ok {
		value = read()
		if s.record.Seen == nil {
			s.record.Seen = map[string][]byte{}
		}
		s.record.Seen[name] = value
	}
	return value
}

// view returns a copy of some fields of the envelope, as the task first saw them.
func (s *Session) view(name string, fields *meshv1.Envelope) *meshv1.Envelope {
	if _, seen := s.record.GetSeen()[name]; !seen && s.answered && name != "work" {
		// The envelope no longer has them.
		s.misuse("first reads the "+name+" after its answer", "Read it before AfterAnswer")
	}
	view := new(meshv1.Envelope)
	// The envelope that they come from has been through both already.
	_ = proto.Unmarshal(s.seen(name, func() []byte { data, _ := proto.Marshal(fields); return data }), view)
	return view
}

func (s *Session) app(namespace string) (settings []byte) {
	namespace = strings.ToValidUTF8(namespace, "\uFFFD")
	s.do(func() { settings = s.seen("app."+namespace, func() []byte { return s.App[namespace] }) })
	return settings
}

// TurnID returns the id of the turn that a context belongs to. A workflow gets the turn in which it first
// came as far as it is now, so that a replay after a pause reads the same.
func TurnID(ctx context.Context) string {
	id := ScopeFrom(ctx).Turn
	if s, inWorkflow := ctx.Value(sessionKey{}).(*Session); inWorkflow {
		s.do(func() {
			if !s.concluding {
				id = string(s.seen(fmt.Sprint("turn.", s.next), func() []byte { return []byte(id) }))
			}
		})
	}
	return id
}

// Earlier returns the conversation's turns that belong to other tasks, and the summary of
// those before them.
func (s *Session) Earlier() (history []*meshv1.Exchange, summary string) {
	s.do(func() {
		others := slices.DeleteFunc(slices.Clone(s.History), func(e *meshv1.Exchange) bool {
			return e.GetTaskId() == s.Env.GetTaskId()
		})
		view := s.view("history", &meshv1.Envelope{History: others, Summary: s.Env.GetSummary()})
		summary = view.GetSummary()
		for _, e := range view.GetHistory() {
			history = append(history, &meshv1.Exchange{
				Request: s.partsAsRead(e.GetRequest()), Answer: s.partsAsRead(e.GetAnswer()),
			})
		}
	})
	return history, summary
}

// Said returns the task's request and the replies that the function has been given so far.
func (s *Session) Said() (messages []*sluicev1.Message) {
	s.do(func() {
		messages = append(messages, s.asRead(s.record.GetRequest()))
		for _, op := range s.record.GetOperations()[:s.next] {
			if op.GetReply() != nil {
				messages = append(messages, s.asRead(op.GetReply()))
			}
		}
	})
	return messages
}

// Memories returns what is remembered of the user.
func (s *Session) Memories() (memories []*sluicev1.Memory) {
	s.do(func() { memories = s.view("memories", &meshv1.Envelope{Memories: s.Env.GetMemories()}).GetMemories() })
	return memories
}

// AddWork notes a candidate for the work memory.
func (s *Session) AddWork(item *meshv1.WorkItem) {
	s.do(func() {
		switch progress := s.Env.GetProgress(); {
		case !s.WorkMemory:
			s.misuse("uses the work memory, which is off", "Set enabled = true in [work_memory]")
		case s.inStep:
			s.misuse("adds to the work memory inside a Step, which a replay skips", "Move it out of the Step")
		case len(progress.GetWorkItems()) == maxOperations:
			s.misuse("adds too much to the work memory", "End its loop")
		default:
			progress.WorkItems = append(progress.WorkItems, item)
		}
	})
}

// Work returns the work memory with this task's candidates, oldest first. With a query,
// it returns up to limit of the items that bear on it.
func (s *Session) Work(query string, limit int) (items []*meshv1.WorkItem) {
	s.do(func() {
		items = s.view("work", &meshv1.Envelope{WorkMemory: s.Env.GetWorkMemory()}).GetWorkMemory().GetItems()
		for _, item := range s.Env.GetProgress().GetWorkItems() {
			items = slices.DeleteFunc(items, func(old *meshv1.WorkItem) bool {
				return item.GetKey() != "" && old.GetKey() == item.GetKey()
			})
			items = append(items, proto.CloneOf(item))
		}
		if query == "" {
			items = items[max(0, len(items)-limit):]
		} else {
			items = s.Recall(items, query, limit)
		}
	})
	return items
}

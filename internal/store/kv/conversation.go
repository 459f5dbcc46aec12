package kv

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// closedKept is how many closed turns a conversation remembers.
	closedKept = 2 * store.MaxWaiting
	// headRoom is the part of a message that history leaves to the headers, the head and
	// the growth of the summary.
	headRoom = 32 << 10
)

// A turnID names a turn within a tenant.
type turnID struct {
	Task string `json:"task"`
	Turn string `json:"turn"`
}

func (id turnID) hash() string { return store.Hash(id.Task, id.Turn)[:16] }

// A conversation is stored as a line of JSON, its notes, and then the length-delimited
// exchanges, which an open passes on without decoding them.
type conversation struct {
	entry
	history []byte
	notes   [3][]byte

	Version int    `json:"version"`
	Holder  turnID `json:"holder,omitzero"`
	// Woken is when the holder left the queue; zero if it never waited.
	Woken   time.Time `json:"woken,omitzero"`
	Waiting []turnID  `json:"waiting,omitempty"`
	// Closed covers the time between a close's write here and its write to the task, in
	// which the task still names the turn.
	Closed    []string `json:"closed,omitempty"`
	ToolCalls int      `json:"toolCalls,omitempty"`
	NoteSizes [3]int   `json:"noteSizes,omitzero"`
}

// The places of a conversation's notes.
const (
	summaryNote = iota
	workNote
	stateNote
)

func conversationKey(c store.Conversation) string {
	return join("conv", store.Token(c.Tenant), store.Hash(c.User), contextToken(c.ContextID))
}

func conversationOf(tenant string, t *sluicev1.Task) string {
	return conversationKey(store.Conversation{Tenant: tenant, User: t.GetUser(), ContextID: t.GetContextId()})
}

func decodeConversation(e entry) (*conversation, error) {
	c := &conversation{entry: e}
	if !e.stored {
		return c, nil
	}
	head, history, _ := bytes.Cut(e.value, []byte("\n"))
	if err := json.Unmarshal(head, c); err != nil {
		return nil, fmt.Errorf("decode %s: %w", e.key, err)
	}
	for i, size := range c.NoteSizes {
		if size < 0 || size > len(history) {
			return nil, fmt.Errorf("decode %s: it is cut short", e.key)
		}
		c.notes[i], history = history[:size:size], history[size:]
	}
	c.history = history
	return c, readable(e.key, c.Version)
}

func (s *Store) conversation(ctx context.Context, key string) (*conversation, error) {
	e, err := s.get(ctx, key)
	if err != nil {
		return nil, err
	}
	return decodeConversation(e)
}

func (s *Store) putConversation(ctx context.Context, c *conversation, now time.Time) error {
	c.Version = store.Version
	for i, note := range c.notes {
		c.NoteSizes[i] = len(note)
	}
	head, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return s.put(ctx, &c.entry, slices.Concat(head, []byte("\n"), slices.Concat(c.notes[:]...), c.history), now)
}

func (c *conversation) held() bool { return c.Holder != turnID{} }

func (c *conversation) hasClosed(id turnID) bool { return slices.Contains(c.Closed, id.hash()) }

// ahead returns the tasks that get the conversation before a turn that does not hold it.
func (c *conversation) ahead(id turnID) []string {
	tasks := []string{c.Holder.Task}
	for _, w := range c.Waiting {
		if w == id {
			break
		}
		tasks = append(tasks, w.Task)
	}
	return tasks
}

// leave takes a turn out of the conversation, and gives its place to the next in line.
func (c *conversation) leave(id turnID, now time.Time) {
	c.Waiting = slices.DeleteFunc(c.Waiting, func(w turnID) bool { return w == id })
	if c.Holder != id {
		return
	}
	c.Holder, c.Woken = turnID{}, time.Time{}
	if len(c.Waiting) > 0 {
		c.Holder, c.Woken, c.Waiting = c.Waiting[0], now, c.Waiting[1:]
	}
}

func (c *conversation) exchanges() ([]*meshv1.Exchange, error) {
	var all []*meshv1.Exchange
	for r := bytes.NewReader(c.history); r.Len() > 0; {
		e := new(meshv1.Exchange)
		if err := (protodelim.UnmarshalOptions{MaxSize: -1}).UnmarshalFrom(r, e); err != nil {
			return nil, fmt.Errorf("decode %s: %w", c.key, err)
		}
		all = append(all, e)
	}
	return all, nil
}

// add takes in a close, and keeps the newest exchanges that are within its limits and,
// as they are stored, within room bytes.
func (c *conversation) add(end store.Close, room int) error {
	all, err := c.exchanges()
	if err == nil && end.Work != nil {
		c.notes[workNote], err = proto.Marshal(end.Work)
	}
	if err != nil {
		return err
	}
	if end.State != nil {
		c.notes[stateNote] = end.State
	}
	if end.Exchange != nil {
		all = append(all, end.Exchange)
	}
	first, messages, size := len(all), 0, 0
	for _, note := range c.notes {
		size, room = size+len(note), room-len(note)
	}
	for ; first > 0; first-- {
		n := proto.Size(all[first-1])
		messages, size, room = messages+store.Messages(all[first-1]), size+n, room-protowire.SizeBytes(n)
		if messages > end.MaxMessages || size > end.MaxBytes || room < 0 {
			break
		}
	}
	return c.keep(all[first:])
}

func (c *conversation) keep(exchanges []*meshv1.Exchange) error {
	var history bytes.Buffer
	for _, e := range exchanges {
		if _, err := protodelim.MarshalTo(&history, e); err != nil {
			return err
		}
	}
	c.history = history.Bytes()
	return nil
}

// recall gives an open all that the conversation keeps.
func (c *conversation) recall(opened *store.Opened) (err error) {
	opened.Summary, opened.State, opened.Work = string(c.notes[summaryNote]), c.notes[stateNote], new(meshv1.WorkMemory)
	opened.History, err = c.exchanges()
	return errors.Join(err, proto.Unmarshal(c.notes[workNote], opened.Work))
}

// History implements store.Store.
func (s *Store) History(ctx context.Context, name store.Conversation) ([]*meshv1.Exchange, error) {
	c, err := s.conversation(ctx, conversationKey(name))
	if err != nil {
		return nil, err
	}
	return c.exchanges()
}

// Summary implements store.Store.
func (s *Store) Summary(ctx context.Context, name store.Conversation) (string, error) {
	c, err := s.conversation(ctx, conversationKey(name))
	if err != nil {
		return "", err
	}
	return string(c.notes[summaryNote]), nil
}

// Fold implements store.Store.
func (s *Store) Fold(ctx context.Context, name store.Conversation, f store.Fold) error {
	through := store.ExchangeKey(f.Through)
	return retry(ctx, func() error {
		c, err := s.conversation(ctx, conversationKey(name))
		if err != nil {
			return err
		}
		all, err := c.exchanges()
		at := slices.IndexFunc(all, func(e *meshv1.Exchange) bool { return store.ExchangeKey(e) == through })
		if at < 0 || string(c.notes[summaryNote]) != f.From {
			return err
		}
		c.notes[summaryNote] = []byte(f.To)
		if err := c.keep(all[at+1:]); err != nil {
			return err
		}
		return s.putConversation(ctx, c, c.written)
	})
}

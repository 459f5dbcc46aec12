package memory

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// transcriptBytes is the most content in a page of more than one exchange.
const transcriptBytes = 256 << 10

// A bookmark is the content of a transcript's page token.
type bookmark struct {
	// Tasks is the store's token for the page of tasks in which Task lies, or a later one.
	Tasks string `json:",omitempty"`
	// Left of the exchanges of Task are still to come. No Task means those of expired tasks.
	Task string `json:",omitempty"`
	Left int
}

// readBookmark returns nil for the first page.
func readBookmark(token string) (*bookmark, error) {
	if token == "" {
		return nil, nil
	}
	at := new(bookmark)
	text, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || json.Unmarshal(text, at) != nil || at.Left <= 0 {
		return nil, errBadPageToken
	}
	return at, nil
}

// A page of a transcript is filled from its newest exchange back.
type page struct {
	limit, bytes int
	exchanges    []*sluicev1.Exchange
	// from is where the page begins, until that has been reached.
	from *bookmark
	// next is set once the page is full.
	next *bookmark
}

// add takes the exchanges that here names, as far as they fit.
func (p *page) add(exchanges []*sluicev1.Exchange, here bookmark) {
	if p.from != nil {
		exchanges = exchanges[:min(p.from.Left, len(exchanges))]
		p.from = nil
	}
	for i, e := range slices.Backward(exchanges) {
		p.bytes += proto.Size(e)
		if len(p.exchanges) == p.limit || len(p.exchanges) > 0 && p.bytes > transcriptBytes {
			here.Left = i + 1
			p.next = &here
			return
		}
		p.exchanges = append(p.exchanges, e)
	}
}

func (p *page) transcript(contextID string) *sluicev1.Transcript {
	slices.Reverse(p.exchanges)
	t := &sluicev1.Transcript{ContextId: contextID, Exchanges: p.exchanges}
	if p.next != nil {
		text, _ := json.Marshal(p.next) // It has only texts and a number.
		t.NextPageToken = base64.RawURLEncoding.EncodeToString(text)
	}
	return t
}

func (a *api) history(ctx context.Context, req *sluicev1.HistoryRequest) (*sluicev1.Transcript, error) {
	from, err := readBookmark(req.GetPageToken())
	if err != nil {
		return nil, err
	}
	record, err := a.record(ctx, req.GetTaskId(), req.GetUser())
	if err != nil {
		return nil, err
	}
	exchanges, err := a.exchanges(ctx, record)
	p := &page{limit: pageSize(req.GetPageSize()), from: from}
	p.add(exchanges, bookmark{Task: req.GetTaskId()})
	return p.transcript(record.GetTask().GetContextId()), err
}

// getConversation reads the conversation's tasks, newest first, and then what it keeps of expired ones.
func (a *api) getConversation(ctx context.Context, req *sluicev1.ConversationGetRequest) (*sluicev1.Transcript, error) {
	name, err := a.conversation(req.GetUser(), req.GetContextId())
	if err != nil {
		return nil, err
	}
	from, err := readBookmark(req.GetPageToken())
	if err != nil {
		return nil, err
	}
	p := &page{limit: pageSize(req.GetPageSize()), from: from}
	stored := map[string]bool{}
	if from == nil || from.Task != "" {
		if err := a.addTasks(ctx, p, name, stored); err != nil {
			return nil, err
		}
		p.from = nil
	}
	if p.next == nil {
		if err := a.addExpired(ctx, p, name, stored); err != nil {
			return nil, err
		}
	}
	t := p.transcript(name.ContextID)
	// A paused task may have been answered after later ones.
	t.Sort()
	return t, nil
}

// addTasks adds the exchanges of stored tasks, and notes each task that it meets.
func (a *api) addTasks(ctx context.Context, p *page, name store.Conversation, stored map[string]bool) error {
	query := store.ListQuery{
		Tenant: a.tenant, User: name.User, ContextID: name.ContextID, Limit: defaultPage,
		PageToken: cmp.Or(p.from, &bookmark{}).Tasks,
	}
	for {
		records, next, err := a.store.List(ctx, query)
		if errors.Is(err, store.ErrBadPageToken) {
			return errBadPageToken
		}
		if err != nil {
			return err
		}
		for _, record := range records {
			task := record.GetTask().GetTaskId()
			stored[task] = true
			if p.from != nil && p.from.Task != task {
				continue
			}
			exchanges, err := a.exchanges(ctx, record)
			if err != nil {
				return err
			}
			p.add(exchanges, bookmark{Tasks: query.PageToken, Task: task})
			if p.next != nil {
				return nil
			}
		}
		if next == "" {
			return nil
		}
		query.PageToken = next
	}
}

// addExpired adds the exchanges that have outlived their tasks.
func (a *api) addExpired(ctx context.Context, p *page, name store.Conversation, stored map[string]bool) error {
	kept, err := a.store.Conversation(ctx, name)
	switch missing := errors.Is(err, store.ErrNoConversation); {
	case missing && len(stored) == 0:
		return errNoConversation
	case err != nil && !missing:
		return err
	}
	var expired []*sluicev1.Exchange
	for _, e := range kept.Exchanges {
		if stored[e.GetTaskId()] {
			continue
		}
		record, err := a.taskOf(ctx, name, e.GetTaskId())
		if err != nil {
			return err
		}
		if record == nil {
			expired = append(expired, public(e, sluicev1.State_STATE_UNSPECIFIED))
		}
	}
	p.add(expired, bookmark{})
	return nil
}

// taskOf returns a task if it is stored and belongs to the conversation, and otherwise nil.
func (a *api) taskOf(ctx context.Context, name store.Conversation, id string) (*meshv1.TaskRecord, error) {
	record, err := a.record(ctx, id, name.User)
	if errors.Is(err, errNotFound) || err == nil && record.GetTask().GetContextId() != name.ContextID {
		return nil, nil
	}
	return record, err
}

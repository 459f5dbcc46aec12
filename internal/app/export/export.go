// Package export writes all that a mesh holds of one person as a JSON document.
package export

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	pageSize       = 200
	requestTimeout = 15 * time.Second
)

// Person names whose data is wanted.
type Person struct{ Orchestrator, Tenant, User string }

type export struct {
	Person
	nc  *nats.Conn
	api *client.Client
	doc *document
	// tasks are the person's, oldest first.
	tasks []*sluicev1.Task
}

// Write has one conversation's text and one turn's files in memory at a time. After an error,
// what it has written is not valid JSON, so it cannot pass for a whole export.
func Write(ctx context.Context, w io.Writer, nc *nats.Conn, of Person) error {
	api, err := client.New(nc, of.Orchestrator, client.WithTenant(of.Tenant))
	if err != nil {
		return err
	}
	x := &export{Person: of, nc: nc, api: api, doc: newDocument(w)}
	if err := x.listTasks(ctx); err != nil {
		return err
	}
	x.doc.open("", '{')
	x.doc.value("user", of.User)
	x.doc.value("tenant", of.Tenant)
	x.doc.value("exportedAt", time.Now().UTC())
	for _, section := range []struct {
		name  string
		write func(context.Context) error
	}{
		{"memories", x.memories}, {"conversations", x.conversations}, {"tasks", x.listedTasks},
		{"explanations", x.explanations}, {"usage", x.usage}, {"amounts", x.amounts}, {"audit", x.audit},
	} {
		x.doc.open(section.name, '[')
		if err := section.write(ctx); err != nil {
			return fmt.Errorf("%s: %w", section.name, err)
		}
		x.doc.close(']')
	}
	x.doc.close('}')
	return x.doc.finish()
}

func (x *export) listTasks(ctx context.Context) error {
	query := &sluicev1.ListRequest{User: x.User, PageSize: pageSize}
	for more := true; more; more = query.GetPageToken() != "" {
		page, err := x.api.List(ctx, query)
		if err != nil {
			return err
		}
		x.tasks, query.PageToken = append(x.tasks, page.GetTasks()...), page.GetNextPageToken()
	}
	slices.Reverse(x.tasks)
	return nil
}

func (x *export) listedTasks(context.Context) error {
	for _, task := range x.tasks {
		x.doc.value("", task)
	}
	return nil
}

func (x *export) explanations(ctx context.Context) error {
	for _, task := range x.tasks {
		var text wrapperspb.BytesValue
		err := x.ask(ctx, "explain", &sluicev1.GetRequest{TaskId: task.GetTaskId(), User: x.User}, &text)
		if refused, _ := errors.AsType[*sluicev1.Failure](err); refused.GetErrorCode() == sluicev1.CodeNotFound {
			continue // It has expired since it was listed.
		}
		if err != nil {
			return err
		}
		x.doc.value("", json.RawMessage(text.GetValue()))
	}
	return nil
}

func (x *export) memories(ctx context.Context) error {
	memories, err := x.api.Memories(ctx, x.User)
	for _, memory := range memories {
		x.doc.value("", memory)
	}
	return err
}

func (x *export) usage(ctx context.Context) error {
	totals := new(meshv1.UsageTotals)
	err := x.ask(ctx, "usage", &meshv1.UsageRequest{User: x.User}, totals)
	for _, model := range totals.GetModels() {
		x.doc.value("", model)
	}
	return err
}

// amounts are those that count towards the person's totals.
func (x *export) amounts(ctx context.Context) error {
	ledger := new(meshv1.Ledger)
	err := x.ask(ctx, "ledger", &meshv1.LedgerRequest{User: x.User}, ledger)
	for _, entry := range ledger.GetEntries() {
		x.doc.value("", map[string]any{
			"tool": entry.GetAlias(), "amount": entry.GetAmount(), "waiting": entry.GetOpen(),
			"countsUntil": entry.Until(),
		})
	}
	return err
}

// conversations include those that have expired before their tasks.
func (x *export) conversations(ctx context.Context) error {
	var ids []string
	for _, task := range x.tasks {
		ids = append(ids, task.GetContextId())
	}
	query := &sluicev1.ConversationListRequest{User: x.User, PageSize: pageSize}
	for more := true; more; more = query.GetPageToken() != "" {
		page, err := x.api.Conversations(ctx, query)
		if err != nil {
			return err
		}
		for _, listed := range page.GetConversations() {
			ids = append(ids, listed.GetContextId())
		}
		query.PageToken = page.GetNextPageToken()
	}
	written := map[string]bool{}
	for _, id := range ids {
		if written[id] {
			continue
		}
		written[id] = true
		if err := x.conversation(ctx, id); err != nil && !errors.Is(err, client.ErrNoConversation) {
			return err
		}
	}
	return nil
}

func (x *export) conversation(ctx context.Context, id string) error {
	transcript, err := x.api.Conversation(ctx, x.User, id)
	if err != nil {
		return err
	}
	notes := new(meshv1.Notes)
	if err := x.ask(ctx, "notes", &meshv1.NotesRequest{User: x.User, ContextId: id}, notes); err != nil {
		return err
	}
	x.doc.open("", '{')
	x.doc.value("contextId", id)
	x.doc.value("notes", notes)
	x.doc.open("exchanges", '[')
	for _, e := range transcript.GetExchanges() {
		whole, err := x.withFiles(ctx, e)
		if err != nil {
			return err
		}
		x.doc.value("", whole)
	}
	x.doc.close(']')
	x.doc.close('}')
	return nil
}

// withFiles returns a copy that holds its files' bytes. One that has expired stays a blob.
func (x *export) withFiles(ctx context.Context, e *sluicev1.Exchange) (*sluicev1.Exchange, error) {
	e = proto.CloneOf(e)
	for _, part := range slices.Concat(e.GetRequest(), e.GetAnswer()) {
		if part.GetBlob() == nil || !part.IsFile() {
			continue
		}
		var content bytes.Buffer
		switch err := x.api.Download(ctx, &content, x.User, e.GetTaskId(), part); {
		case err == nil:
			part.Content = &sluicev1.Part_Raw{Raw: content.Bytes()}
		case !errors.Is(err, client.ErrNotFound):
			return nil, err
		}
	}
	return e, nil
}

// audit writes the records that name the person, and all records of their tasks.
func (x *export) audit(ctx context.Context) error {
	byID := map[string]*meshv1.AuditRecord{}
	// The nil task asks for the records whose actor is the person.
	for _, task := range append([]*sluicev1.Task{nil}, x.tasks...) {
		query := &meshv1.AuditRequest{User: x.User, TaskId: task.GetTaskId()}
		for more := true; more; more = query.GetPageToken() != "" {
			page := new(meshv1.AuditPage)
			if err := x.ask(ctx, "audit", query, page); err != nil {
				return err
			}
			for _, record := range page.GetRecords() {
				byID[record.GetId()] = record
			}
			query.PageToken = page.GetNextPageToken()
		}
	}
	for _, record := range slices.SortedFunc(maps.Values(byID), func(a, b *meshv1.AuditRecord) int {
		return cmp.Or(a.GetTime().AsTime().Compare(b.GetTime().AsTime()), cmp.Compare(a.GetId(), b.GetId()))
	}) {
		x.doc.value("", record)
	}
	return nil
}

// ask uses a verb that only operators have.
func (x *export) ask(ctx context.Context, verb string, request, reply proto.Message) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := bus.Ask(ctx, x.nc, subjects.Export(x.Orchestrator, x.Tenant, verb), request, reply)
	if _, refused := errors.AsType[*sluicev1.Failure](err); err != nil && !refused {
		return fmt.Errorf("only an operator's NATS user may ask %w", err)
	}
	return err
}

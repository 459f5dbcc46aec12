package memory

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/store"
)

// exportVerbs give an operator, or another service, what the public verbs withhold.
var exportVerbs = map[string]verb{
	"explain": typed((*api).explain), "conversation": typed((*api).conversationOfTask),
	"notes": typed((*api).notes), "usage": typed((*api).usageTotals), "audit": typed((*api).audit),
	"ledger": typed((*api).ledger),

	bus.SaltVerb: typed((*api).salt), bus.PlaceholdersVerb: typed((*api).placeholders),
}

func (a *api) notes(ctx context.Context, req *meshv1.NotesRequest) (*meshv1.Notes, error) {
	kept, err := a.kept(ctx, req.GetUser(), req.GetContextId())
	if err != nil {
		return nil, err
	}
	values, err := a.valuesOf(ctx, req.GetUser(), req.GetContextId())
	return &meshv1.Notes{Summary: kept.Summary, WorkMemory: kept.Work, State: kept.State, Values: values}, err
}

func (a *api) usageTotals(ctx context.Context, req *meshv1.UsageRequest) (*meshv1.UsageTotals, error) {
	if req.GetUser() == "" {
		return nil, errNoUser
	}
	rows, err := a.store.Usage(ctx, store.UsageQuery{Tenant: a.tenant, User: req.GetUser(), ByModel: true})
	totals := new(meshv1.UsageTotals)
	for _, row := range rows {
		totals.Models = append(totals.Models, &meshv1.Charge{
			Model: row.Model, InputTokens: row.Input, OutputTokens: row.Output, Cost: row.Cost,
			EstimatedTokens: row.Estimated, UnpricedTokens: row.Unpriced,
		})
	}
	return totals, err
}

func (a *api) audit(ctx context.Context, req *meshv1.AuditRequest) (*meshv1.AuditPage, error) {
	if req.GetUser() == "" {
		return nil, errNoUser
	}
	query := store.AuditQuery{
		Tenant: a.tenant, TaskID: req.GetTaskId(), Limit: largestPage, PageToken: req.GetPageToken(),
	}
	if req.GetTaskId() == "" {
		query.Actor = req.GetUser()
	}
	records, token, err := a.store.Audit(ctx, query)
	if errors.Is(err, store.ErrBadPageToken) {
		return nil, errBadPageToken
	}
	return &meshv1.AuditPage{Records: records, NextPageToken: token}, err
}

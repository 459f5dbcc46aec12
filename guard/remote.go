package guard

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/upstream"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A remoteRule is a rule of the prompt or the endpoint track.
type remoteRule struct {
	id        string
	evidence  bool
	annotates bool
	// tokenizes is set for a rule whose masks can be undone.
	tokenizes bool
	// ask returns hits with offsets into text. A hit about all of it has no span.
	ask func(ctx context.Context, text, evidence string) ([]hit, error)
}

func remoteRules(p *Policy, o *Options) (tracks [][]remoteRule) {
	var prompts, endpoints []remoteRule
	for _, r := range p.Prompt {
		rule := promptRule(r, o)
		rule.tokenizes = o.tokenizes && r.Action == ""
		prompts = append(prompts, rule)
	}
	for _, r := range p.Endpoint {
		rule := endpointRule(r, o)
		rule.tokenizes = o.tokenizes && r.Format == formatPresidio
		endpoints = append(endpoints, rule)
	}
	for _, r := range p.Custom {
		endpoints = append(endpoints, remoteRule{id: r.ID, ask: r.ask})
	}
	return slices.DeleteFunc([][]remoteRule{prompts, endpoints}, func(track []remoteRule) bool { return track == nil })
}

// render returns the projection as one text, a unit to a line but for a key and its value,
// with the units in it and where each starts.
func (p *projection) render() (text string, units []*unit, starts []int) {
	var b strings.Builder
	for i, u := range p.units {
		if u.field == FieldMediaType && (u.Text == "text/plain" || u.Text == "text/markdown") {
			continue
		}
		if u.label != "" && p.units[i-1].isKey {
			b.WriteString(": ")
		} else if b.Len() > 0 {
			b.WriteByte('\n')
		}
		units, starts = append(units, u), append(starts, b.Len())
		b.WriteString(u.Text)
	}
	return b.String(), units, starts
}

// askRemote runs the remote tracks on the content as it came, so that no mask hides a
// violation. It gives masks to their units, and returns the hits about all of the content.
func (g *Guard) askRemote(ctx context.Context, p *projection, evidence []*sluicev1.Part) (general []hit, err error) {
	text, units, starts := p.render()
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	for _, track := range g.remote {
		hits, err := askTrack(ctx, track, text, evidence)
		if err != nil {
			return nil, err
		}
		for _, h := range hits {
			if h.Action == Mask && (g.options.BlockOnly || !place(h, units, starts)) {
				h.Action = Block
			}
			if h.Action != Mask {
				h.Start, h.End = 0, 0
				general = append(general, h)
			}
		}
		if slices.ContainsFunc(general, blocks) {
			return general, nil
		}
	}
	g.vetRewrites(p)
	return general, nil
}

// askTrack runs a track's rules side by side. A block stops the others, and stands even
// if one of them has failed.
func askTrack(ctx context.Context, track []remoteRule, text string, evidence []*sluicev1.Part) ([]hit, error) {
	var shown string
	if slices.ContainsFunc(track, func(r remoteRule) bool { return r.evidence }) {
		shown = renderEvidence(evidence)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	answers, errs := make([][]hit, len(track)), make([]error, len(track))
	var wg sync.WaitGroup
	for i, rule := range track {
		wg.Go(func() {
			// No caller can recover on this goroutine.
			defer func() {
				if v := recover(); v != nil {
					errs[i] = fault.New(sluicev1.CodeInternalError, fault.Panic(v, debug.Stack()))
				}
			}()
			answers[i], errs[i] = rule.ask(ctx, text, shown)
			for k := range answers[i] {
				answers[i][k].Tokenized = rule.tokenizes && answers[i][k].Action == Mask
			}
			if slices.ContainsFunc(answers[i], blocks) {
				stop()
			}
		})
	}
	wg.Wait()
	hits := slices.Concat(answers...)
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 &&
		!slices.ContainsFunc(hits, blocks) {
		return nil, ruleError(track[i].id, errs[i])
	}
	return hits, nil
}

func ruleError(id string, err error) error {
	e := *fault.Transport(err)
	// A service's error page may quote the content, which must not reach a log.
	if status, ok := errors.AsType[*upstream.StatusError](e.Cause); ok {
		e.Cause = &upstream.StatusError{Status: status.Status}
	}
	e.Cause = errors.Join(fmt.Errorf("rule %q could not decide", id), e.Cause)
	return &e
}

// place gives each unit its share of a mask, and reports whether the mask can be applied.
// A rewrite has to lie within one unit.
func place(h hit, units []*unit, starts []int) (placed bool) {
	for i := max(0, sort.SearchInts(starts, h.Start+1)-1); i < len(units) && starts[i] < h.End; i++ {
		share := h
		share.Start, share.End = max(0, h.Start-starts[i]), min(len(units[i].Text), h.End-starts[i])
		if h.rewrite != nil && share.End-share.Start != h.End-h.Start {
			return false
		}
		if share.Start < share.End {
			units[i].hits, placed = append(units[i].hits, share), true
		}
	}
	return placed
}

// vetRewrites turns a rewrite into a block if anything else changes the content too, or if
// the deterministic tracks object to the new text.
func (g *Guard) vetRewrites(p *projection) {
	changes, vetting := len(p.hits()), *g
	vetting.local = slices.Concat(g.local, g.leftOut)
	for _, u := range p.units {
		for i, h := range u.hits {
			if h.rewrite == nil {
				continue
			}
			rewritten := unit{label: u.label}
			rewritten.Text = u.Text[:h.Start] + *h.rewrite + u.Text[h.End:]
			vetting.scanLocal(&rewritten)
			if changes > 1 || len(rewritten.hits) > 0 {
				u.hits[i].Action = Block
			}
		}
	}
}

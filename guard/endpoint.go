package guard

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/upstream"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	formatSluice     = "sluice"
	formatPresidio   = "presidio"
	formatModeration = "openai_moderation"

	defaultTimeout = 10 * time.Second
	maxReplyBytes  = 8 << 20
	// Presidio's usual threshold; below it are guesses such as any number for a bank account.
	presidioThreshold = 0.35
)

var errNoVerdict = fault.New(sluicev1.CodeInternalError,
	errors.New("the endpoint's reply is not a verdict of its format"))

// typeName is what an endpoint may call a type. The name goes into masks, unchecked.
var typeName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,39}$`)

type endpoint struct {
	EndpointRule
	options *Options
}

func endpointRule(r EndpointRule, o *Options) remoteRule {
	e := endpoint{r, o}
	ask := e.askSluice
	switch r.Format {
	case formatPresidio:
		ask = e.askPresidio
	case formatModeration:
		ask = e.askModeration
	}
	return remoteRule{id: r.ID, ask: func(ctx context.Context, text, _ string) ([]hit, error) { return ask(ctx, text) }}
}

func (e endpoint) hit(action Action, confidence float64) hit {
	return hit{Finding: Finding{Rule: e.ID, Type: e.ID, Action: action, Confidence: confidence}, refusal: e.Refusal}
}

func (e endpoint) post(ctx context.Context, request map[string]any, reply any) (err error) {
	url := e.URL
	if e.options.Expand != nil {
		if url, err = e.options.Expand(url); err != nil {
			return fault.New(sluicev1.CodeInternalError, err)
		}
	}
	token, err := upstream.Secret(e.TokenEnv)
	if err != nil {
		return err
	}
	client, err := upstream.Client(url, token, maxReplyBytes, sluicev1.CodeInternalError)
	if err != nil {
		return err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return fault.New(sluicev1.CodeInternalError, err)
	}
	timeout, _ := time.ParseDuration(e.Timeout) // validated; 0 if empty
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(timeout, defaultTimeout))
	defer cancel()
	// A redirect may turn the POST into a GET, and the answer would not be about our text.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return errNoVerdict }
	return fault.Retry(ctx, func() error {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return fault.New(sluicev1.CodeInternalError, err)
		}
		req.Header.Set("Content-Type", "application/json")
		res, err := client.Do(req)
		if err != nil {
			return fault.Transport(err)
		}
		defer res.Body.Close()
		answer, err := io.ReadAll(res.Body)
		if err != nil {
			return fault.Transport(err)
		}
		if res.StatusCode >= http.StatusMultipleChoices || json.Unmarshal(answer, reply) != nil {
			return errNoVerdict
		}
		return nil
	})
}

// A span is a value that an endpoint found, in code points. Presidio's names differ from ours.
type span struct {
	Start      *int    `json:"start"`
	End        int     `json:"end"`
	Type       string  `json:"type"`
	EntityType string  `json:"entity_type"`
	Score      float64 `json:"score"`
}

func spanHits(like hit, text string, spans []span) (hits []hit, err error) {
	var offsets []int
	for i := range text {
		offsets = append(offsets, i)
	}
	offsets = append(offsets, len(text))
	for _, s := range spans {
		if s.Start == nil || *s.Start < 0 || s.End <= *s.Start || s.End >= len(offsets) {
			return nil, errNoVerdict
		}
		h := like
		h.Start, h.End, h.Confidence = offsets[*s.Start], offsets[s.End], cmp.Or(s.Score, h.Confidence)
		if name := cmp.Or(s.Type, s.EntityType); typeName.MatchString(name) {
			h.Type = name
		}
		hits = append(hits, h)
	}
	return hits, nil
}

func (e endpoint) askSluice(ctx context.Context, text string) ([]hit, error) {
	var reply struct {
		Verdict    Action  `json:"verdict"`
		Confidence float64 `json:"confidence"`
		Spans      []span  `json:"spans"`
		Text       *string `json:"text"`
	}
	if err := e.post(ctx, map[string]any{"side": e.options.Side, "text": text}, &reply); err != nil {
		return nil, err
	}
	switch {
	case reply.Verdict == Allow:
		return nil, nil
	case reply.Verdict == Block, reply.Verdict == Mask && len(reply.Spans) == 0:
		return []hit{e.hit(Block, reply.Confidence)}, nil
	case reply.Verdict == Mask:
		return spanHits(e.hit(Mask, reply.Confidence), text, reply.Spans)
	case reply.Verdict == "rewrite" && reply.Text != nil:
		return rewrite(e.hit(Mask, reply.Confidence), text, *reply.Text), nil
	}
	return nil, errNoVerdict
}

// rewrite narrows a new text down to the one span of the old that it changes.
func rewrite(h hit, old, text string) []hit {
	if old == text {
		return nil
	}
	// The span keeps at least one character, so that it belongs to a unit.
	start, tail := 0, 0
	for start < min(len(old)-1, len(text)) && old[start] == text[start] {
		start++
	}
	for !utf8.RuneStart(old[start]) {
		start--
	}
	for start+tail < min(len(old)-1, len(text)) && old[len(old)-tail-1] == text[len(text)-tail-1] {
		tail++
	}
	for tail > 0 && !utf8.RuneStart(old[len(old)-tail]) {
		tail--
	}
	h.Start, h.End, h.rewrite = start, len(old)-tail, new(text[start:len(text)-tail])
	return []hit{h}
}

// entities returns what Presidio is to look for.
func (r EndpointRule) entities() []string {
	if len(r.Entities) == 0 {
		return []string{"PERSON", "LOCATION"}
	}
	return r.Entities
}

func (e endpoint) askPresidio(ctx context.Context, text string) ([]hit, error) {
	var reply []span
	request := map[string]any{
		"text": text, "language": cmp.Or(e.Language, "en"), "entities": e.entities(),
		"score_threshold": presidioThreshold,
	}
	if err := e.post(ctx, request, &reply); err != nil {
		return nil, err
	}
	if reply == nil {
		return nil, errNoVerdict
	}
	return spanHits(e.hit(e.options.PIIAction, 0), text, reply)
}

func (e endpoint) askModeration(ctx context.Context, text string) ([]hit, error) {
	type result struct {
		Flagged *bool              `json:"flagged"`
		Scores  map[string]float64 `json:"category_scores"`
	}
	var reply struct {
		Results []result `json:"results"`
	}
	if err := e.post(ctx, map[string]any{"input": text}, &reply); err != nil {
		return nil, err
	}
	if len(reply.Results) == 0 || slices.ContainsFunc(reply.Results, func(r result) bool { return r.Flagged == nil }) {
		return nil, errNoVerdict
	}
	i := slices.IndexFunc(reply.Results, func(r result) bool { return *r.Flagged })
	if i < 0 {
		return nil, nil
	}
	h := e.hit(Block, 0)
	for _, score := range reply.Results[i].Scores {
		h.Confidence = max(h.Confidence, score)
	}
	return []hit{h}, nil
}

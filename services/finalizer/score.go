package finalizer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/fence"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/model"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/extension"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/workflow"
)

var (
	scores = metrics.Factory.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "sluice_evaluator_score",
		Help:    "Scores from 0 to 1. The subject is answer, verification or agent:<alias>.",
		Buckets: []float64{0, .1, .2, .3, .4, .5, .6, .7, .8, .9, 1},
	}, []string{"evaluator", "subject"})
	scoreErrors = metrics.Factory.NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_evaluator_errors_total", Help: "Evaluations that gave no score.",
	}, []string{"evaluator", "subject", "code"})
)

const (
	// The reason comes first, so that a model has written it before it picks the number.
	scoreSchema = `{"type":"object","properties":{"reason":{"type":"string"},"score":{"type":"number"}},` +
		`"required":["reason","score"],"additionalProperties":false}`
	scoreRule = `Answer with JSON only: {"reason": "one sentence", "score": a number from 0 (worst) to 1 (best)}.`
)

var errNoScore = fault.New(sluicev1.CodeInternalError, errors.New("the evaluator gave no score from 0 to 1"))

// subject is what an evaluator is shown.
type subject struct {
	Schema  string  `json:"schema"`
	Request content `json:"request"`
	Answer  content `json:"answer"`
	// Evidence holds the results that the answer was made from.
	Evidence []content `json:"evidence,omitempty"`

	// messages holds the same in that order, part by part.
	messages [][]*sluicev1.Part
}

// content is a message without its files.
type content struct {
	Text string            `json:"text"`
	Data []json.RawMessage `json:"data,omitempty"`
}

func (t turnWork) subject(
	ctx context.Context, request, answer []*sluicev1.Part, evidence []*meshv1.Call,
) (subject, error) {
	messages := [][]*sluicev1.Part{request, answer}
	for _, call := range evidence {
		messages = append(messages, call.GetResult().GetParts())
	}
	contents := make([]content, len(messages))
	for i, parts := range messages {
		parts, err := t.inline(ctx, parts)
		if err != nil {
			return subject{}, err
		}
		messages[i], contents[i].Text = parts, meshv1.Lines(parts)
		for _, part := range parts {
			if part.IsData() {
				contents[i].Data = append(contents[i].Data, part.GetData())
			}
		}
	}
	return subject{"sluice.evaluate.request.v1", contents[0], contents[1], contents[2:], messages}, nil
}

// score fills in a score, adds it to the envelope and returns the evaluator's reason. If
// the error is the evaluator's own, the score has its code. Any other error leaves no score.
func (t turnWork) score(
	ctx context.Context, evaluator *config.Evaluator, subject subject, score *meshv1.Score,
) (string, error) {
	limited := ctx
	if evaluator.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, evaluator.Timeout)
		defer cancel()
	}
	label := "answer"
	switch {
	case score.GetVerification():
		label = "verification"
	case score.GetAlias() != "":
		label = "agent:" + score.GetAlias()
	}
	var mark gjson.Result
	var err error
	switch {
	case evaluator.Model != nil:
		mark, err = askModel(limited, evaluator, subject)
	case evaluator.Code != "":
		mark, err = t.askCode(limited, evaluator.Code, subject)
	default:
		mark, err = t.askAgent(limited, evaluator, subject,
			fmt.Sprintf("%s/%s/%s", label, evaluator.ID, score.GetCallId()))
	}
	switch failure, own := errors.AsType[*fault.Error](err); {
	case err == nil:
		score.Value = mark.Get("score").Num
		scores.WithLabelValues(evaluator.ID, label).Observe(score.GetValue())
	case own && ctx.Err() == nil:
		score.ErrorCode = failure.Code
		scoreErrors.WithLabelValues(evaluator.ID, label, failure.Code).Inc()
		t.Log.Warn("an evaluator failed", "evaluator", evaluator.ID, "code", failure.Code, "cause", failure.Why())
	default:
		return "", err
	}
	t.Env.Scores = append(t.Env.Scores, score)
	return mark.Get("reason").Str, err
}

// askModel gives a model a second chance to answer in the right form.
func askModel(ctx context.Context, evaluator *config.Evaluator, subject subject) (gjson.Result, error) {
	client, err := model.New(evaluator.Model)
	if err != nil {
		return gjson.Result{}, err
	}
	req := model.Request{
		System: evaluator.Prompt + "\n\n" + fence.Rule + "\n" + scoreRule,
		User: fence.Data("request", string(plainjson.Of(subject.Request))) + "\n" +
			fence.Data("answer", string(plainjson.Of(subject.Answer))),
		Schema: json.RawMessage(scoreSchema), Strict: true,
	}
	if len(subject.Evidence) > 0 {
		req.User += "\n" + fence.Data("evidence", string(plainjson.Of(subject.Evidence)))
	}
	for try := 1; ; try++ {
		text, err := client.Complete(ctx, req)
		if err != nil {
			return gjson.Result{}, err
		}
		if mark, err := markIn(sluicev1.DataPart(fence.Object(text))); err == nil || try == 2 {
			return mark, err
		}
	}
}

func (t turnWork) askAgent(
	ctx context.Context, evaluator *config.Evaluator, subject subject, role string,
) (gjson.Result, error) {
	message := &sluicev1.Message{
		Parts: meshv1.WithText([]*sluicev1.Part{sluicev1.DataPart(plainjson.Of(subject))}, subject.Answer.Text),
	}
	reply, err := t.ask(ctx, role, evaluator.Agent, message, false)
	if err == nil {
		err = incomplete(reply.Result)
	}
	if err != nil {
		return gjson.Result{}, err
	}
	parts := reply.Result.GetParts()
	return markIn(append(slices.Clip(parts), sluicev1.DataPart(fence.Object(sluicev1.Text(parts))))...)
}

func (t turnWork) askCode(ctx context.Context, name string, s subject) (gjson.Result, error) {
	evaluate := t.Project.Code.Evaluators[name]
	if evaluate == nil {
		return gjson.Result{}, extension.Missing("evaluator", name)
	}
	messages := make([]workflow.Message, len(s.messages))
	for i, parts := range s.messages {
		messages[i] = workflow.FromProto(&sluicev1.Message{Parts: parts})
		messages[i].Files = nil
	}
	mark, err := extension.Call(ctx, func(ctx context.Context) ([]byte, error) {
		score, reason, err := evaluate(ctx, messages[0], messages[1], messages[2:])
		if err != nil {
			return nil, err
		}
		return json.Marshal(map[string]any{"score": score, "reason": reason})
	})
	if err != nil {
		return gjson.Result{}, err
	}
	return markIn(sluicev1.DataPart(mark))
}

// markIn returns the first JSON object in an answer that has a valid score.
func markIn(parts ...*sluicev1.Part) (gjson.Result, error) {
	for _, object := range child.Objects(parts) {
		if score := object.Get("score"); score.Type == gjson.Number && 0 <= score.Num && score.Num <= 1 {
			return object, nil
		}
	}
	return gjson.Result{}, errNoScore
}

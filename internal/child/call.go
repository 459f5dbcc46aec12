package child

import (
	"context"
	"encoding/json"
	"net/http/httptrace"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A Call is the state of one Ask, for a transport to work on.
type Call struct {
	Request
	Agent *config.Agent
	// Sent is whether the message may have reached the child.
	Sent atomic.Bool
	// mayHaveRun is whether a try that was sent has failed in a way that leaves its effect open.
	mayHaveRun bool
	// usage is the child's last report of it.
	usage gjson.Result
}

// Sending returns the context for a request that carries the message. Nothing can have
// been sent by a request that got no connection.
func (c *Call) Sending(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { c.Sent.Store(true) },
	})
}

// Retry is fault.Retry for as long as again allows it.
func (c *Call) Retry(ctx context.Context, again func() bool, try func() error) (err error) {
	_ = fault.Retry(ctx, func() error {
		err = try()
		if err != nil && c.Sent.Load() && !turnedAway(err) {
			c.mayHaveRun = true
		}
		if err != nil && again() {
			return err
		}
		return nil
	})
	return err
}

func turnedAway(err error) bool {
	code := fault.Of(err).Code
	return code == sluicev1.CodeAuthRequired || code == sluicev1.CodeRateLimited
}

// MayHaveRun reports whether an earlier try, of this worker or another, may have had its effect.
func (c *Call) MayHaveRun() bool { return c.mayHaveRun || c.Resent }

// Arguments returns what a child that takes arguments gets: the first data part, or an empty object.
func (c *Call) Arguments() json.RawMessage {
	for _, part := range c.Message.GetParts() {
		if part.IsData() {
			return part.GetData()
		}
	}
	return json.RawMessage("{}")
}

// MayResend reports whether the message may be sent again.
func (c *Call) MayResend() bool { return !c.AtMostOnce || !c.Sent.Load() }

// Refusal is the result of a child that reported an error. Its words go only to the log.
func (c *Call) Refusal(state, text string) *meshv1.Result {
	text = c.withoutToken(text)
	c.Log.Warn("the child reported an error", "agent", c.Alias, "state", state, "error", fault.Quote(text))
	return &meshv1.Result{
		Kind: meshv1.Result_KIND_APPLICATION_ERROR, ChildState: state,
		Failure: fault.New(sluicev1.CodeChildFailed, nil).Failure(),
	}
}

// ExplainedRefusal is a refusal whose words were written for the caller. They are kept apart
// from the parts, so that no route makes them an answer. The data stays for gates to read.
func (c *Call) ExplainedRefusal(state, text string, parts []*sluicev1.Part) *meshv1.Result {
	result := c.Refusal(state, text)
	result.ErrorText = text
	for _, part := range parts {
		if part.IsData() {
			result.Parts = append(result.Parts, part)
		}
	}
	return result
}

// Identity tells the child whom the call is for.
func (c *Call) Identity() map[string]any { return map[string]any{"user": c.User, "tenant": c.Tenant} }

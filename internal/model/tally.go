package model

import (
	"context"
	"net/http/httptrace"
	"sync"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/project/config"
)

// An estimate counts a token for four characters of ASCII, and one for any other character.
const (
	asciiPerToken = 4
	imageTokens   = 1000
)

// A tally follows the requests of one call, so that it can be charged even if the server reports
// no counts, as none does for a stream that is cut off. A provider may still write to it after the call.
type tally struct {
	mu    sync.Mutex
	tries []*try
}

// A try is one request to a server, with what has come of it.
type try struct {
	req      provider.Request
	reported provider.Usage
	// pieces counts the parts of the reply, and written its text in characters of ASCII.
	pieces, written int
	// waiting means that the server has the request, and has not turned it down.
	waiting  bool
	finished bool
}

type tallyKey struct{}

// tallied is a provider that writes to the tally in a call's context.
type tallied struct{ provider.Provider }

func (p tallied) Chat(ctx context.Context, req provider.Request) (provider.Reply, error) {
	ctx, add, end := begin(ctx, req)
	defer end()
	reply, err := p.Provider.Chat(ctx, req)
	if err == nil || reply.Usage != (provider.Usage{}) {
		add(reply)
	}
	return reply, err
}

func (p tallied) Stream(ctx context.Context, req provider.Request, piece func(provider.Reply)) error {
	ctx, add, end := begin(ctx, req)
	defer end()
	return p.Provider.Stream(ctx, req, func(reply provider.Reply) {
		add(reply)
		piece(reply)
	})
}

// begin adds a try to the context's tally. It returns the request's context, and what to call with each
// piece of the reply and at its end.
func begin(ctx context.Context, req provider.Request) (_ context.Context, add func(provider.Reply), end func()) {
	all, ok := ctx.Value(tallyKey{}).(*tally)
	if !ok {
		all = new(tally)
	}
	t := &try{req: req}
	locked := func(change func()) {
		all.mu.Lock()
		defer all.mu.Unlock()
		change()
	}
	locked(func() { all.tries = append(all.tries, t) })
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteRequest: func(httptrace.WroteRequestInfo) { locked(func() { t.waiting = true }) },
	})
	add = func(piece provider.Reply) { locked(func() { t.add(piece) }) }
	// Only a request that was given up on has cost something without an answer.
	end = func() { locked(func() { t.waiting = t.waiting && ctx.Err() != nil }) }
	return traced, add, end
}

func (t *try) add(piece provider.Reply) {
	t.pieces++
	t.written += weight(piece.Text) + callsWeight(piece.ToolCalls)
	t.finished = t.finished || piece.Finished
	if believable(piece.Usage.Input) {
		t.reported.Input = piece.Usage.Input
	}
	if believable(piece.Usage.Output) {
		t.reported.Output = piece.Usage.Output
	}
}

func believable(tokens int) bool { return 0 < tokens && tokens <= usage.MaxTokens }

// charges returns a charge for each try that the server has worked on.
func (all *tally) charges(m *config.Model) (charges []*meshv1.Charge) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, t := range all.tries {
		if t.pieces == 0 && !t.waiting {
			continue
		}
		in, out := t.reported.Input, t.reported.Output
		if in == 0 {
			in = tokensIn(promptWeight(t.req))
		}
		if out == 0 || !t.finished {
			// Reasoning comes in pieces that have no text.
			out = max(out, tokensIn(t.written), t.pieces)
		}
		charge := m.Price.Charge(m.ID, int64(in), int64(out))
		charge.EstimatedTokens = int64(in - t.reported.Input + out - t.reported.Output)
		charges = append(charges, charge)
	}
	return charges
}

func tokensIn(weight int) int { return (weight + asciiPerToken - 1) / asciiPerToken }

func promptWeight(req provider.Request) (n int) {
	for _, m := range req.Messages {
		n += weight(m.Text) + callsWeight(m.ToolCalls) + len(m.Images)*imageTokens*asciiPerToken
	}
	for _, tool := range req.Tools {
		n += weight(tool.Name) + weight(tool.Description) + weight(string(tool.Parameters))
	}
	return n
}

func callsWeight(calls []provider.ToolCall) (n int) {
	for _, call := range calls {
		n += weight(call.Name) + weight(call.Arguments)
	}
	return n
}

// weight returns how many characters of ASCII a text counts as.
func weight(text string) (n int) {
	for _, r := range text {
		if r < utf8.RuneSelf {
			n++
		} else {
			n += asciiPerToken
		}
	}
	return n
}

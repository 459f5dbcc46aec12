package model

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/testkit/modeltest"
)

func TestEachCallIsCharged(t *testing.T) {
	counts := func(json string) modeltest.Reply {
		return modeltest.Reply{
			Raw: `{"choices":[{"message":{"content":"안녕하세요"},"finish_reason":"stop"}],"usage":` + json + `}`,
		}
	}
	reported := modeltest.Reply{Chunks: []string{"one two ", "three"}, PromptTokens: 70}
	held := modeltest.Reply{Chunks: []string{strings.Repeat("word", 5), "never"}, Hold: make(chan struct{})}
	for name, c := range map[string]struct {
		reply           modeltest.Reply
		stream, givesUp bool
		want            string
	}{
		"reported":            {reply: reported, want: "70+3, 0 estimated, cost 0.000073"},
		"reported in stream":  {reply: reported, stream: true, want: "70+3, 0 estimated, cost 0.000073"},
		"no counts":           {reply: counts(`null`), want: "10+5, 15 estimated, cost 0.000015"},
		"only one count":      {reply: counts(`{"prompt_tokens":12}`), want: "12+5, 5 estimated, cost 0.000017"},
		"stream that is left": {reply: held, stream: true, want: "10+5, 15 estimated, cost 0.000015"},
		"call that is left":   {reply: modeltest.Hang(), givesUp: true, want: "10+0, 10 estimated, cost 0.000010"},
		"turned down":         {reply: modeltest.Status(http.StatusUnauthorized)},
		"absurd counts": {
			reply: counts(`{"prompt_tokens":-4,"completion_tokens":9000000000000000000}`),
			want:  "10+5, 15 estimated, cost 0.000015",
		},
		"filtered": {
			reply: modeltest.Reply{Chunks: []string{"a b"}, Finish: "content_filter", PromptTokens: 8},
			want:  "8+2, 0 estimated, cost 0.000010",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var meter usage.Meter
			ctx, cancel := context.WithCancel(meter.In(t.Context()))
			defer cancel()
			server := modeltest.Func(t, func(modeltest.Request) modeltest.Reply {
				if c.givesUp {
					cancel()
				}
				return c.reply
			})
			model := client(t, config.Model{
				ID: "m", BaseURL: server.URL, Flavor: "openai", Price: &config.Price{Input: 1, Output: 1},
			})
			req := Request{User: strings.Repeat("four", 10)}
			if c.stream {
				_ = model.Stream(ctx, req, func(string) error {
					if c.reply.Hold != nil {
						return errors.New("blocked")
					}
					return nil
				})
			} else {
				_, _ = model.Complete(ctx, req)
			}
			var got string
			for _, charge := range meter.Take() {
				got += fmt.Sprintf("%d+%d, %d estimated, cost %f", charge.GetInputTokens(), charge.GetOutputTokens(),
					charge.GetEstimatedTokens(), charge.GetCost())
			}
			if got != c.want {
				t.Errorf("charged %q, want %q", got, c.want)
			}
		})
	}
}

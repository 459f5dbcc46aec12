package model

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/testkit/modeltest"
)

// pair returns a client whose model falls back to a spare one.
func pair(t *testing.T, first, spare *modeltest.Server, timeout time.Duration) *Client {
	return client(t, config.Model{BaseURL: first.URL, Flavor: "none", Timeout: timeout, Fallback: []*config.Model{
		{ID: "spare", BaseURL: spare.URL, Model: "spare", Flavor: "none", Timeout: time.Minute},
	}})
}

func TestWhatFallsBack(t *testing.T) {
	limited := modeltest.Status(http.StatusTooManyRequests)
	limited.Header = http.Header{"Retry-After": {"20"}}
	for name, c := range map[string]struct {
		first modeltest.Reply
		want  string
	}{
		"down":         {modeltest.Status(http.StatusServiceUnavailable), "spare"},
		"rate-limited": {limited, "spare"},
		"not JSON":     {modeltest.Reply{Raw: "<html>"}, "spare"},
		"a refusal":    {modeltest.Reply{Refusal: "No."}, "GUARDRAIL_BLOCKED"},
		"a filter":     {modeltest.Reply{Finish: "content_filter"}, "GUARDRAIL_BLOCKED"},
		"a wrong key":  {modeltest.Status(http.StatusUnauthorized), "AUTH_REQUIRED"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, stream := range []bool{false, true} {
				first, spare := modeltest.Start(t, c.first), modeltest.Start(t, modeltest.Say("spare"))
				models := pair(t, first, spare, time.Minute)
				var got string
				if stream {
					got = outcome(streamed(t, models, Request{User: "hi"}))
				} else {
					got = outcome(models.Complete(t.Context(), Request{User: "hi"}))
				}
				asked := len(spare.Requests()) > 0
				if got != c.want || len(first.Requests()) != 1 || asked != (c.want == "spare") {
					t.Errorf("stream %v: got %q after %d and %d requests, want %q", stream, got,
						len(first.Requests()), len(spare.Requests()), c.want)
				}
			}
		})
	}
}

func TestASlowModelIsNotWaitedForAtEachStep(t *testing.T) {
	t.Parallel()
	first, spare := modeltest.Start(t, modeltest.Hang()), modeltest.Start(t, modeltest.Say("spare"))
	models := pair(t, first, spare, time.Second)
	for range 2 {
		if got := outcome(models.Complete(t.Context(), Request{User: "hi"})); got != "spare" {
			t.Fatal(got)
		}
	}
	if n := len(first.Requests()); n != 1 {
		t.Errorf("the slow model was asked %d times", n)
	}
}

func TestABrokenFallbackDoesNotProlongAnOutage(t *testing.T) {
	limited := modeltest.Status(http.StatusTooManyRequests)
	limited.Header = http.Header{"Retry-After": {"20"}}
	for status, failure := range map[int]string{
		http.StatusUnauthorized: "AUTH_REQUIRED", http.StatusNotFound: "INTERNAL_ERROR",
	} {
		first := modeltest.Start(t, limited, modeltest.Say("back"))
		spare := modeltest.Start(t, modeltest.Status(status), modeltest.Status(status))
		models := pair(t, first, spare, time.Minute)
		for _, want := range []string{failure, "back"} {
			if got := outcome(models.Complete(t.Context(), Request{User: "hi"})); got != want {
				t.Errorf("with a spare that answers %d: got %q, want %q", status, got, want)
			}
		}
	}
}

func TestAStreamFallsBackOnlyWhileItsTextIsHeld(t *testing.T) {
	for hold, want := range map[int]string{0: "Half an UPSTREAM_UNAVAILABLE", 10: "The spare's answer "} {
		first := modeltest.Start(t, modeltest.Reply{Chunks: []string{"Half an"}, Cut: true})
		spare := modeltest.Start(t, modeltest.Say("The spare's", " answer"))
		var written string
		_, err := pair(t, first, spare, time.Minute).Chat(t.Context(), Request{User: "hi"}, &Output{
			Hold: hold, Write: func(text string) error {
				written += text
				return nil
			},
		})
		if got := written + " " + outcome("", err); got != want {
			t.Errorf("hold %d: got %q, want %q", hold, got, want)
		}
	}
}

func TestOpaqueReasoningGoesOnlyToItsAuthor(t *testing.T) {
	author, other := &Client{model: &config.Model{ID: "a"}}, &Client{model: &config.Model{ID: "b"}}
	req := Request{Messages: []provider.Message{{Opaque: append(author.author(), "signed"...)}}}
	own, foreign := req.chat(author.author()).Messages[0].Opaque, req.chat(other.author()).Messages[0].Opaque
	if string(own) != "signed" || foreign != nil {
		t.Errorf("its author gets %q, and another model %q", own, foreign)
	}
}

func TestARequestShrinksUntilItsServerTakesIt(t *testing.T) {
	server := modeltest.Func(t, func(r modeltest.Request) modeltest.Reply {
		if len(r.User) > 1000 {
			return modeltest.Reply{Status: http.StatusBadRequest, Chunks: []string{"context_length_exceeded"}}
		}
		return modeltest.Say("fits")
	})
	for least, want := range map[int]string{10: "fits", 2000: "CONTRACT_VIOLATION"} {
		answer, err := client(t, config.Model{BaseURL: server.URL}).Fit(t.Context(), func(room int) Request {
			return Request{User: strings.Repeat("a", min(5000, max(least, room)))}
		}, nil)
		if got := outcome(answer.Text, err); got != want {
			t.Errorf("with at least %d bytes: got %q, want %q", least, got, want)
		}
	}
}

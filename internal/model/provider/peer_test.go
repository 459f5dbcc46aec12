package provider_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/smithy-go/eventstream"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/model/anthropic"
	"github.com/sluice/sluice/internal/model/bedrock"
	"github.com/sluice/sluice/internal/model/openai"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/project/config"
)

const (
	key    = "sk-hunter2"
	secret = "kim@example.com"
)

// A reply is what a peer answers, as a provider has sent it.
type reply struct {
	status int
	body   string
}

type request struct {
	*http.Request
	body gjson.Result
}

// A peer is a server that gives its replies in order, and repeats the last.
type peer struct {
	url      string
	mu       sync.Mutex
	requests []request
}

func serve(t *testing.T, replies ...reply) *peer {
	p := &peer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		p.mu.Lock()
		next := replies[min(len(p.requests), len(replies)-1)]
		p.requests = append(p.requests, request{r, gjson.ParseBytes(body)})
		p.mu.Unlock()
		w.WriteHeader(cmp.Or(next.status, http.StatusOK))
		_, _ = io.WriteString(w, next.body)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *peer) request(t *testing.T, n int) request {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if n >= len(p.requests) {
		t.Fatalf("there were only %d requests", len(p.requests))
	}
	return p.requests[n]
}

// has checks the JSON at pairs of paths and values. An empty value is for a member that is not there.
func (r request) has(t *testing.T, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		var got, want any
		raw := r.body.Get(pairs[i]).Raw
		_ = json.Unmarshal([]byte(raw), &got)
		if err := json.Unmarshal([]byte(pairs[i+1]), &want); err != nil && pairs[i+1] != "" {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(got, want) || (raw == "") != (pairs[i+1] == "") {
			t.Errorf("%s is %s, want %s", pairs[i], raw, pairs[i+1])
		}
	}
}

// open returns a provider that has a key, and so needs nothing of AWS's settings.
func (p *peer) open(t *testing.T, m config.Model) (api provider.Provider) {
	t.Helper()
	m.ID, m.APIKeyEnv, m.Model, m.Timeout = "main", "SHOP_KEY", cmp.Or(m.Model, "claude-x"), time.Minute
	var err error
	switch m.Provider {
	case config.ProviderAnthropic:
		api, err = anthropic.New(&m, p.url+m.BaseURL, key)
	case config.ProviderBedrock:
		api, err = bedrock.New(&m, p.url+m.BaseURL, "", key)
	default:
		api, err = openai.New(&m, p.url+m.BaseURL, key)
	}
	if err != nil {
		t.Fatal(err)
	}
	return api
}

// ask returns a reply whole, whether or not it was streamed. One that is unfinished is an error too.
func ask(t *testing.T, api provider.Provider, req provider.Request, streamed bool) (r provider.Reply, err error) {
	if !streamed {
		r, err = api.Chat(t.Context(), req)
		return r, cmp.Or(err, r.Unfinished)
	}
	err = api.Stream(t.Context(), req, func(piece provider.Reply) {
		r.Text += piece.Text
		r.ToolCalls = append(r.ToolCalls, piece.ToolCalls...)
		r.Opaque = append(r.Opaque, piece.Opaque...)
		r.Usage = cmp.Or(piece.Usage, r.Usage)
		r.Finished = r.Finished || piece.Finished
		r.Unfinished = cmp.Or(r.Unfinished, piece.Unfinished)
	})
	return r, cmp.Or(r.Unfinished, err)
}

// events returns server-sent events with these data.
func events(data ...string) reply {
	var body strings.Builder
	for _, event := range data {
		body.WriteString("event: x\r\ndata: " + strings.ReplaceAll(event, "\n", "") + "\r\n\r\n")
	}
	return reply{body: body.String()}
}

// frames returns AWS's frames for events that are written as their type, a space and their JSON.
func frames(all ...string) reply {
	var body bytes.Buffer
	for _, event := range all {
		name, payload, _ := strings.Cut(event, " ")
		kind := "event"
		if strings.HasSuffix(name, "Exception") {
			kind = "exception"
		}
		frame := eventstream.Message{Payload: []byte(payload)}
		frame.Headers.Set(":message-type", eventstream.StringValue(kind))
		frame.Headers.Set(":"+kind+"-type", eventstream.StringValue(name))
		_ = eventstream.NewEncoder().Encode(&body, frame)
	}
	return reply{body: body.String()}
}

// Package modeltest is a scripted chat-completions server for tests.
package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// Request is a request as the server received it.
type Request struct {
	// N counts the requests before this one.
	N      int
	Query  string
	Header http.Header
	Body   gjson.Result
	// System and User are the contents of the messages with those roles.
	System, User string
}

// Prompt returns all that the model was told.
func (r Request) Prompt() string { return r.System + "\n" + r.User }

// Reply is what the server does with a request.
type Reply struct {
	// Chunks make up the answer. A request for a stream gets them one by one.
	Chunks []string
	// Calls follow the text, and Reasoning comes before it in a field of its own.
	Calls     []Call
	Reasoning string
	// Status, if set, fails the request, with Header and with Chunks as the error's text.
	Status int
	Header http.Header
	// Hold, if set, keeps back the last chunk until it is closed or the client leaves.
	Hold <-chan struct{}
	// Finish replaces the finish reason "stop".
	Finish string
	// Refusal is what the model says in place of an answer.
	Refusal string
	// KeepAlives is how many comments a stream begins with.
	KeepAlives int
	// PromptTokens replaces the count that is reported, which is a token for four bytes.
	PromptTokens int
	// Raw, if set, is the whole body, as a provider sent it.
	Raw string
	// Cut ends a stream without a finish reason.
	Cut bool
}

// Call is a tool call as a model writes it.
type Call struct{ ID, Name, Arguments string }

// Calls asks for tools.
func Calls(calls ...Call) Reply { return Reply{Calls: calls} }

// message returns all of a reply's message but its text.
func (r Reply) message() object {
	message := object{"role": "assistant", "refusal": r.Refusal}
	if r.Reasoning != "" {
		message["reasoning_content"] = r.Reasoning
	}
	var calls []object
	for i, call := range r.Calls {
		function := object{"name": call.Name, "arguments": call.Arguments}
		calls = append(calls, object{"index": i, "id": call.ID, "type": "function", "function": function})
		message["tool_calls"] = calls
	}
	return message
}

// Say answers with the chunks joined.
func Say(chunks ...string) Reply { return Reply{Chunks: chunks} }

// Status fails with an HTTP status.
func Status(status int) Reply { return Reply{Status: status, Chunks: []string{"scripted failure"}} }

// Hang never answers.
func Hang() Reply { return Reply{Chunks: []string{""}, Hold: make(chan struct{})} }

// Server is a running model server.
type Server struct {
	// URL is the value for base_url.
	URL string

	script   func(Request) Reply
	mu       sync.Mutex
	requests []Request
}

// Start serves the replies in order, repeating the last, until the test ends.
func Start(t testing.TB, replies ...Reply) *Server {
	return Func(t, func(r Request) Reply { return replies[min(r.N, len(replies)-1)] })
}

// Func serves what script returns, until the test ends. Script may run concurrently.
func Func(t testing.TB, script func(Request) Reply) *Server {
	s := &Server{script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", s.serve)
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"data": [{"id": "text-embedding"}, {"id": "scripted"}]}`)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL + "/v1"
	return s
}

// Requests returns the requests so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) record(r *http.Request) Request {
	raw, _ := io.ReadAll(r.Body)
	body := gjson.ParseBytes(raw)
	s.mu.Lock()
	defer s.mu.Unlock()
	req := Request{
		N: len(s.requests), Query: r.URL.RawQuery, Header: r.Header, Body: body,
		System: body.Get(`messages.#(role=="system").content`).Str,
		User:   body.Get(`messages.#(role=="user").content`).Str,
	}
	s.requests = append(s.requests, req)
	return req
}

type object = map[string]any

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	req := s.record(r)
	reply := s.script(req)
	whole := strings.Join(reply.Chunks, "")
	finish := reply.Finish
	if finish == "" && reply.Calls != nil {
		finish = "tool_calls"
	} else if finish == "" {
		finish = "stop"
	}
	hold := func() {
		if reply.Hold != nil {
			select {
			case <-reply.Hold:
			case <-r.Context().Done():
			}
		}
	}
	usage := object{
		"prompt_tokens":     cmp.Or(reply.PromptTokens, len(req.Prompt())/4),
		"completion_tokens": len(strings.Fields(whole)),
	}
	maps.Copy(w.Header(), reply.Header)
	w.Header().Set("Content-Type", "application/json")
	switch {
	case reply.Raw != "":
		w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
		_, _ = io.WriteString(w, reply.Raw)
	case reply.Status != 0:
		w.WriteHeader(reply.Status)
		_ = json.NewEncoder(w).Encode(object{"error": object{"message": whole}})
	case !req.Body.Get("stream").Bool():
		hold()
		message := reply.message()
		message["content"] = whole
		choice := object{"message": message, "finish_reason": finish}
		_ = json.NewEncoder(w).Encode(object{"choices": []object{choice}, "usage": usage})
	default:
		w.Header().Set("Content-Type", "text/event-stream")
		send := func(choice object) {
			line, _ := json.Marshal(object{"choices": []object{choice}})
			_, _ = fmt.Fprintf(w, "data: %s\n\n", line)
			_ = http.NewResponseController(w).Flush()
		}
		_, _ = io.WriteString(w, strings.Repeat(": waiting\n\n", reply.KeepAlives))
		for i, chunk := range reply.Chunks {
			if i == len(reply.Chunks)-1 {
				hold()
			}
			send(object{"delta": object{"content": chunk}})
		}
		if !reply.Cut {
			send(object{"delta": reply.message(), "finish_reason": finish})
			if req.Body.Get("stream_options.include_usage").Bool() {
				line, _ := json.Marshal(object{"choices": []object{}, "usage": usage})
				_, _ = fmt.Fprintf(w, "data: %s\n\n", line)
			}
			_, _ = io.WriteString(w, "data: [DONE]\n\n")
		}
	}
}

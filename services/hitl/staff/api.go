package staff

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/turn/pause"
)

//go:embed openapi.json
var openAPI []byte

// An endpoint is a route of the API that needs a member of staff.
type endpoint func(*http.Request, member) (any, error)

func answering[T any](operation func(*http.Request, member) (T, error)) endpoint {
	return func(r *http.Request, who member) (any, error) { return operation(r, who) }
}

func (s *Server) endpoints() map[string]endpoint {
	return map[string]endpoint{
		"GET /api/v1/pauses":                  answering(s.list),
		"GET /api/v1/pauses/{id}":             answering(s.show),
		"POST /api/v1/pauses/{id}/decision":   answering(s.postDecision),
		"GET /api/v1/tasks/{id}/timeline":     answering(s.timeline),
		"GET /api/v1/tasks":                   answering(s.tasks),
		"GET /api/v1/tasks/{id}":              answering(s.explainTask),
		"GET /api/v1/tasks/{id}/conversation": answering(s.conversation),
		"GET /api/v1/audit":                   answering(s.audit),
	}
}

func (s *Server) api() http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range s.endpoints() {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			var answer any
			who, err := s.byHeaders(r)
			if err == nil {
				answer, err = serve(r, who)
			}
			s.reply(w, r, who, answer, err)
		})
		method, path, _ := strings.Cut(pattern, " ")
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Allow", method)
			s.reply(w, r, member{}, nil, refuse(http.StatusMethodNotAllowed, "This route takes %s.", method))
		})
	}
	mux.HandleFunc("GET /api/v1/openapi.json", func(w http.ResponseWriter, r *http.Request) {
		s.reply(w, r, member{}, json.RawMessage(openAPI), nil)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.reply(w, r, member{}, nil, refuse(http.StatusNotFound, "There is no such route; see /api/v1/openapi.json."))
	})
	return mux
}

func (s *Server) reply(w http.ResponseWriter, r *http.Request, who member, answer any, err error) {
	var body []byte
	if err == nil {
		body, err = json.Marshal(answer)
	}
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		told := s.explain(r, who, err)
		if told.status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		w.WriteHeader(told.status)
		body, _ = json.Marshal(told) // Two strings.
	}
	_, _ = w.Write(append(body, '\n'))
}

func (s *Server) postDecision(r *http.Request, who member) (staffapi.Pause, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return staffapi.Pause{}, err
	}
	// Windows tools put a byte-order mark before a file's JSON.
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if !utf8.Valid(body) || !json.Valid(body) || pause.Ambiguous(body) {
		return staffapi.Pause{}, refuse(http.StatusBadRequest,
			"The body must be one JSON object in UTF-8, with no key twice.")
	}
	var d staffapi.Decision
	decoder := json.NewDecoder(bytes.NewReader(body))
	// Without this, an edit under a misspelt name would approve the original.
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&d); err != nil {
		return staffapi.Pause{}, refuse(http.StatusBadRequest, "A decision has decisionId, action, text and "+
			"arguments: %.100s.", strings.TrimPrefix(err.Error(), "json: "))
	}
	if string(d.Arguments) == "null" {
		d.Arguments = nil
	}
	return s.decide(r, who, d)
}

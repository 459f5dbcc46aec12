// Package remote is the HTTP that all providers share. It posts a request, reads JSON or events, and gives
// each failure the same code whatever the API, with a detail that names its cause.
package remote

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/upstream"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// maxReplyBytes bounds a reply on the wire, where a streamed token takes some 300 bytes.
const maxReplyBytes = 32 << 20

// A Body is the JSON of a request.
type Body interface {
	Fields() map[string]any
	// Simplify changes something that a server may have refused, in these words, and that the answer does
	// not depend on. It reports false if nothing of the kind is left.
	Simplify(refusal string) bool
}

// A Server is where one model is asked. It is safe for concurrent use.
type Server struct {
	// Prepare adds the API's own headers to a request that has this body.
	Prepare func(req *http.Request, body []byte) error
	// Credentials says what the server is shown, as in "the key in SHOP_KEY", or is empty for nothing.
	Credentials string

	model *config.Model
	http  *http.Client
}

// New returns the server at an address, which gets the model's headers and the bearer token, if there is one.
func New(m *config.Model, address, token string) (*Server, error) {
	client, err := upstream.Client(address, token, maxReplyBytes, sluicev1.CodeInternalError)
	if err != nil {
		return nil, err
	}
	headers, err := m.Headers.Resolve()
	if err != nil {
		return nil, err
	}
	upstream.AddHeaders(client, headers)
	s := &Server{model: m, http: client}
	switch {
	case m.APIKeyEnv != "":
		s.Credentials = "the key in " + m.APIKeyEnv
	case len(headers) > 0:
		s.Credentials = "what is in headers"
	}
	return s, nil
}

// Chat posts a request and parses the whole reply. It tries again by fault.Retry, also after a reply
// that is unfinished for a reason that may pass.
func (s *Server) Chat(
	ctx context.Context, address string, body Body, parse func(gjson.Result) provider.Reply,
) (r provider.Reply, err error) {
	err = fault.Retry(ctx, func() error {
		return s.Read(ctx, address, body, func(reply io.Reader) error {
			data, err := io.ReadAll(reply)
			if err != nil {
				return fault.Transport(err)
			}
			root, err := Parse(string(data))
			if err != nil {
				return err
			}
			r = parse(root)
			if r.Unfinished != nil && fault.Of(r.Unfinished).Retryable() {
				return r.Unfinished
			}
			return nil
		})
	})
	return r, err
}

// Read makes one try: it posts a request, and simpler ones for as long as the server calls it invalid,
// and hands the reply to read.
func (s *Server) Read(ctx context.Context, address string, body Body, read func(io.Reader) error) error {
	for {
		err := s.exchange(ctx, address, body, read)
		status, answered := errors.AsType[*upstream.StatusError](err)
		if !answered {
			return s.named(err)
		}
		if known := s.knownRefusal(status); known != nil {
			return s.named(known)
		}
		invalid := status.Status == http.StatusBadRequest || status.Status == http.StatusUnprocessableEntity
		if !invalid || !body.Simplify(status.Excerpt) {
			return s.named(err)
		}
	}
}

func (s *Server) exchange(ctx context.Context, address string, body Body, read func(io.Reader) error) error {
	data, err := json.Marshal(body.Fields())
	if err != nil {
		return fault.New(sluicev1.CodeInternalError, fault.Quoted(err))
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(data))
	if err != nil {
		return fault.New(sluicev1.CodeInternalError, fault.Quoted(err))
	}
	req.Header.Set("Content-Type", "application/json")
	if err := s.Prepare(req, data); err != nil {
		return err
	}
	res, err := s.http.Do(req)
	if err != nil {
		return fault.Transport(err)
	}
	defer res.Body.Close()
	return read(res.Body)
}

// Parse reads a reply, or an event of one.
func Parse(data string) (gjson.Result, error) {
	if !gjson.Valid(data) {
		return gjson.Result{}, Malformed("JSON")
	}
	return gjson.Parse(data), nil
}

// Events hands on the JSON of each server-sent event, until each returns false or the stream ends.
func Events(stream io.Reader, each func(event gjson.Result) (more bool)) error {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxReplyBytes)
	var events, others int
	for lines.Scan() {
		data, isData := strings.CutPrefix(lines.Text(), "data:")
		data = strings.TrimSpace(data)
		switch {
		case !isData && data != "" && data[0] != ':':
			others++
			continue
		case !isData || data == "":
			continue
		case data == "[DONE]":
			return nil
		}
		events++
		event, err := Parse(data)
		if err != nil || !each(event) {
			return err
		}
	}
	switch {
	case lines.Err() != nil:
		return fault.Transport(lines.Err())
	case events == 0 && others > 0:
		return Malformed("JSON in a stream of events")
	}
	return nil
}

// Merge lays over on base, table by table. It changes neither, and the tables of over are copied.
func Merge(base, over map[string]any) map[string]any {
	out := make(map[string]any, len(base)+len(over))
	maps.Copy(out, base)
	for key, value := range over {
		below, _ := out[key].(map[string]any)
		if table, ok := value.(map[string]any); ok {
			value = Merge(below, table)
		}
		out[key] = value
	}
	return out
}

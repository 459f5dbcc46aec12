package httpchild

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/child"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// shortestSecret keeps a variable such as a region's code from being masked in a refusal.
const shortestSecret = 8

type reply struct {
	status int
	header http.Header
	body   []byte
}

// isRefusal reports whether a status is the service's word on the call itself. The other 4xx are about
// our credentials or about the moment, and no other arguments would help.
func isRefusal(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return false
	}
	return status >= http.StatusBadRequest && status < http.StatusInternalServerError
}

func (r reply) result(c *child.Call) (*meshv1.Result, error) {
	switch {
	case isRefusal(r.status) && acts(c) && c.MayHaveRun():
		// It may be the earlier try that is in the way, as with a 409 for a key in use or a 404 after a DELETE.
		return nil, fault.Detailed(sluicev1.CodeChildFailed,
			"The service answered a repeat with HTTP status %d, and an earlier try may have gone through.", r.status)
	case isRefusal(r.status):
		return r.refusal(c), nil
	case r.status >= http.StatusMultipleChoices:
		return nil, fault.Detailed(sluicev1.CodeChildFailed,
			"The service redirected the call with HTTP status %d. Give the final URL as the target.", r.status)
	}
	parts, err := r.parts(c.WantsData)
	if err != nil {
		return nil, err
	}
	for _, part := range parts {
		c.ReportUsage([]byte(gjson.GetBytes(part.GetData(), child.UsagePath).Raw))
	}
	return &meshv1.Result{Kind: meshv1.Result_KIND_COMPLETED, Parts: parts}, nil
}

func (r reply) refusal(c *child.Call) *meshv1.Result {
	// The status is a refusal even if nothing else of the reply can be read.
	parts, _ := r.parts(false)
	text := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.status, http.StatusText(r.status)))
	if len(parts) > 0 && !parts[0].IsFile() {
		said := parts[0].GetText() + string(parts[0].GetData())
		// A service may quote the request, with its key.
		for _, secret := range c.Agent.Secrets() {
			if len(secret) >= shortestSecret && strings.Contains(said, secret) {
				said, parts = strings.ReplaceAll(said, secret, "[REDACTED]"), nil
			}
		}
		text += ": " + said
	}
	result := c.ExplainedRefusal(strconv.Itoa(r.status), text, parts)
	result.Detail = fmt.Sprintf("The service answered with HTTP status %d.", r.status)
	return result
}

// parts returns the body as data, text or a file, and nothing if it is empty.
func (r reply) parts(wantsData bool) ([]*sluicev1.Part, error) {
	if len(r.body) == 0 {
		return nil, nil
	}
	mediaType, parameters, _ := mime.ParseMediaType(r.header.Get("Content-Type"))
	if mediaType == "" {
		mediaType, _, _ = mime.ParseMediaType(http.DetectContentType(r.body))
	}
	isJSON := strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
	if !isJSON && !isText(mediaType) {
		_, disposition, _ := mime.ParseMediaType(r.header.Get("Content-Disposition"))
		name := strings.ToValidUTF8(disposition["filename"], "")
		return []*sluicev1.Part{sluicev1.FilePart(name, mediaType, r.body)}, nil
	}
	text, err := decode(r.body, parameters["charset"])
	if err != nil {
		return nil, err
	}
	trimmed := bytes.TrimSpace(text)
	switch {
	case len(trimmed) == 0:
		return nil, nil
	case json.Valid(trimmed) && (isJSON || trimmed[0] == '{' || trimmed[0] == '['):
		// Many services send JSON as text/plain or text/html.
		return fromJSON(trimmed, wantsData), nil
	case isJSON:
		return nil, fault.Detailed(sluicev1.CodeContractViolation,
			"The service's reply is not JSON, though its Content-Type says so.")
	}
	return []*sluicev1.Part{sluicev1.TextPart(string(text))}, nil
}

// isText is generous, because text is what the guards and the models read.
func isText(mediaType string) bool {
	for _, ending := range []string{"/xml", "+xml", "yaml", "ndjson", "jsonl", "/x-www-form-urlencoded"} {
		if strings.HasSuffix(mediaType, ending) {
			return true
		}
	}
	return strings.HasPrefix(mediaType, "text/")
}

// windowsNames are what Java and Python call a charset that browsers know by another name.
var windowsNames = map[string]string{"ms949": "euc-kr", "cp949": "euc-kr", "x-windows-949": "euc-kr"}

// decode returns a body as UTF-8. A byte-order mark counts for more than the charset.
func decode(body []byte, charset string) ([]byte, error) {
	from := encoding.Nop
	if charset != "" {
		named, err := htmlindex.Get(cmp.Or(windowsNames[strings.ToLower(charset)], charset))
		if err != nil {
			return nil, fault.Detailed(sluicev1.CodeContractViolation, "The service's reply has an unknown charset.")
		}
		// UTF-8's decoder would hide a wrong label behind replacement characters.
		if named != unicode.UTF8 {
			from = named
		}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(from.NewDecoder()), body)
	if err != nil || !utf8.Valid(text) {
		return nil, fault.Detailed(sluicev1.CodeContractViolation,
			"The service's reply is not UTF-8, and its Content-Type names no other charset.")
	}
	return text, nil
}

// fromJSON returns an object or a list as data, and a plain value as text. It is written anew, so that it
// has no key twice, and Korean that came as \u escapes is read as words.
func fromJSON(valid []byte, wantsData bool) []*sluicev1.Part {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(valid))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // It is valid.
	data := sluicev1.DataPart(plainjson.Of(value))
	switch value.(type) {
	case nil:
		return nil
	case map[string]any, []any:
		return []*sluicev1.Part{data}
	}
	parts := []*sluicev1.Part{sluicev1.TextPart(fmt.Sprint(value))}
	if wantsData {
		parts = append(parts, data)
	}
	return parts
}

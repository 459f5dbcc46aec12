package child

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
)

// Both SDKs decode every JSON number as a float64, which silently turns the order number
// 9007199254740993 into its neighbour. So long numbers pass through them as marked
// strings. No child can forge the mark, which never leaves this process.
var (
	mark   = rand.Text()
	marked = regexp.MustCompile(`"` + mark + `([^"]*)"`)
)

// safeDigits is how many digits always survive a float64.
const safeDigits = 15

// markNumbers quotes and marks the long numbers in a line of JSON.
func markNumbers(line []byte) []byte {
	var out []byte
	copied := 0
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '"':
			for i++; i < len(line) && line[i] != '"'; i++ {
				if line[i] == '\\' {
					i++
				}
			}
		case c == '-' || '0' <= c && c <= '9':
			end := len(line) - len(bytes.TrimLeft(line[i:], "0123456789+-.eE"))
			if number := line[i:end]; len(number) > safeDigits && json.Valid(number) {
				out = append(append(out, line[copied:i]...), `"`+mark+string(number)+`"`...)
				copied = end
			}
			i = end - 1
		}
	}
	if out == nil {
		return line
	}
	return append(out, line[copied:]...)
}

// encode returns the JSON of a value that an SDK decoded, with its numbers restored.
func encode(value any) []byte {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from JSON
	text := bytes.TrimSuffix(b.Bytes(), []byte("\n"))
	if !bytes.Contains(text, []byte(mark)) {
		return text
	}
	return marked.ReplaceAll(text, []byte("$1"))
}

// decode is for JSON that an SDK must have as Go values. Numbers stay as written.
func decode[T any](text []byte) (value T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// exactNumbers marks the long numbers in JSON replies and event streams.
type exactNumbers struct{ next http.RoundTripper }

func (t exactNumbers) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := t.next.RoundTrip(req)
	if err == nil {
		res.Body = &markedBody{Closer: res.Body, lines: bufio.NewReader(res.Body)}
	}
	return res, err
}

// markedBody works line by line: no JSON string spans lines, and an event ends with one.
type markedBody struct {
	io.Closer
	lines *bufio.Reader
	line  []byte
	err   error
}

func (b *markedBody) Read(p []byte) (int, error) {
	if len(b.line) == 0 && b.err == nil {
		b.line, b.err = b.lines.ReadBytes('\n')
		switch {
		case b.err != nil && !errors.Is(b.err, io.EOF):
			// Half a line would be reported as bad JSON, and hide why the reply broke off.
			b.line = nil
		case !bytes.HasPrefix(b.line, []byte("id:")):
			b.line = markNumbers(b.line)
		}
	}
	if len(b.line) == 0 {
		return 0, b.err
	}
	n := copy(p, b.line)
	b.line = b.line[n:]
	return n, nil
}

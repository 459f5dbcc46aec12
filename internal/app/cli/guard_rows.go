package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readGuardInput drops a byte-order mark and changes nothing else, since offsets count.
func readGuardInput(r io.Reader) ([]byte, error) {
	raw, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return text, err
}

// A textSpan is a stretch of a text in code points.
type textSpan struct {
	Start int    `json:"start"`
	End   int    `json:"end"`
	Type  string `json:"type"`
	// value is what a label says that it holds, if it does.
	value string
}

// UnmarshalJSON takes no missing offset for 0, which would score the wrong text.
func (s *textSpan) UnmarshalJSON(data []byte) error {
	var given struct {
		Start, End *int
		Type       string
		Value      any
	}
	if json.Unmarshal(data, &given) != nil || given.Start == nil || given.End == nil || given.Type == "" {
		return fmt.Errorf(`a span needs whole numbers in "start" and "end", and a "type", unlike %s`, data)
	}
	value, _ := given.Value.(string)
	*s = textSpan{*given.Start, *given.End, given.Type, value}
	return nil
}

type guardRow struct {
	Text   *string    `json:"text"`
	Spans  []textSpan `json:"spans"`
	number int        // of its line, or of its place in a list
	err    error      // why it cannot be read
}

// parseGuardRows reads JSON Lines or a JSON list. A row is a string, or an object with "text".
func parseGuardRows(input []byte) (rows []guardRow, err error) {
	var items []json.RawMessage
	for line := range bytes.Lines(input) {
		items = append(items, bytes.TrimSpace(line))
	}
	whole := bytes.TrimSpace(input)
	first, rest, _ := bytes.Cut(whole, []byte("\n"))
	// A list that is only the first of several lines is a bad row.
	if bytes.HasPrefix(whole, []byte("[")) && (len(rest) == 0 || !json.Valid(first)) {
		items = nil // Unmarshal would write over the lines, which are the input
		if err := json.Unmarshal(whole, &items); err != nil {
			return nil, fmt.Errorf("not a JSON list: %w", err)
		}
	}
	for i, item := range items {
		if len(item) > 0 {
			rows = append(rows, parseGuardRow(item, i+1))
		}
	}
	return rows, nil
}

func parseGuardRow(item []byte, number int) guardRow {
	row := guardRow{number: number}
	var into any = &row
	if item[0] == '"' {
		into = &row.Text
	}
	err := json.Unmarshal(item, into)
	_, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !utf8.Valid(item):
		row.err = fmt.Errorf("row %d is not UTF-8", number)
	case wrongType:
		row.err = fmt.Errorf(`row %d needs a string in "text", and a list in "spans" if it has any`, number)
	case err != nil:
		row.err = fmt.Errorf("row %d: %w", number, err)
	case row.Text == nil:
		row.err = fmt.Errorf(`row %d has no "text"`, number)
	}
	return row
}

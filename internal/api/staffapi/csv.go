package staffapi

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/base/printable"
)

// WriteCSV writes audit records as rows, after a row of names if header is set.
func WriteCSV(w io.Writer, header bool, records []Record) error {
	var rows [][]string
	if header {
		rows = append(rows, []string{
			"id", "time", "kind", "actor", "taskId", "pauseId", "place", "policy", "rule", "confidence", "reason",
			"digest", "subRule",
		})
	}
	for _, r := range records {
		confidence := ""
		if r.Confidence != 0 {
			confidence = strconv.FormatFloat(r.Confidence, 'f', -1, 64)
		}
		rows = append(rows, []string{
			r.ID, r.Time.Format(time.RFC3339Nano), r.Kind, r.Actor, r.TaskID, r.PauseID, r.Place, r.Policy, r.Rule,
			confidence, r.Reason, r.Digest, r.SubRule,
		})
	}
	return WriteRows(w, rows)
}

// WriteRows writes any rows as CSV that is safe to open in a spreadsheet. It changes the rows.
func WriteRows(w io.Writer, rows [][]string) error {
	for _, row := range rows {
		for i := range row {
			row[i] = cell(row[i])
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// cell puts an apostrophe before text that a spreadsheet would run as a formula.
func cell(text string) string {
	text = printable.Text(text)
	if first, _ := utf8.DecodeRuneInString(text); unicode.IsSpace(first) || strings.ContainsRune("'=+-@＝＋－＠", first) {
		return "'" + text
	}
	return text
}

package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"text/tabwriter"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/printable"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func printableText(text string) string { return printable.Text(text) }

var lineBreaks = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// printableLine is harmless for text that must stay within its line and its column.
func printableLine(text string) string { return lineBreaks.Replace(printableText(text)) }

// localTime names the zone, since the reader of a pasted line may be in another.
func localTime(t time.Time) string { return t.Local().Format(time.DateTime + " MST") }

var plainWord = regexp.MustCompile(`^[\pL\pN_./:@-]+$`)

// shellWord quotes an argument of a command that the user is told to type.
func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(printableLine(word), "'", `'\''`) + "'"
}

// printJSONLine prints a protobuf message in its JSON form, or any other value as JSON.
func printJSONLine(w io.Writer, value any) (err error) {
	var line []byte
	if m, ok := value.(proto.Message); ok {
		line, err = sluicev1.MarshalJSON(m)
	} else {
		line, err = json.Marshal(value)
	}
	if err == nil {
		_, err = fmt.Fprintln(w, printableText(string(line)))
	}
	return err
}

// printTable prints rows in aligned columns.
func printTable(w io.Writer, rows [][]string) error {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printableLine(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for line := range strings.Lines(aligned.String()) {
		if _, err := fmt.Fprintln(w, strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}

package model

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/fence"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// DataRule belongs in the instructions of every request that uses Data.
const DataRule = fence.Rule

// Data fences text that comes from a user, a child or memory.
func Data(name, text string) string { return fence.Data(name, text) }

// Parts writes a message for a model to read. A file stands as its name.
func Parts(parts []*sluicev1.Part) string {
	lines := []string{sluicev1.Text(parts)}
	for _, part := range parts {
		if part.IsData() {
			lines = append(lines, string(part.GetData()))
		} else if !part.IsText() {
			lines = append(lines, fmt.Sprintf("[file %q %s]", part.GetFilename(), part.GetMediaType()))
		}
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// Unwrap removes the code fence that a model may put around JSON where its server does
// not enforce the schema.
func Unwrap(reply string) string {
	return strings.TrimPrefix(strings.Trim(strings.TrimSpace(reply), "`"), "json")
}

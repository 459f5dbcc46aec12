package meshtest

import (
	"slices"
	"strings"
	"testing"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Show writes a task on one line, with | between its state, its error code, the parts of
// its answer and those of its status. A file stands as its name.
func Show(task *sluicev1.Task) string {
	status := task.GetStatus()
	words := []string{strings.TrimPrefix(status.GetState().String(), "STATE_")}
	if code := status.GetFailure().GetErrorCode(); code != "" {
		words = append(words, code)
	}
	for _, part := range slices.Concat(task.GetArtifact().GetParts(), status.GetParts()) {
		words = append(words, part.GetText()+string(part.GetData())+part.GetFilename())
	}
	return strings.Join(words, "|")
}

// Expect fails the test unless Show gives want.
func Expect(t testing.TB, task *sluicev1.Task, want string) {
	t.Helper()
	if got := Show(task); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

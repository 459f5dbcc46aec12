// Package skip keeps a test that could not run from passing unnoticed.
package skip

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// Missing skips a test that needs a program which is not installed, or fails it if CI is
// set. A skip is added to the file that SLUICE_TEST_SKIPPED names, for make to show.
func Missing(t testing.TB, reason error) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	if list, err := os.OpenFile(os.Getenv("SLUICE_TEST_SKIPPED"), os.O_WRONLY|os.O_APPEND, 0); err == nil {
		dir, _ := os.Getwd()
		fmt.Fprintf(list, "%s: %s: %v\n", filepath.Base(dir), t.Name(), reason)
		list.Close()
	}
	t.Skipf("SKIPPED: %v", reason)
}

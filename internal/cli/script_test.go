package cli_test

import (
	"flag"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sluice/sluice/internal/cli"
)

var update = flag.Bool("update", false, "rewrite the files that scripts compare their output with")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"sluice": cli.Main})
}

// TestScript runs the commands as they are typed.
func TestScript(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		UpdateScripts:       *update,
		RequireExplicitExec: true,
		Cmds:                commands,
		Setup: func(env *testscript.Env) error {
			// The race detector otherwise holds every process for a second at its exit.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			newWorld(env)
			return nil
		},
	})
}

package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

const module = "github.com/sluice/sluice"

// stamped is set by 'make image VERSION=...'.
var stamped string

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version of Sluice in this program",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), cmd.Root().Name(), "version", cmd.Root().Version)
			return err
		},
	}
}

// version is the tag or commit that Go has recorded, with the toolchain and the platform.
func version() string {
	release := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		// In a program that adds workflows, Sluice is a dependency.
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" {
				release = m.Version
			}
		}
	}
	return fmt.Sprintf("%s %s %s/%s", cmp.Or(stamped, release), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

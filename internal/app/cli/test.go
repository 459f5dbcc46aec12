package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/app/cases"
)

func newTestCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "test [DIR]",
		Short:   "Run a project's route, guard, approval and review cases, with no broker",
		Example: "  sluice test .",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := loadProject(cmd, folderArg(args))
			if err != nil {
				return listProblems(cmd, err)
			}
			all, err := cases.Load(os.DirFS(folderArg(args)), project)
			if err != nil {
				return listProblems(cmd, err)
			}
			out, failed, errored := cmd.OutOrStdout(), 0, 0
			for _, c := range all {
				switch mismatch, err := c.Run(cmd.Context()); {
				case err != nil:
					errored++
					fmt.Fprintf(out, "ERROR %s:%d: %s\n  %v\n", c.File, c.Line, c.Name, err)
				case mismatch != "":
					failed++
					fmt.Fprintf(out, "FAIL %s:%d: %s\n  %s\n", c.File, c.Line, c.Name, mismatch)
				}
			}
			fmt.Fprintf(out, "%d passed, %d failed, %d errored\n", len(all)-failed-errored, failed, errored)
			if failed+errored > 0 {
				return errReported
			}
			return nil
		},
	}
}

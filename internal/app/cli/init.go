package cli

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

//go:embed starter
var starter embed.FS

func newInitCommand() *cobra.Command {
	var m assistantModel
	cmd := &cobra.Command{
		Use:     "init [DIR]",
		Short:   "Write a small working project",
		Example: "  sluice init demo\n  sluice init shop --model http://127.0.0.1:11434/v1",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := fs.Sub(starter, "starter")
			message := "Write to me at kim@example.com"
			switch {
			case cmd.Flags().Changed("model"):
				files, err = assistantProject(cmd, m)
				message = "Please refund order 1001"
			case m != assistantModel{}:
				err = errors.New("--model-name and --api-key-env need --model URL")
			}
			if err != nil {
				return err
			}
			dir := folderArg(args)
			if err := writeProject(dir, files); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Wrote a project to %[1]s. Run it:\n\n  sluice up %[1]s\n\n"+
				"and in another terminal:\n\n  sluice send '%[2]s'\n", shellWord(dir), message)
			return nil
		},
	}
	cmd.Flags().StringVar(&m.url, "model", "", "write an assistant with tools, on the model server at this `URL`")
	cmd.Flags().StringVar(&m.name, "model-name", "", "the model's `NAME` there (default: the first that it lists)")
	cmd.Flags().StringVar(&m.keyEnv, "api-key-env", "", "the `VARIABLE` that holds the server's key")
	return cmd
}

// folderArg returns the optional folder argument.
func folderArg(args []string) string {
	if len(args) == 0 {
		return "."
	}
	return args[0]
}

// writeProject writes either every file or, if one of them exists, none.
func writeProject(dir string, files fs.FS) error {
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(dir, name)
		if _, missing := os.Lstat(path); err == nil && missing == nil && !entry.IsDir() {
			return fmt.Errorf("%s exists already; nothing was written", path)
		}
		return err
	})
	if err != nil {
		return err
	}
	return os.CopyFS(dir, files)
}

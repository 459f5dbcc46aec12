package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/app/backup"
)

// storageFlags name a NATS, or the data folder of an 'up' that is not running.
type storageFlags struct {
	*meshFlags
	data string
}

func addStorageFlags(cmd *cobra.Command) *storageFlags {
	s := &storageFlags{meshFlags: addMeshFlags(cmd)}
	cmd.Flags().
		StringVar(&s.data, "data", "", "work on the data `DIR` of a stopped 'sluice up', such as demo/"+dataFolder)
	cmd.MarkFlagsMutuallyExclusive("data", "nats")
	return s
}

// serving runs body with the flags pointing at a server on the data folder, if one was named.
func (s *storageFlags) serving(cmd *cobra.Command, body func() error) error {
	if s.data == "" {
		return body()
	}
	release, err := lockData(s.data)
	if err != nil {
		return err
	}
	defer release()
	server, err := app.Embed(s.data, freeLoopbackPort, false, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
	if err != nil {
		return err
	}
	defer server.Stop()
	s.url = server.URL()
	return body()
}

// withStored is withMesh for a mesh that may lie in a data folder.
func (s *storageFlags) withStored(body runFunc) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		if _, err := os.Stat(filepath.Join(s.data, "jetstream")); s.data != "" && err != nil {
			return fmt.Errorf("%s is not a data folder of 'sluice up'; a project keeps its own in %s", s.data,
				dataFolder)
		}
		return s.serving(cmd, func() error { return body(cmd, args) })
	}
}

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a mesh's streams and its store to one file",
		Long: "Copy a mesh's streams and its store to a new file. The mesh may go on running. For state in\n" +
			"PostgreSQL, set POSTGRES_ORCH_DSN. The file holds users' content, and is not encrypted.",
		Example: "  sluice backup monday.zip\n  sluice backup monday.zip --data demo/" + dataFolder,
		Args:    cobra.ExactArgs(1),
	}
	s := addStorageFlags(cmd)
	cmd.RunE = s.withStored(s.withMesh(func(cmd *cobra.Command, args []string, nc *nats.Conn, orch string) error {
		manifest, err := backup.Write(cmd.Context(), nc, orch, app.DSN(), args[0])
		if err != nil {
			return explainJetStream(err)
		}
		if err := printContents(cmd.OutOrStdout(), manifest); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "\nBacked %s up to %s\n", orch, args[0])
		remindOfKey(cmd, manifest)
		return nil
	}))
	return cmd
}

func printContents(w io.Writer, m *backup.Manifest) error {
	rows := [][]string{{"STREAM OR TABLE", "RECORDS"}}
	for _, s := range m.Streams {
		if s.State != nil {
			rows = append(rows, []string{s.Config.Name, strconv.FormatUint(s.State.Msgs, 10)})
		}
	}
	if m.Database != nil {
		for _, table := range m.Database.Tables {
			rows = append(rows, []string{table.Name, strconv.FormatInt(table.Rows, 10)})
		}
	}
	return printTable(w, rows)
}

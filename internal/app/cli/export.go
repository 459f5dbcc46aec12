package cli

import (
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/app/export"
)

func newMemoryExportCommand(c *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use: "export", Short: "Print all that is held of a user, as one JSON document",
		Example: "  sluice memory export --user kim > kim.json", Args: cobra.NoArgs,
		RunE: c.withMesh(func(cmd *cobra.Command, _ []string, nc *nats.Conn, orch string) error {
			of := export.Person{Orchestrator: orch, Tenant: c.tenant, User: c.user}
			if err := export.Write(cmd.Context(), cmd.OutOrStdout(), nc, of); err != nil {
				return fmt.Errorf("the export is not complete: %w", err)
			}
			return nil
		}),
	}
}

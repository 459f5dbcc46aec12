package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/app/demoagents"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
)

func newAgentsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "agents", Short: "Keep the registry that targets such as registry:ID are looked up in"}
	m := addMeshFlags(cmd)
	cmd.AddCommand(newAgentsRegisterCommand(m), newAgentsListCommand(m), newAgentsRemoveCommand(m),
		newAgentsEchoCommand(m))
	return cmd
}

func newAgentsRegisterCommand(m *meshFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "register ID URL",
		Short:   "Register an A2A agent, or move one",
		Example: "  sluice agents register orders http://127.0.0.1:9100/orders",
		Args:    cobra.ExactArgs(2),
		RunE: m.withBus(func(cmd *cobra.Command, args []string, b *bus.Bus) error {
			target, err := config.ParseTarget(args[1])
			if err != nil || target.URL == "" {
				return fmt.Errorf("the agent's address must be an http(s):// URL or a local port, not %q", args[1])
			}
			if err := b.Registry.Register(cmd.Context(), args[0], target.URL); err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "registered", args[0])
			return err
		}),
	}
}

func newAgentsListCommand(m *meshFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the registered agents", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print a JSON object of URLs by id")
	cmd.RunE = m.withBus(func(cmd *cobra.Command, _ []string, b *bus.Bus) error {
		ctx, cancel := context.WithTimeout(cmd.Context(), lookupTimeout)
		defer cancel()
		agents, err := b.Registry.List(ctx)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSONLine(cmd.OutOrStdout(), agents)
		}
		rows := [][]string{{"ID", "URL"}}
		for _, id := range slices.Sorted(maps.Keys(agents)) {
			rows = append(rows, []string{id, agents[id]})
		}
		return printTable(cmd.OutOrStdout(), rows)
	})
	return cmd
}

func newAgentsRemoveCommand(m *meshFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "remove ID",
		Short: "Remove an agent from the registry",
		Args:  cobra.ExactArgs(1),
		RunE: m.withBus(func(cmd *cobra.Command, args []string, b *bus.Bus) error {
			if err := b.Registry.Remove(cmd.Context(), args[0]); err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "removed", args[0])
			return err
		}),
	}
}

func newAgentsEchoCommand(m *meshFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "echo",
		Short: "Serve and register " + demoagents.Echo +
			", the child of a new project; 'sluice up' does so itself",
		Args: cobra.NoArgs,
	}
	address := cmd.Flags().
		String("listen", freeLoopbackPort, "serve on this `ADDR`, which callers must be able to reach")
	cmd.RunE = m.withBus(func(cmd *cobra.Command, _ []string, b *bus.Bus) error {
		l, err := listen("--listen", *address)
		if err != nil {
			return err
		}
		defer l.Close()
		url := demoagents.URLs(l)[demoagents.Echo]
		if err := b.Registry.Register(cmd.Context(), demoagents.Echo, url); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s is ready at %s\n", demoagents.Echo, url)
		return demoagents.Serve(cmd.Context(), l)
	})
	return cmd
}

package cli

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/app/backup"
	"github.com/sluice/sluice/internal/bus"
)

const holdNotice = "Side effects of the tasks that were open become unknown outcomes, for staff to settle.\n" +
	"Automatic approval is held until you run 'sluice restore --lift-hold'."

type restoreCommand struct {
	*storageFlags
	options           backup.Options
	check, hold, lift bool
}

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Bring a mesh back from a backup, without running a side effect again",
		Long: "Check a backup and make its mesh again, whose services must be stopped. For state in\n" +
			"PostgreSQL, set POSTGRES_ORCH_DSN.\n\n" + holdNotice,
		Example: "  sluice restore monday.zip\n  sluice restore monday.zip --data demo/" + dataFolder + " --replace\n" +
			"  sluice restore --lift-hold",
	}
	r := &restoreCommand{storageFlags: addStorageFlags(cmd)}
	flags := cmd.Flags()
	flags.BoolVar(&r.options.Replace, "replace", false, "delete what the mesh holds now")
	flags.BoolVar(&r.options.KeepDatabase, "keep-database", false, "restore only NATS, and leave PostgreSQL as it is")
	flags.IntVar(&r.options.Replicas, "replicas", 0,
		"keep `N` copies of each stream (default: as in the backup, or 1 on one server)")
	flags.BoolVar(&r.check, "check", false, "only check that the file is whole, and list it")
	flags.BoolVar(&r.hold, "hold", false,
		"tell a mesh that it was restored by other means, such as from disk snapshots")
	flags.BoolVar(&r.lift, "lift-hold", false, "let automatic approval go on after a restore")
	cmd.MarkFlagsMutuallyExclusive("check", "hold", "lift-hold")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("replicas") && (r.options.Replicas < 1 || r.options.Replicas > 5) {
			return errors.New("--replicas must be from 1 to 5")
		}
		if len(args) > 1 || (r.hold || r.lift) == (len(args) == 1) {
			return errors.New("give one of a backup file, --hold and --lift-hold")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case r.hold:
			return r.withStored(r.withBus(placeHold))(cmd, args)
		case r.lift:
			return r.withStored(r.withBus(liftHold))(cmd, args)
		}
		return r.run(cmd, args[0])
	}
	return cmd
}

func (r *restoreCommand) run(cmd *cobra.Command, path string) error {
	file, err := backup.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	out, taken := cmd.OutOrStdout(), file.Time.Format(time.RFC3339)
	if r.check {
		fmt.Fprintf(out, "%s is a whole backup of %s, taken at %s\n\n", path, file.Orchestrator, taken)
		return printContents(out, &file.Manifest)
	}
	if r.data != "" {
		if err := os.MkdirAll(r.data, 0o700); err != nil {
			return err
		}
	}
	err = r.serving(cmd, func() error { return r.restore(cmd, file) })
	if errors.Is(err, backup.ErrExists) {
		return fmt.Errorf("%w; --replace deletes it", err)
	}
	if err != nil {
		return explainJetStream(err)
	}
	fmt.Fprintf(out, "Restored %s as of %s\n%s\n", file.Orchestrator, taken, holdNotice)
	remindOfKey(cmd, &file.Manifest)
	return nil
}

func (r *restoreCommand) restore(cmd *cobra.Command, file *backup.Backup) error {
	nc, err := r.connect()
	if err != nil {
		return err
	}
	defer nc.Close()
	if r.orchestrator != "" && r.orchestrator != file.Orchestrator {
		return fmt.Errorf("the backup is of %q, not of %q", file.Orchestrator, r.orchestrator)
	}
	r.options.Actor, r.options.DSN = operator(), app.DSN()
	return file.Restore(cmd.Context(), nc, r.options)
}

func placeHold(cmd *cobra.Command, _ []string, b *bus.Bus) error {
	last, err := b.Restores.Last(cmd.Context())
	if err != nil {
		return err
	}
	if err := b.Restores.Add(cmd.Context(), last, operator(), "restored by other means"); err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), holdNotice)
	return nil
}

func liftHold(cmd *cobra.Command, _ []string, b *bus.Bus) error {
	held, err := b.LiftHold(cmd.Context(), operator())
	switch {
	case err != nil:
		return err
	case held:
		fmt.Fprintln(cmd.OutOrStdout(), "Automatic approval goes on.")
	default:
		fmt.Fprintln(cmd.OutOrStdout(), "Automatic approval was not held.")
	}
	return nil
}

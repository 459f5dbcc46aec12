package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
)

const applyTimeout = 2 * time.Minute

type applyCommand struct {
	*meshFlags
	options app.ApplyOptions
	digest  string
	history bool
}

func newApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply DIR",
		Short: "Make a project the configuration of a mesh on an outside NATS",
		Long: "Check a project, create or update its streams and consumers, and make it the configuration\n" +
			"that new turns use. Running services need no restart.",
		Example: "  sluice apply demo --replicas 3\n  sluice apply demo --dry-run\n  sluice apply --history\n" +
			"  sluice apply --digest 3f9a61c0",
	}
	a := &applyCommand{meshFlags: addMeshFlags(cmd)}
	cmd.Flags().IntVar(&a.options.Replicas, "replicas", 0, "keep `N` copies of each stream (default: as it is, or 1)")
	cmd.Flags().Int64Var(&a.options.JournalBytes, "journal-bytes", 0,
		"let the journal grow to `N` bytes (default: as it is, or 1 GiB)")
	cmd.Flags().DurationVar(&a.options.AckWait, "ack-wait", 0,
		"give a silent worker's entries to another after this `DURATION` (default: as it is, or 10s)")
	cmd.Flags().BoolVar(&a.options.DryRun, "dry-run", false, "show what would change, and change nothing")
	cmd.Flags().StringVar(&a.digest, "digest", "", "go back to an earlier configuration, by the start of its `DIGEST`")
	cmd.Flags().BoolVar(&a.history, "history", false, "list the configurations that were applied")
	cmd.MarkFlagsMutuallyExclusive("digest", "history")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("replicas") && (a.options.Replicas < 1 || a.options.Replicas > 5) {
			return errors.New("--replicas must be from 1 to 5")
		}
		if cmd.Flags().Changed("journal-bytes") && a.options.JournalBytes < 64<<20 {
			return fmt.Errorf("--journal-bytes must be at least %d", 64<<20)
		}
		if cmd.Flags().Changed("ack-wait") && a.options.AckWait < time.Second {
			return errors.New("--ack-wait must be at least 1s")
		}
		if stored := a.digest != "" || a.history; len(args) > 1 || stored == (len(args) == 1) {
			return errors.New("give one of a project folder, --digest and --history")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return a.withBus(a.stored)(cmd, args)
		}
		project, err := loadToApply(cmd, args[0])
		if err != nil {
			return err
		}
		nc, err := a.connect()
		if err != nil {
			return err
		}
		defer nc.Close()
		if id := project.Orchestrator.ID; a.orchestrator != "" && a.orchestrator != id {
			return fmt.Errorf("the project's id is %q, not %q", id, a.orchestrator)
		}
		return a.apply(cmd, nc, project)
	}
	return cmd
}

// stored lists the configurations that the mesh has had, or goes back to one.
func (a *applyCommand) stored(cmd *cobra.Command, _ []string, b *bus.Bus) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), lookupTimeout)
	defer cancel()
	history, err := b.Bundles.History(ctx)
	if err != nil {
		return err
	}
	rows, matches := [][]string{{"APPLIED", "DIGEST"}}, map[string]bool{}
	digest := a.digest
	for _, applied := range history {
		rows = append(rows, []string{localTime(applied.Time), applied.Digest})
		if strings.HasPrefix(applied.Digest, a.digest) {
			digest, matches[applied.Digest] = applied.Digest, true
		}
	}
	if a.history {
		return printTable(cmd.OutOrStdout(), rows)
	}
	if len(matches) > 1 {
		return fmt.Errorf("%d digests begin with %s; see 'sluice apply --history'", len(matches), a.digest)
	}
	project, err := config.NewProjects(b.Bundles, nil).Load(ctx, digest)
	if err != nil {
		return fmt.Errorf("%w; see 'sluice apply --history'", err)
	}
	return a.apply(cmd, b.JS.Conn(), project)
}

func (a *applyCommand) apply(cmd *cobra.Command, nc *nats.Conn, project *config.Project) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), applyTimeout)
	defer cancel()
	a.options.Actor = operator()
	previous, err := app.Apply(ctx, nc, project, a.options)
	if err != nil {
		return explainJetStream(err)
	}
	out, id := cmd.OutOrStdout(), project.Orchestrator.ID
	printChanges(out, previous, project, a.options.DryRun)
	if a.options.Replicas != 0 {
		fmt.Fprintln(out, "replicas of each stream:", a.options.Replicas)
	}
	verb := "Applied"
	if a.options.DryRun {
		verb = "Would apply"
	}
	switch {
	case previous == nil:
		fmt.Fprintf(out, "%s configuration %.12s to %s, a new mesh\n", verb, project.Digest, id)
	case previous.Digest == project.Digest:
		fmt.Fprintf(out, "%s already has configuration %.12s\n", id, project.Digest)
	default:
		fmt.Fprintf(out, "%s configuration %.12s to %s in place of %.12s\n", verb, project.Digest, id, previous.Digest)
	}
	return nil
}

// printChanges names each file that differs and, if asked, shows how a changed one does.
func printChanges(w io.Writer, previous, next *config.Project, lines bool) {
	before, after := map[string]string{}, next.Files()
	if previous != nil {
		before = previous.Files()
	}
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		was, existed := before[name]
		switch now, exists := after[name]; {
		case !existed:
			fmt.Fprintln(w, "added", printableLine(name))
		case !exists:
			fmt.Fprintln(w, "removed", printableLine(name))
		case was != now && lines:
			fmt.Fprint(w, printableText(string(diff.Diff("current/"+name, []byte(was), "new/"+name, []byte(now)))))
		case was != now:
			fmt.Fprintln(w, "changed", printableLine(name))
		}
	}
}

// loadToApply loads a project, and prints its mistakes or its warnings.
func loadToApply(cmd *cobra.Command, dir string) (*config.Project, error) {
	project, err := loadProject(cmd, dir)
	if err != nil {
		return nil, listProblems(cmd, err)
	}
	listWarnings(cmd, project.Warnings)
	return project, nil
}

// operator is who the audit log names for an apply.
func operator() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return "unknown"
}

package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/mesh"
)

type meshStatus struct {
	Orchestrator string `json:"orchestrator"`
	Digest       string `json:"digest"`
	StateBackend string `json:"stateBackend"`
	// JournalFullness is 1 when admission begins to refuse.
	JournalFullness float64 `json:"journalFullness"`
	// Behind is the stage to scale, if there is one.
	Behind bus.Stage     `json:"behind,omitempty"`
	Stages []stageStatus `json:"stages"`
}

// behindAfter is the age from which a stage's oldest entry is worth a hint.
const behindAfter = time.Second

type stageStatus struct {
	Stage         bus.Stage `json:"stage"`
	Service       string    `json:"service"`
	Replicas      int       `json:"replicas"`
	Waiting       int       `json:"waiting"`
	Running       int       `json:"running"`
	OldestSeconds float64   `json:"oldestSeconds"`
}

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show each stage's replicas, backlog and oldest wait", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = addMeshFlags(cmd).withBus(func(cmd *cobra.Command, _ []string, b *bus.Bus) error {
		status, err := statusOf(cmd.Context(), b)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSONLine(cmd.OutOrStdout(), status)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Orchestrator %s, configuration %.12s, state in %s\n\n", status.Orchestrator, status.Digest, status.StateBackend)
		rows := [][]string{{"STAGE", "SERVICE", "REPLICAS", "WAITING", "RUNNING", "OLDEST"}}
		for _, s := range status.Stages {
			oldest := "-"
			if s.OldestSeconds > 0 {
				oldest = time.Duration(s.OldestSeconds * float64(time.Second)).Round(time.Millisecond).String()
			}
			rows = append(rows, []string{string(s.Stage), s.Service, strconv.Itoa(s.Replicas), strconv.Itoa(s.Waiting), strconv.Itoa(s.Running), oldest})
		}
		if err := printTable(cmd.OutOrStdout(), rows); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "\nThe journal is %.0f%% full.\n", 100*status.JournalFullness)
		if status.Behind != "" {
			fmt.Fprintf(cmd.OutOrStdout(), "The stage %s is furthest behind: the service to scale is %s.\n", status.Behind, status.Behind.Service())
		}
		return nil
	})
	return cmd
}

func statusOf(ctx context.Context, b *bus.Bus) (*meshStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	project, err := b.Bundles.Current(ctx)
	if err != nil {
		return nil, err
	}
	replicas, err := mesh.Replicas(ctx, b.JS.Conn(), b.Orchestrator)
	if err != nil {
		return nil, err
	}
	backlogs, err := b.Backlogs(ctx)
	if err != nil {
		return nil, err
	}
	status := &meshStatus{Orchestrator: b.Orchestrator, Digest: project.Digest, StateBackend: project.Orchestrator.StateBackend}
	if status.JournalFullness, err = b.Journal.Fullness(ctx); err != nil {
		return nil, err
	}
	longest := behindAfter
	for _, backlog := range backlogs {
		service := backlog.Stage.Service()
		s := stageStatus{Stage: backlog.Stage, Service: service, Replicas: replicas[service], Waiting: backlog.Waiting, Running: backlog.Running}
		age := backlog.Age(time.Now())
		// An old entry that is being worked on is a slow call, which no replica would shorten.
		if s.OldestSeconds = age.Seconds(); age > longest && backlog.Queues() {
			status.Behind, longest = backlog.Stage, age
		}
		status.Stages = append(status.Stages, s)
	}
	return status, nil
}

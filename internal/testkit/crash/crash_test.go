package crash_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/turn"
)

var update = flag.Bool("update", false, "rewrite what each story says has happened")

// happened matches the part of a story that a run writes.
var happened = regexp.MustCompile(`(?m)^----\n(.+\n)*`)

func TestStories(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("there is no story: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			t.Parallel()
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			got := play(t, happened.ReplaceAllString(string(want), ""))
			if *update {
				err = os.WriteFile(file, []byte(got), 0o644)
			} else if got != string(want) {
				t.Errorf("%s", diff.Diff(file, want, "this run", []byte(got)))
			}
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}

// play runs the commands, and returns them with what has happened after each.
func play(t *testing.T, commands string) string {
	s := &story{t: t, woken: make(chan struct{})}
	var out strings.Builder
	for line := range strings.Lines(commands) {
		out.WriteString(line)
		command, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch command {
		case "", "#":
			continue
		case "direct":
			s.direct = true
			continue
		case "agent":
			s.agentKeys += rest + "\n"
			continue
		case "output":
			s.outputKeys += rest + "\n"
			continue
		case "crash", "stall":
			stage, point, _ := strings.Cut(rest, " ")
			s.armed.Store(&mishap{stage: turn.Stage(stage), at: runner.Point(point), stalls: command == "stall"})
			continue
		case "wake":
			s.wake()
		case "send":
			s.send(rest)
		case "resend":
			s.mesh.Publish(s.last)
		case "staff":
			s.decide(rest)
		default:
			t.Fatalf("there is no command %q", command)
		}
		out.WriteString("----\n" + s.report())
		if m := s.armed.Load(); m != nil {
			t.Fatalf("no worker came to %s %s", m.stage, m.at)
		}
	}
	return out.String()
}

package manual_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sluice/sluice/internal/app/cli"
	"github.com/sluice/sluice/internal/testkit/skip"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"sluice": func() { cli.Main(nil) }})
}

func TestTheTutorialGoesAsItSays(t *testing.T) {
	t.Parallel()
	model := startModel(t)
	r := newReader(t, model.URL)
	sections := read(t, "docs/tutorial.md")
	for _, s := range sections {
		if strings.Contains(s.title, "a model") && len(model.Requests()) > 0 {
			t.Error("the steps without a model have asked one")
		}
		r.follow(t, s.steps)
	}
	if paid := r.payments(); len(paid) != 3 || len(model.Requests()) == 0 {
		t.Errorf("the shop has printed %q, and the model was asked %d times", paid, len(model.Requests()))
	}
}

func TestEachRecipeGoesAsItSays(t *testing.T) {
	t.Parallel()
	model := startModel(t)
	r := newReader(t, model.URL)
	sections := read(t, "docs/recipes.md")
	r.follow(t, sections[0].steps)
	recipes := slices.DeleteFunc(sections[1:], func(s section) bool { return len(s.steps) == 0 })
	if len(recipes) != 9 {
		t.Fatalf("found %d recipes", len(recipes))
	}
	payments := map[string][]string{
		"Keep my LangGraph agent":        {"Paid 39000 won to local for A-1001"},
		"Put a REST API behind approval": {"Paid 12000 won to local for B-1"},
		"Ask a manager above an amount":  {"Paid 30000 won to lee for C-1", "Paid 30000 won to lee for C-2"},
	}
	for _, recipe := range recipes {
		t.Run(recipe.title, func(t *testing.T) {
			if strings.Contains(recipe.title, "LangGraph") {
				r.installPackages(t)
			}
			before := len(r.payments())
			r.follow(t, recipe.steps)
			if paid := r.payments()[before:]; !slices.Equal(paid, payments[recipe.title]) {
				t.Errorf("the shop has printed %q", paid)
			}
		})
	}
	t.Run("an invented answer is not released", func(t *testing.T) {
		r.run(t, step{
			kind: "sh", body: "sluice apply grounded\nsluice send 'Where is shipping free?'\n",
			printed: "…\nI could not find a reliable answer.\ntask …: completed",
		})
	})
	for _, request := range model.Requests() {
		for _, kept := range []string{"2345-6789", "Say it again"} {
			if strings.Contains(request.Body.Raw, kept) {
				t.Errorf("the model was sent %q: %s", kept, request.Body.Raw)
			}
		}
		if strings.Contains(request.System, "from the passages") && strings.Contains(request.Body.Raw, "gift cards") {
			t.Error("the model was asked to write an answer from no passage")
		}
	}
}

// installPackages stands for a page's pip install, with the versions that the clients' tests pin.
func (r *reader) installPackages(t *testing.T) {
	cmd := exec.Command(repository+"/clients/run", "venv", "chat")
	cmd.Stderr = t.Output()
	venv, err := cmd.Output()
	if err != nil {
		skip.Missing(t, fmt.Errorf("the Python packages cannot be installed: %w", err))
	}
	check(t, os.Symlink(strings.TrimSpace(string(venv)), filepath.Join(r.folder, ".venv")))
}

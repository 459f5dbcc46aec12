//go:build unix

package k8s_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/app/kube"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/turn"
)

// trialProject is the support desk on PostgreSQL, with tokens.
func trialProject() map[string]string {
	files := must(config.Load("../../examples/support-desk")).Files()
	files["orchestrator.toml"] = strings.Replace(files["orchestrator.toml"], "[orchestrator]\n",
		"[orchestrator]\nstate_backend = \"postgres\"\n", 1) +
		"\n" + string(must(os.ReadFile("overlays/trial/settings.toml")))
	return files
}

func starterProject() map[string]string {
	return must(config.Load("../../internal/app/cli/starter")).Files()
}

func load(files map[string]string) *config.Project {
	folder := fstest.MapFS{}
	for path, text := range files {
		folder[path] = &fstest.MapFile{Data: []byte(text)}
	}
	return must(config.LoadFS(folder))
}

func TestGeneratedFilesAreCurrent(t *testing.T) {
	for dir, project := range map[string]map[string]string{
		"base/project": starterProject(), "overlays/trial/project": trialProject(),
	} {
		files := must(kube.Component(load(project)))
		if *update {
			writeFiles(t, dir, files)
		}
		for name, want := range files {
			if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
				t.Errorf("%s/%s is out of date: run make deploy-files", dir, name)
			}
		}
	}
}

func TestEachServiceHasItsOwn(t *testing.T) {
	t.Parallel()
	all := render(t, ".")
	if got := len(all.of("Deployment")); got != len(app.Services) || len(all.of("Secret")) > 0 {
		t.Errorf("the base has %d Deployments for %d services, and %d Secrets", got, len(app.Services),
			len(all.of("Secret")))
	}
	for _, service := range app.Services {
		container := all.find("Deployment", service).Get("spec.template.spec.containers.0")
		if container.Get("args.1").Str != service || !all.find("PodDisruptionBudget", service).Exists() {
			t.Errorf("%s lacks a Deployment or a disruption budget", service)
		}
		want := `[["nats-` + service + `","env-` + service + `"],[]]`
		if slices.Contains(app.KeyHolders, service) {
			want = strings.Replace(want, `"env-`, `"vault","env-`, 1)
		}
		if service == "memory" || service == "hitl" {
			want = strings.Replace(want, "[]", `["postgres"]`, 1)
		}
		if got := container.Get("[envFrom.#.secretRef.name,env.#.valueFrom.secretKeyRef.name]").Raw; got != want {
			t.Errorf("%s is given the Secrets %s, want %s", service, got, want)
		}
	}
}

func TestAgentsAreSentToTheGatewaysService(t *testing.T) {
	t.Parallel()
	all := render(t, ".")
	container := all.find("Deployment", "gateway").Get("spec.template.spec.containers.0")
	want := "--advertise=http://gateway.$(NAMESPACE).svc:" + all.find("Service", "gateway").Get("spec.ports.0.port").Raw
	field := container.Get(`env.#(name=="NAMESPACE").valueFrom.fieldRef.fieldPath`).Str
	if args := container.Get("args").Raw; !strings.Contains(args, want) || field != "metadata.namespace" {
		t.Errorf("the gateway runs with %s, and its NAMESPACE is %q", args, field)
	}
}

func TestEachStageScalesItsService(t *testing.T) {
	t.Parallel()
	project := starterProject()
	project["orchestrator.toml"] = strings.Replace(project["orchestrator.toml"], `"starter"`, `"my_shop"`, 1)
	all := render(t, overlay(t, "base", project))
	got, want := map[string]string{}, map[string]string{}
	for _, scaler := range all.of("ScaledObject") {
		service := scaler.Get("spec.scaleTargetRef.name").Str
		if all.find("Deployment", service).Get("spec.replicas").Exists() {
			t.Errorf("applying the manifests would reset the replicas of %s", service)
		}
		for _, trigger := range scaler.Get("spec.triggers.#.metadata").Array() {
			got[trigger.Get("consumer").Str] = service + " " + trigger.Get("stream").Str
		}
	}
	for _, stage := range turn.Stages {
		want[string(stage)] = stage.Service() + " sluice_my_shop_journal"
	}
	want["inbox"] = "guard-in sluice_my_shop_inbox"
	if !maps.Equal(got, want) {
		t.Errorf("the triggers are\n%v, want\n%v", got, want)
	}
}

func TestAProjectArrivesUnchanged(t *testing.T) {
	t.Parallel()
	project := starterProject()
	project["prompts/환불.md"] = "a\u0085\u2028\x7f😀 'end' \n\n\n"
	project["prompts/배송.md"] = "  \"인용\" $(HOME) \\n\t: # {{x}} \n\n---\n'end'"
	all := render(t, overlay(t, "overlays/external", project))
	checkProject(t, all, nameOf(all.of("Job")[0]), project)
	if len(all.of("StatefulSet")) > 0 {
		t.Error("the overlay for an existing NATS and PostgreSQL brings a server")
	}
}

// checkProject loads what a Job mounts.
func checkProject(t *testing.T, all objects, job string, project map[string]string) {
	t.Helper()
	if !all.find("Job", job).Exists() {
		t.Fatalf("there is no Job %s", job)
	}
	c := &cluster{t: t, objects: append(newSecrets(t), all...)}
	mounts := c.mount(&pod{spec: c.find("Job", job).Get("spec.template.spec")}, func(s string) string { return s })
	got := must(config.Load(mounts["/project"]))
	if want := load(project); got.Digest != want.Digest {
		t.Errorf("the Job would apply\n%q, want\n%q", got.Files(), want.Files())
	}
}

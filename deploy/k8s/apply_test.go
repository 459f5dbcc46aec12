//go:build unix

package k8s_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// documentedApply returns the arguments of the manual's command, up to its folder.
func (a api) documentedApply() []string {
	commands := map[string]bool{}
	var command string
	for _, page := range []string{"kubernetes", "runbook"} {
		text := string(must(os.ReadFile("../../docs/" + page + ".md")))
		for _, match := range regexp.MustCompile(`kubectl (apply [a-z -]*-k) `).FindAllStringSubmatch(text, -1) {
			command = match[1]
			commands[command] = true
		}
	}
	if len(commands) != 1 {
		a.Fatalf("the manual should apply in one way: %v", commands)
	}
	return strings.Fields(command)
}

// applyAgain upgrades an install of the last release, and changes its project after a scale.
// No controller runs, so each Job stays.
func (a api) applyAgain() {
	released := strings.ReplaceAll(string(must(os.ReadFile("testdata/released.yaml"))), "namespace: sluice",
		"namespace: "+a.namespace)
	output(a.T, a.kubectl("", "create", "namespace", a.namespace))
	output(a.T, a.kubectl(released, "apply", "--server-side", "-f", "-"))
	a.addsMissing()
	apply := func(project map[string]string) objects {
		dir := overlay(a.T, "base", project)
		text := string(must(os.ReadFile(filepath.Join(dir, "kustomization.yaml"))))
		writeFiles(a.T, dir, map[string]string{
			"kustomization.yaml": strings.Replace(text, "namespace: sluice", "namespace: "+a.namespace, 1),
		})
		output(a.T, a.kubectl("", append(a.documentedApply(), dir)...))
		return a.get("deployments,jobs,configmaps")
	}
	first, second := starterProject(), starterProject()
	second["prompts/new.md"] = "A new file."
	before := apply(first)
	output(a.T, a.kubectl("", "scale", "deployment", "gateway", "--replicas=6"))
	after := apply(second)

	if got := after.find("Deployment", "gateway").Get("spec.replicas").Int(); got != 2 {
		a.Errorf("the gateway has %d replicas after an apply", got)
	}
	if was, now := len(before.of("ConfigMap")), len(after.of("ConfigMap")); now != was {
		a.Errorf("a changed project made %d ConfigMaps of %d", now, was)
	}
	checkProject(a.T, after, "apply-"+load(second).Digest[:12], second)
	overtaken := after.find("Job", "apply-"+load(first).Digest[:12])
	key := overtaken.Get("spec.template.spec.volumes.0.configMap.items.0.key").Str
	if key == "" || after.find("ConfigMap", "project").Get("data").Map()[key].Exists() {
		a.Errorf("the Job of the earlier project could still mount %q", key)
	}
}

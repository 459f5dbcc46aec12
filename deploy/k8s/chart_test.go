//go:build unix

package k8s_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/app/kube"
)

const chart = "../helm/sluice"

func values(project map[string]string) string { return string(must(kube.Values(load(project)))) }

// template runs Helm as Argo CD does, with no cluster to look at.
func template(t *testing.T, values, set string) *exec.Cmd {
	t.Helper()
	cmd := tool(t, "helm", "template", "sluice", chart, "--namespace=sluice", "--kube-version=1.34.3", "--values=-",
		"--set=secrets.create=false", "--set="+set)
	cmd.Stdin = strings.NewReader(values)
	return cmd
}

// documents splits what Helm prints, at the comment that names each object's template.
var documents = regexp.MustCompile(`(?m)^---\n# Source: sluice/templates/(.*)\n`)

func parse(text string) (all objects) {
	for _, document := range documents.Split(text, -1)[1:] {
		all = append(all, gjson.ParseBytes(must(yaml.YAMLToJSON([]byte(document)))))
	}
	return all
}

func TestGeneratedFilesAreCurrentWithTheChart(t *testing.T) {
	const mark = "# Rendered from deploy/helm/sluice by 'make deploy-files'. Do not edit.\n"
	const anyProject = `{"project": {"id": "ID", "accounts": "", "files": [{"key": "k", "path": "p", "text": ""}]}}`
	files := map[string]string{
		"components/monitoring/dashboard.json": string(must(os.ReadFile(chart + "/files/dashboard.json"))),
	}
	for set, targets := range map[string]map[string]string{
		"small=false": {
			"services.yaml": "base/services/services.yaml", "doors.yaml": "base/services/doors.yaml",
			"apply.yaml": "base/services/apply.yaml", "network.yaml": "base/services/network.yaml",
			"nats.yaml": "base/nats/nats.yaml",
		},
		"small=true": {"services.yaml": "components/small/all.yaml"},
		"services.defaults.keda.enabled=true,monitoring.enabled=true": {
			"keda.yaml": "components/keda/scalers.yaml", "monitoring.yaml": "components/monitoring/monitoring.yaml",
		},
	} {
		text := output(t, template(t, anyProject, "kustomize=true,"+set))
		sources := documents.FindAllStringSubmatch(text, -1)
		for i, document := range documents.Split(text, -1)[1:] {
			if path := targets[sources[i][1]]; path != "" {
				if files[path] == "" {
					files[path] = mark
				}
				files[path] += "---\n" + strings.TrimSpace(document) + "\n"
			}
		}
		files["base/nats/nats.conf"] = mark + parse(text).find("ConfigMap", "nats").Get(`data.nats\.conf`).Str
	}
	if *update {
		writeFiles(t, ".", files)
	}
	for path, want := range files {
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s is out of date: run make deploy-files", path)
		}
	}
}

var nameHash = regexp.MustCompile(`"(mesh|nats|nats-accounts)-[a-z0-9]{10}"`)

// essence is what must not depend on the tool that installs an object.
func essence(o gjson.Result) (name, text string) {
	o = gjson.Parse(nameHash.ReplaceAllString(o.Raw, `"$1"`))
	name, part := o.Get("kind").Str+" "+nameOf(o), o.Get("[spec,data]")
	switch o.Get("kind").Str {
	case "Job":
		name, part = "Job", o.Get("spec.template")
	case "Deployment", "StatefulSet":
		part = o.Get("spec.[replicas,selector,strategy,volumeClaimTemplates,template.metadata.labels,template.spec]")
	}
	text = string(must(json.Marshal(part.Value())))
	return name, regexp.MustCompile(`# Rendered from .*?\\n`).ReplaceAllString(text, "")
}

func TestTheChartAndKustomizeAgree(t *testing.T) {
	t.Parallel()
	for dir, set := range map[string]string{
		"base": "small=false", "overlays/small": "small=true",
		"overlays/external": "nats.url=nats://nats.nats:4222,postgres.secret=postgres",
	} {
		want := map[string]string{}
		for _, o := range render(t, dir) {
			name, text := essence(o)
			want[name] = text
		}
		delete(want, "Namespace sluice")
		for _, o := range parse(output(t, template(t, values(starterProject()), set))) {
			name, got := essence(o)
			if got != want[name] {
				t.Errorf("with %s, %s is\n%s\nand in %s it is\n%s", set, name, got, dir, want[name])
			}
			delete(want, name)
		}
		for name := range want {
			t.Errorf("with %s, the chart lacks %s", set, name)
		}
	}
}

func TestTheChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	project := values(starterProject())
	for set, want := range map[string]string{
		"replicas=3":                                                        "schema",
		"services.calller.replicas=3":                                       "schema",
		"services.caller.replicas=-1":                                       "schema",
		"services.gateway.keda.enabled=true":                                "schema",
		"secrets.existing.valut=mine":                                       "schema",
		"env.SLUICE_VAULT_KEY=key":                                          "schema",
		"nats.url=nats://user:password@nats:4222":                           "schema",
		"nats.journalBytes=2Gi":                                             "schema",
		"ingress.gateway.host=https://desk.example.com":                     "schema",
		"ingress.gateway.host=desk.example.com":                             "set ingress.namespace",
		"nats.streamReplicas=5":                                             "three servers",
		"secrets.create=true":                                               "a new vault key",
		"services.hitl.keda.enabled=true,services.hitl.replicas=9":          "from 1 to its maxReplicas",
		"nats.url=nats://nats:4222,services.caller.keda.enabled=true":       "keda.natsEndpoint",
		"small=true,autoscaler.enabled=true,services.all.keda.enabled=true": "choose one",
	} {
		if out, err := template(t, project, set).CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s was not refused with %q: %.300s", set, want, out)
		}
	}
	// This is what Helm reads when 'sluice k8s values' has found a mistake.
	out, err := template(t, "", "small=false").CombinedOutput()
	if err == nil || !strings.Contains(string(out), "there is no project") {
		t.Errorf("with no project, Helm said: %.300s", out)
	}
}
